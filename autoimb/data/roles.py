"""The columns that are not features: dropped ones, groups, order, and the mark of resampled rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.data.dates import looks_like_dates
from autoimb.data.schema import checked_days, checked_numbers
from autoimb.data.spelling import UNKNOWN, category_key, folded
from autoimb.data.table import Table, column_names, distinct
from autoimb.data.typed import cells_from
from autoimb.errors import InputError

ORIGIN = "autoimb_origin"
"""The column in which `resample` marks each row as original or synthetic."""


def several(values: Any) -> list[Any]:
    return [] if values is None else [values] if np.isscalar(values) else list(values)


def one_column(table: Table, index: int, rows: Ints) -> Table:
    column = table.select([index])
    return column if len(rows) == len(table) else column.take(rows)


def set_aside(table: Table, drop: Sequence[str | int], group: Any, order_by: Any) -> dict[int, str]:
    """The columns that are not features, each with the reason."""
    aside = {table.find(name): "named in --drop" for name in several(drop)}
    roles = ((group, "the --group column"), (order_by, "the --order-by column"))
    aside |= {table.find(name): reason for name, reason in roles if name is not None}
    if ORIGIN in table.names:
        aside[table.names.index(ORIGIN)] = "written by resample"
    return aside


def real_rows(table: Table) -> Ints:
    rows = np.arange(len(table))
    if ORIGIN in table.names:
        texts, index = distinct(table.columns[table.names.index(ORIGIN)])
        rows = rows[np.array([folded(text) != "synthetic" for text in texts.to_pylist()], bool)[index]]
    if not len(rows):
        kind = "only synthetic rows" if len(table) else "no rows"
        raise InputError(f"There are {kind} in {table.name}; give a table with one row per real case.")
    return rows


def vector(table: Table, values: Any, role: str) -> pd.Series:
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise InputError(
                f"{role} should be a 1d array with a value for each row, not of shape {array.shape}."
            )
        values = pd.Series(array.ravel())
    if len(values) != len(table):
        raise InputError(f"X has {len(table):,} rows and {role} has {len(values):,}; give one value per row.")
    return values


def beside(table: Table, values: pd.Series, role: str) -> Table:
    name = values.name if isinstance(values.name, str) else role
    return replace(table, names=column_names([name]), columns=(cells_from(values),))


def side_column(table: Table, column: Any, role: str = "") -> Table | None:
    """A column of the table, or an array that runs beside it, as a table of one column."""
    if column is None:
        return None
    if np.isscalar(column):
        return table.select([table.find(str(column))])
    return beside(table, vector(table, column, role), role)


def read_groups(column: Table) -> Ints:
    """Numbered in order of first appearance. A row without a group is a group of its own."""
    texts, rows = distinct(column.columns[0])
    keys = np.array([category_key(text).removesuffix(".0") for text in texts.to_pylist()], object)
    unknown = np.array([key in UNKNOWN for key in keys])[rows]
    return pd.factorize(np.where(unknown, -1 - np.arange(len(rows)), pd.factorize(keys)[0][rows]))[0]


def read_order(column: Table) -> Floats:
    try:
        values = checked_days(column) if looks_like_dates(column.columns[0]) else checked_numbers(column)
    except InputError as error:
        raise InputError(f"--order-by takes numbers or dates. {error}") from None
    if np.isnan(values).any():
        row = int(np.isnan(values).argmax())
        raise InputError(f"{column.cite(0, row)}, so --order-by cannot place it; fill or remove the row.")
    return values
