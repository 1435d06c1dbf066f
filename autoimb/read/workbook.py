"""The table in an xlsx or xls file: which sheet holds it, and where."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from autoimb.arrays import Ints, Mask
from autoimb.errors import InputError
from autoimb.read.casting import EXACT_INTEGERS
from autoimb.read.layout import Dialect, Expected, find_layout
from autoimb.read.ragged import blank_table, filled_rows
from autoimb.read.sheets import Sheet, SheetColumn, count_filled, load_sheet, stray_cells_allowed, take_rows
from autoimb.read.source import ZIP, Source
from autoimb.read.spelling import folded, listed, shown
from autoimb.read.table import Cells, Table, as_text
from autoimb.read.typed import cell_text, with_decimal
from autoimb.read.xlsx import xml_by_sheet

_MINOR_SHARE = 0.2
"""A sheet with a smaller share of the largest sheet's cells only describes the table."""
_MAX_FOOTNOTES = 9


def read_workbook(source: Source, dialect: Dialect, expected: Expected) -> Table:
    is_xlsx = source.start(4) == ZIP
    sheets = _load_candidates(source, dialect.sheet, is_xlsx=is_xlsx)
    sheet = _choose_sheet(sheets, expected)
    if sheet and sheet.formula_without_value:
        raise InputError(
            f"The formula in {sheet.formula_without_value} of {source.name} has no stored value, as the "
            "program that wrote it does not calculate; recalculate it in a spreadsheet and save it again."
        )
    if not sheet or not sheet.filled_cells:
        raise InputError(f"{source.name} is empty; give a table with one row per case.")

    file_format = "xlsx" if is_xlsx else "xls"
    table = _table_in(sheet, source.name, f"{file_format}, sheet {sheet.name!r}", dialect, expected)
    others = [shown(other.name) for other in sheets if other.filled_cells and other is not sheet]
    if not others:
        return table
    note = f"The table is sheet {shown(sheet.name)}. To read {listed(others)} instead, give --sheet."
    return replace(table, notes=(note,))


def _load_candidates(source: Source, wanted: str | None, *, is_xlsx: bool) -> list[Sheet]:
    try:
        xml = xml_by_sheet(source) if is_xlsx else {}
        with CalamineWorkbook.from_filelike(source.file) as book:
            names = _candidate_names(book, source.name, wanted)
            return [load_sheet(book, name, xml.get(name)) for name in names]
    except PasswordError:
        raise InputError(f"{source.name} has a password; save a copy without one.") from None
    except (CalamineError, ParseError, KeyError) as error:
        raise InputError(f"{source.name} is damaged or is no workbook ({error}); export it again.") from None


def _candidate_names(book: CalamineWorkbook, file_name: str, wanted: str | None) -> list[str]:
    """The sheet that is wanted, by name or else by position. If none is, all the visible ones."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    for name in names:
        if folded(name) == folded(wanted):
            return [name]
    for position, name in enumerate(names, 1):
        if str(position) == wanted:
            return [name]
    raise InputError(
        f"{file_name} has no sheet {shown(wanted)}; give --sheet one of {listed(map(shown, names))}."
    )


def _choose_sheet(sheets: list[Sheet], expected: Expected) -> Sheet | None:
    """The first sheet with most of a model's columns, or else the first that is not minor."""
    if not sheets:
        return None
    if len(sheets) == 1 or not any(sheet.filled_cells for sheet in sheets):
        return sheets[0]
    # A single column is more likely a list of notes than the table, however long it is.
    largest = max(sheets, key=lambda sheet: (len(sheet.columns) > 1, sheet.filled_cells))
    features = Expected(names=tuple(name for name in expected.names if name != expected.target))

    def merit(sheet: Sheet) -> tuple[int, bool]:
        known_names = max(features.known_names(sheet.head()), default=0)
        return known_names, not _is_minor(sheet, largest)

    return max(sheets, key=merit)


def _is_minor(sheet: Sheet, largest: Sheet) -> bool:
    if sheet.head()[:1] == largest.head()[:1]:
        return False
    too_small = sheet.filled_cells < _MINOR_SHARE * largest.filled_cells
    too_narrow = len(sheet.columns) < min(2, len(largest.columns))
    return too_small or too_narrow


def _table_in(sheet: Sheet, name: str, detected: str, dialect: Dialect, expected: Expected) -> Table:
    layout = find_layout(sheet.head(dialect.decimal), dialect.header, expected)
    first_row = layout.titles + 1 if layout.named else layout.titles

    # Below a header, a column without a name needs more than a few cells.
    allowed = stray_cells_allowed(len(sheet.rows)) if layout.named else 0
    header = []
    body = []
    for position, column in enumerate(sheet.columns):
        heading = layout.header[position] if position < len(layout.header) else ""
        values = column[first_row:]
        if heading.strip() or count_filled(values) > allowed:
            header.append(heading)
            body.append(values)
    blank = blank_table(name, replace(layout, header=header), detected)

    rows = sheet.rows[first_row:]
    kept = ~_footnotes(rows, body)
    columns = tuple(_as_cells(values, dialect.decimal) for values in take_rows(body, kept))
    table = replace(blank, columns=columns, lines=rows[kept] + 1)
    # The fullest column mostly settles all rows, so that the others need not be turned into text.
    fullest_first = sorted(columns, key=lambda cells: cells.null_count)
    filled = filled_rows(map(as_text, fullest_first), len(table))
    return with_decimal(table.take(np.flatnonzero(filled)), dialect.decimal)


def _footnotes(rows: Ints, columns: list[SheetColumn]) -> Mask:
    """The last few rows, if an empty row parts them from the table and each has a single cell of text."""
    found = np.zeros(len(rows), bool)
    if len(columns) <= 2:
        # In so narrow a table, a row with a single cell is no sign of a note.
        return found
    for row in reversed(range(max(1, len(rows) - _MAX_FOOTNOTES), len(rows))):
        values = [column[row] for column in columns if column[row] is not None]
        if len(values) > 1 or not all(isinstance(value, str) for value in values):
            break
        follows_empty_row = rows[row] > rows[row - 1] + 1
        if follows_empty_row:
            found[row:] = True
    return found


def _as_duration(value: Any) -> Any:
    """In a column that is formatted as times, 24 hours and more arrive as the first days of 1900."""
    if isinstance(value, date) and (value.year, value.month) == (1900, 1):
        clock = value.time() if isinstance(value, datetime) else time()
        return timedelta(days=value.day, hours=clock.hour, minutes=clock.minute, seconds=clock.second)
    return value


def _as_cells(values: SheetColumn, decimal: str | None) -> Cells:
    """Numbers if all values are, and else text."""
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        numbers = np.array(values, float)
        is_whole = (numbers == np.round(numbers)) & (np.abs(numbers) < EXACT_INTEGERS)
        arrow_type = pa.int64() if np.all(is_whole | np.isnan(numbers)) else pa.float64()
        return pa.chunked_array([pa.array(numbers, from_pandas=True).cast(arrow_type)])
    if time in types:
        values = [_as_duration(value) for value in values]
    if types != {str}:
        values = [cell_text(value, decimal) for value in values]
    return pa.chunked_array([values], pa.string())
