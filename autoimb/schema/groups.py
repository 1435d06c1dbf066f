"""Rows that belong together, and finding them without being told.

If all of a customer's rows have one label, a model can recognise the customer instead of learning anything,
and validation would reward it. Such rows must share a fold.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy.sparse import coo_array

from autoimb.arrays import Ints, Mask
from autoimb.read.numbers import is_missing
from autoimb.read.spelling import UNKNOWN, category_key
from autoimb.read.table import FEW, Table, distinct
from autoimb.schema.columns import Column
from autoimb.schema.labels import rare_rows
from autoimb.schema.naming import names_an_entity
from autoimb.schema.roles import Roles, SideColumns, told_kinds
from autoimb.schema.rows import Rows

_MIN_AGREEMENT = 0.7
"""From here the label hardly varies. Flipping one label in twenty leaves 0.75 in a class of a fifth of the
rows; shops whose risk is either 1% or 50% give about 0.45."""
_MAX_GROUP_SHARE = 0.2
"""A group with more of the rows than this would not fit in one of five folds."""
_MAX_ROWS_PER_VALUE = 10  # Set by hand.
"""With more, a column that is not named like an identifier may as well hold error codes, which come again.
It stays a category, and the model gets a cautious part for values never seen."""
_MAX_GAP_SHARE = 0.5
"""Of the largest class. What only the rare class has is a result of the label, and no identifier."""


@dataclass(frozen=True, kw_only=True)
class Grouping:
    groups: Ints | None
    """Per row. None if no rows belong together."""
    columns: list[str]
    """Those that make the groups: the user's, and then the ones found."""
    found: list[str] = field(default_factory=list)
    hidden: dict[str, Ints] = field(default_factory=dict)
    """By name, the other columns that are no features and whose values repeat."""


def read_groups(column: Table) -> Ints:
    """Numbered in order of first appearance. A row without a group is a group of its own."""
    texts, rows = distinct(column.columns[0])
    keys = np.array([category_key(text).removesuffix(".0") for text in texts.to_pylist()], object)
    unknown = np.array([key in UNKNOWN for key in keys])[rows]
    codes = pd.factorize(keys)[0][rows]
    own_codes = -1 - np.arange(len(rows))
    return pd.factorize(np.where(unknown, own_codes, codes))[0]


def join(first: Ints, second: Ints) -> Ints:
    """Rows that share a group in either numbering share one in the result."""
    from scipy.sparse.csgraph import connected_components

    # The groups of both numberings are the nodes of a graph, and each row links its two groups.
    offset = first.max() + 1
    nodes = offset + second.max() + 1
    links = coo_array((np.ones(len(first), bool), (first, offset + second)), shape=(nodes, nodes))
    _, components = connected_components(links, directed=False)
    return np.asarray(pd.factorize(components[first])[0])


def agreement(groups: Ints, y: Ints) -> float:
    """How often a minority row has the label of another row of its group: 0 by chance, 1 if always."""
    group_and_label = groups.astype(int) * (y.max() + 1) + y
    others = np.bincount(groups)[groups] - 1
    others_alike = np.bincount(group_and_label)[group_and_label] - 1
    rows = (others > 0) & rare_rows(y)
    if not rows.any():
        return 0.0
    observed = others_alike[rows] / others[rows]
    chance = np.bincount(y)[y[rows]] / len(y)
    return float(np.mean((observed - chance) / (1 - chance)))


def settle_groups(
    table: Table, roles: Roles, sides: SideColumns, columns: Mapping[str, Column], rows: Rows, y: Ints
) -> Grouping:
    """The user's groups, joined with those of the columns within which the label hardly varies."""
    given = None if sides.group is None else read_groups(sides.group)
    given_columns = [] if sides.group is None else list(sides.group.names)
    if not roles.scored:
        return Grouping(groups=given, columns=given_columns)

    settled = {*told_kinds(table, roles), *given_columns}
    if sides.order_by is not None:
        settled.update(sides.order_by.names)
    open_columns = {name: column for name, column in columns.items() if name not in settled}
    candidates = _candidates(table, open_columns, rows, rare_rows(y))
    groups, found = _find_groups(candidates, rows, y, given)
    hidden = {}
    for name, values in candidates.items():
        if columns[name].kind == "dropped" and name not in found and values.max() >= FEW:
            hidden[name] = values
    return Grouping(groups=groups, columns=given_columns + found, found=found, hidden=hidden)


