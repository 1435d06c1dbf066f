"""The rows of a table by the values of one column."""

import numpy as np
import pandas as pd
import pyarrow as pa

from autoimb.arrays import Floats, Ints
from autoimb.read.numbers import is_missing, matches, read_numbers
from autoimb.read.spelling import category_key, tidy
from autoimb.read.table import FEW, Cells, Table, distinct
from autoimb.schema.columns import names_an_entity
from autoimb.schema.dates import looks_like_dates, read_dates
from autoimb.schema.ranges import EMPTY, number, ranges
from autoimb.schema.schema import Schema, checked_days

_MOST = 50
_RANGES = 5
_CODE_DIGITS = 9
"""Whole numbers of one length, at least this, are codes if they repeat."""


def segments(column: Table, schema: Schema) -> tuple[Ints, list[str]]:
    """Each row's segment, and their names. Dates go by month, and many different numbers by range."""
    name = column.names[0]
    if name not in schema.categorical and looks_like_dates(column.columns[0]):
        return _months(column, schema)
    texts, rows = distinct(_without_exponents(column.columns[0]))
    values, bad = read_numbers(pa.chunked_array([texts]), column.decimal)
    if bad.any():
        return _as_written(texts, rows, np.zeros(len(texts)))
    if name in schema.categorical or names_an_entity(name) or not _is_measurement(texts, values, len(rows)):
        return _as_written(texts, rows, values)
    return _ranges(values[rows])


def _months(column: Table, schema: Schema) -> tuple[Ints, list[str]]:
    orders = dict(zip(schema.dates, schema.date_orders, strict=True))
    days = checked_days(column, orders.get(column.names[0]) or read_dates(column.columns[0]).order)
    months = np.nan_to_num(np.floor(days)).astype("M8[D]").astype("M8[M]").astype(float)
    months[np.isnan(days)] = np.nan
    return ranges(months, np.ones(len(column)), 2 * _MOST, lambda month: str(np.datetime64(int(month), "M")))


def _without_exponents(cells: Cells) -> Cells:
    """pandas holds whole numbers as floats once one is missing, and Arrow writes long ones as 1.2e+11."""
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy()
        present = values[~np.isnan(values)]
        if np.all(np.abs(present) < 2**63) and np.all(present % 1 == 0):
            return pa.chunked_array([pa.array(values, from_pandas=True).cast(pa.int64(), safe=False)])
    return cells


def _is_measurement(texts: pa.Array, values: Floats, rows: int) -> bool:
    """Whether the different texts, which all pass for numbers, are too many for a scale and no codes."""
    filled = ~np.isnan(values)
    texts = texts.filter(filled)
    values = values[filled]
    if np.any(values % 1):
        # Versions such as 1.1 and 1.10 would be one number.
        versions = len(np.unique(values)) < len(values)
        return len(values) > (_MOST if versions else FEW)
    if len(values) <= _MOST or matches(texts, r"^\s*0\d+\s*$").any():
        return False
    digits = {len(f"{value:.0f}") for value in (values.min(), values.max())}
    return not (len(digits) == 1 and min(digits) >= _CODE_DIGITS and len(values) <= rows / 2)


def _ranges(values: Floats) -> tuple[Ints, list[str]]:
    even = np.ones(len(values))
    place, names = ranges(values, even, _RANGES, number)
    if len(set(names)) < len(names) or any("e+" in name for name in names):
        return ranges(values, even, _RANGES, lambda value: np.format_float_positional(value, trim="-"))
    return place, names


def _as_written(texts: pa.Array, rows: Ints, values: Floats) -> tuple[Ints, list[str]]:
    """A segment for each of the commonest texts, in the order of their `values` and then of the alphabet."""
    spelt = [tidy(text) for text in texts.to_pylist()]
    # NA may be North America.
    words = np.array([text.isalpha() for text in spelt]) & ~np.isnan(values)
    written = np.where(is_missing(texts) & ~words, EMPTY, spelt)
    level = pd.factorize(np.array([category_key(text) for text in written]))[0]
    first = np.unique(level, return_index=True)[1]
    commonest = np.argsort(-np.bincount(level[rows]), kind="stable")[:_MOST]
    shown = commonest[np.lexsort([written[first[commonest]], values[first[commonest]]])]
    place = np.full(len(first), len(shown))
    place[shown] = np.arange(len(shown))
    names = written[first[shown]].tolist()
    if len(first) > _MOST:
        names.append("(all others)")
    return place[level[rows]], names
