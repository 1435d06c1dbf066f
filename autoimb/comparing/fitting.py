"""Fitting the entrants of a comparison to one fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.blocks.built_in import without_ratios
from autoimb.comparing.design import Design, Entrant
from autoimb.comparing.journal import FoldScore
from autoimb.errors import InputError, RunError
from autoimb.features.featurizer import Featurizer
from autoimb.fitting.evaluator import Evaluator, Task, facts_of
from autoimb.fitting.matrices import Matrices
from autoimb.fitting.strategy import Strategy
from autoimb.folds.folds import Folds
from autoimb.folds.split import inner_splits
from autoimb.plugin.space import Facts, narrow
from autoimb.schema.dataset import Dataset
from autoimb.scoring import metrics
from autoimb.scoring.goal import Metric
from autoimb.scoring.threshold import best_threshold
from autoimb.search.study import best_params


@dataclass(frozen=True, kw_only=True)
class FoldJob:
    """One fold of one repeat of one table."""

    dataset: Dataset
    folds: Folds
    facts: Facts
    design: Design
    repeat: int
    fold: int
    entrants: Sequence[Entrant]
    """Those that have no score on it yet."""


@dataclass(frozen=True)
class FoldOutcome:
    """By its `key`, each entrant has either a score or a problem."""

    scores: dict[str, FoldScore]
    problems: dict[str, str]


def fit_entrants(known_problems: Mapping[str, str], job: FoldJob) -> FoldOutcome:
    fitter = _EntrantFitter(job)
    outcome = FoldOutcome(scores={}, problems=dict(known_problems))
    for entrant in job.entrants:
        if entrant.key in outcome.problems:
            continue
        try:
            outcome.scores[entrant.key] = fitter.score(entrant)
        except (InputError, RunError) as error:
            outcome.problems[entrant.key] = str(error)
    return outcome


class _EntrantFitter:
    """Fits entrants to one fold. They share its matrices and its inner splits."""

    def __init__(self, job: FoldJob) -> None:
        self._job = job
        # A copy of the list, since the inner splits join it when they are first needed.
        self._folds = replace(job.folds, splits=list(job.folds.splits))
        used = {method.name: method for method in (*job.design.methods, *job.design.classifiers)}
        matrices = Matrices(self._folds, job.design.seed, Featurizer(without_ratios()))
        self._evaluator = Evaluator(matrices, used)
        self._inner_scores: dict[str, Floats] = {}

    def score(self, entrant: Entrant) -> FoldScore:
        job = self._job
        strategy = (
            self._tuned(entrant) if job.design.tunes(entrant) else job.design.strategy(entrant, job.facts)
        )
        scores = self._scores(strategy, job.fold)
        threshold = self._best_threshold(strategy)[1] if entrant.tunes_threshold else 0.0
        validation = job.folds.validation
        y, weight, _ = validation.cases(validation.fold == job.fold)
        areas = metrics.ranking(scores, y, weight) if np.ptp(y) else {}
        return FoldScore(
            confusion=metrics.confusion(y, self._flagged(scores, threshold), 2, weight).tolist(),
            areas={name: float(area) for name, area in areas.items()},
            params=strategy.params,
        )

    def _flagged(self, scores: Floats, threshold: float) -> Ints:
        """A tie goes to the majority, whichever class is positive."""
        positives_are_majority = self._job.folds.validation.y.mean() > 0.5
        flagged: Mask = scores >= threshold if positives_are_majority else scores > threshold
        return flagged.astype(int)

    def _tuned(self, entrant: Entrant) -> Strategy:
        """With the best G-mean on the inner splits, for the parameters that the user has not set."""
        job = self._job
        start = job.design.strategy(entrant, self._inner_facts)
        space = narrow(entrant.method.space, self._inner_facts)
        free = {name: space[name] for name in job.design.free(entrant)}

        def with_params(params: Mapping[str, Any]) -> Strategy:
            return replace(start, params={**start.params, **params})

        def g_mean(params: Mapping[str, Any]) -> float | None:
            try:
                return self._inner_g_mean(with_params(params), entrant.tunes_threshold)
            except RunError:
                return None

        seed = [job.design.seed, job.repeat, job.fold]
        return with_params(best_params(free, g_mean, job.design.trials, np.random.default_rng(seed)))

    def _inner_g_mean(self, strategy: Strategy, tunes_threshold: bool) -> float:
        if tunes_threshold:
            return self._best_threshold(strategy)[0]
        y, weight = self._inner_cases
        matrix = metrics.confusion(y, self._flagged(self._scores_inside(strategy), 0.0), 2, weight)
        return float(metrics.MEASURES["g_mean"](matrix))

    def _best_threshold(self, strategy: Strategy) -> tuple[float, float]:
        """The best G-mean on the inner splits, and the threshold that gives it."""
        g_mean, threshold = best_threshold(self._scores_inside(strategy), *self._inner_cases, Metric())
        return float(g_mean), float(threshold)

    @cached_property
    def _inner_splits(self) -> range:
        """Their places among the splits."""
        job = self._job
        splits = self._folds.splits
        first = len(splits)
        splits.extend(inner_splits(job.dataset, job.folds.relation, splits[job.fold].train, job.design.seed))
        return range(first, len(splits))

    @cached_property
    def _inner_facts(self) -> Facts:
        return facts_of(replace(self._folds, scored=self._inner_splits))

    @cached_property
    def _inner_cases(self) -> tuple[Ints, Floats]:
        """The labels and weights of the rows that the inner splits validate."""
        folds = self._folds
        rows = np.concatenate([folds.splits[inner].valid for inner in self._inner_splits])
        return folds.y[rows], folds.rows.weight[rows]

    def _scores_inside(self, strategy: Strategy) -> Floats:
        """By a cross-validation inside the fold's training rows."""
        if strategy.key not in self._inner_scores:
            by_split = [self._scores(strategy, inner) for inner in self._inner_splits]
            self._inner_scores[strategy.key] = np.concatenate(by_split)
        return self._inner_scores[strategy.key]

    def _scores(self, strategy: Strategy, split: int) -> Floats:
        result = self._evaluator.run(Task(self._job.repeat, split, strategy))
        if result.error:
            raise RunError(result.error)
        return result.scores[:, 0].astype(float)
