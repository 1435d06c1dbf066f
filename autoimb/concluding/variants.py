"""A few strategies on the splits of a variant: what is chosen there, and what that is worth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from autoimb.concluding.fits import Fits
from autoimb.fitting.evaluator import FoldResult, Task, Wanted
from autoimb.fitting.strategy import Strategy
from autoimb.folds.sample import Variant
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial, ranked
from autoimb.selection.bootstrap import Bootstrap
from autoimb.selection.evidence import Evidence
from autoimb.selection.recipe import Recipe, select
from autoimb.workers.pool import Pool


class VariantSearch:
    """The workers start on it at once."""

    def __init__(self, plan: Plan, pool: Pool, variant: Variant, strategies: Sequence[Strategy], best: Trial):
        """`best` is the main search's winner, whose time is a guide to what a fit may take."""
        self._plan = plan
        self._pool = pool
        self._variant = variant
        self._rows = plan.folds.validation_of(variant)
        seconds = plan.seconds_again(best, 0)
        self._trials = [replace(best, number=n, strategy=s, stage=0) for n, s in enumerate(strategies)]
        wanted: Wanted = "model" if variant.saved == variant.scored else "scores"
        # Fold by fold, so that a worker makes each fold's features once.
        self._futures = {
            (trial, fold): pool.submit(
                Task(trial.number, fold, trial.strategy, 0, seconds, wanted), last=True
            )
            for fold in variant.scored
            for trial in self._trials
        }

    def conclude(self) -> tuple[Recipe, Evidence, Fits] | None:
        """The choice, its evidence, and its models on the variant's saved splits. None if all failed."""
        settings = self._plan.settings
        trials = ranked(filter(None, map(self._scored, self._trials)))
        if not trials:
            return None
        selection = select(trials, self._rows, np.ones(len(self._rows.y)), settings.objective, settings.blend)
        needed = [(trial, fold) for fold in self._variant.saved for trial in selection.saved.members]
        fits = Fits(self._plan, self._pool, trials, needed)
        bootstrap = Bootstrap(trials, self._rows, settings.objective, settings.seed, map)
        return selection.saved, bootstrap.evidence(selection, settings.blend)[0], fits

    def _scored(self, trial: Trial) -> Trial | None:
        results: dict[int, FoldResult] = {f: self._futures[trial, f].result() for f in self._variant.scored}
        if any(result.error for result in results.values()):
            return None
        scores = np.concatenate([result.scores for result in results.values()])
        return replace(
            trial,
            scores=scores,
            score=float(self._plan.settings.objective.value(scores.astype(float), *self._rows.cases())),
            resamples=False,
            models={fold: result.model for fold, result in results.items() if result.model},
            features={fold: result.features for fold, result in results.items() if result.features},
        )
