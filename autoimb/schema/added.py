"""Tables that `predict` wrote, in which its own columns may have taken the names of the user's."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from autoimb.read.spelling import folded
from autoimb.read.table import Table

_PREFIX = "input_"
_ADDED = re.compile(r"prediction|probability(_.+)?|expected_loss|history|(reason|odds_factor)_\d+")


def displaced_name(name: str, taken: Collection[str]) -> str:
    """What a column is called once an added one has its name."""
    free = _PREFIX + name
    while free in taken:
        free = _PREFIX + free
    return free


def with_own_names(table: Table, columns: list[str]) -> Table:
    """The table in which those of the training table's `columns` that were displaced have their names back.

    The added column steps aside, under the name that the next `predict` would give it.
    """
    if "prediction" not in table.names:
        return table
    own = set(map(folded, columns))
    renamed: dict[str, str] = {}
    for name in filter(_ADDED.fullmatch, table.names):
        displaced = displaced_name(name, columns)
        if folded(name) in own and displaced in table.names:
            renamed[displaced] = name
            renamed[name] = displaced_name(name, table.names)
    return replace(
        table,
        names=tuple(renamed.get(name, name) for name in table.names),
        declared={renamed.get(name, name): kind for name, kind in table.declared.items()},
    )


def own_name(table: Table, column: Any) -> Any:
    """A user may name a column as their file does, though it has its own name back in the table."""
    if not isinstance(column, str) or column in table.names:
        return column
    name = column.removeprefix(_PREFIX)
    return name if _ADDED.fullmatch(name) else column
