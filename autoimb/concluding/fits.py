"""Gathering the fitted models of the chosen trials. What the search did not keep is fitted again."""

import pickle
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from autoimb.arrays import Floats
from autoimb.concluding.anchoring import anchored
from autoimb.errors import RunError
from autoimb.features.features import Features
from autoimb.fitting.evaluator import FoldResult, Task, Wanted
from autoimb.fitting.fold_model import FoldModel
from autoimb.folds.folds import FeaturesKey
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial
from autoimb.workers.pool import Pool


class Fits:
    """The same seeds give the same models and features again."""

    def __init__(
        self, plan: Plan, pool: Pool, trials: Iterable[Trial], needed: Iterable[tuple[Trial, int]]
    ) -> None:
        """The workers start at once on what is missing of the `needed` trials and folds."""
        self._plan = plan
        self._pool = pool
        self._kept_features: dict[FeaturesKey, bytes] = {}
        self._loaded_features: dict[FeaturesKey, Features] = {}
        self._coming_features: dict[FeaturesKey, Future[FoldResult]] = {}
        self._coming_models: dict[tuple[Trial, int], Future[FoldResult]] = {}
        for trial in trials:
            for fold, pickled in trial.features.items():
                self._kept_features[plan.folds.features_key(trial.stage, fold)] = pickled
        for trial, fold in dict.fromkeys(needed):
            if fold not in trial.models:
                self._coming_models[trial, fold] = self._submit(trial, fold, "model")
            key = plan.folds.features_key(trial.stage, fold)
            if key not in self._kept_features and key not in self._coming_features:
                self._coming_features[key] = self._submit(trial, fold, "features")

    def models(self, members: Sequence[Trial], folds: Iterable[int]) -> list[list[FoldModel]]:
        """Folds by members."""
        return [[self.model(trial, fold) for trial in members] for fold in folds]

    def model(self, trial: Trial, fold: int) -> FoldModel:
        features = self._features(trial, fold)
        if fold in trial.models:
            return replace(pickle.loads(trial.models[fold]), features=features)
        result = self._result(self._coming_models[trial, fold], trial, fold, "model")
        model = replace(pickle.loads(result.model), features=features)
        return self._anchored(model, result.scores, trial, fold)

    def _features(self, trial: Trial, fold: int) -> Features:
        """Loaded once, so that a fold's models share them."""
        key = self._plan.folds.features_key(trial.stage, fold)
        if key not in self._loaded_features:
            if key in self._kept_features:
                pickled = self._kept_features[key]
            else:
                pickled = self._result(self._coming_features[key], trial, fold, "features").features
            self._loaded_features[key] = pickle.loads(pickled)
        return self._loaded_features[key]

    def _anchored(self, model: FoldModel, scores: Floats, trial: Trial, fold: int) -> FoldModel:
        """If rows were withheld from the model, then its `scores` are of those."""
        folds = self._plan.folds
        withheld = folds.withheld(trial.stage, fold)
        # A classifier's own threshold is at a score of 0, which must stay where it is.
        if withheld is None or self._plan.settings.fixed_threshold:
            return model
        withheld_rows = folds.feature_rows(trial.stage, fold)[withheld]
        return anchored(
            model,
            withheld_scores=scores,
            ordinary_class=int(folds.y[withheld_rows[0]]),
            out_of_fold=np.asarray(trial.scores),
            rows=folds.validation_of(folds.variant(fold)),
            policy=self._plan.policy.anchoring,
        )

    def _submit(self, trial: Trial, fold: int, wanted: Wanted) -> Future[FoldResult]:
        task = Task(
            trial=trial.number,
            fold=fold,
            strategy=trial.strategy,
            stage=trial.stage,
            seconds=self._plan.seconds_per_refit(trial.stage, trial.seconds),
            wanted=wanted,
        )
        return self._pool.submit(task)

    def _result(self, future: Future[FoldResult], trial: Trial, fold: int, wanted: Wanted) -> FoldResult:
        result = future.result()
        if result.error:
            # A search should not be lost to a busy moment.
            result = self._submit(trial, fold, wanted).result()
        if result.error:
            raise RunError(f"The winner failed when fitted again: {result.error}; its trials are kept.")
        return result
