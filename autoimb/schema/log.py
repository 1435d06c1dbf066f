"""What history needs of a table beyond its labelled rows."""

from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.schema.roles import Roles, as_list


@dataclass(frozen=True, kw_only=True)
class Log:
    table: Table
    places: Ints
    """Of the real rows in it, with a label or without."""
    entities: list[str]
    """Those that the user named."""
    unwanted: list[str]
    """The columns that the user dropped."""


def log_of(table: Table, roles: Roles, places: Ints, target: int | None) -> Log | None:
    """None if the user wants no history."""
    entities = list(dict.fromkeys(table.names[table.find(name)] for name in as_list(roles.entity)))
    if entities and (roles.no_history or roles.no_order):
        option = "--no-history" if roles.no_history else "--no-order"
        raise InputError(f"--entity asks for history, and {option} rules it out; give only one of them.")
    if target is not None and table.names[target] in entities:
        raise InputError(f"The target {shown(table.names[target])} is also an --entity; give it one role.")
    if np.isscalar(roles.order_by) and (time := table.names[table.find(str(roles.order_by))]) in entities:
        raise InputError(f"{shown(time)} is both --order-by and an --entity; give it one role.")
    if roles.no_history or roles.no_order or not roles.scored:
        return None
    unwanted = [table.names[table.find(name)] for name in as_list(roles.drop)]
    return Log(table=table, places=places, entities=entities, unwanted=unwanted)
