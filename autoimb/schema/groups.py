"""Rows that belong together, and finding them without being told.

If all of a customer's rows have one label, a model can recognise the customer instead of learning anything,
and validation would reward it. Such rows must share a fold.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from autoimb.arrays import Ints
from autoimb.read.spelling import UNKNOWN, category_key
from autoimb.read.table import FEW, Table, distinct
from autoimb.schema.columns import names_an_entity
from autoimb.schema.rows import Rows

_AGREEMENT = 0.7
"""From here the label hardly varies. Flipping one label in twenty leaves 0.75 in a class of a fifth of the
rows; shops whose risk is either 1% or 50% give about 0.45."""
_LARGEST_SHARE = 0.2
"""A group with more of the rows than this would not fit in one of five folds."""
_ROWS_PER_VALUE = 10  # Set by hand.
"""With more, a column that is not named like an identifier may as well hold error codes, which come again.
It stays a category, and the model gets a cautious part for values never seen."""


def read_groups(column: Table) -> Ints:
    """Numbered in order of first appearance. A row without a group is a group of its own."""
    texts, rows = distinct(column.columns[0])
    keys = np.array([category_key(text).removesuffix(".0") for text in texts.to_pylist()], object)
    unknown = np.array([key in UNKNOWN for key in keys])[rows]
    return pd.factorize(np.where(unknown, -1 - np.arange(len(rows)), pd.factorize(keys)[0][rows]))[0]


def join(first: Ints, second: Ints) -> Ints:
    """Rows that share a group in either numbering share one in the result."""
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first), bool), (first, first.max() + 1 + second)), shape=(size, size))
    return np.asarray(pd.factorize(connected_components(links, directed=False)[1][first])[0])


def agreement(groups: Ints, y: Ints) -> float:
    """How often a minority row has the label of another row of its group: 0 by chance, 1 if always."""
    pairs = groups.astype(int) * (y.max() + 1) + y
    others, alike, counts = np.bincount(groups)[groups] - 1, np.bincount(pairs)[pairs] - 1, np.bincount(y)
    rows = (others > 0) & (y != counts.argmax())
    chance = counts[y[rows]] / len(y)
    return float(np.mean((alike[rows] / others[rows] - chance) / (1 - chance))) if rows.any() else 0.0


def find_groups(columns: Mapping[str, Any], rows: Rows, y: Ints, given: Ints | None) -> tuple[Any, list[str]]:
    """The groups, joined with the given ones, and the columns, of floats or codes, that make them."""
    minority = y != np.bincount(y).argmax()
    found = {n: groups for n in columns if (groups := _groups(n, columns[n], rows, y, minority)) is not None}
    names = []
    for name in sorted(found, key=lambda name: (not names_an_entity(name), found[name].max())):
        both = found[name] if given is None else join(given, found[name])
        if given is None or (both.max() < given.max() and np.bincount(both).max() <= _LARGEST_SHARE * len(y)):
            given = both
            names.append(name)
    return given, names


def _groups(name: str, values: Any, rows: Rows, y: Ints, minority: Ints) -> Ints | None:
    named, ordered = names_an_entity(name), values.dtype.kind == "f"
    repeats = np.unique(values[minority], return_counts=True, equal_nan=False)[1]
    # Measurements also repeat, at their limits or by chance, but an identifier does so in many of its values.
    if np.sum(repeats > 1) < (2 if named else max(5, len(repeats) / (4 if ordered else 20))):
        return None
    groups = pd.factorize(values, sort=True)[0]
    groups[groups < 0] = groups.max() + 1 + np.arange(np.sum(groups < 0))
    sizes = np.bincount(groups)
    many = len(sizes) > max(FEW, len(y) / _ROWS_PER_VALUE) and sizes.max() <= _LARGEST_SHARE * len(y)
    if not (many or (named and len(sizes) >= FEW / 2)) or agreement(groups, y) < _AGREEMENT:
        return None
    if named:
        return groups
    # A measurement that settles the label does so in stretches of its range, and an identifier at random.
    rare = np.bincount(groups, minority) > sizes / 2
    if ordered and np.mean(rare[1:] != rare[:-1]) <= rare.mean() * (1 - rare.mean()):
        return None
    # Plain copies of rows are kept together anyway.
    return groups if rows.equal_rows().max() > 1.1 * len(sizes) else None
