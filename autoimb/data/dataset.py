"""A table understood: its features, its labels, and what was left aside."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.data.columns import Categories, Dropped, Numbers, classify
from autoimb.data.dates import looks_like_dates
from autoimb.data.features import Features
from autoimb.data.labels import Labels, choose_target, read_labels
from autoimb.data.leaks import giveaways
from autoimb.data.numbers import is_numeric
from autoimb.data.schema import Schema, checked_days, checked_numbers
from autoimb.data.spelling import UNKNOWN, category_key, folded, label_key, listed, option, shown
from autoimb.data.table import Table, column_names, distinct
from autoimb.data.typed import cells_from, table_from
from autoimb.errors import InputError

ORIGIN = "autoimb_origin"
"""The column in which `resample` marks each row as original or synthetic."""


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    features: Features
    y: Ints
    classes: list[Any]
    """[negative, positive], or more than two by falling count."""
    schema: Schema
    target: str
    groups: Ints | None
    order: Floats | None
    rows: Ints
    """Each row's position in the table."""
    dropped: dict[str, str]
    left_out: dict[str, int]
    notes: list[str]
    group: str | None = None
    order_by: str | None = None

    @cached_property
    def digest(self) -> str:
        """The same for every spelling of the same table."""
        names = [list(map(folded, names)) for names in (self.schema.numeric, self.schema.categorical)]
        labels = [label_key(str(label)) for label in self.classes]
        shape = [len(self.y), self.groups is None, self.order is None]
        digest = hashlib.sha256(json.dumps([names, labels, shape]).encode())
        for array in (self.features.numbers, self.features.codes, self.y, self.groups, self.order):
            if array is not None:
                digest.update(np.ascontiguousarray(array, "<f8").ravel().data)
        return digest.hexdigest()

    def summary(self) -> dict[str, Any]:
        classes = [c if isinstance(c, str | int | float) else str(c) for c in self.classes]
        return {
            "name": self.name,
            "digest": self.digest,
            "rows": len(self.y),
            "target": self.target,
            "positive": classes[1] if len(classes) == 2 else None,
            "classes": classes,
            "class_counts": dict(zip(map(str, classes), np.bincount(self.y).tolist(), strict=True)),
            "numeric": self.schema.numeric,
            "categorical": self.schema.categorical,
            "dropped": self.dropped,
            "left_out": self.left_out,
            "group": self.group,
            "order_by": self.order_by,
            "notes": self.notes,
        }


def make_dataset(
    table: Table,
    *,
    target: str | int | None = None,
    positive: Sequence[Any] = (),
    drop: Sequence[str | int] = (),
    group: str | int | None = None,
    order_by: str | int | None = None,
) -> Dataset:
    """Columns are given by name or by 1-based position."""
    aside = _set_aside(table, drop, group, order_by)
    real = _real_rows(table)
    if target is None:
        index = choose_target(table, [i for i in range(len(table.names)) if i not in aside])
    elif (index := table.find(target)) in aside:
        raise InputError(f"The target {shown(table.names[index])} is also {aside[index]}; give it one role.")
    labels = read_labels(_column(table, index, real), _several(positive))
    return _assemble(table, real, labels, index, aside, _side(table, group), _side(table, order_by), True)


def dataset_from_arrays(
    X: Any,
    y: Any,
    *,
    positive: Sequence[Any] = (),
    drop: Sequence[str | int] = (),
    group: Any = None,
    order_by: Any = None,
) -> Dataset:
    """`group` and `order_by` are each a column of X or an array."""
    table = table_from(X)
    aside = _set_aside(table, drop, *(role if np.isscalar(role) else None for role in (group, order_by)))
    real = _real_rows(table)
    values = _vector(table, y, "y")
    column = _column(_beside(table, values, "y"), 0, real)
    labels = read_labels(column, _several(positive), values.iloc[real].array)
    sides = _side(table, group, "group"), _side(table, order_by, "order_by")
    find_ids = table.named or isinstance(X, pd.DataFrame)
    return replace(_assemble(table, real, labels, None, aside, *sides, find_ids), target=column.names[0])


