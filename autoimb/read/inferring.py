"""Types for the cells of a text file, where a frame or a Parquet file is to hold them."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.read.casting import EXACT_INTEGERS, gaps
from autoimb.read.numbers import formatted_numbers, is_missing, plain_numbers
from autoimb.read.spelling import TRUTH
from autoimb.read.table import Cells, holding

_TRIAL_CELLS = 200
"""A failing cast is slow, so the first cells are tried first."""
_TIMES = (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"))


def inferred(text: Cells, decimal: str | None) -> Cells:
    """Numbers, truth values or ISO dates if all cells are. A code such as 007 and a long ID lose nothing."""
    filled = without_empty(text)
    if filled.null_count == len(filled):
        return gaps(len(text), pa.null())
    for convert in (_numbers, _truth_values, _times):
        cells = convert(filled, decimal)
        if cells is not None and cells.null_count < len(cells):
            return cells
    return filled


def without_empty(text: Cells) -> Cells:
    has_empty = pc.min(pc.binary_length(text)).as_py() == 0
    return pc.if_else(pc.equal(text, ""), None, text) if has_empty else text


def _numbers(text: Cells, decimal: str | None) -> Cells | None:
    first_cells = text.slice(0, _TRIAL_CELLS)
    if pc.all(pc.ascii_is_decimal(first_cells)).as_py() and pc.all(pc.ascii_is_decimal(text)).as_py():
        return _integers(text)
    values = plain_numbers(text, decimal)
    if values is None and decimal == "," and holding(text, ".,").any():
        # Once the plain columns are numbers, nothing may be left to show what 1.234 means.
        values, bad = formatted_numbers(text, decimal)
        if bad.any():
            return None
    if values is None:
        return None

    present = values[~np.isnan(values)]
    if np.array_equal(present, np.round(present)) and not holding(text, ".,eE").any():
        return _integers(pc.utf8_trim_whitespace(pc.if_else(np.isnan(values), None, text)))
    if np.any(np.abs(present) >= EXACT_INTEGERS) and not holding(text, "eE").any():
        return None
    return pa.chunked_array([pa.array(values, from_pandas=True)])


def _integers(text: Cells) -> Cells | None:
    long = pc.greater(pc.binary_length(text), 1)
    if pc.any(long).as_py() and pc.any(pc.and_(long, pc.starts_with(text, "0"))).as_py():
        return None
    return _cast(text, pa.int64())


def _truth_values(text: Cells, _decimal: str | None) -> Cells | None:
    words = pa.array([*TRUTH, None])
    for cells in (text.slice(0, _TRIAL_CELLS), text):
        if not pc.all(pc.is_in(pc.ascii_lower(cells), value_set=words)).as_py():
            return None
    return pc.equal(pc.ascii_lower(text), "true")


def _times(text: Cells, _decimal: str | None) -> Cells | None:
    first_cells = text.slice(0, _TRIAL_CELLS)
    for kind in _TIMES:
        if _cast(pc.if_else(is_missing(first_cells), None, first_cells), kind) is not None:
            cells = _cast(pc.if_else(is_missing(text), None, text), kind)
            if cells is not None:
                return cells
    return None


def _cast(text: Cells, kind: pa.DataType) -> Cells | None:
    with suppress(pa.ArrowInvalid):
        return text.cast(kind)
    return None
