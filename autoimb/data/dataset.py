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
from autoimb.data.features import Features
from autoimb.data.labels import Labels, choose_target, read_labels
from autoimb.data.leaks import giveaways
from autoimb.data.numbers import is_numeric
from autoimb.data.roles import (
    ORIGIN,
    beside,
    one_column,
    read_groups,
    read_order,
    real_rows,
    set_aside,
    several,
    side_column,
    vector,
)
from autoimb.data.schema import Schema
from autoimb.data.spelling import folded, label_key, listed, option, shown
from autoimb.data.table import Table
from autoimb.data.typed import table_from
from autoimb.errors import InputError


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
    aside = set_aside(table, drop, group, order_by)
    real = real_rows(table)
    if target is None:
        index = choose_target(table, [i for i in range(len(table.names)) if i not in aside])
    elif (index := table.find(target)) in aside:
        raise InputError(f"The target {shown(table.names[index])} is also {aside[index]}; give it one role.")
    labels = read_labels(one_column(table, index, real), several(positive))
    return _assemble(
        table, real, labels, index, aside, side_column(table, group), side_column(table, order_by), True
    )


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
    aside = set_aside(table, drop, *(role if np.isscalar(role) else None for role in (group, order_by)))
    real = real_rows(table)
    values = vector(table, y, "y")
    column = one_column(beside(table, values, "y"), 0, real)
    labels = read_labels(column, several(positive), values.iloc[real].array)
    sides = side_column(table, group, "group"), side_column(table, order_by, "order_by")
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
        else classify(one_column(table, i, rows), option("--drop", name, i), find_ids)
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
        groups=None if group is None else read_groups(one_column(group, 0, rows)),
        order=None if order_by is None else read_order(one_column(order_by, 0, rows)),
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


def _leak_notes(table: Table, schema: Schema, features: Features, y: Ints, classes: list[Any]) -> list[str]:
    names = schema.numeric + schema.categorical
    return [
        f"Column {shown(names[i])} nearly gives the label away: {hits:,} of the {marked:,} rows that it "
        f"marks are {shown(classes[code])}. If it is not known before the outcome, add "
        + option("--drop", names[i], table.names.index(names[i]))
        for i, code, marked, hits in giveaways(features, y)
    ]