def _candidates(table: Table, columns: Mapping[str, Column], rows: Rows, rare: Mask) -> dict[str, Any]:
    """By name, the floats or codes of the columns that could be an identifier.

    Dropped columns count too, since rows still resemble each other without their ID.
    """
    common_sample = np.flatnonzero(~rare)[:: 1 + len(rare) // 1000]
    candidates: dict[str, Any] = {}
    for name, column in columns.items():
        if column.kind in ("numeric", "date"):
            values = rows.column(name)
            if np.isnan(values[~rare]).mean() < _MAX_GAP_SHARE:
                candidates[name] = values
        elif column.kind != "text":
            cells = table.only(name)
            texts = cells.text(0)
            varies_and_repeats = 1 < len(pc.unique(texts.filter(rare))) < rare.sum()
            if varies_and_repeats and is_missing(texts.take(common_sample)).mean() < _MAX_GAP_SHARE:
                candidates[name] = read_groups(cells)
    return candidates


def _find_groups(
    candidates: Mapping[str, Any], rows: Rows, y: Ints, given: Ints | None
) -> tuple[Ints | None, list[str]]:
    """The groups, joined with the given ones, and the candidates that make them."""
    rare = rare_rows(y)
    found: dict[str, Ints] = {}
    for name, values in candidates.items():
        own = _as_groups(name, values, rows, y, rare)
        if own is not None:
            found[name] = own

    groups = given
    used = []
    # Those named like an entity come first, and then those with the fewest groups.
    for name in sorted(found, key=lambda name: (not names_an_entity(name), found[name].max())):
        if groups is None:
            groups = found[name]
            used.append(name)
            continue
        joined = join(groups, found[name])
        if joined.max() < groups.max() and _fit_in_folds(joined):
            groups = joined
            used.append(name)
    return groups, used


def _as_groups(name: str, values: Any, rows: Rows, y: Ints, rare: Mask) -> Ints | None:
    """The rows that share each value, if the column is an identifier within which the label hardly varies."""
    named = names_an_entity(name)
    is_number = values.dtype.kind == "f"
    if not _repeat_like_ids(values[rare], named=named, is_number=is_number):
        return None
    groups = pd.factorize(values, sort=True)[0]
    gaps = groups < 0
    groups[gaps] = groups.max() + 1 + np.arange(gaps.sum())
    count = groups.max() + 1
    many = count > max(FEW, len(y) / _MAX_ROWS_PER_VALUE) and _fit_in_folds(groups)
    enough = many or (named and count >= FEW / 2)
    if not enough or agreement(groups, y) < _MIN_AGREEMENT:
        return None
    if named:
        return groups
    if is_number and _labels_come_in_stretches(groups, rare):
        return None
    # Plain copies of rows are kept together anyway.
    are_copies = rows.equal_rows().max() <= 1.1 * count
    return None if are_copies else groups


def _repeat_like_ids(values: Any, *, named: bool, is_number: bool) -> bool:
    """Measurements also repeat, at their limits or by chance, but an identifier does so in many values."""
    _, counts = np.unique(values, return_counts=True, equal_nan=False)
    repeated = np.sum(counts > 1)
    if named:
        return bool(repeated >= 2)
    one_in = 4 if is_number else 20
    return bool(repeated >= max(5, len(counts) / one_in))


def _fit_in_folds(groups: Ints) -> bool:
    return bool(np.bincount(groups).max() <= _MAX_GROUP_SHARE * len(groups))


def _labels_come_in_stretches(sorted_groups: Ints, rare: Mask) -> bool:
    """A measurement that settles the label does so in stretches of its range, and an identifier at random."""
    is_rare_group = np.bincount(sorted_groups, rare) > np.bincount(sorted_groups) / 2
    changes = np.mean(is_rare_group[1:] != is_rare_group[:-1])
    share = is_rare_group.mean()
    # At random, neighbours would differ twice as often as this.
    return bool(changes <= share * (1 - share))
