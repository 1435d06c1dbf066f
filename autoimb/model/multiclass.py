"""Choosing among more than two classes: the one whose probability is furthest above its own threshold."""

import numpy as np
from scipy.special import expit

from autoimb.arrays import Floats, Ints
from autoimb.metrics import Metric

_STEPS = (np.linspace(-3, 3, 7), np.linspace(-0.6, 0.6, 5))
"""Coarse, then fine, moves of one class's log-threshold."""


def best_thresholds(log_p: Floats, y: Ints, weight: Floats, metric: Metric) -> Floats:
    """Log-thresholds, by coordinate ascent on the smoothed metric.

    It starts from the class shares, the best thresholds for mean recall if the probabilities are right.
    """
    n_classes = log_p.shape[1]
    offsets = np.log(np.bincount(y, weight, n_classes) / weight.sum())
    widths = _widths(log_p - offsets, y)
    for steps in _STEPS:
        # Among equal values, the smallest move wins.
        steps = steps[np.argsort(np.abs(steps), kind="stable")]
        for c in range(n_classes):
            tried = np.repeat((log_p - offsets)[None], len(steps), axis=0)
            tried[..., c] -= steps[:, None]
            values = [metric.of(_smoothed(margins, y, weight, widths)) for margins in tried]
            offsets[c] += steps[np.argmax(np.round(values, 6))]
    return np.asarray(offsets - offsets.max())


def smoothed_value(margins: Floats, y: Ints, weight: Floats, metric: Metric) -> Floats:
    """The smoothed metric of log-probabilities less log-thresholds, for one weight vector or a stack."""
    widths = _widths(margins, y)
    matrices = [_smoothed(margins, y, row, widths) for row in np.atleast_2d(weight)]
    return metric.of(np.array(matrices)).reshape(weight.shape[:-1])


def _lead(margins: Floats, y: Ints) -> tuple[Floats, Ints]:
    """How far each row's true class is ahead of the best other one, and which that is."""
    rows, others = np.arange(len(y)), margins.copy()
    others[rows, y] = -np.inf
    rival = others.argmax(axis=1)
    return margins[rows, y] - margins[rows, rival], rival


def _widths(margins: Floats, y: Ints) -> Floats:
    """Per row, the width of its sigmoid: narrower in a class with more rows."""
    lead, _ = _lead(margins, y)
    leads = [lead[y == c] for c in range(margins.shape[1])]
    return np.array([max(own.std() * len(own) ** -0.2 / 2, 1e-9) for own in leads])[y]


def _smoothed(margins: Floats, y: Ints, weight: Floats, widths: Floats) -> Floats:
    k = margins.shape[1]
    lead, rival = _lead(margins, y)
    right = weight * expit(lead / widths)
    return np.bincount(y * k + rival, weight - right, k * k).reshape(k, k) + np.diag(np.bincount(y, right, k))