def _assemble(
    table: Table,
    real: Ints,
    labels: Labels,
    target: int | None,
    aside: dict[int, str],
    group: Table | None,
    order_by: Table | None,
    find_ids: bool,
) -> Dataset:
    rows, y = real[labels.y >= 0], labels.y[labels.y >= 0]
    kinds = {
        name: Dropped(aside[i])
        if i in aside
        else classify(_column(table, i, rows), option("--drop", name, i), find_ids)
        for i, name in enumerate(table.names)
        if i != target
    }
    if not find_ids and all(isinstance(kind, Dropped) for kind in kinds.values()):
        # scikit-learn expects an estimator to fit any matrix, even a constant one.
        usable = (i for i, cells in enumerate(table.columns) if i not in aside and is_numeric(cells))
        kinds |= {table.names[i]: Numbers() for i in usable}
    dropped = {name: kind.reason for name, kind in kinds.items() if isinstance(kind, Dropped)}
    if len(dropped) == len(kinds):
        why = listed((f"{shown(name)}: {reason}" for name, reason in dropped.items()), 6)
        raise InputError(
            f"There is no usable column in {table.name} ({len(rows):,} rows; {why or 'only the label'}); "
            "add a column that describes the rows, or check --sep and --drop."
        )
    schema = _schema(table, kinds, target)
    features = schema.features(table, None if len(rows) == len(table) else rows)
    left_out = {"synthetic": len(table) - len(real), "no label": len(real) - len(rows)}
    notes = [kind.note for kind in kinds.values() if isinstance(kind, Categories) and kind.note]
    return Dataset(
        name=table.name,
        features=features,
        y=y,
        classes=labels.classes,
        schema=schema,
        target=schema.target or "y",
        groups=None if group is None else _groups(_column(group, 0, rows)),
        order=None if order_by is None else _order(_column(order_by, 0, rows)),
        rows=rows,
        dropped=dropped,
        left_out={reason: count for reason, count in left_out.items() if count},
        notes=notes + _leak_notes(table, schema, features, y, labels.classes),
        group=None if group is None else group.names[0],
        order_by=None if order_by is None else order_by.names[0],
    )


def _schema(table: Table, kinds: dict[str, Numbers | Categories | Dropped], target: int | None) -> Schema:
    numeric = {name: kind.date_order for name, kind in kinds.items() if isinstance(kind, Numbers)}
    categorical = {name: kind.values for name, kind in kinds.items() if isinstance(kind, Categories)}
    return Schema(
        numeric=list(numeric),
        categorical=list(categorical),
        categories=list(categorical.values()),
        dates={name: order for name, order in numeric.items() if order is not None},
        columns=[name for name in table.names if name != ORIGIN],
        target=None if target is None else table.names[target],
        named=table.named,
        decimal=table.decimal or ("." if table.sep == "," else None),
    )


def _several(values: Any) -> list[Any]:
    return [] if values is None else [values] if np.isscalar(values) else list(values)


def _column(table: Table, index: int, rows: Ints) -> Table:
    column = table.select([index])
    return column if len(rows) == len(table) else column.take(rows)


def _set_aside(table: Table, drop: Sequence[str | int], group: Any, order_by: Any) -> dict[int, str]:
    """The columns that are not features, each with the reason."""
    aside = {table.find(name): "named in --drop" for name in _several(drop)}
    roles = ((group, "the --group column"), (order_by, "the --order-by column"))
    aside |= {table.find(name): reason for name, reason in roles if name is not None}
    if ORIGIN in table.names:
        aside[table.names.index(ORIGIN)] = "written by resample"
    return aside


def _real_rows(table: Table) -> Ints:
    rows = np.arange(len(table))
    if ORIGIN in table.names:
        texts, index = distinct(table.columns[table.names.index(ORIGIN)])
        rows = rows[np.array([folded(text) != "synthetic" for text in texts.to_pylist()], bool)[index]]
    if not len(rows):
        kind = "only synthetic rows" if len(table) else "no rows"
        raise InputError(f"There are {kind} in {table.name}; give a table with one row per real case.")
    return rows


def _vector(table: Table, values: Any, role: str) -> pd.Series:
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


def _beside(table: Table, values: pd.Series, role: str) -> Table:
    name = values.name if isinstance(values.name, str) else role
    return replace(table, names=column_names([name]), columns=(cells_from(values),))


def _side(table: Table, column: Any, role: str = "") -> Table | None:
    """A column of the table, or an array that runs beside it, as a table of one column."""
    if column is None:
        return None
    if np.isscalar(column):
        return table.select([table.find(str(column))])
    return _beside(table, _vector(table, column, role), role)


def _groups(column: Table) -> Ints:
    """Numbered in order of first appearance. A row without a group is a group of its own."""
    texts, rows = distinct(column.columns[0])
    keys = np.array([category_key(text).removesuffix(".0") for text in texts.to_pylist()], object)
    unknown = np.array([key in UNKNOWN for key in keys])[rows]
    return pd.factorize(np.where(unknown, -1 - np.arange(len(rows)), pd.factorize(keys)[0][rows]))[0]


def _order(column: Table) -> Floats:
    try:
        values = checked_days(column) if looks_like_dates(column.columns[0]) else checked_numbers(column)
    except InputError as error:
        raise InputError(f"--order-by takes numbers or dates. {error}") from None
    if np.isnan(values).any():
        row = int(np.isnan(values).argmax())
        raise InputError(
            f"{column.cite(0, row)}, so --order-by cannot place that row; fill it in or remove it."
        )
    return values


def _leak_notes(table: Table, schema: Schema, features: Features, y: Ints, classes: list[Any]) -> list[str]:
    names = schema.numeric + schema.categorical
    return [
        f"Column {shown(names[i])} nearly gives the label away: {hits:,} of the {marked:,} rows that it marks "
        f"are {shown(classes[code])}. If it is not known before the outcome, add "
        + option("--drop", names[i], table.names.index(names[i]))
        for i, code, marked, hits in giveaways(features, y)
    ]
