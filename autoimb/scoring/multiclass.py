"""Choosing among more than two classes: the one whose probability is furthest above its own threshold.

A margin is a log-probability less its class's log-threshold.
"""

import numpy as np
from scipy.sparse import csr_array

from autoimb.arrays import Floats, Ints, sigmoid, thinned
from autoimb.scoring.goal import Metric

_MOVES = (np.array([0, -1, 1, -2, 2, -3, 3]), np.array([0, -0.3, 0.3, -0.6, 0.6]))
"""Coarse, then fine, changes to one class's log-threshold. Among equally good ones the first wins."""
_ROWS = 6000
"""About how many rows the thresholds are tuned on."""


def best_thresholds(log_p: Floats, y: Ints, weight: Floats, metric: Metric) -> Floats:
    """Log-thresholds, by coordinate ascent on the smoothed metric.

    It starts from the class shares, the best thresholds for mean recall if the probabilities are right.
    """
    n_classes = log_p.shape[1]
    totals = np.bincount(y, weight, n_classes)
    offsets = np.log(totals / totals.sum())
    rows, weight = thinned(y, weight, _ROWS // n_classes)
    log_p, y = log_p[rows], y[rows]
    widths = _widths(log_p - offsets, y)
    for moves in _MOVES:
        for c in range(n_classes):
            lead, rival = _lead_after(log_p - offsets, y, c, moves)
            values = metric.of(_smoothed(weight * sigmoid(lead / widths), rival, y, weight, n_classes))
            offsets[c] += moves[np.argmax(values.round(6))]
    return np.asarray(offsets - offsets.max())


def smoothed_value(margins: Floats, y: Ints, weight: Floats, metric: Metric) -> Floats:
    """The smoothed metric, for one weight vector or a stack of them."""
    k, rows = margins.shape[1], np.arange(len(y))
    lead, rival = _lead(margins, y)
    right = sigmoid(lead / _widths(margins, y))
    places = np.r_[rows, rows], np.r_[y * k + y, y * k + rival]
    cells = csr_array((np.r_[right, 1 - right], places), (len(y), k * k))
    return metric.of((weight @ cells).reshape(*weight.shape[:-1], k, k))


def _lead(margins: Floats, y: Ints) -> tuple[Floats, Ints]:
    """How far each row's true class is ahead of the best other one, and which that is."""
    rows, others = np.arange(len(y)), margins.copy()
    others[rows, y] = -np.inf
    rival = others.argmax(axis=1)
    return margins[rows, y] - others[rows, rival], rival


def _lead_after(margins: Floats, y: Ints, c: int, moves: Floats) -> tuple[Floats, Ints]:
    """`_lead` after each of some changes to the log-threshold of class c: moves by rows."""
    without = margins.copy()
    without[y != c, c] = -np.inf
    lead, rival = _lead(without, y)
    over_c = margins[np.arange(len(y)), y] - margins[:, c] + moves[:, None]
    beaten = (y != c) & (over_c < lead)
    return np.where(beaten, over_c, lead - (y == c) * moves[:, None]), np.where(beaten, c, rival)


def _widths(margins: Floats, y: Ints) -> Floats:
    """Per row, the width of its sigmoid: narrower in a class with more rows."""
    lead, _ = _lead(margins, y)
    leads = [lead[y == c] for c in range(margins.shape[1])]
    widths: Floats = np.array([max(own.std() * len(own) ** -0.2 / 2, 1e-9) for own in leads])
    return widths.take(y)


def _smoothed(right: Floats, rival: Ints, y: Ints, weight: Floats, k: int) -> Floats:
    """A confusion matrix per move. The part of a row's weight that is not `right` goes to its rival."""
    row = (np.arange(len(right))[:, None] * k + y) * k
    cells = np.bincount(np.ravel([row + y, row + rival]), np.ravel([right, weight - right]), len(row) * k * k)
    return cells.reshape(-1, k, k).astype(float)
