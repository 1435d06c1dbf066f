"""The cells of a workbook's sheets, without empty rows and without the notes beside a table."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import compress
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook

from autoimb.arrays import Ints, Mask
from autoimb.read import limits
from autoimb.read.csv import Row
from autoimb.read.layout import HEAD_ROWS
from autoimb.read.spelling import BLANK
from autoimb.read.typed import cell_text
from autoimb.read.xlsx import Merge, SheetXml

_MAX_STRAY_CELLS = 3

SheetColumn = list[Any]
"""None is an empty cell."""


@dataclass(frozen=True, kw_only=True)
class Sheet:
    name: str
    rows: Ints
    """Their numbers, from 0."""
    columns: list[SheetColumn]
    filled_cells: int
    formula_without_value: str | None = None
    """The address of the first."""

    def head(self, decimal: str | None = None) -> list[Row]:
        rows = zip(*(column[:HEAD_ROWS] for column in self.columns), strict=True)
        return [[cell_text(value, decimal) for value in row] for row in rows]


def load_sheet(book: CalamineWorkbook, name: str, xml: SheetXml | None) -> Sheet:
    """An xls file has no `xml`."""
    if xml is None:
        return _load_compact(book, name, merges=None)
    survey = xml.survey()
    if survey.is_scattered:
        sheet = _load_scattered(xml, name, survey.merges)
    else:
        sheet = _load_compact(book, name, survey.merges)
    return replace(sheet, formula_without_value=survey.formula_without_value)


def count_filled(column: SheetColumn) -> int:
    return len(column) - column.count(None)


def stray_cells_allowed(table_height: int) -> int:
    """So few cells in a column are notes. Beside a very short table, they may as well be a column of it."""
    return _MAX_STRAY_CELLS if table_height > 2 * _MAX_STRAY_CELLS else 0


def take_rows(columns: Iterable[SheetColumn], kept: Mask) -> list[SheetColumn]:
    if kept.all():
        return list(columns)
    return [list(compress(column, kept)) for column in columns]


def _load_compact(book: CalamineWorkbook, name: str, merges: Sequence[Merge] | None) -> Sheet:
    """calamine is asked for the merges only if they are not known, since it parses the sheet again."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges is None)
    if merges is None:
        merges = sheet.merged_cell_ranges
    top, left = sheet.start or (0, 0)
    rows = sheet.to_python(empty_as_none=True)
    every_column = {position: list(column) for position, column in enumerate(zip(*rows, strict=True), left)}
    counts = {position: count_filled(column) for position, column in every_column.items()}
    columns = {position: every_column[position] for position in _table_columns(counts)}
    return _assemble(name, top + np.arange(len(rows)), columns, counts, merges)


def _load_scattered(xml: SheetXml, name: str, merges: Sequence[Merge]) -> Sheet:
    """calamine keeps every cell up to the farthest. openpyxl is slower, but can leave out the empty ones."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(BytesIO(xml.workbook), read_only=True, data_only=True)[name]
    # Otherwise every row is padded to the declared width.
    sheet.reset_dimensions()
    by_column: dict[int, dict[int, Any]] = defaultdict(dict)
    for row, values in enumerate(sheet.iter_rows(values_only=True)):
        limits.check_size(xml.file_name, rows=row)
        for position, value in enumerate(values):
            if value is not None:
                by_column[position][row] = value

    counts = {position: len(cells) for position, cells in by_column.items()}
    positions = _table_columns(counts)
    rows = sorted({row for position in positions for row in by_column[position]})
    limits.check_size(xml.file_name, len(rows), len(positions))
    columns = {position: list(map(by_column[position].get, rows)) for position in positions}
    return _assemble(name, np.array(rows, int), columns, counts, merges)


def _table_columns(counts: Mapping[int, int]) -> list[int]:
    """From the number of filled cells in each column. Notes that stand apart from the table are left out."""
    allowed = stray_cells_allowed(max(counts.values(), default=0))
    used = np.array(sorted(position for position, count in counts.items() if count), int)
    gaps = np.flatnonzero(np.diff(used) > 1) + 1
    kept: list[int] = []
    for adjacent in np.split(used, gaps):
        if any(counts[position] > allowed for position in adjacent):
            kept.extend(map(int, adjacent))
    return kept


def _assemble(
    name: str, rows: Ints, columns: dict[int, SheetColumn], counts: Mapping[int, int], merges: Sequence[Merge]
) -> Sheet:
    """`columns` and the `counts` of their filled cells are keyed by position in the sheet."""
    # This comes first, so that a row with nothing but the lower part of a merged cell is still empty.
    filled = _filled_rows(columns.values(), len(rows))
    _fill_merged_cells(rows, columns, merges)
    filled_cells = sum(counts[position] for position in columns) if filled.any() else 0
    return Sheet(
        name=name, rows=rows[filled], columns=take_rows(columns.values(), filled), filled_cells=filled_cells
    )


def _filled_rows(columns: Iterable[SheetColumn], rows: int) -> Mask:
    filled = np.zeros(rows, bool)
    for column in columns:
        if filled.all():
            break
        filled |= np.array([_is_filled(value) for value in column])
    return filled


def _is_filled(value: Any) -> bool:
    if isinstance(value, str):
        return bool(value.strip(BLANK))
    return value is not None


def _fill_merged_cells(rows: Ints, columns: dict[int, SheetColumn], merges: Sequence[Merge]) -> None:
    """A merged cell counts for each row that it spans, in its first column."""
    for (top, left), (bottom, _) in merges:
        start, end = rows.searchsorted([top, bottom + 1])
        if left in columns and start < end and rows[start] == top:
            column = columns[left]
            column[start:end] = [column[start]] * (end - start)
