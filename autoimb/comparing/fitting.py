"""Fitting every entrant of a comparison to the same folds."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from autoimb.arrays import Floats
from autoimb.blocks.built_in import without_ratios
from autoimb.comparing.comparison import MEASURES, Comparison
from autoimb.comparing.design import Design, Entrant
from autoimb.errors import InputError, RunError
from autoimb.features.featurizer import Featurizer
from autoimb.fitting.evaluator import Evaluator, Task, facts_of
from autoimb.fitting.matrices import Matrices
from autoimb.fitting.strategy import Strategy
from autoimb.folds.folds import Folds
from autoimb.folds.making import make_folds
from autoimb.folds.split import inner_splits
from autoimb.plugin.kinds import takes_classifier
from autoimb.plugin.space import Facts
from autoimb.read.spelling import shown
from autoimb.relations.examine import examined
from autoimb.schema.dataset import Dataset
from autoimb.scoring import metrics
from autoimb.scoring.goal import Metric
from autoimb.scoring.threshold import best_threshold
from autoimb.workers.pool import helper_pool


def compare(
    datasets: Mapping[str, Dataset],
    design: Design,
    note: Callable[[str], None] = lambda text: None,
    advance: Callable[[], None] = lambda: None,
    jobs: int | None = 1,
) -> Comparison:
    """`advance` is called once per table and repeat. `jobs` processes fit, or with None one per core."""
    # Every table is split first, so that a bad one stops the comparison before any fitting.
    jobs_by_table = {name: _fold_jobs(name, dataset, design, note) for name, dataset in datasets.items()}
    rows = []
    with helper_pool(jobs) as pool, threadpool_limits(1):
        for name, fold_jobs in jobs_by_table.items():
            # It fills up as the outcomes come in, which spares a failed entrant the folds not yet begun.
            problems: dict[str, str] = {}
            outcomes = pool.mapped(partial(_fit_entrants, problems), fold_jobs, 1)
            confusions = _add_up(zip(fold_jobs, outcomes, strict=True), design, problems, advance)
            for entrant in design.entrants:
                problem = problems.get(entrant.name)
                rows.append(_row(name, entrant, design, confusions[entrant.name], problem))
    if all(row["problem"] for row in rows):
        raise RunError(f"No method could be scored. The first cause: {rows[0]['problem']}")
    return Comparison(pd.DataFrame(rows), design.baselines)


@dataclass(frozen=True, kw_only=True)
class _FoldJob:
    """One fold of one repeat of one table."""

    dataset: Dataset
    folds: Folds
    facts: Facts
    design: Design
    repeat: int
    fold: int

    @property
    def ends_repeat(self) -> bool:
        return self.fold == self.folds.scored[-1]


@dataclass(frozen=True)
class _FoldOutcome:
    """By name, each entrant has either a confusion matrix or a problem."""

    confusions: dict[str, Floats]
    problems: dict[str, str]


def _fold_jobs(name: str, given: Dataset, design: Design, note: Callable[[str], None]) -> list[_FoldJob]:
    if given.y.max() > 1:
        raise InputError(f"{name} has {given.y.max() + 1} classes; name the rare ones with --positive.")
    dataset = examined(given, design.folds, design.seed)
    if dataset.timeline and not dataset.timeline.given:
        note(f"{name}: validated forward in {shown(dataset.order_by)}; --no-order overrules that.")
    seeds = np.random.SeedSequence(design.seed).generate_state(design.repeats)
    try:
        repeats = [make_folds(dataset, design.folds, int(seed)) for seed in seeds]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    new_notes = dataset.notes[len(given.notes) :]
    for text in [*new_notes, *repeats[0].notes]:
        note(f"{name}: {text}")

    jobs = []
    for repeat, folds in enumerate(repeats):
        facts = facts_of(folds)
        for fold in folds.scored:
            jobs.append(
                _FoldJob(dataset=dataset, folds=folds, facts=facts, design=design, repeat=repeat, fold=fold)
            )
    return jobs


def _fit_entrants(known_problems: Mapping[str, str], job: _FoldJob) -> _FoldOutcome:
    fitter = _EntrantFitter(job)
    outcome = _FoldOutcome(confusions={}, problems=dict(known_problems))
    for entrant in job.design.entrants:
        if entrant.name in outcome.problems:
            continue
        try:
            outcome.confusions[entrant.name] = fitter.confusion(entrant)
        except (InputError, RunError) as error:
            outcome.problems[entrant.name] = str(error)
    return outcome


def _add_up(
    outcomes: Iterable[tuple[_FoldJob, _FoldOutcome]],
    design: Design,
    problems: dict[str, str],
    advance: Callable[[], None],
) -> dict[str, Floats]:
    """By entrant, a confusion matrix for each repeat. Each entrant's first problem goes into `problems`."""
    shape = (design.repeats, 2, 2)
    confusions: dict[str, Floats] = {entrant.name: np.zeros(shape) for entrant in design.entrants}
    for job, outcome in outcomes:
        for name, confusion in outcome.confusions.items():
            confusions[name][job.repeat] += confusion
        for name, problem in outcome.problems.items():
            problems.setdefault(name, problem)
        if job.ends_repeat:
            advance()
    return confusions


