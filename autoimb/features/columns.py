"""The values of a fold's outputs, kind by kind."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from autoimb.arrays import Floats, Ints, Mask
from autoimb.plugin.blocks import OutputKind

DENSE_KINDS: dict[OutputKind, str] = {
    "number": "numbers",
    "encoding": "encodings",
    "category": "categories",
    "code": "codes",
}
"""The field for each kind of output. This is the one place that gives their order."""
SKETCH_LINES = 16
"""A sketch has so many lines for the ordinary rows, and as many for the others."""
_SKETCHED_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Each field is an array of rows by the outputs of one kind."""

    numbers: Floats
    encodings: Floats
    categories: Ints
    codes: Ints
    terms: Any
    """Sparse."""

    @classmethod
    def plain(cls, numbers: Floats, categories: Ints) -> Self:
        none = np.empty((len(numbers), 0))
        return cls(
            numbers=numbers,
            encodings=none,
            categories=categories,
            codes=none.astype(int),
            terms=sparse.csr_array(none),
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return replace(self, **{name: values[rows] for name, values in vars(self).items()})

    def of_kind(self, kind: OutputKind) -> Any:
        return getattr(self, DENSE_KINDS[kind])

    def flat(self) -> Floats:
        """All but the terms side by side, in the order of `Features.outputs`."""
        return np.hstack([self.of_kind(kind) for kind in DENSE_KINDS])

    def places(self, *kinds: OutputKind) -> Ints:
        """Where the outputs of these kinds are in `flat`."""
        widths = [self.of_kind(kind).shape[1] for kind in DENSE_KINDS]
        return np.flatnonzero(np.repeat([kind in kinds for kind in DENSE_KINDS], widths))

    def from_flat(self, flat: Floats, terms: Any) -> Self:
        """Other rows with the same outputs."""
        ends = np.cumsum([self.of_kind(kind).shape[1] for kind in DENSE_KINDS])
        pieces = zip(DENSE_KINDS.values(), np.split(flat, ends[:-1], axis=1), strict=True)
        fields = {name: values.astype(getattr(self, name).dtype, copy=False) for name, values in pieces}
        return replace(self, terms=terms, **fields)

    def sketch(self, ordinary: Mask) -> Floats:
        """Quantiles of each output by itself, so that no line is a real row.

        The first lines are of the `ordinary` rows. Those of the other rows include their extremes.
        """
        inner = (np.arange(SKETCH_LINES) + 0.5) / SKETCH_LINES
        with_ends = np.linspace(0, 1, SKETCH_LINES)
        return np.vstack([self._quantiles(ordinary, inner), self._quantiles(~ordinary, with_ends)])

    def _quantiles(self, mask: Mask, shares: Floats) -> Floats:
        rows = np.flatnonzero(mask)
        ordered = np.sort(self[rows[:: 1 + len(rows) // _SKETCHED_ROWS]].flat(), axis=0)
        return ordered[np.rint(shares * (len(ordered) - 1)).astype(int)]
