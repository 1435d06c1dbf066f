"""Gathering the fitted models of the chosen trials. What the search did not keep is fitted again."""

import pickle
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace

from autoimb.errors import RunError
from autoimb.features.features import Features
from autoimb.search.evaluator import FoldResult, Task, Wanted
from autoimb.search.fitting import FoldModel
from autoimb.search.plan import Plan
from autoimb.search.pool import Pool
from autoimb.search.trial import Trial


class Fits:
    """The same seeds give the same models and features again."""

    def __init__(
        self, plan: Plan, pool: Pool, trials: Iterable[Trial], needed: Iterable[tuple[Trial, int]]
    ) -> None:
        """The workers start at once on what is missing of the `needed` trials and folds."""
        self._plan, self._pool, key = plan, pool, plan.folds.rows_key
        self._kept = {key(t.level, fold): kept for t in trials for fold, kept in t.features.items()}
        self._refits: dict[tuple[Trial, int], Future[FoldResult]] = {}
        self._asked: dict[tuple[int, int], Future[FoldResult]] = {}
        self._features: dict[tuple[int, int], Features] = {}
        for trial, fold in dict.fromkeys(needed):
            if fold not in trial.models:
                self._refits[trial, fold] = self.submit(trial, fold, "model")
            if key(trial.level, fold) not in self._kept.keys() | self._asked.keys():
                self._asked[key(trial.level, fold)] = self.submit(trial, fold, "features")

    def submit(self, trial: Trial, fold: int, wanted: Wanted) -> Future[FoldResult]:
        seconds = self._plan.seconds_again(trial, trial.level)
        return self._pool.submit(Task(trial.number, fold, trial.strategy, trial.level, seconds, wanted))

    def model(self, trial: Trial, fold: int) -> FoldModel:
        if (rows := self._plan.folds.rows_key(trial.level, fold)) not in self._features:
            kept = self._kept.get(rows) or self._result(self._asked[rows], trial, fold, "features").features
            self._features[rows] = pickle.loads(kept)
        kept = trial.models.get(fold) or self._result(self._refits[trial, fold], trial, fold, "model").model
        model: FoldModel = pickle.loads(kept)
        return replace(model, features=self._features[rows])

    def _result(self, future: Future[FoldResult], trial: Trial, fold: int, wanted: Wanted) -> FoldResult:
        result = future.result()
        # A search should not be lost to a busy moment.
        if result.error and (result := self.submit(trial, fold, wanted).result()).error:
            raise RunError(f"The winner failed when fitted again: {result.error}; its trials are kept.")
        return result
