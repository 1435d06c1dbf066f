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
from autoimb.read.numbers import matches
from autoimb.read.table import Cells, Table, as_text, bytes_of, end_to_end
from autoimb.read.typed import cells_from, table_from
from autoimb.schema.added import displaced_name

_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"(?i)^\s*([-+]+|[-+][$€£¥]?[\d.,'\pZ]+(e[-+]?\d+)?[%€]?|[-+][\pL _]+)\s*$"
"""Signs, numbers, and words such as +ve. A call needs a bracket, and a cell's address a digit."""


def text_cells(values: Any, like: Table) -> Cells:
    """New values as text in the dialect of `like`, to stand among the cells copied from it."""
    cells = cells_from(pd.Series(values, dtype=object) if isinstance(values, list | tuple) else values)
    return written(cells, like.decimal)


def with_columns(table: Table, columns: Mapping[str, Any]) -> Table:
    """The table with more columns at its end. An old column of the same name becomes `input_<name>`."""
    names = list(table.names)
    for name in columns:
        if name in names:
            names[names.index(name)] = displaced_name(name, names)
    added = (text_cells(values, table) for values in columns.values())
    return replace(table, names=(*names, *columns), columns=(*table.columns, *added))


def write_csv(path: str | Path, data: Table | pd.DataFrame) -> None:
    with Path(path).open("wb") as file:
        write_parts(file, [table_from(data)])


def write_parts(file: IO[bytes], parts: Iterable[Table]) -> None:
    """One header, then the rows of each part, in UTF-8 and with the separator of the file they came from."""
    sep = ""
    for part in parts:
        if not sep:
            sep = part.sep if part.sep in (",", ";", "\t", "|") else ";" if part.decimal == "," else ","
            header = _field(pa.chunked_array([part.names], pa.string()), sep).to_pylist()
            # Excel takes a file without the mark for the local code page.
            mark = "\ufeff" if part.encoding not in (None, "utf-8", "utf8", "ascii") else ""
            file.write(f"{mark}{sep.join(header)}\n".encode())
        step = 1 + 2**21 // max(40, len(part.names))
        for start in range(0, len(part), step):
            every = _field(end_to_end(written(c.slice(start, step), part.decimal) for c in part.columns), sep)
            rows = len(every) // len(part.names)
            fields = (every.slice(at, rows) for at in range(0, len(every), rows))
            lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*fields, sep), "", "\n")
            file.writelines(bytes_of(chunk)[0].data for chunk in lines.chunks)


def written(cells: Cells, decimal: str | None) -> Cells:
    text = as_text(cells)
    if not (pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)):
        return text
    text = pc.replace_substring_regex(text, "^nan$", "")
    return pc.replace_substring(text, ".", ",") if decimal == "," else text


def _field(text: Cells, sep: str) -> Cells:
    """`text` is one chunk. Most cells are plain numbers, and need no pattern."""
    odd = _not_plain(text.chunk(0), sep)
    if not odd.any() or (safe := _guarded(own := text.filter(odd), sep)) is own:
        return text
    return pa.chunked_array([pc.replace_with_mask(text.chunk(0), odd, safe.combine_chunks())])


def _not_plain(text: pa.Array, sep: str) -> Mask:
    """The cells with anything but digits, a decimal mark and a leading minus."""
    data, starts = bytes_of(text)
    odd = (data - np.uint8(ord("0")) > 9) & (data != ord("."))
    if sep != ",":
        odd &= data != ord(",")
    filled = np.diff(starts) > 0
    first, found = starts[:-1][filled], np.zeros(len(text), bool)
    odd[first] &= data[first] != ord("-")
    if np.count_nonzero(odd) > len(text) / 4:
        found[filled] = np.logical_or.reduceat(odd, first)
    else:
        found[starts.searchsorted(np.flatnonzero(odd), "right") - 1] = True
    return found


def _guarded(text: Cells, sep: str) -> Cells:
    formula = matches(text, _FORMULA)
    if formula.any():
        formula[formula] = ~matches(text.filter(formula), _HARMLESS)
    if formula.any():
        text = pc.if_else(formula, pc.binary_join_element_wise("'", pc.utf8_ltrim_whitespace(text), ""), text)
    # A spreadsheet may split on another separator than ours, and find a formula behind it.
    special = matches(text, rf'[{sep}"\r\n]|[,;\t|]\s*[-+=@]')
    if special.any():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(special, quoted, text)
    return text
