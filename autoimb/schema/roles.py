"""What the user says of the columns, and the columns that are not features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.read.spelling import folded, shown
from autoimb.read.table import Table, column_names, distinct
from autoimb.read.typed import cells_from
from autoimb.schema.cells import checked_sizes
from autoimb.schema.gaps import blanked
from autoimb.schema.labels import MIN_CLASS_ROWS

ORIGIN = "autoimb_origin"
"""The column in which `resample` marks each row as original or synthetic."""
KEPT = "kept"
"""In place of `original`, where synthetic rows would otherwise hide that real ones were removed."""
AUDITED = "an --audit column"
"""Why such a column is no feature."""
_OVERSHOOT = 1.05
"""Oversampling alone stops at the size of the largest class. ADASYN passes it by a little."""
_EXTREME_WEIGHT = 1e30


@dataclass(frozen=True)
class Roles:
    """Columns by name or by 1-based position. The target, group, order and weight may also be arrays."""

    target: Any = None
    positive: Sequence[Any] = ()
    drop: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()
    group: Any = None
    order_by: Any = None
    text: Sequence[str | int] = ()
    weight: Any = None
    miss_cost: str | int | None = None
    no_order: bool = False
    """New rows are not later ones, so no time is looked for."""
    label_delay: Any = None
    """How long a label takes to be known: a span such as 7d, or a number in the units of the order."""
    entity: Sequence[str | int] = ()
    """The columns whose history is wanted. Without any, they are looked for."""
    no_history: bool = False
    increasing: Sequence[str | int] = ()
    """The risk must never fall as one of these rises."""
    decreasing: Sequence[str | int] = ()
    audit: Sequence[str | int] = ()
    """No part of the model may use these, and their groups are compared."""
    scored: bool = True
    """Whether a model will be scored on the rows, so that groups and missing rows matter."""
    fewest: int = MIN_CLASS_ROWS
    """The rows that each class needs."""


@dataclass(frozen=True, kw_only=True)
class SideColumns:
    """What the user gave beside the features and the label. Each table has one column."""

    group: Table | None
    order_by: Table | None
    weight: Table | None
    amount: str | None
    """The name of the column of `--miss-cost`."""


def as_list(values: Any) -> list[Any]:
    """An option that takes none, one or many values, as a list."""
    if values is None:
        return []
    if np.isscalar(values):
        return [values]
    return list(values)


def set_aside(table: Table, roles: Roles) -> dict[int, str]:
    """The columns that are not features, each with the reason."""
    aside = {table.find(name): "named in --drop" for name in as_list(roles.drop)}
    aside |= {table.find(name): AUDITED for name in audited_columns(table, roles)}
    if np.isscalar(roles.group):
        aside[table.find(str(roles.group))] = "the --group column"
    if np.isscalar(roles.weight):
        aside[table.find(str(roles.weight))] = "the --weight column"
    if ORIGIN in table.names:
        aside[table.names.index(ORIGIN)] = "written by resample"
    return aside


def audited_columns(table: Table, roles: Roles) -> list[str]:
    """By the table's names. Any other role would give a column a say in the model."""
    if not all(map(np.isscalar, as_list(roles.audit))) or isinstance(roles.audit, pd.Series):
        raise InputError("audit takes the names of columns; add those values to X as a column, and name it.")
    places = list(dict.fromkeys(map(table.find, as_list(roles.audit))))
    single = {
        "--group": roles.group,
        "--order-by": roles.order_by,
        "--weight": roles.weight,
        "--miss-cost": roles.miss_cost,
    }
    others: dict[str, list[str | int]] = {
        option: [str(column)] for option, column in single.items() if np.isscalar(column)
    }
    others["--entity"] = as_list(roles.entity)
    others["--text"] = as_list(roles.text)
    others["--increasing"] = as_list(roles.increasing)
    others["--decreasing"] = as_list(roles.decreasing)
    for option, columns in others.items():
        for place in map(table.find, columns if places else []):
            if place in places:
                raise InputError(
                    f"{shown(table.names[place])} is named in both --audit and {option}, but an audited "
                    "column has no say in the model; give it one role. `evaluate --audit` takes any column."
                )
    return [table.names[place] for place in places]


def told_kinds(table: Table, roles: Roles) -> dict[str, str]:
    """By the table's name for a column, the kind that the user gave it."""
    given = {"numeric": roles.numeric, "categorical": roles.categorical, "text": roles.text}
    told: dict[str, str] = {}
    for kind, columns in given.items():
        for column in as_list(columns):
            name = table.names[table.find(column)]
            first = told.setdefault(name, kind)
            if first != kind:
                raise InputError(f"{shown(name)} is named in both --{first} and --{kind}; give it one kind.")
    return told


