"""A table's usable columns, each of its own kind, before anything is fitted to them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from autoimb.arrays import Floats, Ints, Mask
from autoimb.schema.past import Past

UNSEEN = -1
"""The code of a category that training did not have."""
UNSEEN_GAP = -2
"""The code of an empty cell, if training had none."""
KINDS = ("numbers", "dates", "categories", "texts")


@dataclass(frozen=True, kw_only=True)
class Names:
    """The columns of each kind, in the order of their arrays."""

    numbers: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    @cached_property
    def all(self) -> list[str]:
        """Those of `Rows.columns`, and then the texts."""
        return self.numbers + self.dates + self.categories + self.texts

    @cached_property
    def places(self) -> dict[str, tuple[str, int]]:
        """By name: the column's kind, and its place among those of that kind."""
        return {name: (kind, i) for kind in KINDS for i, name in enumerate(getattr(self, kind))}


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Each kind is an array of rows by columns."""

    names: Names
    numbers: Floats
    """NaN is a missing cell."""
    dates: Floats
    """Days since 1970, or NaN."""
    categories: Ints
    """A category's place among those of its column, or UNSEEN, or UNSEEN_GAP."""
    texts: NDArray[np.object_]
    weight: Floats
    """How many rows of the table each row stands for."""
    amount: Floats | None = None
    """What it would cost to miss each row, if it were positive."""
    prepared: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By block of features and by column: what the block has worked out from each cell."""
    past: Past | None = None
    """In a log, what each row knows of the earlier ones."""

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return replace(
            self,
            numbers=self.numbers[rows],
            dates=self.dates[rows],
            categories=self.categories[rows],
            texts=self.texts[rows],
            weight=self.weight[rows],
            amount=None if self.amount is None else self.amount[rows],
            past=None if self.past is None else self.past[rows],
            prepared={
                block: {name: values[rows] for name, values in by_column.items()}
                for block, by_column in self.prepared.items()
            },
        )

    @property
    def quantities(self) -> Floats:
        """The numbers, then the dates."""
        return np.hstack([self.numbers, self.dates]) if self.dates.shape[1] else self.numbers

    @property
    def columns(self) -> list[Any]:
        """Views of the numbers, dates and categories, in that order."""
        return [*self.numbers.T, *self.dates.T, *self.categories.T]

    def column(self, name: str) -> Any:
        """A view of one column of any kind."""
        kind, place = self.names.places[name]
        return getattr(self, kind)[:, place]

    def take(self, names: Sequence[str]) -> Any:
        """Some columns of one kind, as rows by columns. All of a kind are not copied."""
        if not names:
            return np.empty((len(self), 0))
        kind, _ = self.names.places[names[0]]
        if names == getattr(self.names, kind):
            return getattr(self, kind)
        return np.column_stack([self.column(name) for name in names])

    def levels(self, column: int) -> Ints:
        """Each row's value in one of the `columns`, numbered from 0. A gap is a value too."""
        return np.asarray(pd.factorize(self.columns[column], use_na_sentinel=False)[0])

    def without(self, names: Collection[str]) -> Self:
        """As if the table lacked some columns."""
        if not names:
            return self
        kept: dict[str, list[str]] = {}
        arrays: dict[str, Any] = {}
        for kind in KINDS:
            own = getattr(self.names, kind)
            kept[kind] = [name for name in own if name not in names]
            arrays[kind] = getattr(self, kind)
            if kept[kind] != own:
                arrays[kind] = arrays[kind][:, [name not in names for name in own]]
        prepared = {
            block: {name: values for name, values in by_column.items() if name not in names}
            for block, by_column in self.prepared.items()
        }
        return replace(self, names=Names(**kept), prepared=prepared, **arrays)

    def shuffled(self, name: str, order: Ints) -> Self:
        """With the cells of one column in another order."""
        kind, place = self.names.places[name]
        cells = getattr(self, kind).copy()
        cells[:, place] = cells[order, place]
        prepared = {
            block: {own: values[order] if own == name else values for own, values in by_column.items()}
            for block, by_column in self.prepared.items()
        }
        return replace(self, prepared=prepared, **{kind: cells})

    def equal_rows(self) -> Ints:
        """A number per row, in order of first appearance, which rows share if all their cells are equal."""
        cells = [*self.columns, *(pd.factorize(texts)[0] for texts in self.texts.T)]
        frame = pd.DataFrame(dict(enumerate(cells)), copy=False)
        return np.asarray(pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0])
