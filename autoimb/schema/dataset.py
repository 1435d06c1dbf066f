"""A table understood: its typed rows, its labels, and what was left aside."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.read.numbers import is_numeric
from autoimb.read.spelling import folded, label_key, listed, option, shown
from autoimb.read.table import FEW, Table
from autoimb.schema.columns import Column, classify, names_an_entity
from autoimb.schema.gaps import blanked
from autoimb.schema.groups import agreement, find_groups, read_groups
from autoimb.schema.labels import Labels, read_labels
from autoimb.schema.leaks import giveaways
from autoimb.schema.roles import (
    ORIGIN,
    Roles,
    read_order,
    real_rows,
    set_aside,
    several,
    side_column,
    told_kinds,
    vector,
    weighed_rows,
)
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema, hashed
from autoimb.schema.target import choose_target
from autoimb.threads import mapped

_THREADED = 50_000
"""Set by hand: the rows of a column that is worth a thread."""


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    detected: str
    """How the file was read."""
    rows: Rows
    labels: Labels
    schema: Schema
    target: str
    places: Ints
    """Each row's position in the table."""
    groups: Ints | None
    order: Floats | None
    group: str | None
    order_by: str | None
    dropped: dict[str, str]
    left_out: dict[str, int]
    notes: list[str]
    measures: list[int]
    """The numeric columns that the user said are numbers, and so never codes."""
    weight: str | None
    """The name of the weights, if the user gave any."""
    categories: list[tuple[str, ...]]
    """Per categorical column, what its codes stand for."""

    @property
    def y(self) -> Ints:
        return self.labels.y

    @property
    def class_counts(self) -> dict[str, int]:
        return dict(zip(self.labels.texts, np.bincount(self.y).tolist(), strict=True))

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers or dates, in the table's order."""
        names = {*self.schema.numeric, *self.schema.dates}
        return [name for name in self.schema.columns if name in names]

    def identifiers(self) -> list[int]:
        """The categorical columns that may get new values, those that bear most on the label first."""
        names, codes = self.schema.categorical, self.rows.categories.T
        found = [i for i, name in enumerate(names) if codes[i].max() >= FEW / (1 + names_an_entity(name))]
        return sorted(found, key=lambda i: -agreement(codes[i], self.y))

    @cached_property
    def digest(self) -> str:
        """The same for every spelling of the same table. Run folders store it, so it must not change."""
        names = [list(map(folded, names)) for names in (self.numeric, self.schema.categorical)]
        shape = [len(self.y), self.groups is None, self.order is None]
        digest = hashlib.sha256(json.dumps([names, list(map(label_key, self.labels.texts)), shape]).encode())
        place = {name: i for i, name in enumerate(self.schema.described)}
        numbers = self.rows.quantities
        numbers = numbers[:, [place[name] for name in self.numeric]] if self.schema.dates else numbers
        weights = self.rows.weight if self.weight else None
        for array in (
            numbers,
            self.rows.categories,
            self.y,
            self.groups,
            self.order,
            weights,
            self.rows.amount,
        ):
            if array is not None:
                digest.update(np.ascontiguousarray(array, "<f8").ravel().data)
        digest.update("\0".join(self.rows.texts.ravel()).encode(errors="replace"))
        return digest.hexdigest()


def make_dataset(table: Table, roles: Roles = Roles(), *, plain_array: bool = False) -> Dataset:
    """No column of a `plain_array` is dropped as an ID."""
    aside, real = set_aside(table, roles), real_rows(table, roles)
    kept, weight = weighed_rows(table, roles.weight, real)
    target, column, labels = _labels(table, roles, aside, kept, weight)
    places, weight, labels = (
        kept[labels.y >= 0],
        weight[labels.y >= 0],
        replace(labels, y=labels.y[labels.y >= 0]),
    )
    left_out = rows_left_out(len(table), len(real), len(kept), len(places))
    sides = {"group": roles.group, "order_by": roles.order_by, "sample_weight": roles.weight}
    group, order_by, weights = (
        None if given is None else blanked(side_column(table, given, role).take(places))
        for role, given in sides.items()
    )
    amount = None if roles.miss_cost is None else table.names[table.find(roles.miss_cost)]
    missing, table = list(table.missing), blanked(table.take(places))
    told = told_kinds(table, roles)

    def understood(i: int) -> tuple[str, Column]:
        found = (
            Column("dropped", aside[i]) if i in aside else classify(table, i, told.get(i), not plain_array)
        )
        return table.names[i], found

    others = (i for i in range(len(table.names)) if i != target)
    columns = dict((mapped if len(table) > _THREADED else map)(understood, others))
    if plain_array and all(column.kind == "dropped" for column in columns.values()):
        # scikit-learn expects an estimator to fit any matrix, even a constant one.
        usable = (i for i, cells in enumerate(table.columns) if i not in aside and is_numeric(cells))
        columns |= {table.names[i]: Column("numeric") for i in usable}
    schema = _schema(table, columns, target, amount)
    rows, groups, found = schema.rows(table), read_groups(group) if group else None, list[str]()
    if roles.scored:
        settled = {table.names[i] for i in told} | {side.names[0] for side in (group, order_by) if side}
        names = [name for name in columns if name not in settled and name not in schema.texts]
        groups, found = find_groups(_candidates(table, names, schema, rows, labels.y), rows, labels.y, groups)
    if named := [name for name in found if name in schema.categorical]:
        columns |= dict.fromkeys(named, Column("dropped", "the group"))
        schema = _schema(table, columns, target, amount)
        rows = schema.rows(table)
    return Dataset(
        name=table.name,
        detected=table.detected,
        rows=replace(rows, weight=weight),
        labels=labels,
        schema=replace(schema, missing=missing),
        target=column,
        places=places,
        groups=groups,
        order=read_order(order_by) if order_by else None,
        group=" and ".join([*(group.names if group else ()), *found]) or None,
        order_by=order_by.names[0] if order_by else None,
        dropped={name: c.remark for name, c in columns.items() if c.kind == "dropped"},
        left_out=left_out,
        notes=[*table.notes, *_readings(columns), *_notes(table, schema, rows, labels, found)],
        measures=[schema.numeric.index(table.names[i]) for i in told if table.names[i] in schema.numeric],
        weight=weights.names[0] if weights else None,
        categories=[columns[name].categories for name in schema.categorical],
    )


