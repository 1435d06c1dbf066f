"""The table in an xlsx or xls file."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import compress
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from autoimb.arrays import Ints, Mask
from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.blocks import blank_table, filled_rows
from autoimb.read.layout import Dialect, Expected, find_layout
from autoimb.read.source import ZIP, Source
from autoimb.read.spelling import BLANK, folded, listed, shown
from autoimb.read.table import Cells, Table, as_text
from autoimb.read.typed import cell_text, with_decimal
from autoimb.read.xlsx import Merge, SheetXml, sheets_of

_STRAY = 3
"""So few cells beside a table are notes."""
_MINOR = 0.2
"""A sheet with a smaller share of the largest sheet's cells only describes the table."""


@dataclass(frozen=True)
class _Sheet:
    name: str
    rows: Ints
    """Their numbers, from 0."""
    columns: list[list[Any]]
    """None is an empty cell."""
    cells: int

    def head(self, decimal: str | None) -> list[list[str]]:
        return [
            [cell_text(v, decimal) for v in row] for row in zip(*(c[:200] for c in self.columns), strict=True)
        ]


def read_workbook(source: Source, dialect: Dialect, expected: Expected) -> Table:
    try:
        xml = sheets_of(source) if source.start(4) == ZIP else {}
        with CalamineWorkbook.from_filelike(source.file) as book, ThreadPoolExecutor(1) as thread:
            names = _candidates(book, source.name, dialect.sheet)
            scattered = [name for name in names if name in xml and xml[name].is_scattered()]
            # One core looks through the XML while another loads the cells.
            merges = {n: thread.submit(xml[n].merges) for n in names if n in xml}
            unsolved = {n: thread.submit(xml[n].formula_without_value) for n in names if n in xml}
            sheets = [
                _scattered(xml[n], n, merges[n]) if n in scattered else _compact(book, n, merges.get(n))
                for n in names
            ]
    except PasswordError:
        raise InputError(f"{source.name} has a password; save a copy without one.") from None
    except (CalamineError, ParseError, KeyError) as error:
        raise InputError(f"{source.name} is damaged or is no workbook ({error}); export it again.") from None
    sheet = _chosen(sheets, expected)
    if sheet and sheet.name in xml and (cell := unsolved[sheet.name].result()):
        raise InputError(
            f"The formula in {cell} of {source.name} has no stored value, as the program that wrote it does "
            "not calculate; open the file in a spreadsheet and save it again."
        )
    if not sheet or not sheet.cells:
        raise InputError(f"{source.name} is empty; give a table with one row per case.")
    table = _table(sheet, source.name, f"{'xlsx' if xml else 'xls'}, sheet {sheet.name!r}", dialect, expected)
    others = listed(shown(other.name) for other in sheets if other.cells and other is not sheet)
    note = f"The table is sheet {shown(sheet.name)}. To read {others} instead, give --sheet."
    return replace(table, notes=(note,) if others else ())


