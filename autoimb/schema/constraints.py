"""The columns in which the risk may move only one way."""

from collections.abc import Mapping
from dataclasses import replace

from autoimb.errors import InputError
from autoimb.read.spelling import UNKNOWN, label_key, listed, shown
from autoimb.read.table import Table
from autoimb.schema.categories import NO_KEYS, YES_KEYS
from autoimb.schema.columns import Column, classify
from autoimb.schema.ranges import day, number
from autoimb.schema.roles import Roles, as_list

Constraints = Mapping[str, int]
"""By column: 1 if the risk never falls as the column rises, and -1 if it never rises."""
OPTIONS = {1: "--increasing", -1: "--decreasing"}


def named_constraints(table: Table, roles: Roles, target: int | None, n_classes: int) -> dict[str, int]:
    found: dict[str, int] = {}
    for direction, columns in ((1, roles.increasing), (-1, roles.decreasing)):
        for column in as_list(columns):
            place = table.find(column)
            name = table.names[place]
            if place == target:
                raise InputError(f"{shown(name)} is the label; give {OPTIONS[direction]} a feature.")
            if found.setdefault(name, direction) != direction:
                raise InputError(
                    f"{shown(name)} is named in both --increasing and --decreasing; give it one direction, "
                    "or leave it out with --drop."
                )
    if found and n_classes > 2:
        raise InputError(
            f"--increasing and --decreasing need two classes, and the label has {n_classes}; "
            "name the rare ones with --positive."
        )
    return found


def with_direction(constraints: Constraints, direction: int) -> list[str]:
    return [name for name, own in constraints.items() if own == direction]


def ordered(table: Table, name: str, column: Column, direction: int) -> Column:
    """A constrained column as numbers or dates that keep every value. No is read as 0, and yes as 1."""
    if is_flag(column):
        return Column("numeric")
    if column.kind == "dropped" and column.remark in ("empty", "constant"):
        # A model without it keeps the constraint, and a newer table may have let it go so.
        return column
    if column.kind not in ("numeric", "date"):
        raise InputError(f"{OPTIONS[direction]} cannot take {shown(name)}, {_why_unordered(column)}.")
    if not column.sentinels:
        return column
    # A sentinel would get the risk of a gap, which is out of order with the numbers beside it.
    sentinels = " or ".join(map(number if column.kind == "numeric" else day, column.sentinels))
    kept = classify(table, table.find(name), "numeric", find_ids=False)
    note = (
        f"Column {shown(name)} is constrained, so a cell of {sentinels} counts as that value; "
        "if it stands for a missing cell, name it in --missing."
    )
    return replace(kept, remark=note)


def is_flag(column: Column) -> bool:
    """Whether its categories are a yes and a no, and perhaps gaps."""
    keys = set(map(label_key, column.categories)) - {"", *UNKNOWN}
    return keys <= {*YES_KEYS, *NO_KEYS} and not keys.isdisjoint(YES_KEYS) and not keys.isdisjoint(NO_KEYS)


def _why_unordered(column: Column) -> str:
    if column.kind == "dropped":
        return f"which is no feature ({column.remark}); name a column that the model uses"
    if column.kind == "text":
        return "which is free text; name a column of numbers, of dates, or of yes and no"
    return (
        f"which holds categories ({listed(map(shown, column.categories), 3)}); write their order as "
        "numbers or yes and no, or give --numeric if they are numbers"
    )
