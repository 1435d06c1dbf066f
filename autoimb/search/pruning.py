"""Giving up on a trial whose first folds are clearly behind those of the leaders."""

import numpy as np

from autoimb.arrays import Floats
from autoimb.folds.validation import Validation
from autoimb.scoring.decision import Objective
from autoimb.search.policy import PruningPolicy


class Pruner:
    def __init__(self, rows: Validation, objective: Objective, policy: PruningPolicy) -> None:
        self._rows = rows
        self._objective = objective
        self._policy = policy
        self.early_folds = 0
        """After how many folds a trial is judged."""
        self._rare_rows = 0
        """Of the rarest class, in those folds."""
        n_folds = rows.fold[-1] + 1
        while self.early_folds < n_folds // 2 and self._rare_rows < policy.enough_rare_rows:
            self.early_folds += 1
            y = rows.y[rows.fold < self.early_folds]
            self._rare_rows = np.bincount(y, minlength=rows.y.max() + 1).min()

    @property
    def possible(self) -> bool:
        return self._rare_rows >= self._policy.min_rare_rows

    def value(self, scores: Floats) -> float:
        """The objective on the rows of the early folds."""
        early = slice(np.sum(self._rows.fold < self.early_folds))
        return float(self._objective.value(scores[early].astype(float), *self._rows.cases(early)))

    def cutoff(self, leaders: list[float]) -> float:
        """The value under which a trial has little hope, given those of the leading trials."""
        return float(np.median(leaders) - self._policy.margin / np.sqrt(self._rare_rows))
