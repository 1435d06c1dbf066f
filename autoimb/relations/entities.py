"""The columns that name an entity with a risk of its own: a card, a shop, a machine or an error code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.features.association import SURE, Association, joint_levels, repeating_levels
from autoimb.read.table import FEW
from autoimb.schema.dataset import Dataset
from autoimb.schema.naming import names_an_entity


@dataclass(frozen=True, kw_only=True)
class EntityPolicy:
    max_entities: int = 3
    """Each costs a cautious part of the model."""
    min_number_z: float = 8.0
    """A number must surely be an entity, or else a record amount would be taken for a stranger."""
    min_unordered_share: float = 0.7
    """For the same reason, this share of its z-score must remain once its trend is taken out."""
    min_order_z: float = 5.0
    """Of McNemar's test between each entity's first and last row."""
    redundant_share: float = 0.95
    """A column is no further entity if an earlier one settles it in this share of the rows."""


def find_entities(dataset: Dataset, association: Association, policy: EntityPolicy) -> list[int]:
    """Places in `Rows.columns`, of those that are named like an identifier and then of the most telling."""
    rows = dataset.rows
    names = dataset.schema.names
    z_scores = {}
    for name, codes in zip(names.categories, rows.categories.T, strict=True):
        fewest = FEW / 2 if names_an_entity(name) else FEW
        if codes.max() >= fewest and (z_score := association.z_score(codes)) > SURE:
            z_scores[names.all.index(name)] = z_score
    for column, values in enumerate(rows.numbers.T):
        if column not in dataset.measures and (z_score := _z_score_of_number(values, association, policy)):
            z_scores[column] = z_score

    def priority(column: int) -> tuple[bool, float]:
        return not names_an_entity(names.all[column]), -z_scores[column]

    kept: dict[int, Ints] = {}
    for column in sorted(z_scores, key=priority):
        if len(kept) >= policy.max_entities:
            break
        levels = rows.levels(column)
        if not any(settles(other, levels, policy.redundant_share) for other in kept.values()):
            kept[column] = levels
    return list(kept)


def order_shows_in_entities(dataset: Dataset, time: Floats, policy: EntityPolicy) -> bool:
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
            if abs(changes.sum()) > policy.min_order_z * np.sqrt(np.count_nonzero(changes)):
                return True
    return False


def settles(first: Ints, second: Ints, share: float) -> bool:
    """Whether, for the average row, this share of the others that agree in the first agree in both."""
    pairs = joint_levels(first.astype(np.int64), second)
    in_first = np.bincount(first)[first] - 1
    in_both = np.bincount(pairs)[pairs] - 1
    return bool(np.sum(in_both / np.maximum(in_first, 1)) >= share * np.count_nonzero(in_first))


def _z_score_of_number(values: Floats, association: Association, policy: EntityPolicy) -> float:
    """0 unless the number is surely an entity."""
    levels = None if np.any(values % 1 > 0) else repeating_levels(values, FEW)
    if levels is None:
        return 0.0
    z_score = association.z_score(levels)
    if z_score <= policy.min_number_z:
        return 0.0
    if association.z_score_beyond_trend(levels) < policy.min_unordered_share * z_score:
        return 0.0
    return z_score