def _marked(table: Table, origin: str) -> Mask:
    """The rows to which `resample` gave that origin."""
    if ORIGIN not in table.names:
        return np.zeros(len(table), bool)
    texts, rows = distinct(table.columns[table.names.index(ORIGIN)])
    is_origin = np.array([folded(text) == origin for text in texts.to_pylist()], bool)
    return np.asarray(is_origin[rows])


def is_thinned(table: Table) -> bool:
    """Whether `resample` wrote the table and says that it removed rows, or else added none."""
    if ORIGIN not in table.names:
        return False
    return bool(_marked(table, KEPT).any() or not _marked(table, "synthetic").any())


def check_not_outgrown(table: Table, roles: Roles, target: int | None) -> None:
    """Earlier versions of `resample` did not mark removals. A class that outgrew the others shows them."""
    synthetic = _marked(table, "synthetic")
    if not synthetic.any():
        return
    labels = side_column(table, roles.target, "y") if target is None else table.select([target])
    texts, index = distinct(labels.columns[0])
    counts = np.bincount(index, minlength=len(texts))
    grown = np.bincount(index[synthetic], minlength=len(texts)) > 0
    # With more labels, --positive may have merged several into the class that was grown up to.
    if not grown.all() and counts[grown].max() > _OVERSHOOT * counts[~grown].sum():
        _refuse_thinned(table, roles)


def _refuse_thinned(table: Table, roles: Roles) -> None:
    dropped = {table.names[table.find(name)] for name in as_list(roles.drop)}
    if roles.scored and ORIGIN not in dropped:
        raise InputError(
            f"{table.name} was thinned by resample, so a score on it would not hold on new rows; give "
            f"the original file. If no real row is missing, add --drop {ORIGIN}."
        )


def real_rows(table: Table, roles: Roles) -> Ints:
    rows = np.flatnonzero(~_marked(table, "synthetic"))
    if is_thinned(table):
        _refuse_thinned(table, roles)
    if not len(rows):
        kind = "only synthetic rows" if len(table) else "no rows"
        raise InputError(f"There are {kind} in {table.name}; give a table with one row per real case.")
    return rows


def check_index(X: Any, values: Any, role: str) -> None:
    """Rows are paired by position, which is wrong if pandas would pair them otherwise."""
    has_index = pd.DataFrame | pd.Series
    if not (isinstance(X, has_index) and isinstance(values, has_index)):
        return
    if len(X) != len(values) or X.index.equals(values.index):
        return
    # An index that was reset says nothing against the other, unless that is the same one in another order.
    default = pd.RangeIndex(len(X))
    one_was_reset = X.index.equals(default) or values.index.equals(default)
    if not one_was_reset or set(X.index) == set(values.index):
        raise InputError(
            f"The index of {role} does not agree with that of X, as if only one of them was sorted or "
            f"filtered; pass {role}.loc[X.index], or {role}.to_numpy() if they do match row by row."
        )


def vector(table: Table, values: Any, role: str) -> pd.Series:
    """Values that run beside the table, one for each row."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise InputError(f"{role} should be a 1d array with a value per row, not of shape {array.shape}.")
        values = pd.Series(array.ravel())
    if len(values) != len(table):
        raise InputError(f"X has {len(table):,} rows and {role} has {len(values):,}; give one value per row.")
    return values


def side_column(table: Table, column: Any, role: str) -> Table:
    """A column of the table, or an array that runs beside it, as a table of one column."""
    if np.isscalar(column):
        return table.only(str(column))
    values = vector(table, column, role)
    name = values.name if isinstance(values.name, str) else role
    return replace(table, names=column_names([name]), columns=(cells_from(values),))


def side_columns(table: Table, roles: Roles, rows: Ints) -> SideColumns:
    """Of the given rows only."""

    def read(column: Any, role: str) -> Table | None:
        if column is None:
            return None
        return blanked(side_column(table, column, role).take(rows))

    return SideColumns(
        group=read(roles.group, "group"),
        order_by=read(roles.order_by, "order_by"),
        weight=read(roles.weight, "sample_weight"),
        amount=None if roles.miss_cost is None else table.names[table.find(roles.miss_cost)],
    )


def weighed_rows(table: Table, weight: Any, rows: Ints) -> tuple[Ints, Floats]:
    """Those of the rows whose weight is not zero, and their weights."""
    if weight is None:
        return rows, np.ones(len(rows))
    values = checked_sizes(side_column(table, weight, "sample_weight").take(rows), "weight")
    if not values.any():
        raise InputError("Every weight is zero, which leaves no row; give weights above 0.")
    # Only the proportions matter, and sums of squares must neither overflow nor vanish.
    if not 1 / _EXTREME_WEIGHT < values.max() < _EXTREME_WEIGHT:
        values = values / values.max()
    return rows[values > 0], values[values > 0]
