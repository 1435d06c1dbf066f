"""A table's usable columns, each of its own kind, before anything is fitted to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from autoimb.arrays import Floats, Ints, Mask

UNSEEN, UNSEEN_GAP = -1, -2
"""A category that training did not have; and an empty cell, if it had none."""


@dataclass(frozen=True)
class Rows:
    """Each kind is an array of rows by columns."""

    numbers: Floats
    """NaN is a missing cell."""
    dates: Floats
    """Days since 1970, or NaN."""
    categories: Ints
    """A category's place among those of its column, or UNSEEN, or UNSEEN_GAP."""
    texts: NDArray[np.object_]
    weight: Floats
    """How many rows of the table each row stands for."""
    words: Any = None
    """The texts' hashed terms as a sparse array, once they have been counted."""
    amount: Floats | None = None
    """What it would cost to miss each row, if it were positive."""

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(**{name: kind[rows] for name, kind in vars(self).items() if kind is not None})

    @property
    def quantities(self) -> Floats:
        """The numbers, then the dates."""
        return np.hstack([self.numbers, self.dates]) if self.dates.shape[1] else self.numbers

    @property
    def columns(self) -> list[Any]:
        """Views of the numbers, dates and categories, in that order."""
        return [*self.numbers.T, *self.dates.T, *self.categories.T]

    def levels(self, column: int) -> Ints:
        """Each row's value in one of the `columns`, numbered from 0. A gap is a value too."""
        return np.asarray(pd.factorize(self.columns[column], use_na_sentinel=False)[0])

    def without(self, columns: Sequence[int]) -> Self:
        """With one value in all cells of some of the `columns` and, counted after those, of the texts."""
        if not columns:
            return self
        kinds = {name: getattr(self, name).copy() for name in ("numbers", "dates", "categories", "texts")}
        rows = replace(self, **kinds)
        cells = rows.columns
        for column in columns:
            if column < len(cells):
                cells[column][:] = 0
            else:
                rows.texts[:, column - len(cells)] = ""
                rows = replace(rows, words=None)
        return rows

    def equal_rows(self) -> Ints:
        """A number per row, in order of first appearance, which rows share if all their cells are equal."""
        cells = [*self.columns, *(pd.factorize(texts)[0] for texts in self.texts.T)]
        hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(cells)), copy=False), False)
        return np.asarray(pd.factorize(hashes)[0])
