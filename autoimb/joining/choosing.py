"""Which columns of a side table are joined, and as what."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autoimb.errors import InputError
from autoimb.joining.columns import SideColumn, in_side
from autoimb.joining.sides import Side
from autoimb.joining.timing import column_of
from autoimb.read.numbers import read_numbers
from autoimb.read.spelling import folded, listed, shown
from autoimb.read.table import FEW, Table, distinct
from autoimb.schema.columns import Column, classify
from autoimb.schema.roles import Roles, as_list

KINDS = ("drop", "categorical", "numeric", "text")
"""The roles that may also name a side column which never reaches the joined table."""
_MOST_WORDS = 3


@dataclass
class Choices:
    """What the user said of the side tables' columns, and what became of them."""

    roles: dict[str, str]
    """By folded name: one of the KINDS, `target`, or `needed` for any other role."""
    label: str | None
    """The name of the target, if that is not in a side table."""
    left_out: dict[str, str] = field(default_factory=dict)
    """By name, why a column is not joined."""
    understood: set[str] = field(default_factory=set)
    """Those of the `roles` that named a side column."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, roles: Roles, later_keys: list[str], label: str | None) -> "Choices":
        def names(*columns: Any) -> list[str]:
            return [folded(str(column)) for column in columns if np.isscalar(column)]

        singles = [roles.group, roles.order_by, roles.weight, roles.miss_cost]
        lists = [*as_list(roles.increasing), *as_list(roles.decreasing), *as_list(roles.audit)]
        needed = names(*singles, *lists, *later_keys)
        by_name = dict.fromkeys(needed, "needed")
        by_name |= dict.fromkeys(names(*as_list(roles.entity)), "categorical")
        for kind in reversed(KINDS):
            by_name |= dict.fromkeys(names(*as_list(getattr(roles, kind))), kind)
        # A key may be dropped as a feature, and must still be there to join on.
        by_name |= {key: "needed" for key in names(*singles, *later_keys) if by_name[key] == "drop"}
        if label is None:
            by_name |= dict.fromkeys(names(roles.target), "target")
        return cls(by_name, label)

    def name(self, table: Table, side: Side, source: str) -> str:
        """A column keeps its name, unless that is taken or the user has put its table's name in front."""
        qualified = f"{side.name}.{source}"
        return qualified if table.lookup(source) or folded(qualified) in self.roles else source

    def role(self, table: Table, side: Side, source: str) -> str | None:
        name = folded(self.name(table, side, source))
        if name in self.roles:
            self.understood.add(name)
        return self.roles.get(name)

    def leave_out(self, side: Side, source: str, reason: str) -> None:
        self.left_out[f"{side.name}.{source}"] = reason

    def columns(self, table: Table, side: Side, sources: list[str], *, summed: bool) -> list[SideColumn]:
        """Each is judged in the side table, where a column that only names the key shows as an ID."""
        columns = []
        for source in sources:
            role = self.role(table, side, source)
            if role == "drop":
                self.leave_out(side, source, "named in --drop")
            elif self.label and folded(source) == folded(self.label):
                self.leave_out(side, source, "named like the label")
            elif summed and role not in KINDS and _has_stray_words(side.table, source):
                columns.append(SideColumn(source=source, kind="numeric", sentinels=[], has_words=True))
            else:
                column = _classified(side.table, source, role)
                # In a lookup, a constant tells the rows that found a match from the others.
                is_wanted = not summed and (role or column.remark == "constant")
                if column.kind != "dropped":
                    columns.append(SideColumn.of(source, column))
                elif is_wanted:
                    columns.append(_as_it_is(side.table, source, column.remark))
                else:
                    self.leave_out(side, source, column.remark)
        if wordy := [shown(column.source) for column in columns if column.has_words]:
            self.notes.append(f"In {listed(wordy, 6)} of {side.name}, a cell that is no number is missing.")
        return columns


def _has_stray_words(side: Table, source: str) -> bool:
    """Whether a column of many numbers has a few words, such as M for missing, which no mean can hold."""
    column = column_of(side, source)
    values, is_word = read_numbers(column.columns[0], column.decimal)
    words, _ = distinct(column.columns[0].filter(is_word))
    return 0 < len(words) <= _MOST_WORDS and len(np.unique(values[~is_word])) > FEW


def _as_it_is(side: Table, source: str, remark: str) -> SideColumn:
    """For a column that would be no feature in its own table. An ID keeps its spelling."""
    column = column_of(side, source)
    _, is_word = read_numbers(column.columns[0], column.decimal)
    is_number = remark in ("constant", "a row number") and not is_word.any()
    return SideColumn(source=source, kind="numeric" if is_number else "text", sentinels=[])


def _classified(side: Table, source: str, role: str | None) -> Column:
    told = role if role in KINDS else None
    try:
        return classify(column_of(side, source), 0, told, find_ids=True)
    except InputError as error:
        raise in_side(side, error) from None
