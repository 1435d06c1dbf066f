"""A training table with its side tables joined, and the dataset that remembers them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autoimb.errors import InputError
from autoimb.joining.choosing import KINDS, Choices
from autoimb.joining.designing import Designer
from autoimb.joining.sides import Side, paired
from autoimb.read.spelling import folded, shown
from autoimb.read.table import Table
from autoimb.schema.dataset import Dataset, make_dataset
from autoimb.schema.joins import Join, JoinedTable, Matches
from autoimb.schema.roles import Roles, as_list, real_rows
from autoimb.schema.target import read_target


@dataclass(frozen=True)
class Joined:
    table: Table
    dataset: Dataset


def joined(table: Table, sides: Sequence[Side], roles: Roles, *, plain_array: bool = False) -> Joined:
    """`make_dataset` for a table with side tables, if it has any."""
    if not sides:
        return Joined(table, make_dataset(table, roles, plain_array=plain_array))
    if roles.target is None:
        roles = replace(roles, target=_guessed_target(table, roles))
    label = _own(table, roles.target) if np.isscalar(roles.target) else str(getattr(roles.target, "name", ""))
    choices = Choices.of(roles, [key for side in sides[1:] for key in side.keys], label)
    dropped = {_own(table, name) for name in as_list(roles.drop)}

    wide = JoinedTable.of(table, {})
    joins: list[Join] = []
    for side in sides:
        if not side.keys:
            raise InputError(f"--join needs the key of {side.table.name}, as in --join FILE:COL.")
        designer = Designer(
            table=wide,
            side=_named_apart(paired(side, wide), sides, joins),
            choices=choices,
            order_by=_own(wide, roles.order_by),
            own_columns=[name for name in table.names if name != label],
            dropped=dropped,
        )
        if label in designer.side.keys:
            raise InputError(f"The label {shown(label)} is no key to join on, since new rows lack it.")
        for join in designer.joins():
            wide = wide.with_join(join)
            joins.append(join)

    dataset = make_dataset(wide, _about_columns(wide, roles, choices), plain_array=plain_array)
    dataset = replace(
        dataset, dropped=dataset.dropped | choices.left_out, notes=dataset.notes + choices.notes
    )
    return Joined(wide, with_joins(dataset, wide, joins))


def with_joins(dataset: Dataset, table: Table, applied: Sequence[Join]) -> Dataset:
    """With a schema that joins new rows as the table was, and carries no column that is of no use."""
    if not isinstance(table, JoinedTable):
        return dataset
    used = _used_columns(dataset)
    joins: list[Join] = []
    for join, matches in reversed(list(zip(applied, table.matches, strict=True))):
        _require_match(join, matches, table)
        if constrained := [name for name in join.inputs if name in dataset.constraints]:
            raise InputError(
                f"{shown(constrained[0])} decides what a row gets from {join.name}, which may move the risk "
                "in any direction; leave it unconstrained."
            )
        if audited := [each.column for each in dataset.audited if each.column in join.inputs]:
            raise InputError(
                f"{shown(audited[0])} decides what a row gets from {join.name}, so the model would use it "
                "after all; join on another column, or audit it with `evaluate` alone."
            )
        # A refit's labels may have come without the side table that held the run's.
        joins.insert(0, join.trained(table, matches, used) if matches.rows else join)
        used.update(join.inputs)

    added = {name for join in applied for name in join.record.columns}
    kept = {name for join in joins for name in join.record.columns}
    columns = [name for name in dataset.schema.columns if name not in added - kept]
    schema = replace(dataset.schema, joins=joins, columns=columns, named=table.source_named)
    # A count of earlier rows rises with time, but is not the time.
    summed = {name for join in joins if join.record.kind == "summary" for name in join.record.columns}
    times = [time for time in dataset.possible_times if time.column not in summed]
    return replace(dataset, schema=schema, possible_times=times)


def _require_match(join: Join, matches: Matches, table: Table) -> None:
    if matches.matched or not matches.rows:
        return
    record = join.record
    if record.kind == "summary":
        raise InputError(
            f"No row of {table.name} has an earlier row in {join.name}, going by {shown(record.time)} and "
            f"{shown(record.side_time)}, and later or simultaneous rows may not count; check that the two "
            "tables cover the same time."
        )
    raise InputError(f"No row of {table.name} finds its key in {join.name}; give a newer one with --join.")


def _used_columns(dataset: Dataset) -> set[str]:
    """The features, and the columns that validation, history or an audit may come to need."""
    schema = dataset.schema
    times = [time.column for time in dataset.possible_times]
    used = {*schema.names.all, *dataset.group_columns, *dataset.hidden_groups, *times}
    used.update(each.column for each in dataset.audited)
    if dataset.log:
        used.update(dataset.log.entities)
    return used | set(filter(None, [schema.amount, dataset.weight, dataset.order_by]))


def _own(table: Table, column: Any) -> str | None:
    """The table's name for a column. None for an array, and for a column that it lacks."""
    with suppress(InputError):
        if np.isscalar(column):
            return table.names[table.find(str(column))]
    return None


def _guessed_target(table: Table, roles: Roles) -> str:
    """Among the main table's columns, since the last of the joined ones would be no guess at all."""
    others = [
        *as_list(roles.drop),
        *as_list(roles.audit),
        roles.group,
        roles.weight,
        roles.order_by,
        roles.miss_cost,
    ]
    names = filter(None, (_own(table, column) for column in others))
    aside = {table.find(name): "another role" for name in names}
    rows = real_rows(table, Roles(scored=False))
    return read_target(table, Roles(positive=roles.positive, fewest=1), aside, rows, np.ones(len(rows))).name


def _named_apart(side: Side, sides: Sequence[Side], earlier: Sequence[Join]) -> Side:
    """One table may be joined twice, as airports are on the origin and on the destination."""
    if sum(other.name == side.name for other in sides) == 1:
        return side
    name = f"{side.name} by {' and '.join(side.keys)}"
    is_taken = any(join.name == name for join in earlier)
    return replace(side, name=f"{name} {len(earlier) + 1}" if is_taken else name)


def _about_columns(table: Table, roles: Roles, choices: Choices) -> Roles:
    """Without what was said of side columns that were summed up or left out, since it has been obeyed."""

    def remaining(columns: Any) -> list[Any]:
        names = as_list(columns)
        return [name for name in names if _own(table, name) or folded(str(name)) not in choices.understood]

    changes: dict[str, Any] = {kind: remaining(getattr(roles, kind)) for kind in KINDS}
    return replace(roles, **changes)
