"""Choosing among more than two classes: the one whose probability is furthest above its own threshold.

A margin is a log-probability less its class's log-threshold.
"""

import numpy as np
from scipy.sparse import csr_array

from autoimb.arrays import Floats, Ints, sigmoid, stratified_subsample
from autoimb.scoring.goal import Metric

_COARSE_MOVES = np.array([0, -1, 1, -2, 2, -3, 3])
"""Changes to one class's log-threshold. Among equally good ones the first wins, so the small ones lead."""
_FINE_MOVES = np.array([0, -0.3, 0.3, -0.6, 0.6])
_ROWS = 6000
"""About how many rows the thresholds are tuned on."""


def best_thresholds(log_p: Floats, y: Ints, weight: Floats, metric: Metric) -> Floats:
    """Log-thresholds, by coordinate ascent on the smoothed metric.

    It starts from the class shares, the best thresholds for mean recall if the probabilities are right.
    """
    n_classes = log_p.shape[1]
    totals = np.bincount(y, weight, n_classes)
    offsets = np.log(totals / totals.sum())
    rows, weight = stratified_subsample(y, weight, _ROWS // n_classes)
    log_p = log_p[rows]
    y = y[rows]
    widths = _widths(log_p - offsets, y)
    for moves in (_COARSE_MOVES, _FINE_MOVES):
        for c in range(n_classes):
            lead, rival = _lead_after(log_p - offsets, y, c, moves)
            right = weight * sigmoid(lead / widths)
            values = metric.of(_smoothed_confusions(right, rival, y, weight, n_classes))
            offsets[c] += moves[np.argmax(values.round(6))]
    return np.asarray(offsets - offsets.max())


def smoothed_value(margins: Floats, y: Ints, weight: Floats, metric: Metric) -> Floats:
    """The smoothed metric, for one weight vector or a stack of them."""
    n_rows, n_classes = margins.shape
    lead, rival = _lead(margins, y)
    right = sigmoid(lead / _widths(margins, y))
    # Each row is split between two cells of the flattened confusion matrix: its own class and its rival.
    rows = np.tile(np.arange(n_rows), 2)
    cells = np.r_[y * n_classes + y, y * n_classes + rival]
    parts = csr_array((np.r_[right, 1 - right], (rows, cells)), (n_rows, n_classes**2))
    return metric.of((weight @ parts).reshape(*weight.shape[:-1], n_classes, n_classes))


def _lead(margins: Floats, y: Ints) -> tuple[Floats, Ints]:
    """How far each row's true class is ahead of the best other one, and which that is."""
    rows = np.arange(len(y))
    others = margins.copy()
    others[rows, y] = -np.inf
    rival = others.argmax(axis=1)
    return margins[rows, y] - others[rows, rival], rival


def _lead_after(margins: Floats, y: Ints, c: int, moves: Floats) -> tuple[Floats, Ints]:
    """`_lead` after each of some changes to the log-threshold of class c: moves by rows."""
    in_c = y == c
    without_c = margins.copy()
    without_c[~in_c, c] = -np.inf
    lead, rival = _lead(without_c, y)
    # A higher threshold costs the rows of c some of their lead, and puts the others further ahead of c.
    moved_lead = lead - np.where(in_c, moves[:, None], 0)
    lead_over_c = margins[np.arange(len(y)), y] - margins[:, c] + moves[:, None]
    c_is_rival = ~in_c & (lead_over_c < lead)
    return np.where(c_is_rival, lead_over_c, moved_lead), np.where(c_is_rival, c, rival)


def _widths(margins: Floats, y: Ints) -> Floats:
    """Per row, the width of its sigmoid: narrower in a class with more rows."""
    lead, _ = _lead(margins, y)
    leads = [lead[y == c] for c in range(margins.shape[1])]
    widths: Floats = np.array([max(own.std() * len(own) ** -0.2 / 2, 1e-9) for own in leads])
    return widths.take(y)


def _smoothed_confusions(right: Floats, rival: Ints, y: Ints, weight: Floats, n_classes: int) -> Floats:
    """A confusion matrix per move. The part of a row's weight that is not `right` goes to its rival."""
    n_moves = len(right)
    # Where each row's true class starts in the flattened stack of matrices.
    start = (np.arange(n_moves)[:, None] * n_classes + y) * n_classes
    cells = np.ravel([start + y, start + rival])
    parts = np.ravel([right, weight - right])
    totals = np.bincount(cells, parts, n_moves * n_classes**2)
    return totals.reshape(n_moves, n_classes, n_classes).astype(float)