def _candidates(book: CalamineWorkbook, name: str, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    by_place = [each for place, each in enumerate(names, 1) if str(place) == wanted]
    if not (found := [each for each in names if folded(each) == folded(wanted)] or by_place):
        raise InputError(
            f"{name} has no sheet {shown(wanted)}; give --sheet one of {listed(map(shown, names))}."
        )
    return found[:1]


def _chosen(sheets: list[_Sheet], expected: Expected) -> _Sheet | None:
    """The first sheet that has a model's columns, or else the first that is not minor."""
    if len(sheets) < 2 or not any(sheet.cells for sheet in sheets):
        return next(iter(sheets), None)
    largest = max(sheets, key=lambda sheet: (len(sheet.columns) > 1, sheet.cells))

    def merit(sheet: _Sheet) -> tuple[int, bool]:
        major = sheet.cells >= _MINOR * largest.cells and len(sheet.columns) >= min(2, len(largest.columns))
        alike = sheet.head(None)[:1] == largest.head(None)[:1]
        return max(unlabelled.known(sheet.head(None)), default=0), major or alike

    unlabelled = Expected(tuple(name for name in expected.names if name != expected.target))
    return max(sheets, key=merit)


def _compact(book: CalamineWorkbook, name: str, merges: Future[list[Merge]] | None) -> _Sheet:
    """calamine would parse an xlsx sheet a second time for its merged cells."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges is None)
    (top, left), values = sheet.start or (0, 0), sheet.to_python(empty_as_none=True)
    columns = dict(enumerate(map(list, zip(*values, strict=True)), left))
    counts = {place: _filled(column) for place, column in columns.items()}
    kept = {place: columns[place] for place in _table_columns(counts)}
    merged = merges.result() if merges else sheet.merged_cell_ranges
    return _sheet(name, top + np.arange(len(values)), kept, merged, sum(map(counts.__getitem__, kept)))


def _filled(values: list[Any]) -> int:
    return len(values) - values.count(None)


def _scattered(xml: SheetXml, name: str, merges: Future[list[Merge]]) -> _Sheet:
    """calamine keeps every cell up to the farthest. openpyxl is slower, but can leave out the empty ones."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(BytesIO(xml.workbook), read_only=True, data_only=True)[name]
    sheet.reset_dimensions()
    cells: dict[int, dict[int, Any]] = defaultdict(dict)
    for row, values in enumerate(sheet.iter_rows(values_only=True)):
        limits.check_size(xml.name, row, 1)
        for place in (place for place, value in enumerate(values) if value is not None):
            cells[place][row] = values[place]
    places = _table_columns({place: len(column) for place, column in cells.items()})
    rows = sorted(set().union(*(cells[place] for place in places)))
    limits.check_size(xml.name, len(rows), len(places))
    columns = {p: list(map(cells[p].get, rows)) for p in places}
    return _sheet(name, np.array(rows, int), columns, merges.result(), sum(len(cells[p]) for p in places))


def _table_columns(counts: Mapping[int, int]) -> list[int]:
    """From the filled cells of each column. Notes that stand apart from a real table are left out."""
    places = np.array(sorted(filter(counts.get, counts)), int)
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    least = _STRAY if max(counts.values(), default=0) > 2 * _STRAY else 0
    return [int(place) for run in runs if any(counts[place] > least for place in run) for place in run]


def _sheet(
    name: str, rows: Ints, columns: dict[int, list[Any]], merges: Sequence[Merge], cells: int
) -> _Sheet:
    """Without empty rows. A merged cell counts for each row that it spans, in its first column."""
    filled = np.zeros(len(rows), bool)
    for column in columns.values():
        if filled.all():
            break
        filled |= np.array([bool(v.strip(BLANK)) if type(v) is str else v is not None for v in column])
    for (top, left), (bottom, _) in merges:
        start, end = rows.searchsorted([top, bottom + 1])
        if left in columns and start < end and rows[start] == top:
            columns[left][start:end] = [columns[left][start]] * (end - start)
    kept = list(columns.values()) if filled.all() else [list(compress(c, filled)) for c in columns.values()]
    return _Sheet(name, rows[filled], kept, cells * bool(filled.any()))


def _table(sheet: _Sheet, name: str, detected: str, dialect: Dialect, expected: Expected) -> Table:
    layout = find_layout(sheet.head(dialect.decimal), dialect.header, expected)
    start, header = layout.titles + layout.named, layout.header + [""] * len(sheet.columns)
    body = [(title, column[start:]) for title, column in zip(header, sheet.columns, strict=False)]
    least = _STRAY if layout.named and len(sheet.rows) > 2 * _STRAY else 0
    body = [(title, own) for title, own in body if title.strip() or _filled(own) > least]
    blank = blank_table(name, replace(layout, header=[title for title, _ in body]), detected)
    rows = sheet.rows[start:]
    kept = ~_footnotes(rows, [own for _, own in body])
    columns = tuple(
        _cells(own if kept.all() else list(compress(own, kept)), dialect.decimal) for _, own in body
    )
    table = replace(blank, columns=columns, lines=rows[kept] + 1)
    filled = filled_rows(map(as_text, sorted(columns, key=lambda cells: cells.null_count)), len(table))
    return with_decimal(table.take(np.flatnonzero(filled)), dialect.decimal)


def _footnotes(rows: Ints, columns: list[list[Any]]) -> Mask:
    """The last few rows, if an empty row parts them from the table and each has a single cell of text."""
    found = np.zeros(len(rows), bool)
    for row in range(len(rows) - 1, max(0, len(rows) - 10), -1) if len(columns) > 2 else ():
        if [type(column[row]) for column in columns if column[row] is not None] not in ([], [str]):
            break
        found[row:] |= rows[row] > rows[row - 1] + 1
    return found


def _cells(values: list[Any], decimal: str | None) -> Cells:
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = np.array(values, float)
        whole = np.all(np.isnan(numbers) | ((numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)))
        return pa.chunked_array(
            [pa.array(numbers, from_pandas=True).cast(pa.int64() if whole else pa.float64())]
        )
    return pa.chunked_array(
        [values if kinds == {str} else [cell_text(v, decimal) for v in values]], pa.string()
    )