def rows_left_out(*remaining: int) -> dict[str, int]:
    """By reason, from the number of all rows, of real ones, of those with weight, and of labelled ones."""
    counts = zip(("synthetic", "a weight of 0", "no label"), pairwise(remaining), strict=True)
    return {reason: before - after for reason, (before, after) in counts if before > after}


def _labels(
    table: Table, roles: Roles, aside: dict[int, str], real: Ints, weight: Floats
) -> tuple[int | None, str, Labels]:
    """The target's position if it is in the table, its name, and the labels of the real rows."""
    for flag, given in (("--order-by", roles.order_by), ("--miss-cost", roles.miss_cost)):
        aside = aside | ({table.find(str(given)): f"the {flag} column"} if np.isscalar(given) else {})
    read = partial(read_labels, positive=several(roles.positive), weight=weight, fewest=roles.fewest)
    if roles.target is None:
        index = choose_target(table, [i for i in range(len(table.names)) if i not in aside])
    elif not np.isscalar(roles.target):
        column, values = side_column(table, roles.target, "y"), vector(table, roles.target, "y").iloc[real]
        return None, column.names[0], read(column.take(real), originals=values.array)
    elif (index := table.find(str(roles.target))) in aside:
        raise InputError(f"The target {shown(table.names[index])} is also {aside[index]}; give it one role.")
    return index, table.names[index], read(table.select([index]).take(real))


def _schema(table: Table, columns: dict[str, Column], target: int | None, amount: str | None) -> Schema:
    numeric, dates, categorical, texts = (
        [name for name, column in columns.items() if column.kind == kind]
        for kind in ("numeric", "date", "categorical", "text")
    )
    if not numeric + dates + categorical + texts:
        why = listed((f"{shown(name)}: {column.remark}" for name, column in columns.items()), 6)
        raise InputError(
            f"There is no usable column in {table.name} ({len(table):,} rows; {why or 'only the label'}); "
            "add a column that describes the rows, or check --sep and --drop."
        )
    orders = [columns[name].date_order for name in dates]
    categories = [hashed(name, list(columns[name].categories)) for name in categorical]
    names, label = [n for n in table.names if n != ORIGIN], None if target is None else table.names[target]
    dialect = table.named, table.sep, table.decimal or ("." if table.sep == "," else None)
    sentinels = [(name, value) for name, column in columns.items() for value in column.sentinels]
    kinds = numeric, dates, categorical, texts
    return Schema(*kinds, orders, categories, names, label, *dialect, amount, table.encoding, [], sentinels)


def _candidates(table: Table, names: list[str], schema: Schema, rows: Rows, y: Ints) -> dict[str, Any]:
    """Dropped columns count too, since rows still resemble each other without their ID."""
    found = dict(zip(schema.numeric + schema.dates, rows.columns, strict=False))
    minority = y != np.bincount(y).argmax()
    for name in set(names) - set(found):
        column = table.select([table.names.index(name)])
        if 1 < len(pc.unique(column.text(0).filter(minority))) < minority.sum():
            found[name] = read_groups(column)
    return {name: found[name] for name in names if name in found}


def _readings(columns: dict[str, Column]) -> Iterator[str]:
    used = {name: column for name, column in columns.items() if column.kind != "dropped"}
    yield from filter(None, (column.remark for column in used.values()))
    for reading in filter(None, dict.fromkeys(column.reading for column in used.values())):
        yield f"In {listed((shown(name) for name in used if used[name].reading == reading), 6)}, {reading}"


def _notes(table: Table, schema: Schema, rows: Rows, labels: Labels, groups: list[str]) -> Iterator[str]:
    for name in groups:
        flag = "--numeric" if name in schema.described else "--categorical"
        yield (
            f"The label hardly varies within {shown(name)}, so that column is the group: rows that share a "
            "value stay in one fold, and the estimate is for values never seen. If new rows will have the "
            f"same values, overrule this with {option(flag, name, table.names.index(name))}"
        )
    for column, code, marked, hits in giveaways(rows, labels.y):
        name = schema.described[column]
        yield (
            f"Column {shown(name)} nearly gives the label away: {hits:,} of the {marked:,} rows that it "
            f"marks are {shown(labels.texts[code])}. If it is not known before the outcome, add "
            + option("--drop", name, table.names.index(name))
        )
