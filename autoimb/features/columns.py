"""The columns that a fold's features make of its rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask

ORDINARY = 16
"""A sketch has so many lines for the ordinary rows, and as many for the others."""
_SKETCHED = 1000


@dataclass(frozen=True)
class Columns:
    """Each field is an array of rows by columns."""

    numbers: Floats
    """The `Rows.quantities`, then what is worked out from a row without any label."""
    learnt: Floats
    """What was learnt from labels. A training row's values come from the labels of other rows."""
    categories: Ints
    codes: Ints
    """The levels of the codes that are not plain categories."""
    words: Any
    """Sparse."""

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(*(kind[rows] for kind in vars(self).values()))

    def flat(self) -> Floats:
        """All but the words, side by side. Each column of it is a slot."""
        return np.hstack([self.numbers, self.learnt, self.categories, self.codes])

    def refilled(self, flat: Floats, words: Any) -> Self:
        """Other rows of the same shape."""
        ends = np.cumsum([kind.shape[1] for kind in (self.numbers, self.learnt, self.categories)])
        numbers, learnt, categories, codes = np.split(flat, ends, axis=1)
        levels = {"categories": categories.astype(int), "codes": codes.astype(int)}
        return replace(self, numbers=numbers, learnt=learnt, words=words, **levels)

    def sketch(self, ordinary: Mask) -> Floats:
        """Quantiles of each slot by itself, so that no line is a real row. The others' include their ends."""
        levels = (np.arange(ORDINARY) + 0.5) / ORDINARY, np.linspace(0, 1, ORDINARY)
        lines = []
        for rows, own in zip(map(np.flatnonzero, (ordinary, ~ordinary)), levels, strict=True):
            ordered = np.sort(self[rows[:: 1 + len(rows) // _SKETCHED]].flat(), axis=0)
            lines.append(ordered[np.rint(own * (len(ordered) - 1)).astype(int)])
        return np.vstack(lines)
