"""What would be different in later rows only because they are later."""

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.features.columns import Columns
from autoimb.features.dates import CYCLES
from autoimb.folds.relation import Relation
from autoimb.schema.times import rank_correlation

_RISING = 0.9
"""The rank correlation with time from which a column is taken for a clock or a counter."""
_PASSING = 0.35
"""The share of the variance of time that lies within a passing category's values. Two in turn leave 0.25."""
_NEWEST = 0.2
_SURE_TURN = 6.0
"""Standard errors. It is high because the rows of a log are not independent."""
_ROUNDS = 1.5
"""How often a part of a date must have come round before it can be told from the passing of time."""


def rising_columns(quantities: Floats, relation: Relation) -> list[int]:
    """The columns that rise or fall with time."""
    if (time := _time(relation)) is None:
        return []
    return [i for i, values in enumerate(quantities.T) if abs(rank_correlation(values, time)) > _RISING]


def passing_columns(categories: Ints, relation: Relation) -> list[int]:
    """The categorical columns whose values each belong to a stretch of time, as a season or a campaign does.

    Later rows have the last such value or a new one, so a weight of its own would shift them all.
    """
    if (time := _time(relation)) is None:
        return []
    ranks = pd.Series(time).rank().to_numpy()
    found = []
    for column, codes in enumerate(categories.T):
        level = pd.factorize(codes)[0]
        within = ranks - (np.bincount(level, ranks) / np.bincount(level))[level]
        if within @ within < _PASSING * ranks.var() * (len(level) - level.max() - 1):
            found.append(column)
    return found


def held_ranges(columns: Columns, rising: list[int], rare: Floats, relation: Relation) -> Floats:
    """Two lines: the least and the most that each rising column is held to.

    Later rows all lie beyond such a column's end, so whatever a model learnt there would shift them all. It
    is held to one value, unless the rules change. Then later rows look like the newest fifth.
    """
    values = columns.numbers[:, rising]
    others = np.delete(columns.flat(), rising, axis=1)
    if relation.time is None or not (relation.forgets or _has_turned(others, rare, relation.time)):
        return np.tile(np.nanmedian(values, axis=0), (2, 1))
    shares = (0, 1 - _NEWEST), (_NEWEST, 1)
    falling = [rank_correlation(own, relation.time) < 0 for own in values.T]
    return np.column_stack(
        [np.nanquantile(own, shares[falls]) for own, falls in zip(values.T, falling, strict=True)]
    )


def _has_turned(columns: Floats, rare: Floats, time: Floats) -> bool:
    """Whether a column that surely raised the risk now surely lowers it, or the other way round."""
    newest = time > np.quantile(time, 1 - _NEWEST)
    before, now = (_leanings(columns[rows], rare[rows]) for rows in (~newest, newest))
    return bool(np.any((before * now < 0) & (np.minimum(np.abs(before), np.abs(now)) > _SURE_TURN)))


def _leanings(columns: Floats, rare: Floats) -> Floats:
    """Each column's correlation with the label, in standard errors."""
    if len(np.unique(rare)) < 2:
        return np.zeros(columns.shape[1])
    centred = np.nan_to_num(
        columns - np.nansum(columns, axis=0) / np.maximum(np.isfinite(columns).sum(axis=0), 1)
    )
    spread = np.linalg.norm(centred, axis=0) * rare.std()
    return np.asarray((rare - rare.mean()) @ centred / np.maximum(spread, 1e-12))


def recurring_parts(days: Floats, relation: Relation) -> list[bool]:
    """For each of the `PARTS` of a date that rises with time: whether the whole table has it come round."""
    covered = (np.nanmax(days) - np.nanmin(days)) * relation.span / np.ptp(np.asarray(_time(relation)))
    return [covered >= _ROUNDS * cycle for cycle in CYCLES]


def _time(relation: Relation) -> Floats | None:
    return relation.clock if relation.time is None else relation.time
