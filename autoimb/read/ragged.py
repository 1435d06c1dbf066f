"""From the rows of a text file or a sheet, which may differ in width, to a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Mask
from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.csv import SameWidthRows
from autoimb.read.layout import Layout
from autoimb.read.numbers import decimal_mark
from autoimb.read.spelling import BLANK, shown
from autoimb.read.table import Cells, Table, column_names, end_to_end, joined


def blank_table(name: str, layout: Layout, detected: str) -> Table:
    """A table without rows, which has the names and the description that all parts of a file share."""
    width = len(layout.header)
    limits.check_size(name, columns=width)
    detected += ", header" if layout.named else ", no header"
    if layout.titles == 1:
        detected += ", 1 title row skipped"
    elif layout.titles > 1:
        detected += f", {layout.titles} title rows skipped"
    return Table(
        names=column_names(layout.header),
        columns=(pa.chunked_array([], pa.string()),) * width,
        lines=np.empty(0, int),
        name=name,
        detected=detected,
        named=layout.named,
    )


def with_rows(
    blank: Table, groups: Sequence[SameWidthRows], *, decimal: str | None, keep_empty_rows: bool
) -> Table:
    """The blank table with these rows, in the order of their lines."""
    _refuse_wrong_widths(blank, groups)
    width = len(blank.names)
    parts = []
    for group in groups:
        if len(group.columns) < width:
            continue
        part = replace(blank, columns=tuple(group.columns[:width]), lines=group.lines)
        if not keep_empty_rows:
            filled = filled_rows(part.columns, len(part))
            if not filled.all():
                part = part.take(np.flatnonzero(filled))
        parts.append(part)

    table = joined(parts or [blank])
    if len(parts) > 1:
        table = table.take(np.argsort(table.lines))
    all_cells = end_to_end(table.columns)
    _refuse_long_cells(table, all_cells)
    return replace(table, decimal=decimal or decimal_mark(all_cells))


def filled_rows(columns: Iterable[Cells], rows: int) -> Mask:
    filled = np.zeros(rows, bool)
    for cells in columns:
        if filled.all():
            break
        filled |= pc.binary_length(pc.utf8_trim(cells, BLANK)).to_numpy() > 0
    return filled


def _refuse_wrong_widths(blank: Table, groups: Sequence[SameWidthRows]) -> None:
    """A row that is too short must be blank, and one that is too long must be blank past the table."""
    width = len(blank.names)
    faults = []
    for group in groups:
        must_be_blank = group.columns if len(group.columns) < width else group.columns[width:]
        wrong = filled_rows(must_be_blank, len(group.lines))
        if wrong.any():
            row = int(wrong.argmax())
            faults.append((group.lines[row], group.columns[0][row], len(group.columns)))
    if faults:
        line, first_cell, cells = min(faults)
        raise InputError(
            f"Line {line} of {blank.name}, which starts with {shown(first_cell)}, has {cells} cells where "
            f"the table has {width} columns; mend or remove that line, or name the separator with --sep."
        )


def _refuse_long_cells(table: Table, all_cells: Cells) -> None:
    # Bytes are quicker to count than characters, and never fewer.
    most_bytes = pc.max(pc.binary_length(all_cells)).as_py() or 0
    if most_bytes <= limits.MAX_CELL_LENGTH:
        return
    too_long = pc.utf8_length(all_cells).to_numpy() > limits.MAX_CELL_LENGTH
    if too_long.any():
        row = too_long.argmax() % len(table)
        raise InputError(
            f"A cell on line {table.lines[row]} of {table.name} is past the limit of "
            f"{limits.MAX_CELL_LENGTH:,} characters; shorten it, or close the quote that opens there."
        )
