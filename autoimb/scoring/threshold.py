"""Choosing the threshold between two classes, on a smoothed curve.

With few positives the raw curve is a staircase, and its highest step is mostly luck. Here each row counts
as a sigmoid around its score instead of a step.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from autoimb.arrays import Floats, Ints, sigmoid
from autoimb.scoring.goal import Metric
from autoimb.scoring.metrics import recalls

_CANDIDATES = 40
"""The thresholds that are tried per class. It bounds the time only."""
_TRIED_AMONG_NEGATIVES = ndtr(np.linspace(-2.5, 4, _CANDIDATES))
"""As quantiles. They are finest among the highest negatives, where a threshold for a rare class lies."""
_TRIED_AMONG_POSITIVES = np.linspace(0, 1, _CANDIDATES)
_POINTS = 192
"""The points that a larger class is merged into. It bounds the time only."""
_POINT_EDGES = ndtr(np.linspace(-4, 4, _POINTS))
"""As quantiles, which are finest in the tails."""
_NO_SCORES = np.empty(0)
_LOGISTIC_VARIANCE = np.pi**2 / 3
_MOST_LIFT = 0.08
"""How far smoothing may raise a measure. Set by hand: about two steps of the raw curve with 12 positives."""
_MOST_PULL = 0.75
"""How far a G-mean is pulled toward the area under the curve when there are next to no positives."""
_HALF_PULL_POSITIVES = 200
"""The number of positives at which that pull has halved. Both were chosen by held-out G-mean on the 16 tables
of docs/benchmarks.md, on other outer folds than it reports."""


class _ClassWeights(NamedTuple):
    """The weight of one class's rows: in all, and above each threshold."""

    total: Floats
    above: Floats


def best_threshold(score: Floats, y: Ints, weight: Floats, metric: Metric) -> tuple[Floats, Floats]:
    """The metric's smoothed maximum and where it lies, for one weight vector or a stack of them."""
    if weight.ndim == 1:
        # Every search below is several times quicker on rows in order.
        order = np.argsort(score)
        score = score[order]
        y = y[order]
        weight = weight[order]
    negatives, positives = _ordered(score, y)
    candidates = _candidates(negatives, positives, _near_limit(score, y, weight, metric))

    # Only the side of a class that faces the other one bears on the threshold.
    negative_spread = _lower_spread(-negatives[::-1], floor=-_quantile(positives, 0.95))
    positive_spread = _lower_spread(positives, floor=_quantile(negatives, 0.05))
    smooth_matrices = _matrices(
        _smoothed(score[y == 0], weight[..., y == 0], negatives, negative_spread, candidates),
        _smoothed(score[y == 1], weight[..., y == 1], positives, positive_spread, candidates),
    )
    # The share of rows that is flagged rests on no label, so a limit on it is checked without smoothing.
    smooth = metric.unlimited(smooth_matrices) if metric.most_flagged else metric.of(smooth_matrices)

    # Smoothing splits a block of tied scores, which no threshold can, and it must not promise a
    # precision that the rows themselves do not reach.
    raw = metric.of(confusions(score, y, weight, candidates))
    values = np.minimum(smooth, raw + _MOST_LIFT)
    if metric.limit:
        values = np.where(raw < 0, raw - 1e-3, values)

    preference = values
    if metric.least_recall:
        # Where more recall costs no specificity, it is taken.
        preference = values + 1e-3 * recalls(smooth_matrices)[..., 1]
    return values.max(-1), candidates[preference.argmax(-1)]


def shrunk(value: Floats, score: Floats, y: Ints, weight: Floats) -> Floats:
    """A G-mean moved toward the one that the whole ROC curve implies, the further the fewer the positives.

    The G-mean rests on the few rows near the threshold, the area under the curve on all of them. For two
    bell curves of equal width they say the same.
    """
    negatives, positives = _ordered(score, y)
    thresholds = np.append(_candidates(negatives, positives), np.inf)
    rates = recalls(confusions(score, y, weight, thresholds))
    area = np.trapezoid(rates[..., 1], rates[..., 0])
    implied = ndtr(ndtri(np.clip(area, 0, 1)) / np.sqrt(2))
    pull = _MOST_PULL / (1 + min(len(negatives), len(positives)) / _HALF_PULL_POSITIVES)
    return np.asarray((1 - pull) * value + pull * implied)


def confusions(score: Floats, y: Ints, weight: Floats, thresholds: Floats) -> Floats:
    """The confusion matrix at each of the rising thresholds. A row at a threshold is flagged."""
    bins = len(thresholds) + 1
    counts = _totals(weight, y * bins + np.searchsorted(thresholds, score, side="right"), 2 * bins)
    below = np.cumsum(counts.reshape(*counts.shape[:-1], 2, bins), axis=-1)
    total = below[..., -1:]
    above = total - below[..., :-1]
    return _matrices(
        _ClassWeights(total=total[..., 0, :], above=above[..., 0, :]),
        _ClassWeights(total=total[..., 1, :], above=above[..., 1, :]),
    )


