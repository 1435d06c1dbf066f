"""Whether old rows mislead, because the rules have changed since."""

from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.folds.forward import periods
from autoimb.folds.relation import moments
from autoimb.relations.probe import Probe
from autoimb.schema.times import rank_correlation


@dataclass(frozen=True, kw_only=True)
class RecencyPolicy:
    min_trend_z: float = 4.0
    """Of the trend in a column's effect."""
    min_trend_size: float = 0.7
    """How far that effect moves over the table, in the column's standard deviations."""
    max_time_correlation: float = 0.5
    """A column with a higher rank correlation with time is mostly a counter or an ID, and no rule."""
    min_periods: int = 6
    """With both classes, to fit a trend to."""
    training_share: float = 0.7
    """Forgetting is tried on the rows that follow this share of the table."""
    max_auc_loss: float = 0.01
    """What forgetting may cost there."""


def rules_move(probe: Probe, time: Floats, policy: RecencyPolicy) -> bool:
    """Whether some number's effect has moved steadily and far. `time` is that of all the table's rows."""
    time = time[probe.sample]
    period = periods(time, probe.y, probe.relation.forward)
    moving = (values for values in probe.rows.numbers.T if _has_trend(values, probe.y, period, policy))
    return any(abs(rank_correlation(values, time)) < policy.max_time_correlation for values in moving)


def may_forget(probe: Probe, policy: RecencyPolicy) -> bool:
    """Whether a cheap model does about as well on later rows, or better, without the oldest."""
    relation = probe.relation
    time = np.asarray(relation.time)
    shares = np.array([policy.training_share - relation.forward.memory, policy.training_share])
    start, origin = moments(time, probe.y, shares)
    known = time <= origin - relation.delay
    recent = known & (time > start - relation.delay)
    later = time > origin
    if not probe.has_enough(recent, later):
        return False
    forgetting = probe.scores(np.flatnonzero(recent), later)
    remembering = probe.scores(np.flatnonzero(known), later)
    return probe.area(forgetting, later) > probe.area(remembering, later) - policy.max_auc_loss


def _has_trend(values: Floats, rare: Ints, period: Ints, policy: RecencyPolicy) -> bool:
    """Whether the distance between the classes rises or falls along the periods, by more than it scatters."""
    known = ~np.isnan(values)
    cell = 2 * period[known] + rare[known]
    cells = 2 * (period.max() + 1)
    counts = np.bincount(cell, minlength=cells).reshape(-1, 2)
    both = counts.all(axis=1)
    if both.sum() < policy.min_periods:
        return False
    low, high = np.quantile(values[known], [0.01, 0.99])
    values = values[known].clip(low, high)
    if not values.std():
        return False
    means = np.bincount(cell, values / values.std(), cells).reshape(-1, 2)[both] / counts[both]
    effects = means[:, 1] - means[:, 0]
    places = np.linspace(0, 1, len(effects))
    (slope, _), covariance = np.polyfit(places, effects, 1, cov=True)
    return bool(abs(slope) > max(policy.min_trend_size, policy.min_trend_z * np.sqrt(covariance[0, 0])))
