"""Choosing the threshold between two classes, on a smoothed curve.

With few positives the raw curve is a staircase, and its highest step is mostly luck. Here each row counts
as a sigmoid around its score instead of a step.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, ndtr

from autoimb.arrays import Floats, Ints
from autoimb.metrics import Metric

_CANDIDATES = 48
_POINTS = 192
_LOGISTIC_VARIANCE = np.pi**2 / 3


def best_threshold(
    score: Floats, y: Ints, weight: Floats, metric: Metric, fixed: float | None = None
) -> tuple[Floats, Floats]:
    """The metric's smoothed maximum and where it lies, for one weight vector or a stack of them.

    With a `fixed` threshold there is nothing to overfit, and the value is the plain one.
    """
    candidates = _candidates(score, y) if fixed is None else np.array([fixed])
    if fixed is not None:
        values = metric.of(confusions(score, y, weight, candidates))
    else:
        values = metric.of(
            _stack([_smoothed(score[y == c], weight[..., y == c], candidates) for c in (0, 1)])
        )
        if metric.least_precision:
            # Smoothing must not promise a precision that the rows themselves do not reach.
            plain = metric.of(confusions(score, y, weight, candidates))
            values = np.where(plain < 0, plain - 1, values)
    top = values.max(-1)
    # On a plateau, as between separated classes, take the middle.
    tied = np.cumsum(values >= top[..., None] - 1e-9, axis=-1)
    return top, candidates[np.argmax(tied >= tied[..., -1:] / 2, axis=-1)]


def confusions(score: Floats, y: Ints, weight: Floats, thresholds: Floats) -> Floats:
    """The confusion matrix at each of the rising thresholds. A row at a threshold is flagged."""
    bins = len(thresholds) + 1
    counts = _totals(weight, y * bins + np.searchsorted(thresholds, score, side="right"), 2 * bins)
    below = np.cumsum(counts.reshape(*counts.shape[:-1], 2, bins), axis=-1)
    return _stack([(below[..., c, -1:], below[..., c, -1:] - below[..., c, :-1]) for c in (0, 1)])


def bandwidth(score: Floats) -> float:
    """The width of the sigmoids for one class's scores."""
    return max(float(score.std()) * len(score) ** -0.2, 1e-9)


def _smoothed(score: Floats, weight: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """One class's total weight, and the weight above each threshold."""
    width = bandwidth(score)
    if len(score) > _POINTS:
        score, weight = _merged(score, weight)
    return weight.sum(-1, keepdims=True), weight @ expit((score[:, None] - thresholds) / width)


def _merged(score: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Neighbouring scores joined into a bounded number of points, finest in the tails."""
    edges = _quantiles(score, ndtr(np.linspace(-4, 4, _POINTS)))
    point = np.searchsorted(edges, score)
    size = np.bincount(point, minlength=_POINTS + 1)
    mean = np.bincount(point, score, _POINTS + 1) / np.maximum(size, 1)
    return mean[size > 0], _totals(weight, point, _POINTS + 1)[..., size > 0]


def _candidates(score: Floats, y: Ints) -> Floats:
    """Dense wherever either class is, and across the gap between them."""
    negatives = _quantiles(score[y == 0], ndtr(np.linspace(-2.5, 4, _CANDIDATES)))
    positives = _quantiles(score[y == 1], np.linspace(0, 1, _CANDIDATES))
    gap = np.linspace(negatives[_CANDIDATES // 3], positives[_CANDIDATES * 2 // 3], _CANDIDATES)
    marks = np.unique(np.r_[negatives, positives, gap])
    # Halfway between marks, so that rounding cannot move a block of tied scores across the threshold.
    marks = marks[np.r_[True, np.diff(marks) > 1e-9]]
    return np.r_[marks[0] - 1e-6, (marks[1:] + marks[:-1]) / 2]


def _quantiles(values: Floats, levels: Floats) -> Floats:
    return np.sort(values)[np.rint(levels * (len(values) - 1)).astype(int)]


def _totals(weight: Floats, bin_of_row: Ints, bins: int) -> Floats:
    if weight.ndim == 1:
        return np.bincount(bin_of_row, weight, bins).astype(float)
    rows = len(bin_of_row)
    return np.asarray(weight @ csr_array((np.ones(rows), bin_of_row, np.arange(rows + 1)), (rows, bins)))


def _stack(classes: list[tuple[Floats, Floats]]) -> Floats:
    return np.stack([np.stack([total - above, above], axis=-1) for total, above in classes], axis=-2)