def _lower_spread(ordered: Floats, floor: float) -> float:
    """The spread of the scores below their median, where none counts as lower than `floor`."""
    median = _quantile(ordered, 0.5)
    below = ordered.clip(min(floor, _quantile(ordered, 0.25)), median) - median
    return max(float(np.sqrt(2 * (below @ below) / len(below))), 1e-9)


def _smoothed(
    score: Floats, weight: Floats, ordered: Floats, spread: float, thresholds: Floats
) -> _ClassWeights:
    """Of one class, whose scores come as they stand and `ordered`."""
    bandwidth = len(score) ** -0.2
    median = _quantile(ordered, 0.5)
    if len(score) > _POINTS:
        score, weight = _merged(score, weight, _nearest(ordered, _POINT_EDGES))
    # Smoothing widens a class. Stretching the thresholds as much keeps the curve at its true height.
    stretched = median + (thresholds - median) * np.sqrt(1 + _LOGISTIC_VARIANCE * bandwidth**2)
    part_above = sigmoid((score[:, None] - stretched) / (bandwidth * spread))
    return _ClassWeights(total=weight.sum(-1, keepdims=True), above=weight @ part_above)


def _merged(score: Floats, weight: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """The scores between two edges joined into one point."""
    point = edges.searchsorted(score)
    size = np.bincount(point, minlength=_POINTS + 1)
    mean = np.bincount(point, score, _POINTS + 1) / np.maximum(size, 1)
    return mean[size > 0], _totals(weight, point, _POINTS + 1)[..., size > 0]


def _near_limit(score: Floats, y: Ints, weight: Floats, metric: Metric) -> Floats:
    """Scores at and just inside a limit on recall or on the share flagged, so that little of it is wasted."""
    if metric.least_recall:
        levels = (1 - metric.least_recall) * np.linspace(0.5, 1, 16)
        weight = np.where(y == 1, weight, 0)
    elif metric.most_flagged:
        levels = 1 - metric.most_flagged * np.linspace(0.95, 1, 6)
    else:
        return _NO_SCORES
    mean_weight = np.atleast_2d(weight).mean(axis=0)
    return np.asarray(np.quantile(score, levels, weights=mean_weight, method="inverted_cdf"))


def _candidates(negatives: Floats, positives: Floats, more: Floats = _NO_SCORES) -> Floats:
    """One below all scores, the rest halfway between two, dense wherever either class is."""
    among_negatives = _nearest(negatives, _TRIED_AMONG_NEGATIVES)
    among_positives = _nearest(positives, _TRIED_AMONG_POSITIVES)
    wanted = np.concatenate([among_negatives, among_positives, more])
    ordered = np.sort(np.concatenate([negatives, positives]), kind="stable")
    # Scores closer than this are tied, lest rounding move them across the threshold.
    gaps = np.flatnonzero(ordered[1:] - ordered[:-1] > 1e-9)
    halfway = np.concatenate([ordered[:1] - 1e-6, (ordered[gaps] + ordered[gaps + 1]) / 2])
    above = halfway.searchsorted(wanted)
    on_either_side = np.concatenate([[0], above - 1, np.minimum(above, len(gaps))])
    return halfway[np.unique(on_either_side)]


def _ordered(score: Floats, y: Ints) -> tuple[Floats, Floats]:
    """The negatives' scores and the positives'. The stable sort takes no time if they are in order."""
    return np.sort(score[y == 0], kind="stable"), np.sort(score[y == 1], kind="stable")


def _nearest(ordered: Floats, levels: Floats) -> Floats:
    """The scores that are nearest to some quantiles."""
    return ordered[np.rint(levels * (len(ordered) - 1)).astype(int)]


def _quantile(ordered: Floats, level: float) -> float:
    """NumPy's own is slower, as it cannot know that the scores are in order."""
    place = level * (len(ordered) - 1)
    low = ordered[math.floor(place)]
    high = ordered[math.ceil(place)]
    return float(low + (place % 1) * (high - low))


def _totals(weight: Floats, bin_of_row: Ints, bins: int) -> Floats:
    """The weight in each bin, for one weight vector or a stack of them."""
    if weight.ndim == 1:
        return np.bincount(bin_of_row, weight, bins).astype(float)
    rows = len(bin_of_row)
    in_bin = csr_array((np.ones(rows), bin_of_row, np.arange(rows + 1)), (rows, bins))
    return np.asarray(weight @ in_bin)


def _matrices(negatives: _ClassWeights, positives: _ClassWeights) -> Floats:
    """A confusion matrix per threshold."""
    lines = [np.stack([total - above, above], axis=-1) for total, above in (negatives, positives)]
    return np.stack(lines, axis=-2)
