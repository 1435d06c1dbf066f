"""Measures of a confusion matrix or a ranking, and the objective that a search maximises."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError

LABELS = {
    "g_mean": "G-mean",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f_value": "F-value",
    "flagged": "Rows flagged",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "savings": "Cost saved",
    "cost": "Cost per row",
}
METRIC_NAMES = "g-mean, f-value, balanced-accuracy, mcc, pr-auc, roc-auc, cost:RATIO, recall-at-precision:P"


def confusion(y: Ints, predicted: Ints, n_classes: int, weight: Floats | None = None) -> Floats:
    """Rows are true classes, columns predicted ones."""
    cells = np.bincount(y * n_classes + predicted, weights=weight, minlength=n_classes**2)
    return cells.reshape(n_classes, n_classes).astype(float)


def recalls(matrix: Floats) -> Floats:
    return _divide(_hits(matrix), matrix.sum(-1))


def _mcc(matrix: Floats) -> Floats:
    shares = matrix / matrix.sum((-2, -1), keepdims=True)
    true, said = shares.sum(-1), shares.sum(-2)
    spread = (1 - (true**2).sum(-1)) * (1 - (said**2).sum(-1))
    return _divide(_hits(shares).sum(-1) - (true * said).sum(-1), np.sqrt(np.maximum(spread, 0)))


def _false_alarm_rates(matrix: Floats) -> Floats:
    return _divide(matrix.sum(-2) - _hits(matrix), matrix.sum((-2, -1))[..., None] - matrix.sum(-1))


MEASURES: dict[str, Callable[[Floats], Floats]] = {
    "g_mean": lambda matrix: recalls(matrix).prod(-1) ** (1 / matrix.shape[-1]),
    "sensitivity": lambda matrix: _overall(recalls(matrix)),
    "specificity": lambda matrix: _overall(1 - _false_alarm_rates(matrix)),
    "precision": lambda matrix: _overall(_divide(_hits(matrix), matrix.sum(-2))),
    "f_value": lambda matrix: _overall(_divide(2 * _hits(matrix), matrix.sum(-1) + matrix.sum(-2))),
    "flagged": lambda matrix: 1 - matrix[..., 0].sum(-1) / matrix.sum((-2, -1)),
    "balanced_accuracy": lambda matrix: recalls(matrix).mean(-1),
    "mcc": _mcc,
}
"""Each takes one confusion matrix or a stack of them. With two classes they describe class 1; with more, they
average each class against the rest. A row is flagged if it is not assigned to class 0, the majority."""


def ranking(score: Floats, y: Ints, weight: Floats) -> dict[str, Floats]:
    """ROC-AUC and PR-AUC (average precision) of binary labels, for one weight vector or a stack of them."""
    order = np.argsort(-score)
    ends = np.flatnonzero(np.r_[np.diff(score[order]) != 0, True])
    weight = weight[..., order]
    tp, fp = (np.cumsum(weight * (y[order] == c), axis=-1, dtype=float)[..., ends] for c in (1, 0))
    new_tp, new_fp = np.diff(tp, prepend=0), np.diff(fp, prepend=0)
    return {
        "roc_auc": _divide((new_fp * (tp - new_tp / 2)).sum(-1), tp[..., -1] * fp[..., -1]),
        "pr_auc": _divide((new_tp * _divide(tp, tp + fp)).sum(-1), tp[..., -1]),
    }


def rankings(scores: Floats, y: Ints, weight: Floats) -> dict[str, Floats]:
    """`ranking`, averaged over score columns: one for class 1, or one for each of more than two classes."""
    truth = one_against_rest(y, scores.shape[1])
    each = [ranking(score, labels, weight) for score, labels in zip(scores.T, truth.T, strict=True)]
    return {name: np.mean([areas[name] for areas in each], axis=0) for name in each[0]}


def one_against_rest(y: Ints, n_columns: int) -> Ints:
    """The 0/1 label that each score column is about."""
    return (y[:, None] == (np.arange(n_columns) if n_columns > 1 else 1)).astype(int)


@dataclass(frozen=True)
class Metric:
    """The user's objective. Higher is better."""

    name: str = "g_mean"
    """The measure that is maximised, as a key of LABELS."""
    miss_cost: float | None = None
    """The cost of a missed positive, where a false alarm costs 1."""
    least_precision: float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        if not isinstance(text, str):
            raise InputError(f"The metric is given by name, not as {text!r}; choose from {METRIC_NAMES}.")
        name, _, argument = text.strip().lower().replace("=", ":").partition(":")
        name = name.replace("-", "_")
        if name in ("g_mean", "f_value", "balanced_accuracy", "mcc", "pr_auc", "roc_auc") and not argument:
            return cls(name)
        try:
            number = float(argument)
        except ValueError:
            number = np.nan
        if name == "cost":
            if not 0 < number < np.inf:
                raise InputError("Give the cost of a miss in false alarms, as in --metric cost:20.")
            return cls("savings", miss_cost=number)
        if name == "recall_at_precision":
            if not 0 < number < 1:
                raise InputError("Give a precision between 0 and 1, as in --metric recall-at-precision:0.8.")
            return cls("sensitivity", least_precision=number)
        raise InputError(f"There is no metric {text!r}; choose from {METRIC_NAMES}.")

    @property
    def label(self) -> str:
        if self.miss_cost:
            return f"Cost saved (a miss = {self.miss_cost:g} false alarms)"
        if self.least_precision:
            return f"Recall at precision {self.least_precision:g}"
        return LABELS[self.name]

    @property
    def ranks(self) -> bool:
        """Whether it judges the ranking, whatever the threshold."""
        return self.name in ("roc_auc", "pr_auc")

    def of(self, matrix: Floats) -> Floats:
        """What the threshold maximises. For an area under a curve, that is the measure which goes with it."""
        if self.miss_cost:
            return self._costs(matrix)["savings"]
        if self.least_precision:
            shortfall = MEASURES["precision"](matrix) - self.least_precision
            return np.where(shortfall >= 0, MEASURES["sensitivity"](matrix), shortfall)
        return MEASURES[{"roc_auc": "g_mean", "pr_auc": "f_value"}.get(self.name, self.name)](matrix)

    def measures(self, matrix: Floats) -> dict[str, Floats]:
        """Everything that is reported of a confusion matrix."""
        found = {name: measure(matrix) for name, measure in MEASURES.items()}
        return found | (self._costs(matrix) if self.miss_cost else {})

    def _costs(self, matrix: Floats) -> dict[str, Floats]:
        missed = matrix[..., 1, :] * (self.miss_cost or 0)
        cost = missed[..., 0] + matrix[..., 0, 1]
        # Savings are against the cheaper of flagging every row and flagging none.
        trivial = np.minimum(matrix[..., 0, :].sum(-1), missed.sum(-1))
        return {"savings": 1 - _divide(cost, trivial), "cost": cost / matrix.sum((-2, -1))}


def _hits(matrix: Floats) -> Floats:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def _overall(per_class: Floats) -> Floats:
    return per_class[..., 1] if per_class.shape[-1] == 2 else per_class.mean(-1)


def _divide(top: Any, bottom: Any) -> Floats:
    """0/0 is 0."""
    return top / np.where(bottom > 0, bottom, 1)
