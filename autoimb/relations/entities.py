"""The columns that name an entity with a risk of its own: a card, a shop, a machine or an error code."""

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.features.association import SURE, Association, joint_levels, repeating_levels
from autoimb.read.table import FEW
from autoimb.schema.columns import names_an_entity
from autoimb.schema.dataset import Dataset

_MOST = 3
"""Each costs a cautious part of the model."""
_SURE_NUMBER, _UNORDERED = 8.0, 0.7
"""A number is an entity only if it surely is one, and if its order explains little. Else a record amount
would be taken for a stranger."""
_SURE_ORDER = 5.0
"""Standard errors of McNemar's test."""


def find_entities(dataset: Dataset, association: Association) -> list[int]:
    """Places in `Rows.columns`, of those that are named like an identifier and then of the most telling."""
    rows, names = dataset.rows, dataset.schema.described
    first_category = len(names) - rows.categories.shape[1]
    sureness = {}
    for column, codes in enumerate(rows.categories.T, first_category):
        fewest = FEW / 2 if names_an_entity(names[column]) else FEW
        if codes.max() >= fewest and (found := association.z_score(codes)) > SURE:
            sureness[column] = found
    for column, values in enumerate(rows.numbers.T):
        if column not in dataset.measures and (found := _as_a_number(values, association)) > _SURE_NUMBER:
            sureness[column] = found
    kept: list[int] = []
    for column in sorted(sureness, key=lambda c: (not names_an_entity(names[c]), -sureness[c])):
        own = rows.levels(column)
        if len(kept) < _MOST and not any(settles(rows.levels(other), own) for other in kept):
            kept.append(column)
    return kept


def order_shows_in_entities(dataset: Dataset, time: Floats) -> bool:
    """Whether the first and the last row of some column's values surely differ in their risk.

    A patient's last stay is seldom followed by another, so at random even the number of rows gives the label
    away. A sample of the rows would hide that, since it splits the entities up.
    """
    order = np.argsort(time, kind="stable")
    rare = pd.Series(dataset.rare[order].astype(int))
    for codes in [*dataset.rows.categories.T, *dataset.hidden_groups.values()]:
        if codes.max() >= FEW:
            by_entity = rare.groupby(codes[order])
            changes = (by_entity.last() - by_entity.first()).to_numpy()
            if abs(changes.sum()) > _SURE_ORDER * np.sqrt(np.count_nonzero(changes)):
                return True
    return False


def settles(first: Ints, second: Ints, share: float = 0.95) -> bool:
    """Whether this share of the rows that agree in the first agree in the second too."""
    pairs = joint_levels(first.astype(np.int64), second).max() + 1
    return bool(len(first) - pairs >= share * (len(first) - len(pd.unique(first))))


def _as_a_number(values: Floats, association: Association) -> float:
    level = None if np.any(values % 1 > 0) else repeating_levels(values, FEW)
    if level is None:
        return 0.0
    plain = association.z_score(level)
    if plain <= _SURE_NUMBER or association.z_score_beyond_trend(level) < _UNORDERED * plain:
        return 0.0
    return plain
