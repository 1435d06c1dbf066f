"""Choosing the threshold between two classes, on a smoothed curve.

With few positives the raw curve is a staircase, and its highest step is mostly luck. Here each row counts
as a sigmoid around its score instead of a step.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from autoimb.arrays import Floats, Ints, sigmoid
from autoimb.scoring.goal import Metric
from autoimb.scoring.metrics import recalls

_CANDIDATES, _POINTS = 40, 192
"""Thresholds tried per class, and the points that a class is merged into. They bound the time only."""
_TRIED = ndtr(np.linspace(-2.5, 4, _CANDIDATES)), np.linspace(0, 1, _CANDIDATES)
_EDGES = ndtr(np.linspace(-4, 4, _POINTS))
"""Their quantiles, which are finest in the tails."""
_NONE = np.empty(0)
_LOGISTIC_VARIANCE = np.pi**2 / 3
_MOST_LIFT = 0.08
"""How far smoothing may raise a measure. Set by hand: about two steps of the raw curve with 12 positives."""
_MOST_PULL, _HALF_PULL = 0.75, 200
"""The pull toward the area under the curve, and the number of positives at which it has halved. Both were
chosen by held-out G-mean on the 16 tables of docs/benchmarks.md, on other outer folds than it reports."""


def best_threshold(score: Floats, y: Ints, weight: Floats, metric: Metric) -> tuple[Floats, Floats]:
    """The metric's smoothed maximum and where it lies, for one weight vector or a stack of them."""
    if weight.ndim == 1:
        # Every search below is several times quicker on rows in order.
        order = np.argsort(score)
        score, y, weight = score[order], y[order], weight[order]
    negatives, positives = ordered = _ordered(score, y)
    candidates = _candidates(negatives, positives, _near_limit(score, y, weight, metric))
    low, high = _quantile(negatives, 0.05), _quantile(positives, 0.95)
    # Only the side of a class that faces the other one bears on the threshold.
    spreads = _facing(-negatives[::-1], -high), _facing(positives, low)
    classes = [
        _smoothed(score[y == c], weight[..., y == c], ordered[c], spreads[c], candidates) for c in (0, 1)
    ]
    plain = metric.of(confusions(score, y, weight, candidates))
    # Smoothing splits a block of tied scores, which no threshold can, and it must not promise a
    # precision that the rows themselves do not reach.
    smooth = _stack(classes)
    # The share of rows that is flagged rests on no label, so it needs no smoothing.
    values = np.minimum((metric.unlimited if metric.most_flagged else metric.of)(smooth), plain + _MOST_LIFT)
    if metric.limit:
        values = np.where(plain < 0, plain - 1e-3, values)
    # Where more recall costs no specificity, it is taken.
    best = (values + 1e-3 * recalls(smooth)[..., 1] if metric.least_recall else values).argmax(-1)
    return values.max(-1), candidates[best]


def shrunk(value: Floats, score: Floats, y: Ints, weight: Floats) -> Floats:
    """A G-mean moved toward the one that the whole ROC curve implies, the further the fewer the positives.

    The G-mean rests on the few rows near the threshold, the area under the curve on all of them. For two
    bell curves of equal width they say the same.
    """
    rates = recalls(confusions(score, y, weight, np.append(_candidates(*_ordered(score, y)), np.inf)))
    area = np.trapezoid(rates[..., 1], rates[..., 0])
    pull = _MOST_PULL / (1 + min(y.sum(), len(y) - y.sum()) / _HALF_PULL)
    return np.asarray((1 - pull) * value + pull * ndtr(ndtri(np.clip(area, 0, 1)) / np.sqrt(2)))


def confusions(score: Floats, y: Ints, weight: Floats, thresholds: Floats) -> Floats:
    """The confusion matrix at each of the rising thresholds. A row at a threshold is flagged."""
    bins = len(thresholds) + 1
    counts = _totals(weight, y * bins + np.searchsorted(thresholds, score, side="right"), 2 * bins)
    below = np.cumsum(counts.reshape(*counts.shape[:-1], 2, bins), axis=-1)
    return _stack([(below[..., c, -1:], below[..., c, -1:] - below[..., c, :-1]) for c in (0, 1)])


