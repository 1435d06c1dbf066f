"""A few strategies on the splits of a variant: what is chosen there, and what that is worth."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import product

import numpy as np

from autoimb.concluding.fits import Fits
from autoimb.fitting.evaluator import FoldResult, Task
from autoimb.fitting.fold_model import FoldModel
from autoimb.fitting.strategy import Strategy
from autoimb.folds.folds import Variant
from autoimb.search.plan import Plan
from autoimb.search.recording import Recorder
from autoimb.search.trial import Trial, ranked
from autoimb.selection.bootstrap import Bootstrap
from autoimb.selection.evidence import Evidence
from autoimb.selection.recipe import Recipe, select
from autoimb.workers.pool import Pool


@dataclass(frozen=True, kw_only=True)
class VariantConclusion:
    recipe: Recipe
    evidence: Evidence
    models: list[list[FoldModel]]
    """The variant's saved splits by the recipe's members."""


class VariantSearch:
    """A trial for each strategy, at the first stage. The workers start on them at once."""

    def __init__(
        self, plan: Plan, pool: Pool, variant: Variant, strategies: Sequence[Strategy], seconds_per_fit: float
    ) -> None:
        self._plan = plan
        self._pool = pool
        self._variant = variant
        self._strategies = strategies
        self._rows = plan.folds.validation_of(variant)
        self._futures: dict[tuple[int, int], Future[FoldResult]] = {}
        """By trial number and fold."""
        # Fold by fold, so that a worker makes each fold's features once.
        for fold in variant.scored:
            for number, strategy in enumerate(strategies):
                task = Task(
                    trial=number,
                    fold=fold,
                    strategy=strategy,
                    seconds=seconds_per_fit,
                    wanted="model" if fold in variant.saved else "scores",
                )
                self._futures[number, fold] = pool.submit(task, last=True)

    def conclude(self) -> VariantConclusion | None:
        """None if all trials failed."""
        trials = ranked(self._trial(number) for number in range(len(self._strategies)))
        if not trials:
            return None
        settings = self._plan.settings
        policy = self._plan.policy.selection
        each_once = np.ones(len(self._rows.y))
        selection = select(trials, self._rows, each_once, settings.objective, settings.blend, policy)
        recipe = selection.saved

        needed = [(trial, fold) for fold, trial in product(self._variant.saved, recipe.members)]
        fits = Fits(self._plan, self._pool, trials, needed)
        bootstrap = Bootstrap(trials, self._rows, settings.objective, settings.seed, map, policy)
        evidence, _ = bootstrap.evidence(selection, settings.blend)
        models = fits.models(recipe.members, self._variant.saved)
        return VariantConclusion(recipe=recipe, evidence=evidence, models=models)

    def _trial(self, number: int) -> Trial:
        folds = self._variant.scored
        results = {fold: self._futures[number, fold].result() for fold in folds}
        strategy = self._strategies[number]
        recorder = Recorder(plan=self._plan, number=number, strategy=strategy, stage=0, splits=folds)
        for result in results.values():
            if result.error:
                return recorder.failed(results, result)
        scores = np.concatenate([result.scores for result in results.values()])
        return recorder.complete(results, scores, self._rows)
