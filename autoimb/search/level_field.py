"""The rows on which methods and their parameters are compared, and the noise in such a comparison."""

from functools import cached_property

import numpy as np

from autoimb.arrays import Floats
from autoimb.folds.validation import Validation
from autoimb.scoring.decision import Objective
from autoimb.search.draws import draws
from autoimb.search.policy import SurveyPolicy
from autoimb.search.trial import Trial


class LevelField:
    """The rows of the first folds, which pruned trials have scores for as well as complete ones."""

    def __init__(
        self, rows: Validation, n_folds: int, objective: Objective, seed: int, policy: SurveyPolicy
    ) -> None:
        self._all_rows = rows
        self.n_folds = n_folds
        self.rows = rows[rows.fold < n_folds]
        self._objective = objective
        self._seed = seed
        self._policy = policy
        self._values: dict[tuple[int, float], Floats] = {}

    def covers(self, trial: Trial) -> bool:
        return trial.scores is not None and len(trial.scores) >= len(self.rows.y)

    def scores(self, trial: Trial) -> Floats:
        return np.asarray(trial.scores, float)[: len(self.rows.y)]

    def value(self, trial: Trial) -> float:
        return float(self._on_all_and_on_draws(trial)[0])

    def matches(self, trial: Trial, best: Trial) -> bool:
        return self.value(best) - self.value(trial) <= self.tolerance(trial, best)

    def tolerance(self, trial: Trial, other: Trial) -> float:
        """The difference between the two that may be noise, or is too small to matter."""
        differences = self._on_all_and_on_draws(trial) - self._on_all_and_on_draws(other)
        return max(self._policy.standard_errors * float(np.std(differences)), self._policy.negligible)

    def _on_all_and_on_draws(self, trial: Trial) -> Floats:
        key = trial.number, trial.finished
        if key not in self._values:
            scores = self.scores(trial)
            self._values[key] = self._objective.value(scores, self.rows.y, self._weights, self.rows.amount)
        return self._values[key]

    @cached_property
    def _weights(self) -> Floats:
        counts = draws(self._all_rows, np.random.default_rng([self._seed, 3]))
        once = np.ones(len(self._all_rows.y))
        return np.asfortranarray(np.vstack([once, *counts])[:, : len(self.rows.y)] * self.rows.weight)
