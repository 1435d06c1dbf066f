"""Writing CSV that a spreadsheet opens without running anything, and that reads back to the same values."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Mask
from autoimb.read.casting import written
from autoimb.read.numbers import matches
from autoimb.read.table import Cells, Table, bytes_of, end_to_end
from autoimb.read.typed import cells_from, table_from
from autoimb.schema.added import displaced_name

_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"(?i)^\s*([-+]+|[-+][$€£¥]?[\d.,'\pZ]+(e[-+]?\d+)?[%€]?|[-+][\pL _]+)\s*$"
"""Bare signs, numbers, and words such as +ve.

Such a word is safe, because a function call needs a bracket and a cell's address needs a digit.
"""
_SEPARATORS = (",", ";", "\t", "|")
_CELLS_PER_BATCH = 2**21


def with_columns(table: Table, columns: Mapping[str, Any]) -> Table:
    """The table with more columns at its end. An old column of the same name becomes `input_<name>`."""
    names = list(table.names)
    for name in columns:
        if name in names:
            names[names.index(name)] = displaced_name(name, names)
    added = map(cells_from, columns.values())
    return replace(table, names=(*names, *columns), columns=(*table.columns, *added))


def write_csv(path: str | Path, data: Table | pd.DataFrame) -> None:
    with Path(path).open("wb") as file:
        write_parts(file, [table_from(data)])


def write_parts(file: IO[bytes], parts: Iterable[Table]) -> None:
    """One header, then the rows of each part, in UTF-8 and with the separator of the file they came from."""
    sep = ""
    for part in parts:
        if not sep:
            sep = _separator(part)
            file.write(_header(part, sep).encode())
        batch_rows = 1 + _CELLS_PER_BATCH // max(40, len(part.names))
        for start in range(0, len(part), batch_rows):
            columns = [written(column.slice(start, batch_rows), part.decimal) for column in part.columns]
            _write_rows(file, columns, sep)


def _separator(table: Table) -> str:
    if table.sep in _SEPARATORS:
        return table.sep
    return ";" if table.decimal == "," else ","


def _header(table: Table, sep: str) -> str:
    names = _field(pa.chunked_array([table.names], pa.string()), sep).to_pylist()
    line = sep.join(names) + "\n"
    if table.encoding in (None, "utf-8", "utf8", "ascii"):
        return line
    # Without a byte order mark, Excel would read the file in the local code page.
    return "\ufeff" + line


def _write_rows(file: IO[bytes], columns: list[Cells], sep: str) -> None:
    n_rows = len(columns[0])
    # All columns are escaped in one call, so that a wide table does not pay for a call per column.
    fields = _field(end_to_end(columns), sep)
    escaped_columns = [fields.slice(start, n_rows) for start in range(0, len(fields), n_rows)]
    rows = pc.binary_join_element_wise(*escaped_columns, sep)
    lines = pc.binary_join_element_wise(rows, "", "\n")
    for chunk in lines.chunks:
        data, _ = bytes_of(chunk)
        file.write(data.data)


def _field(text: Cells, sep: str) -> Cells:
    """The cells as CSV fields. `text` is one chunk. Most cells are plain numbers, which skip the patterns."""
    suspect = _not_plain(text.chunk(0), sep)
    if not suspect.any():
        return text
    suspects = text.filter(suspect)
    guarded = _guarded(suspects, sep)
    if guarded is suspects:
        return text
    return pa.chunked_array([pc.replace_with_mask(text.chunk(0), suspect, guarded.combine_chunks())])


def _not_plain(text: pa.Array, sep: str) -> Mask:
    """The cells with anything but digits, a decimal mark and a leading minus."""
    data, offsets = bytes_of(text)
    # A byte below "0" wraps around, so one comparison finds all that are no digits.
    not_digit = data - np.uint8(ord("0")) > 9
    odd_bytes = not_digit & (data != ord("."))
    if sep != ",":
        odd_bytes &= data != ord(",")
    filled = np.diff(offsets) > 0
    first_bytes = offsets[:-1][filled]
    odd_bytes[first_bytes] &= data[first_bytes] != ord("-")

    # Both branches find the same cells. The second is quicker when the odd bytes are few.
    odd_cells = np.zeros(len(text), bool)
    if np.count_nonzero(odd_bytes) > len(text) / 4:
        odd_cells[filled] = np.logical_or.reduceat(odd_bytes, first_bytes)
    else:
        odd_cells[offsets.searchsorted(np.flatnonzero(odd_bytes), "right") - 1] = True
    return odd_cells


def _guarded(text: Cells, sep: str) -> Cells:
    """With an apostrophe before formulas, and quotes where needed. If none are, it gives `text` itself."""
    formula = matches(text, _FORMULA)
    if formula.any():
        formula[formula] = ~matches(text.filter(formula), _HARMLESS)
    if formula.any():
        disarmed = pc.binary_join_element_wise("'", pc.utf8_ltrim_whitespace(text), "")
        text = pc.if_else(formula, disarmed, text)
    # A spreadsheet may split on another separator than ours, and find a formula behind it.
    special = matches(text, rf'[{sep}"\r\n]|[,;\t|]\s*[-+=@]')
    if special.any():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(special, quoted, text)
    return text
