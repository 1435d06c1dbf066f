"""What would be different in later rows only because they are later."""

import numpy as np

from autoimb.arrays import Floats
from autoimb.features.dates import CYCLES
from autoimb.folds.relation import Relation
from autoimb.schema.times import rank_correlation

_RISING = 0.9
"""The rank correlation with time from which a column is taken for a clock or a counter."""
_NEWEST = 0.2
_ROUNDS = 1.5
"""How often a part of a date must have come round before it can be told from the passing of time."""


def rising_columns(quantities: Floats, relation: Relation) -> dict[int, tuple[float, float]]:
    """The columns that rise or fall with time, each with the limits that it is held to.

    Every later row then looks like the newest fifth of these, and not like the last few. Where time makes no
    difference, all rows look alike.
    """
    if (time := _time(relation)) is None:
        return {}
    found = {}
    for column, values in enumerate(quantities.T):
        correlation = rank_correlation(values, time)
        if abs(correlation) > _RISING:
            shares = (0, 1 - _NEWEST) if correlation > 0 else (_NEWEST, 1)
            if relation.time is None:
                shares = (0.5, 0.5)
            low, high = np.nanquantile(values, shares)
            found[column] = float(low), float(high)
    return found


def recurring_parts(days: Floats, relation: Relation) -> list[bool]:
    """For each of the `PARTS` of a date that rises with time: whether the whole table has it come round."""
    covered = (np.nanmax(days) - np.nanmin(days)) * relation.span / np.ptp(np.asarray(_time(relation)))
    return [covered >= _ROUNDS * cycle for cycle in CYCLES]


def _time(relation: Relation) -> Floats | None:
    return relation.clock if relation.time is None else relation.time
