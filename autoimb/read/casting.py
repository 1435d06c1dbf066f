"""One type for a column whose pieces have several, as the files of a folder or the batches of a query may."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from autoimb.read.table import Cells, Table, as_text, joined

EXACT_INTEGERS = 2**53
"""Below this, a float holds every whole number exactly."""


@dataclass
class CommonType:
    """The type that holds all pieces which it was shown, and rounds no whole number."""

    types: set[pa.DataType] = field(default_factory=set)
    has_long_integers: bool = False
    of_gaps: pa.DataType = field(default_factory=pa.string)
    """For a column in which no cell is filled."""

    def add(self, cells: Cells) -> None:
        if cells.null_count == len(cells):
            if not pa.types.is_null(cells.type):
                self.of_gaps = cells.type
            return
        self.types.add(cells.type)
        if pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type):
            ends = pc.min_max(cells).as_py().values()
            self.has_long_integers |= any(abs(end) >= EXACT_INTEGERS for end in ends)

    def type(self) -> pa.DataType:
        types = self.types or {self.of_gaps}
        if len(types) == 1:
            return next(iter(types))
        if all(pa.types.is_date(kind) or pa.types.is_timestamp(kind) for kind in types):
            has_zone = any(getattr(kind, "tz", None) for kind in types)
            return pa.timestamp("us", "UTC" if has_zone else None)
        if all(pa.types.is_integer(kind) and kind != pa.uint64() for kind in types):
            return pa.int64()
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        are_numbers = all(any(test(kind) for test in tests) for kind in types)
        return pa.float64() if are_numbers and not self.has_long_integers else pa.string()


def gaps(count: int, kind: pa.DataType) -> Cells:
    return pa.chunked_array([pa.nulls(count, kind)])


def converted(cells: Cells, kind: pa.DataType, decimal: str | None) -> Cells:
    """To a `CommonType` of theirs. Fractions that become text get the `decimal` mark."""
    if cells.type == kind:
        return cells
    if cells.null_count == len(cells):
        return gaps(len(cells), kind)
    if kind == pa.string():
        return written(cells, decimal)
    if pa.types.is_decimal(cells.type):
        # Through text, a decimal gives the float that a CSV file would.
        cells = cells.cast(pa.string())
    return cells.cast(kind, safe=False)


def written(cells: Cells, decimal: str | None) -> Cells:
    """The cells as text, with that decimal mark and with NaN left empty."""
    text = as_text(cells)
    if not (pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)):
        return text
    text = pc.replace_substring_regex(text, "^nan$", "")
    return pc.replace_substring(text, ".", ",") if decimal == "," else text


def stacked(parts: Sequence[Table]) -> Table:
    """Like `joined`, for parts that may differ in their types, and come from files of several kinds."""
    if len(parts) == 1:
        return parts[0]
    marks = [part.decimal for part in parts if part.decimal]
    decimal = marks[-1] if marks else None
    types = [_type_of(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)]
    alike = []
    for part in parts:
        columns = (converted(cells, kind, decimal) for cells, kind in zip(part.columns, types, strict=True))
        alike.append(replace(part, columns=tuple(columns)))

    # Text files know least of their cells, so they say how the whole is read.
    lead = next((part for part in reversed(parts) if part.sep), parts[-1])
    encodings = [part.encoding for part in parts if part.encoding and not part.encoding.startswith("utf")]
    return replace(
        joined(alike),
        sep=lead.sep,
        decimal=decimal,
        encoding=encodings[0] if encodings else lead.encoding,
        typed=lead.typed,
        declared=lead.declared,
    )


def _type_of(pieces: Iterable[Cells]) -> pa.DataType:
    pieces = list(pieces)
    if all(cells.type == pieces[0].type for cells in pieces):
        return pieces[0].type
    common = CommonType()
    for cells in pieces:
        common.add(cells)
    return common.type()
