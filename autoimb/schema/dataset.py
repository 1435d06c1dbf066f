"""A table understood: its typed rows, its labels, and what was left aside."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import is_numeric
from autoimb.read.spelling import folded, label_key, listed, shown
from autoimb.read.table import Table
from autoimb.schema.audited import Audited, audited_in_run
from autoimb.schema.categories import hashed
from autoimb.schema.columns import Column, classify
from autoimb.schema.constraints import Constraints, is_flag, named_constraints, ordered
from autoimb.schema.finding_time import settle_time, timed_rows
from autoimb.schema.gaps import blanked
from autoimb.schema.groups import join, settle_groups
from autoimb.schema.labels import Labels, rare_rows
from autoimb.schema.leaks import giveaways
from autoimb.schema.log import Log, log_of
from autoimb.schema.notes import column_notes, giveaway_note, group_note
from autoimb.schema.roles import (
    ORIGIN,
    Roles,
    audited_columns,
    check_not_outgrown,
    real_rows,
    set_aside,
    side_columns,
    told_kinds,
    weighed_rows,
)
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.schema.target import read_target
from autoimb.schema.times import Timeline
from autoimb.threads import mapped

_ROWS_WORTH_A_THREAD = 50_000  # Set by hand.


@dataclass(frozen=True, eq=False, kw_only=True)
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
    """By name, why a column is no feature."""
    left_out: dict[str, int]
    """By reason, how many of the table's rows are not among these."""
    notes: list[str]
    measures: list[int]
    """The numeric columns that the user said are numbers, and so never codes."""
    weight: str | None
    """The name of the weights, if the user gave any."""
    categories: list[tuple[str, ...]]
    """Per categorical column, what its codes stand for."""
    giveaways: list[int]
    """The columns that nearly give the label away, by their place in `schema.names.all`."""
    possible_times: list[Timeline]
    """Columns that could be the time of the rows, where the user has named none."""
    hidden_groups: dict[str, Ints]
    """By name, the columns that are no features and whose values repeat."""
    no_order: bool
    """The user said that new rows are not later ones."""
    constraints: Constraints = field(default_factory=dict)
    audited: list[Audited] = field(default_factory=list)
    log: Log | None = None
    """Until the table's history has been settled, if it may have one."""
    originals: Ints | None = None
    """A number that each row shares with its copies, once that has been worked out."""
    harmless_time: Timeline | None = None
    """The time of the rows, where it was measured to make no difference."""
    forgets: bool = False
    """The rules change with time, so that old rows mislead."""
    entities: list[int] = field(default_factory=list)
    """The `Rows.columns` whose values have a risk of their own, and may be new in new rows."""
    replaced: list[int] = field(default_factory=list)
    """The `Rows.columns` that history stands in for. Only a part without history learns from them."""
    whole_digest: str = ""
    """The `digest` of the table as it was read, once rows have been left out or grouped since."""

    @property
    def order_by(self) -> str | None:
        return self.timeline.column if self.timeline else None

    @property
    def rare(self) -> Mask:
        """The rows that are not of the largest class."""
        return rare_rows(self.y)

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

        def renumbered(groups: Ints) -> Ints:
            return np.asarray(pd.factorize(groups[kept])[0])

        return replace(
            self,
            rows=self.rows[kept],
            labels=replace(self.labels, y=self.y[kept]),
            places=self.places[kept],
            groups=None if self.groups is None else renumbered(self.groups),
            originals=None if self.originals is None else renumbered(self.originals),
            timeline=None if self.timeline is None else self.timeline[kept],
            possible_times=[timeline[kept] for timeline in self.possible_times],
            hidden_groups={name: renumbered(groups) for name, groups in self.hidden_groups.items()},
            audited=[each[kept] for each in self.audited],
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
        weights = self.rows.weight if self.weight else None
        numbers = self.rows.quantities
        if self.schema.dates:
            place = {name: i for i, name in enumerate(self.schema.described)}
            numbers = numbers[:, [place[name] for name in self.numeric]]

        names = [list(map(folded, self.numeric)), list(map(folded, self.schema.categorical))]
        classes = list(map(label_key, self.labels.texts))
        shape = [len(self.y), self.groups is None, order is None]
        digest = hashlib.sha256(json.dumps([names, classes, shape]).encode())
        for array in (numbers, self.rows.categories, self.y, self.groups, order, weights, self.rows.amount):
            if array is not None:
                digest.update(np.ascontiguousarray(array, "<f8").ravel().data)
        digest.update("\0".join(self.rows.texts.ravel()).encode(errors="replace"))
        return digest.hexdigest()


def make_dataset(table: Table, roles: Roles = Roles(), *, plain_array: bool = False) -> Dataset:
    """No column of a `plain_array` is dropped as an ID."""
    # Keep the rows that are real, can be placed in time, and have a weight and a label.
    aside = set_aside(table, roles)
    real = real_rows(table, roles)
    timed = timed_rows(table, roles, real)
    labelled = _labelled_rows(table, roles, aside, timed.places, synthetic=len(table) - len(real))
    labels = labelled.labels
    sides = side_columns(table, roles, labelled.places)
    log = log_of(table, roles, labelled.weighed, labelled.target_index)
    constraints = named_constraints(table, roles, labelled.target_index, len(labels.classes))
    missing = list(table.missing)
    table = blanked(table.take(labelled.places))

    # Give each column a kind, and read it as that.
    # A refit has declared its run's numbers as such, and may name one of them as an entity.
    ids = [name for name in (log.entities if log else []) if table.declared.get(name) != "number"]
    told = dict.fromkeys(ids, "categorical") | told_kinds(table, roles)
    columns = _classify_columns(table, labelled.target_index, aside, told, plain_array=plain_array)
    flags = [name for name in constraints if is_flag(columns[name])]
    columns |= {name: ordered(table, name, columns[name], way) for name, way in constraints.items()}
    schema = _make_schema(table, columns, labelled.target_index, sides.amount, flags)
    rows = schema.rows(table)

    # Find the rows that belong together. A category that turns out to be their group is no feature.
    # Other dropped columns may still be the group, an entity or the time, but an audited one may not.
    audited = audited_columns(table, roles)
    grouping = settle_groups(table, roles, sides, _without(columns, audited), rows, labels.y)
    if categories := [name for name in grouping.found if name in schema.categorical]:
        columns |= dict.fromkeys(categories, Column("dropped", "the group"))
        schema = _make_schema(table, columns, labelled.target_index, sides.amount, flags)
        rows = schema.rows(table)

    # Find the time of the rows, and the columns that give the label away.
    ungrouped = _without(columns, [*grouping.columns, *audited])
    timeline, possible_times = settle_time(table, roles, sides.order_by, ungrouped, rows)
    times = [timeline] if timeline else possible_times
    schema = replace(
        schema, time_orders=[(time.column, time.date_order) for time in times if time.date_order]
    )
    leaks = list(giveaways(rows, labels.y))

    notes = [*table.notes, *timed.notes, *column_notes(columns)]
    notes += [group_note(table, schema, name) for name in grouping.found]
    notes += [giveaway_note(table, schema, labels, leak) for leak in leaks]
    return Dataset(
        name=table.name,
        detected=table.detected,
        rows=replace(rows, weight=labelled.weight),
        labels=labels,
        schema=replace(schema, missing=missing, typos=schema.typos + timed.typos).for_new_rows(
            rows, as_told={*told, *constraints}
        ),
        target=labelled.target_name,
        places=labelled.places,
        groups=grouping.groups,
        group_columns=grouping.columns,
        timeline=timeline,
        dropped={name: column.remark for name, column in columns.items() if column.kind == "dropped"},
        left_out=labelled.left_out | timed.left_out,
        notes=notes,
        measures=[
            schema.numeric.index(name) for name in told if name in schema.numeric and name not in flags
        ],
        weight=None if sides.weight is None else sides.weight.names[0],
        categories=[columns[name].categories for name in schema.categorical],
        giveaways=[leak.column for leak in leaks],
        possible_times=possible_times,
        hidden_groups=grouping.hidden,
        no_order=roles.no_order,
        constraints=constraints,
        audited=[
            audited_in_run(table, name, schema, as_written=told.get(name) == "categorical")
            for name in audited
        ],
        log=log,
    )


def _without(columns: dict[str, Column], names: list[str]) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if name not in names}