def _facing(ordered: Floats, floor: float) -> float:
    """The spread of the scores below their median, where none counts as lower than `floor`."""
    median = _quantile(ordered, 0.5)
    below = ordered.clip(min(floor, _quantile(ordered, 0.25)), median) - median
    return max(float(np.sqrt(2 * (below @ below) / len(below))), 1e-9)


def _smoothed(
    score: Floats, weight: Floats, ordered: Floats, spread: float, thresholds: Floats
) -> tuple[Floats, Floats]:
    """One class's total weight, and the weight above each threshold."""
    blur, median = len(score) ** -0.2, _quantile(ordered, 0.5)
    if len(score) > _POINTS:
        score, weight = _merged(score, weight, _nearest(ordered, _EDGES))
    # Smoothing widens a class. Stretching the thresholds as much keeps the curve at its true height.
    stretched = median + (thresholds - median) * np.sqrt(1 + _LOGISTIC_VARIANCE * blur**2)
    return weight.sum(-1, keepdims=True), weight @ sigmoid((score[:, None] - stretched) / (blur * spread))


def _merged(score: Floats, weight: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """The scores between two edges joined into one point."""
    point = edges.searchsorted(score)
    size = np.bincount(point, minlength=_POINTS + 1)
    mean = np.bincount(point, score, _POINTS + 1) / np.maximum(size, 1)
    return mean[size > 0], _totals(weight, point, _POINTS + 1)[..., size > 0]


def _near_limit(score: Floats, y: Ints, weight: Floats, metric: Metric) -> Floats:
    """Scores at and just inside a limit on recall or on the share flagged, so that little of it is wasted."""
    if metric.least_recall:
        levels, weight = (1 - metric.least_recall) * np.linspace(0.5, 1, 16), weight * y
    elif metric.most_flagged:
        levels = 1 - metric.most_flagged * np.linspace(0.95, 1, 6)
    else:
        return _NONE
    usual = np.atleast_2d(weight).mean(axis=0)
    return np.asarray(np.quantile(score, levels, weights=usual, method="inverted_cdf"))


def _candidates(negatives: Floats, positives: Floats, more: Floats = _NONE) -> Floats:
    """One below all scores, the rest halfway between two, dense wherever either class is."""
    wanted = np.concatenate([*map(_nearest, (negatives, positives), _TRIED), more])
    ordered = np.sort(np.concatenate([negatives, positives]), kind="stable")
    # Scores closer than this are tied, lest rounding move them across the threshold.
    gaps = np.flatnonzero(ordered[1:] - ordered[:-1] > 1e-9)
    halfway = np.concatenate([ordered[:1] - 1e-6, (ordered[gaps] + ordered[gaps + 1]) / 2])
    above = halfway.searchsorted(wanted)
    return halfway[np.unique(np.concatenate([[0], above - 1, np.minimum(above, len(gaps))]))]


def _ordered(score: Floats, y: Ints) -> list[Floats]:
    """The stable sort takes no time on scores that are in order already."""
    return [np.sort(score[y == c], kind="stable") for c in (0, 1)]


def _nearest(ordered: Floats, levels: Floats) -> Floats:
    """The scores that are nearest to some quantiles."""
    return ordered[np.rint(levels * (len(ordered) - 1)).astype(int)]


def _quantile(ordered: Floats, level: float) -> float:
    """NumPy's own is slower, as it cannot know that the scores are in order."""
    below, part = divmod(level * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[int(below) + (part > 0)]
    return float(low + part * (high - low))


def _totals(weight: Floats, bin_of_row: Ints, bins: int) -> Floats:
    if weight.ndim == 1:
        return np.bincount(bin_of_row, weight, bins).astype(float)
    rows = len(bin_of_row)
    return np.asarray(weight @ csr_array((np.ones(rows), bin_of_row, np.arange(rows + 1)), (rows, bins)))


def _stack(classes: list[tuple[Floats, Floats]]) -> Floats:
    return np.stack([np.stack([total - above, above], axis=-1) for total, above in classes], axis=-2)
