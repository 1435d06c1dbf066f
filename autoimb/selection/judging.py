"""How a decision does on the validation rows that had no part in choosing it."""

from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.validation import Validation
from autoimb.scoring.decision import Decision, Objective


@dataclass(frozen=True, kw_only=True)
class Judged:
    rates: Floats
    """Per true class, the share of its rows in each predicted class."""
    measures: dict[str, float]
    flagged: float
    """The share of all rows, and not only of those that it was judged on."""
    totals: Floats
    """Per class, the weight of the rows that it was judged on."""


def judged(objective: Objective, decision: Decision, p: Floats, rows: Validation, left_out: Mask) -> Judged:
    """`p` has the probabilities of all the rows."""
    y, weight, amount = rows.cases(left_out)
    matrix, measures = objective.judge(decision, p[left_out], y, weights_as_table(rows, y, weight), amount)
    return Judged(
        rates=class_rates(matrix),
        measures=measures,
        flagged=share_flagged(decision, p, rows),
        totals=np.bincount(y, weight).astype(float),
    )


def weights_as_table(rows: Validation, y: Ints, weight: Floats) -> Floats:
    """Weights that give some rows the table's class shares, on which precision and costs depend."""
    scale = np.bincount(rows.y, rows.weight) / np.bincount(y, weight)
    return np.asarray(weight * scale[y])


def share_flagged(decision: Decision, p: Floats, rows: Validation) -> float:
    return float(np.average(decision.classes(p, rows.amount) > 0, weights=rows.weight))


def class_rates(matrix: Floats) -> Floats:
    """A confusion matrix, or a stack of them, with each true class scaled to add up to 1."""
    matrix = np.maximum(matrix, 0)
    return np.asarray(matrix / matrix.sum(axis=-1, keepdims=True))
