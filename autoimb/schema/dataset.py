"""A table understood: its typed rows, its labels, and what was left aside."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import is_missing, is_numeric
from autoimb.read.spelling import folded, label_key, listed, option, shown
from autoimb.read.table import FEW, Table
from autoimb.schema.columns import Column, classify
from autoimb.schema.gaps import blanked
from autoimb.schema.groups import find_groups, join, read_groups
from autoimb.schema.labels import Labels, read_labels
from autoimb.schema.leaks import Giveaway, giveaways
from autoimb.schema.roles import (
    ORIGIN,
    Roles,
    check_not_outgrown,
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
from autoimb.schema.times import Timeline, possible_times, read_timeline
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
    group_columns: list[str]
    timeline: Timeline | None
    """With one, new rows are later ones."""
    dropped: dict[str, str]
    left_out: dict[str, int]
    notes: list[str]
    measures: list[int]
    """The numeric columns that the user said are numbers, and so never codes."""
    weight: str | None
    """The name of the weights, if the user gave any."""
    categories: list[tuple[str, ...]]
    """Per categorical column, what its codes stand for."""
    giveaways: list[int]
    """The `Rows.columns`, and after them the texts, that nearly give the label away."""
    possible_times: list[Timeline]
    """Columns that could be the time of the rows, where the user has named none."""
    hidden_groups: dict[str, Ints]
    """By name, the columns that are no features and whose values repeat."""
    no_order: bool
    """The user said that new rows are not later ones."""
    originals: Ints | None = None
    """A number that each row shares with its copies, once that has been worked out."""
    harmless_time: Timeline | None = None
    """The time of the rows, where it was measured to make no difference."""
    forgets: bool = False
    """The rules change with time, so that old rows mislead."""
    entities: list[int] = field(default_factory=list)
    """The `Rows.columns` whose values have a risk of their own, and may be new in new rows."""
    whole_digest: str = ""
    """Set once the rows or their groups are no longer as they were read."""

    @property
    def order_by(self) -> str | None:
        return self.timeline.column if self.timeline else None

    @property
    def rare(self) -> Mask:
        """The rows that are not of the largest class."""
        return np.asarray(self.y != np.bincount(self.y).argmax())

    @property
    def y(self) -> Ints:
        return self.labels.y

    @property
    def group(self) -> str | None:
        return " and ".join(self.group_columns) or None

    @property
    def class_counts(self) -> dict[str, int]:
        return dict(zip(self.labels.texts, np.bincount(self.y).tolist(), strict=True))

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers or dates, in the table's order."""
        names = {*self.schema.numeric, *self.schema.dates}
        return [name for name in self.schema.columns if name in names]

    def without(self, rows: Mask, reason: str, note: str) -> Self:
        kept = ~rows
        return replace(
            self,
            rows=self.rows[kept],
            labels=replace(self.labels, y=self.y[kept]),
            places=self.places[kept],
            groups=None if self.groups is None else pd.factorize(self.groups[kept])[0],
            originals=None if self.originals is None else pd.factorize(self.originals[kept])[0],
            timeline=self.timeline and self.timeline[kept],
            possible_times=[timeline[kept] for timeline in self.possible_times],
            hidden_groups={name: pd.factorize(each[kept])[0] for name, each in self.hidden_groups.items()},
            left_out=self.left_out | {reason: int(rows.sum())},
            notes=[*self.notes, note],
            whole_digest=self.digest,
        )

    def grouped(self, groups: Ints, column: str | None, note: str) -> Self:
        """With further rows that must share a fold."""
        return replace(
            self,
            groups=groups if self.groups is None else join(self.groups, groups),
            group_columns=[*self.group_columns, column] if column else self.group_columns,
            notes=[*self.notes, note],
            whole_digest=self.digest,
        )

    @cached_property
    def digest(self) -> str:
        """The same for every spelling of the same table. Run folders store it, so it must not change."""
        if self.whole_digest:
            return self.whole_digest
        order = self.timeline.values if self.timeline and self.timeline.given else None
        names = [list(map(folded, names)) for names in (self.numeric, self.schema.categorical)]
        shape = [len(self.y), self.groups is None, order is None]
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
            order,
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
    check_not_outgrown(table, roles, target)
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
    rows = schema.rows(table)
    groups = read_groups(group) if group else None
    found = list[str]()
    hidden_groups = dict[str, Ints]()
    if roles.scored:
        settled = {table.names[i] for i in told} | {side.names[0] for side in (group, order_by) if side}
        names = [name for name in columns if name not in settled and name not in schema.texts]
        candidates = _candidates(table, names, schema, rows, labels.y)
        groups, found = find_groups(candidates, rows, labels.y, groups)
        hidden_groups = {
            name: values
            for name, values in candidates.items()
            if columns[name].kind == "dropped" and name not in found and values.max() >= FEW
        }
    if named := [name for name in found if name in schema.categorical]:
        columns |= dict.fromkeys(named, Column("dropped", "the group"))
        schema = _schema(table, columns, target, amount)
        rows = schema.rows(table)
    group_columns = [*(group.names if group else ()), *found]
    ungrouped = {name: column for name, column in columns.items() if name not in group_columns}
    timeline, times = _times(table, roles, order_by, ungrouped, schema, rows)
    telltales = list(giveaways(rows, labels.y))
    return Dataset(
        name=table.name,
        detected=table.detected,
        rows=replace(rows, weight=weight),
        labels=labels,
        schema=replace(schema, missing=missing).for_new_rows(rows, {table.names[i] for i in told}),
        target=column,
        places=places,
        groups=groups,
        group_columns=group_columns,
        timeline=timeline,
        dropped={name: c.remark for name, c in columns.items() if c.kind == "dropped"},
        left_out=left_out,
        notes=[*table.notes, *_readings(columns), *_notes(table, schema, labels, found, telltales)],
        measures=[schema.numeric.index(table.names[i]) for i in told if table.names[i] in schema.numeric],
        weight=weights.names[0] if weights else None,
        categories=[columns[name].categories for name in schema.categorical],
        giveaways=[column for column, *_ in telltales],
        possible_times=times,
        hidden_groups=hidden_groups,
        no_order=roles.no_order,
    )


