"""The rows of a table by the values of one column."""

import numpy as np
import pandas as pd

from autoimb.arrays import Ints
from autoimb.read.numbers import is_missing, read_numbers
from autoimb.read.spelling import category_key, tidy
from autoimb.read.table import FEW, Table, distinct
from autoimb.schema.columns import names_an_entity
from autoimb.schema.dates import looks_like_dates, read_dates
from autoimb.schema.ranges import EMPTY, ranges
from autoimb.schema.schema import Schema, checked_days

_MOST, _RANGES = 50, 5


def segments(column: Table, schema: Schema) -> tuple[Ints, list[str]]:
    """Each row's segment, and their names. Dates go by month, and many different numbers by range."""
    name, cells, even = column.names[0], column.columns[0], np.ones(len(column))
    if looks_like_dates(cells):
        order = dict(zip(schema.dates, schema.date_orders, strict=True)).get(name) or read_dates(cells).order
        days = checked_days(column, order)
        months = np.nan_to_num(np.floor(days)).astype("M8[D]").astype("M8[M]").astype(float)
        return ranges(
            np.where(np.isnan(days), np.nan, months),
            even,
            2 * _MOST,
            lambda m: str(np.datetime64(int(m), "M")),
        )
    values, bad = read_numbers(cells, column.decimal)
    if not (bad.any() or name in schema.categorical or names_an_entity(name)):
        whole = np.all(np.nan_to_num(values) % 1 == 0)
        return ranges(values, even, _MOST if len(np.unique(values)) <= (_MOST if whole else FEW) else _RANGES)
    texts, rows = distinct(cells)
    # NA may be North America.
    empty = is_missing(texts) & np.array([not tidy(text).isalpha() for text in texts.to_pylist()], bool)
    spelt = np.where(empty, EMPTY, [tidy(text) for text in texts.to_pylist()])
    level = pd.factorize(np.array([category_key(text) for text in spelt]))[0]
    first = np.unique(level, return_index=True)[1]
    shown = sorted(
        np.argsort(-np.bincount(level[rows]), kind="stable")[:_MOST], key=lambda i: spelt[first[i]]
    )
    place = np.full(len(first), len(shown))
    place[shown] = np.arange(len(shown))
    return place[level[rows]], [*spelt[first[shown]].tolist(), *["(all others)"] * (len(first) > _MOST)]
