"""From the rows of a text file or a sheet, which may differ in width, to a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Mask
from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.csv import Block
from autoimb.read.layout import Layout
from autoimb.read.numbers import decimal_mark
from autoimb.read.spelling import BLANK, shown
from autoimb.read.table import Cells, Table, column_names, end_to_end, joined


def blank_table(name: str, layout: Layout, detected: str) -> Table:
    """The names and description that every part of a file shares."""
    limits.check_size(name, 0, len(layout.header))
    detected += ", header" if layout.named else ", no header"
    if layout.titles:
        detected += f", {layout.titles} title row{'s' * (layout.titles > 1)} skipped"
    columns = (pa.chunked_array([], pa.string()),) * len(layout.header)
    return Table(column_names(layout.header), columns, np.empty(0, int), name, detected, layout.named)


def from_blocks(
    blank: Table, blocks: Sequence[Block], decimal: str | None, keep_empty: bool = False
) -> Table:
    """The rows in order, the blank ones only if asked for. Cells past the table's width must be empty."""
    width, parts, faults = len(blank.names), [], []
    for block in blocks:
        filled = filled_rows(block.columns, len(block.lines))
        short = len(block.columns) < width
        if (wrong := filled if short else filled_rows(block.columns[width:], len(filled))).any():
            faults.append((block.lines[wrong][0], block.columns[0][int(wrong.argmax())], len(block.columns)))
        elif not short:
            part = replace(blank, columns=tuple(block.columns[:width]), lines=block.lines)
            parts.append(part if keep_empty or filled.all() else part.take(np.flatnonzero(filled)))
    if faults:
        line, first, cells = min(faults)
        raise InputError(
            f"Line {line} of {blank.name}, which starts with {shown(first)}, has {cells} cells where "
            f"the table has {width} columns; mend or remove that line, or name the separator with --sep."
        )
    table = joined(parts or [blank])
    table = table.take(np.argsort(table.lines)) if len(parts) > 1 else table
    every = end_to_end(table.columns)
    if (pc.max(pc.binary_length(every)).as_py() or 0) > limits.MAX_CELL_LENGTH:
        for cell in np.flatnonzero(pc.utf8_length(every).to_numpy() > limits.MAX_CELL_LENGTH):
            raise InputError(
                f"A cell on line {table.lines[cell % len(table)]} of {table.name} is past the limit of "
                f"{limits.MAX_CELL_LENGTH:,} characters; shorten it, or close the quote that opens there."
            )
    return replace(table, decimal=decimal or decimal_mark(every))


def filled_rows(columns: Iterable[Cells], rows: int) -> Mask:
    filled = np.zeros(rows, bool)
    for cells in columns:
        if filled.all():
            break
        filled |= pc.binary_length(pc.utf8_trim(cells, BLANK)).to_numpy() > 0
    return filled
