"""The rows of a table by the values of one column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from autoimb.arrays import Floats, Ints
from autoimb.read.numbers import is_missing, matches, read_numbers
from autoimb.read.spelling import category_key, tidy
from autoimb.read.table import FEW, Cells, Table, distinct
from autoimb.schema.dates import looks_like_dates, read_dates
from autoimb.schema.gaps import number_sentinels
from autoimb.schema.naming import names_an_entity
from autoimb.schema.ranges import EMPTY, number, ranges
from autoimb.schema.schema import Schema, checked_days

OTHERS = "(all others)"
_RANGES = 5
_MOST_WORDS = 3
"""Numbers go by range even beside so many texts, such as the 90+ that hides a great age."""
_LEADING_ZERO = r"^\s*0\d+\s*$"
_CODE_DIGITS = 9
"""Whole numbers that all have the same length are codes, if they are at least so long and repeat."""


@dataclass(frozen=True, kw_only=True)
class Segmenting:
    most: int = 50
    """Of more values than this, whole numbers go by range, and the rarest others share a segment."""
    most_months: int = 100
    fewest_rows: int = 1
    """A value that has fewer rows gets no segment of its own."""
    as_written: bool = False
    """The values are categories, whatever they look like."""


def segments(column: Table, schema: Schema, rule: Segmenting = Segmenting()) -> tuple[Ints, list[str]]:
    """Each row's segment, and their names. Dates go by month, and many different numbers by range."""
    name = column.names[0]
    column = schema.bare(name, column)
    is_category = rule.as_written or name in schema.categorical
    if name in schema.dates or (not is_category and looks_like_dates(column.columns[0])):
        return _months(column, schema, rule.most_months)
    texts, rows = distinct(_without_exponents(column.columns[0]))
    values, bad = read_numbers(pa.chunked_array([texts]), column.decimal)
    may_be_numbers = not (is_category or names_an_entity(name)) and bad.sum() <= _MOST_WORDS
    if not (may_be_numbers and _is_measurement(texts.filter(~bad), values[~bad], len(rows), rule.most)):
        return _as_written(texts, rows, np.zeros(len(texts)) if bad.any() else values, rule)

    is_word = bad[rows]
    segment = np.empty(len(rows), int)
    segment[~is_word], names = _ranges(values[rows[~is_word]])
    if bad.any():
        word = np.flatnonzero(bad).searchsorted(rows[is_word])
        own, words = _as_written(texts.filter(bad), word, np.zeros(bad.sum()), rule)
        segment[is_word] = len(names) + own
        names += words
    return segment, names


def _months(column: Table, schema: Schema, most: int) -> tuple[Ints, list[str]]:
    order = schema.orders.get(column.names[0]) or read_dates(column.columns[0]).order
    days = checked_days(column, order)
    months = np.nan_to_num(np.floor(days)).astype("M8[D]").astype("M8[M]").astype(float)
    months[np.isnan(days)] = np.nan
    return ranges(months, np.ones(len(column)), most, _month_name)


def _month_name(month: float) -> str:
    return str(np.datetime64(int(month), "M"))


def _without_exponents(cells: Cells) -> Cells:
    """pandas holds whole numbers as floats once one is missing, and Arrow writes long ones as 1.2e+11."""
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy()
        present = values[~np.isnan(values)]
        if np.all(np.abs(present) < 2**63) and np.all(present % 1 == 0):
            return pa.chunked_array([pa.array(values, from_pandas=True).cast(pa.int64(), safe=False)])
    return cells


def _is_measurement(texts: pa.Array, values: Floats, rows: int, most: int) -> bool:
    """Whether the different texts, which all pass for numbers, are too many for a scale and no codes."""
    filled = ~np.isnan(values)
    texts = texts.filter(filled)
    values = values[filled]
    if np.any(values % 1):
        # Versions such as 1.1 and 1.10 would be one number.
        versions = len(np.unique(values)) < len(values)
        return len(values) > (most if versions else FEW)
    if len(values) <= most or matches(texts, _LEADING_ZERO).any():
        return False
    digits = {len(f"{value:.0f}") for value in (values.min(), values.max())}
    long_and_even = len(digits) == 1 and min(digits) >= _CODE_DIGITS
    repeated = len(values) <= rows / 2
    return not (long_and_even and repeated)


def _ranges(values: Floats) -> tuple[Ints, list[str]]:
    """The ends are written in full where rounding would confuse two ranges, or would need an exponent."""
    values = np.where(np.isin(values, number_sentinels(values)), np.nan, values)
    even = np.ones(len(values))
    place, names = ranges(values, even, _RANGES, number)
    if len(set(names)) < len(names) or any("e+" in name for name in names):
        return ranges(values, even, _RANGES, lambda value: np.format_float_positional(value, trim="-"))
    return place, names


def _as_written(texts: pa.Array, rows: Ints, values: Floats, rule: Segmenting) -> tuple[Ints, list[str]]:
    """A segment for each of the commonest texts, in the order of their `values` and then of the alphabet."""
    spelt = [tidy(text) for text in texts.to_pylist()]
    # NA may be North America.
    words = np.array([text.isalpha() for text in spelt]) & ~np.isnan(values)
    written = np.where(is_missing(texts) & ~words, EMPTY, spelt)

    # Texts that differ only in spelling are one category, which is named after the first of them.
    category, _ = pd.factorize(np.array([category_key(text) for text in written]))
    _, first_text = np.unique(category, return_index=True)
    name = written[first_text]
    value = values[first_text]

    sizes = np.bincount(category[rows])
    commonest = np.argsort(-sizes, kind="stable")[: rule.most]
    commonest = commonest[sizes[commonest] >= rule.fewest_rows]
    shown = commonest[np.lexsort([name[commonest], value[commonest]])]
    segment = np.full(len(name), len(shown))
    segment[shown] = np.arange(len(shown))
    names = name[shown].tolist()
    if len(name) > len(shown):
        names.append(OTHERS)
    return segment[category[rows]], names
