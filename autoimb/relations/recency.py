"""Whether old rows mislead, because the rules have changed since."""

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.folds.forward import periods
from autoimb.folds.relation import MEMORY, moments
from autoimb.relations.probe import Probe
from autoimb.schema.times import rank_correlation

_SURE, _LARGE = 4.0, 0.7
"""A trend in a column's effect, in standard errors; and its size over the table, in standard deviations."""
_AGEING = 0.5
"""A column with a higher rank correlation with time is mostly a counter or an ID, and no rule."""
_FEWEST_PERIODS = 6
_ORIGIN, _SLACK = 0.7, 0.01


def rules_move(probe: Probe, time: Floats) -> bool:
    """Whether some number's effect has moved steadily and far. `time` is that of all the table's rows."""
    time = time[probe.sample]
    period = periods(time, probe.y)
    moving = (values for values in probe.rows.numbers.T if _has_trend(values, probe.y, period))
    return any(abs(rank_correlation(values, time)) < _AGEING for values in moving)


def may_forget(probe: Probe) -> bool:
    """Whether a cheap model does about as well on later rows, or better, without the oldest."""
    relation = probe.relation
    time = np.asarray(relation.time)
    start, origin = moments(time, probe.y, np.array([_ORIGIN - MEMORY, _ORIGIN]))
    known = time <= origin - relation.delay
    recent = known & (time > start - relation.delay)
    later = time > origin
    if not probe.has_enough(recent, later):
        return False
    forgetting, remembering = (probe.scores(np.flatnonzero(rows), later) for rows in (recent, known))
    return probe.area(forgetting, later) > probe.area(remembering, later) - _SLACK


def _has_trend(values: Floats, rare: Ints, period: Ints) -> bool:
    """Whether the distance between the classes rises or falls along the periods, by more than it scatters."""
    known = ~np.isnan(values)
    cell = 2 * period[known] + rare[known]
    cells = 2 * (period.max() + 1)
    counts = np.bincount(cell, minlength=cells).reshape(-1, 2)
    both = counts.all(axis=1)
    if both.sum() < _FEWEST_PERIODS:
        return False
    low, high = np.quantile(values[known], [0.01, 0.99])
    values = values[known].clip(low, high)
    if not values.std():
        return False
    means = np.bincount(cell, values / values.std(), cells).reshape(-1, 2)[both] / counts[both]
    effects = means[:, 1] - means[:, 0]
    places = np.linspace(0, 1, len(effects))
    (slope, _), covariance = np.polyfit(places, effects, 1, cov=True)
    return bool(abs(slope) > max(_LARGE, _SURE * np.sqrt(covariance[0, 0])))