@dataclass(frozen=True, kw_only=True)
class _KeptRows:
    places: Ints
    """Each row's position in the table."""
    weighed: Ints
    """The same with the rows that have no label."""
    weight: Floats
    labels: Labels
    target_name: str
    target_index: int | None
    """None if the labels came apart from the table."""
    left_out: dict[str, int]


def _labelled_rows(
    table: Table, roles: Roles, aside: dict[int, str], real: Ints, *, synthetic: int
) -> _KeptRows:
    weighed, weight = weighed_rows(table, roles.weight, real)
    target = read_target(table, roles, aside, weighed, weight)
    check_not_outgrown(table, roles, target.index)
    has_label = target.labels.y >= 0
    places = weighed[has_label]
    return _KeptRows(
        places=places,
        weighed=weighed,
        weight=weight[has_label],
        labels=replace(target.labels, y=target.labels.y[has_label]),
        target_name=target.name,
        target_index=target.index,
        left_out=rows_left_out(len(real) + synthetic, len(real), len(weighed), len(places)),
    )


def rows_left_out(total: int, real: int, weighed: int, labelled: int) -> dict[str, int]:
    """By reason, from the number of rows that remain after each step."""
    counts = {"synthetic": total - real, "a weight of 0": real - weighed, "no label": weighed - labelled}
    return {reason: count for reason, count in counts.items() if count > 0}


