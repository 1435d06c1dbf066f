"""Giving up on a trial whose first folds are clearly behind those of the leaders."""

import numpy as np

from autoimb.arrays import Floats
from autoimb.folds.sample import Validation
from autoimb.scoring.decision import Objective

_ENOUGH = 25
"""Rows of the rarest class on which a trial may be judged early. Set by hand."""
_MARGIN = 0.06
"""Over the square root of that count. Set by hand: trials that differ on one in 16 of n positives have
G-means whose difference has a standard error near 0.12/√n, and losing a near-tie costs little."""


class Pruner:
    def __init__(self, rows: Validation, objective: Objective) -> None:
        self._rows, self._objective = rows, objective
        early = (rows.y[rows.fold <= fold] for fold in range((rows.fold[-1] + 1) // 2))
        counts = [np.bincount(y, minlength=rows.y.max() + 1).min() for y in early]
        self.folds = next((fold + 1 for fold, count in enumerate(counts) if count >= _ENOUGH), len(counts))
        """After how many folds a trial is judged."""
        self._count = counts[self.folds - 1] if counts else 0
        self.possible = self._count >= 3

    def value(self, scores: Floats) -> float:
        """The objective on the rows of the early folds."""
        early = slice(np.sum(self._rows.fold < self.folds))
        return float(self._objective.value(scores[early].astype(float), *self._rows.cases(early)))

    def cutoff(self, leaders: list[float]) -> float:
        """The value under which a trial has little hope, given those of the leading trials."""
        return float(np.median(leaders) - _MARGIN / np.sqrt(self._count))
