"""A fold's fitted blocks, which turn rows into the columns that its models learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from autoimb.arrays import Floats, weakly_cached
from autoimb.features.columns import DENSE_KINDS, Columns
from autoimb.plugin import block_calls
from autoimb.plugin.block_calls import Values
from autoimb.plugin.blocks import Block, Output
from autoimb.schema.rows import Rows


@dataclass(frozen=True)
class Terms:
    """One block's part of `Columns.terms`."""

    block: Block
    output: Output
    columns: slice


@dataclass(frozen=True, eq=False)
class Features:
    blocks: Sequence[Block] = ()
    limits: Floats | None = None
    """Two lines: the least and the most of each output that is a number."""
    sketch: Floats | None = None
    """Of the training rows' columns. A row's reasons are measured against it."""
    remarks: dict[str, str] = field(default_factory=dict)
    """By column, why it may have gone unused. A saved model does not keep these."""

    @property
    def outputs(self) -> list[Output]:
        """One for each column of `Columns.flat`, with the range that it is held to."""
        return _outputs(self)

    @property
    def terms(self) -> list[Terms]:
        found = []
        start = 0
        for layout in _layouts(self):
            for output in layout.outputs:
                if output.kind == "terms":
                    found.append(Terms(layout.block, output, slice(start, start + output.width)))
                    start += output.width
        return found

    @property
    def unmarked(self) -> list[int]:
        """The numbers whose gaps get no column of their own."""
        return [place for place, output in enumerate(self.outputs) if not output.marks_gaps]

    def transform(self, rows: Rows) -> Columns:
        values = [block_calls.transform(layout.block, rows, *layout.widths) for layout in _layouts(self)]
        return self.assembled(values, len(rows))

    def assembled(self, values: Sequence[Values], n_rows: int) -> Columns:
        """The blocks' values, sorted by their kind."""
        fields = {}
        for kind, name in DENSE_KINDS.items():
            pieces = [
                own.dense[:, layout.places[kind]]
                for layout, own in zip(_layouts(self), values, strict=True)
                if kind in layout.places
            ]
            fields[name] = _side_by_side(pieces, n_rows, int if kind in ("category", "code") else float)
        if self.limits is not None:
            fields["numbers"] = fields["numbers"].clip(*self.limits)
        terms = [own.terms for own in values if own.terms is not None] or [sparse.csr_array((n_rows, 0))]
        return Columns(**fields, terms=terms[0] if len(terms) == 1 else sparse.hstack(terms, format="csr"))


@dataclass(frozen=True)
class _BlockLayout:
    """What one block gives. It is worked out once, since a wide table has thousands of outputs."""

    block: Block
    outputs: list[Output]
    widths: tuple[int, int | None]
    places: dict[str, Any]
    """By kind, the columns of the block's array."""

    @classmethod
    def of(cls, block: Block) -> Self:
        outputs = list(block.outputs())
        kinds = [output.kind for output in outputs if output.kind != "terms"]
        places: dict[str, Any] = {kind: np.flatnonzero(np.array(kinds) == kind) for kind in set(kinds)}
        if len(places) == 1:
            # A slice copies nothing.
            places = {kinds[0]: slice(None)}
        return cls(block, outputs, block_calls.widths(outputs), places)


@weakly_cached
def _layouts(features: Features) -> list[_BlockLayout]:
    return [_BlockLayout.of(block) for block in features.blocks]


@weakly_cached
def _outputs(features: Features) -> list[Output]:
    declared = [output for layout in _layouts(features) for output in layout.outputs]
    outputs = [output for kind in DENSE_KINDS for output in declared if output.kind == kind]
    if features.limits is not None:
        numbers = [place for place, output in enumerate(outputs) if output.kind == "number"]
        for place, (low, high) in zip(numbers, features.limits.T.tolist(), strict=True):
            outputs[place] = replace(outputs[place], low=low, high=high)
    return outputs


def _side_by_side(pieces: list[Any], n_rows: int, dtype: type) -> Any:
    if not pieces:
        return np.empty((n_rows, 0), dtype)
    joined = pieces[0] if len(pieces) == 1 else np.hstack(pieces)
    return joined if dtype is int and joined.dtype.kind == "i" else joined.astype(dtype, copy=False)