def _classify_columns(
    table: Table, target: int | None, aside: dict[int, str], told: dict[str, str], *, plain_array: bool
) -> dict[str, Column]:
    """By name, every column but the target."""

    def classified(index: int) -> Column:
        if index in aside:
            return Column("dropped", aside[index])
        return classify(table, index, told.get(table.names[index]), find_ids=not plain_array)

    indices = [index for index in range(len(table.names)) if index != target]
    found = mapped(classified, indices, threaded=len(table) > _ROWS_WORTH_A_THREAD)
    columns = {table.names[index]: column for index, column in zip(indices, found, strict=True)}
    if plain_array and all(column.kind == "dropped" for column in columns.values()):
        # scikit-learn expects an estimator to fit any matrix, even a constant one.
        for index, cells in enumerate(table.columns):
            if index not in aside and is_numeric(cells):
                columns[table.names[index]] = Column("numeric")
    return columns


def _make_schema(
    table: Table, columns: dict[str, Column], target: int | None, amount: str | None, flags: list[str]
) -> Schema:
    if all(column.kind == "dropped" for column in columns.values()):
        raise _no_usable_column(table, columns)

    def of_kind(kind: str) -> list[str]:
        return [name for name, column in columns.items() if column.kind == kind]

    decimal = table.decimal
    if not decimal and table.sep == ",":
        decimal = "."
    return Schema(
        numeric=of_kind("numeric"),
        dates=of_kind("date"),
        categorical=of_kind("categorical"),
        texts=of_kind("text"),
        date_orders=[columns[name].date_order for name in of_kind("date")],
        categories=[hashed(name, list(columns[name].categories)) for name in of_kind("categorical")],
        columns=[name for name in table.names if name != ORIGIN],
        target=None if target is None else table.names[target],
        named=table.named,
        sep=table.sep,
        decimal=decimal,
        amount=amount,
        encoding=table.encoding,
        sentinels=[(name, value) for name, column in columns.items() for value in column.sentinels],
        flags=flags,
        units=[(name, column.unit) for name, column in columns.items() if column.unit],
        typos=[(name, typo) for name, column in columns.items() for typo in column.typos],
    )


def _no_usable_column(table: Table, columns: dict[str, Column]) -> InputError:
    why = listed((f"{shown(name)}: {column.remark}" for name, column in columns.items()), 6)
    return InputError(
        f"There is no usable column in {table.name} ({len(table):,} rows; {why or 'only the label'}); "
        "add a column that describes the rows, or check --sep and --drop."
    )