class _EntrantFitter:
    """Fits entrants to one fold. They share its matrices and its inner splits."""

    def __init__(self, job: _FoldJob) -> None:
        self._job = job
        # A copy of the list, since the inner splits join it when a threshold first needs them.
        self._folds = replace(job.folds, splits=list(job.folds.splits))
        used = {method.name: method for method in (*job.design.methods, job.design.classifier)}
        matrices = Matrices(self._folds, job.design.seed, Featurizer(without_ratios()))
        self._evaluator = Evaluator(matrices, used)

    def confusion(self, entrant: Entrant) -> Floats:
        job = self._job
        strategy = job.design.strategy(entrant.method, job.facts)
        scores = self._scores(strategy, job.fold)
        threshold = self._tuned_threshold(strategy) if entrant.tunes_threshold else 0.0
        validation = job.folds.validation
        # A tie goes to the majority, whichever class is positive.
        positives_are_majority = validation.y.mean() > 0.5
        flagged = scores >= threshold if positives_are_majority else scores > threshold
        y, weight, _ = validation.cases(validation.fold == job.fold)
        return metrics.confusion(y, flagged.astype(int), 2, weight)

    @cached_property
    def _inner_splits(self) -> range:
        """Their places among the splits."""
        job = self._job
        splits = self._folds.splits
        first = len(splits)
        splits.extend(inner_splits(job.dataset, job.folds.relation, splits[job.fold].train, job.design.seed))
        return range(first, len(splits))

    def _scores(self, strategy: Strategy, split: int) -> Floats:
        result = self._evaluator.run(Task(self._job.repeat, split, strategy))
        if result.error:
            raise RunError(result.error)
        return result.scores[:, 0].astype(float)

    def _tuned_threshold(self, strategy: Strategy) -> float:
        """The best for G-mean, by a cross-validation inside the fold's training rows."""
        folds = self._folds
        rows = np.concatenate([folds.splits[inner].valid for inner in self._inner_splits])
        scores = np.concatenate([self._scores(strategy, inner) for inner in self._inner_splits])
        return float(best_threshold(scores, folds.y[rows], folds.rows.weight[rows], Metric())[1])


def _row(
    table: str, entrant: Entrant, design: Design, confusions: Floats, problem: str | None
) -> dict[str, Any]:
    method = entrant.method
    classifier = design.classifier.name if takes_classifier(method) else None
    row: dict[str, Any] = {"table": table, "method": entrant.name, "classifier": classifier}
    for measure in MEASURES:
        by_repeat = pd.Series([] if problem else metrics.MEASURES[measure](confusions), dtype=float)
        row[measure] = by_repeat.mean()
        row[f"{measure}_sd"] = by_repeat.std()
    params = json.dumps(dict(design.params[method.name])) if method.name in design.params else None
    return row | {
        "params": params,
        "provider": method.provider,
        "version": method.version,
        "problem": problem,
        "threshold": "tuned" if entrant.tunes_threshold else "own",
    }
