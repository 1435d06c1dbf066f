"""Measures of a confusion matrix or a ranking."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints

LABELS = {
    "g_mean": "G-mean",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "npv": "NPV",
    "f_value": "F-value",
    "f_beta": "F-beta",
    "flagged": "Rows flagged",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "brier": "Brier score",
    "observed_to_expected": "Observed / expected",
    "calibration_slope": "Calibration slope",
    "savings": "Cost saved",
    "cost": "Cost per row",
    "money_saved": "Money saved per row",
}


def confusion(y: Ints, predicted: Ints, n_classes: int, weight: Floats | None = None) -> Floats:
    """Rows are true classes, columns predicted ones."""
    cells = np.bincount(y * n_classes + predicted, weights=weight, minlength=n_classes**2)
    return cells.reshape(n_classes, n_classes).astype(float)


def recalls(matrix: Floats) -> Floats:
    return divide(_hits(matrix), matrix.sum(-1))


def _mcc(matrix: Floats) -> Floats:
    shares = matrix / matrix.sum((-2, -1), keepdims=True)
    true = shares.sum(-1)
    predicted = shares.sum(-2)
    covariance = _hits(shares).sum(-1) - (true * predicted).sum(-1)
    variances = (1 - (true**2).sum(-1)) * (1 - (predicted**2).sum(-1))
    return divide(covariance, np.sqrt(np.maximum(variances, 0)))


def _false_alarm_rates(matrix: Floats) -> Floats:
    false_alarms = matrix.sum(-2) - _hits(matrix)
    of_other_classes = matrix.sum((-2, -1))[..., None] - matrix.sum(-1)
    return divide(false_alarms, of_other_classes)


MEASURES: dict[str, Callable[[Floats], Floats]] = {
    "g_mean": lambda matrix: recalls(matrix).prod(-1) ** (1 / matrix.shape[-1]),
    "sensitivity": lambda matrix: _overall(recalls(matrix)),
    "specificity": lambda matrix: _overall(1 - _false_alarm_rates(matrix)),
    "precision": lambda matrix: _overall(divide(_hits(matrix), matrix.sum(-2))),
    "npv": lambda matrix: divide(matrix[..., 0, 0], matrix[..., 0].sum(-1)),
    "f_value": lambda matrix: f_beta(matrix, 1),
    "flagged": lambda matrix: 1 - matrix[..., 0].sum(-1) / matrix.sum((-2, -1)),
    "balanced_accuracy": lambda matrix: recalls(matrix).mean(-1),
    "mcc": _mcc,
}
"""Each takes one confusion matrix or a stack of them. With two classes they describe class 1; with more, they
average each class against the rest. A row is flagged if it is not assigned to class 0, the majority, and
`npv` is the share of the other rows that truly are of that class."""


def ranking(score: Floats, y: Ints, weight: Floats) -> dict[str, Floats]:
    """ROC-AUC and PR-AUC (average precision) of binary labels, for one weight vector or a stack of them."""
    order = np.argsort(-score)
    last_of_ties = np.flatnonzero(np.r_[np.diff(score[order]) != 0, True])
    weight = weight[..., order]
    y = y[order]
    tp = np.cumsum(weight * (y == 1), axis=-1, dtype=float)[..., last_of_ties]
    fp = np.cumsum(weight * (y == 0), axis=-1, dtype=float)[..., last_of_ties]
    new_tp = np.diff(tp, prepend=0)
    new_fp = np.diff(fp, prepend=0)
    return {
        "roc_auc": divide((new_fp * (tp - new_tp / 2)).sum(-1), tp[..., -1] * fp[..., -1]),
        "pr_auc": divide((new_tp * divide(tp, tp + fp)).sum(-1), tp[..., -1]),
    }


def rankings(scores: Floats, y: Ints, weight: Floats) -> dict[str, Floats]:
    """`ranking`, averaged over score columns: one for class 1, or one for each of more than two classes."""
    truth = one_against_rest(y, scores.shape[1])
    each = [ranking(score, labels, weight) for score, labels in zip(scores.T, truth.T, strict=True)]
    return {name: np.mean([areas[name] for areas in each], axis=0) for name in each[0]}


def one_against_rest(y: Ints, n_columns: int) -> Ints:
    """The 0/1 label that each score column is about."""
    classes = np.arange(n_columns) if n_columns > 1 else 1
    return (y[:, None] == classes).astype(int)


def f_beta(matrix: Floats, beta: float) -> Floats:
    """Recall counts `beta` times as much as precision."""
    return _overall(divide((1 + beta**2) * _hits(matrix), beta**2 * matrix.sum(-1) + matrix.sum(-2)))


def costs(matrix: Floats, at_stake: Floats, alarms: Floats) -> dict[str, Floats]:
    """`at_stake` is what the positives cost if missed, and `alarms` what rows cost if flagged. Like a row of
    the matrix, each has those that were passed and then those that were flagged."""
    cost = at_stake[..., 0] + alarms[..., 1]
    # Savings are against the cheaper of flagging every row and flagging none.
    baseline = np.minimum(alarms.sum(-1), at_stake.sum(-1))
    return {"savings": 1 - divide(cost, baseline), "cost": cost / matrix.sum((-2, -1))}


def _hits(matrix: Floats) -> Floats:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def _overall(per_class: Floats) -> Floats:
    return per_class[..., 1] if per_class.shape[-1] == 2 else per_class.mean(-1)


def divide(top: Any, bottom: Any) -> Floats:
    """0/0 is 0."""
    return top / np.where(bottom > 0, bottom, 1)
