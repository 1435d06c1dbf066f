"""Gathering the fitted models of the chosen trials. What the search did not keep is fitted again."""

import pickle
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from autoimb.concluding.anchoring import anchored
from autoimb.errors import RunError
from autoimb.features.features import Features
from autoimb.fitting.evaluator import FoldResult, Task, Wanted
from autoimb.fitting.fold_model import FoldModel
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial
from autoimb.workers.pool import Pool


class Fits:
    """The same seeds give the same models and features again."""

    def __init__(
        self, plan: Plan, pool: Pool, trials: Iterable[Trial], needed: Iterable[tuple[Trial, int]]
    ) -> None:
        """The workers start at once on what is missing of the `needed` trials and folds."""
        self._plan, self._pool, key = plan, pool, plan.folds.rows_key
        self._kept = {key(t.stage, fold): kept for t in trials for fold, kept in t.features.items()}
        self._refits: dict[tuple[Trial, int], Future[FoldResult]] = {}
        self._asked: dict[tuple[int, int], Future[FoldResult]] = {}
        self._features: dict[tuple[int, int], Features] = {}
        for trial, fold in dict.fromkeys(needed):
            if fold not in trial.models:
                self._refits[trial, fold] = self.submit(trial, fold, "model")
            if key(trial.stage, fold) not in self._kept.keys() | self._asked.keys():
                self._asked[key(trial.stage, fold)] = self.submit(trial, fold, "features")

    def submit(self, trial: Trial, fold: int, wanted: Wanted) -> Future[FoldResult]:
        seconds = self._plan.seconds_again(trial, trial.stage)
        return self._pool.submit(Task(trial.number, fold, trial.strategy, trial.stage, seconds, wanted))

    def model(self, trial: Trial, fold: int) -> FoldModel:
        if (rows := self._plan.folds.rows_key(trial.stage, fold)) not in self._features:
            kept = self._kept.get(rows) or self._result(self._asked[rows], trial, fold, "features").features
            self._features[rows] = pickle.loads(kept)
        if fold in trial.models:
            return replace(pickle.loads(trial.models[fold]), features=self._features[rows])
        result = self._result(self._refits[trial, fold], trial, fold, "model")
        model: FoldModel = replace(pickle.loads(result.model), features=self._features[rows])
        folds = self._plan.folds
        withheld = folds.withheld(trial.stage, fold)
        # A classifier's own threshold is at a score of 0, which must stay where it is.
        if withheld is None or self._plan.settings.fixed_threshold:
            return model
        ordinary = int(folds.y[folds.given(trial.stage, fold)[withheld][0]])
        validation = folds.validation_of(folds.variant(fold))
        return anchored(model, result.scores, np.asarray(trial.scores), validation, ordinary)

    def _result(self, future: Future[FoldResult], trial: Trial, fold: int, wanted: Wanted) -> FoldResult:
        result = future.result()
        # A search should not be lost to a busy moment.
        if result.error and (result := self.submit(trial, fold, wanted).result()).error:
            raise RunError(f"The winner failed when fitted again: {result.error}; its trials are kept.")
        return result
