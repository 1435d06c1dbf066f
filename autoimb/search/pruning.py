"""Giving up on a trial whose first folds show that it will not lead."""

from collections.abc import Sequence

import numpy as np

from autoimb.arrays import Floats
from autoimb.folds.validation import Validation
from autoimb.scoring.decision import Objective
from autoimb.search.policy import PruningPolicy
from autoimb.search.trial import Trial


class Pruner:
    def __init__(self, rows: Validation, objective: Objective, policy: PruningPolicy) -> None:
        self._rows = rows
        self._objective = objective
        self._policy = policy
        self._values: dict[tuple[int, float], float] = {}
        self.early_folds = 0
        """After how many folds a trial is judged."""
        self.rare_rows = 0
        """Of the rarest class, in those folds."""
        n_folds = rows.fold[-1] + 1
        while self.early_folds < n_folds // 2 and self.rare_rows < policy.enough_rare_rows:
            self.early_folds += 1
            y = rows.y[rows.fold < self.early_folds]
            self.rare_rows = int(np.bincount(y, minlength=rows.y.max() + 1).min())

    def value(self, scores: Floats) -> float:
        """The objective on the first validation rows, which these are the scores of."""
        return float(self._objective.value(scores.astype(float), *self._rows.cases(slice(len(scores)))))

    def cutoff(self, best_first: Sequence[Trial]) -> float | None:
        """The value under which a trial has little hope. None if nothing can be pruned yet."""
        leaders = self._of_leaders(best_first)
        if len(leaders) < self._policy.leaders:
            return None
        return float(np.median(leaders) - self._margin)

    def lead(self, best_first: Sequence[Trial]) -> float | None:
        """The value from which a trial is ahead of the best ones."""
        leaders = self._of_leaders(best_first)
        return max(leaders) + self._margin if leaders else None

    @property
    def _margin(self) -> float:
        return float(self._policy.margin / np.sqrt(self.rare_rows))

    def _of_leaders(self, best_first: Sequence[Trial]) -> list[float]:
        if self.rare_rows < self._policy.min_rare_rows:
            return []
        return [self._value_of(trial) for trial in best_first[: self._policy.leaders]]

    def _value_of(self, trial: Trial) -> float:
        key = trial.number, trial.finished
        if key not in self._values:
            self._values[key] = self.value(np.asarray(trial.scores)[self._rows.fold < self.early_folds])
        return self._values[key]