def _times(
    table: Table, roles: Roles, order_by: Table | None, columns: dict[str, Column], schema: Schema, rows: Rows
) -> tuple[Timeline | None, list[Timeline]]:
    """The time that the user has settled, or else the columns that could be it."""
    if roles.no_order and (order_by or roles.label_delay is not None):
        raise InputError("--no-order says that time does not matter; leave out --order-by and --label-delay.")
    if roles.no_order or not roles.scored:
        return (read_timeline(order_by) if order_by else None), []
    if order_by:
        timeline = read_timeline(order_by)
    else:
        numbers = dict(zip(schema.numeric, rows.numbers.T, strict=True))
        dates = dict(zip(schema.dates, rows.dates.T, strict=True))
        unread = (name for name, column in columns.items() if column.kind in ("dropped", "categorical"))
        others = [name for name in unread if columns[name].remark not in ("constant", "empty")]
        found = possible_times(table, numbers, dates, others)
        if roles.label_delay is None:
            return None, found
        if not found or not found[0].evident:
            raise InputError(
                f"--label-delay needs the time of each row, and no column of {table.name} clearly is that; "
                "name it with --order-by."
            )
        timeline = found[0]
    return timeline if roles.label_delay is None else timeline.delayed(roles.label_delay), []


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
    found = {name: values for name, values in found.items() if np.isnan(values[~minority]).mean() < 0.5}
    for name in set(names) - {*schema.numeric, *schema.dates}:
        column = table.select([table.names.index(name)])
        texts = column.text(0)
        if not 1 < len(pc.unique(texts.filter(minority))) < minority.sum():
            continue
        # What only the rare class has is a result of the label, and no identifier.
        if is_missing(texts.take(np.flatnonzero(~minority)[:: 1 + len(y) // 1000])).mean() < 0.5:
            found[name] = read_groups(column)
    return {name: found[name] for name in names if name in found}


def _readings(columns: dict[str, Column]) -> Iterator[str]:
    used = {name: column for name, column in columns.items() if column.kind != "dropped"}
    yield from filter(None, (column.remark for column in used.values()))
    for reading in filter(None, dict.fromkeys(column.reading for column in used.values())):
        yield f"In {listed((shown(name) for name in used if used[name].reading == reading), 6)}, {reading}"


def _notes(
    table: Table,
    schema: Schema,
    labels: Labels,
    groups: list[str],
    telltales: list[Giveaway],
) -> Iterator[str]:
    for name in groups:
        flag = "--numeric" if name in schema.described else "--categorical"
        yield (
            f"The label hardly varies within {shown(name)}, so that column is the group: rows that share a "
            "value stay in one fold, and the estimate is for values never seen. If new rows will have the "
            f"same values, overrule this with {option(flag, name, table.names.index(name))}"
        )
    for column, code, marked, hits in telltales:
        name = (schema.described + schema.texts)[column]
        yield (
            f"Column {shown(name)} nearly gives the label away: {hits:,} of the {marked:,} rows that it "
            f"marks are {shown(labels.texts[code])}. If it is not known before the outcome, add "
            + option("--drop", name, table.names.index(name))
        )
