"""Fitting every entrant of a comparison to the same folds."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from autoimb.arrays import Floats
from autoimb.blocks.built_in import without_ratios
from autoimb.comparing.comparison import MEASURES, Comparison
from autoimb.comparing.design import Design
from autoimb.errors import InputError, RunError
from autoimb.features.featurizer import Featurizer
from autoimb.fitting.evaluator import Evaluator, Task, facts_of
from autoimb.fitting.matrices import Matrices
from autoimb.fitting.strategy import Strategy
from autoimb.folds.sample import Folds, make_folds
from autoimb.folds.split import inner_splits
from autoimb.plugin.kinds import takes_classifier
from autoimb.plugin.space import Facts
from autoimb.read.spelling import shown
from autoimb.relations.examine import examined
from autoimb.schema.dataset import Dataset
from autoimb.scoring import metrics
from autoimb.scoring.goal import Metric
from autoimb.scoring.threshold import best_threshold
from autoimb.workers.pool import helpers


def compare(
    datasets: Mapping[str, Dataset],
    design: Design,
    note: Callable[[str], None] = lambda text: None,
    advance: Callable[[], None] = lambda: None,
    jobs: int | None = 1,
) -> Comparison:
    """`advance` is called once per table and repeat. `jobs` processes fit, or with None one per core."""
    seeds, repeats, rows = np.random.SeedSequence(design.seed).generate_state(design.repeats), {}, []
    # Every table is split first, so that a bad one stops the comparison before any fitting.
    datasets = dict(datasets)
    for name, given in datasets.items():
        if given.y.max() > 1:
            raise InputError(f"{name} has {given.y.max() + 1} classes; name the rare ones with --positive.")
        dataset = datasets[name] = examined(given, design.folds, design.seed)
        if dataset.timeline and not dataset.timeline.given:
            note(f"{name}: validated forward in {shown(dataset.order_by)}; --no-order overrules that.")
        try:
            repeats[name] = [make_folds(dataset, design.folds, int(seed)) for seed in seeds]
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        for text in [*dataset.notes[len(given.notes) :], *repeats[name][0].notes]:
            note(f"{name}: {text}")
    with helpers(jobs) as pool, threadpool_limits(1):
        for name, splits in repeats.items():
            matrices, problems = np.zeros((len(design.entrants), len(splits), 2, 2)), dict[str, str]()
            each = [
                _Fold(datasets[name], folds, facts, design, repeat, fold)
                for repeat, (folds, facts) in enumerate(zip(splits, map(facts_of, splits), strict=True))
                for fold in folds.scored
            ]
            # An entrant that has failed is spared the folds that have not begun.
            for fold, found in zip(each, pool.mapped(partial(_fitted, problems), each, 1), strict=True):
                for i, entrant in enumerate(design.entrants):
                    if isinstance(outcome := found[entrant], str):
                        problems.setdefault(entrant, outcome)
                    else:
                        matrices[i, fold.repeat] += outcome
                if fold.number == fold.folds.scored[-1]:
                    advance()
            rows += [
                _row(name, entrant, design, found, problems.get(entrant))
                for entrant, found in zip(design.entrants, matrices, strict=True)
            ]
    if all(row["problem"] for row in rows):
        raise RunError(f"No method could be scored. The first cause: {rows[0]['problem']}")
    return Comparison(pd.DataFrame(rows), design.baselines)


@dataclass(frozen=True)
class _Fold:
    """One fold of one repeat of one table."""

    dataset: Dataset
    folds: Folds
    facts: Facts
    design: Design
    repeat: int
    number: int


def _fitted(problems: Mapping[str, str], fold: _Fold) -> dict[str, Floats | str]:
    """Each entrant's confusion matrix, or else its problem."""
    fits, found = _Fits(fold), dict[str, Floats | str](problems)
    for entrant in (entrant for entrant in fold.design.entrants if entrant not in found):
        try:
            found[entrant] = fits.confusion(entrant)
        except (InputError, RunError) as error:
            found[entrant] = str(error)
    return found


class _Fits:
    """The entrants share a fold's matrices and its inner splits."""

    def __init__(self, fold: _Fold) -> None:
        # The inner splits join this list when a threshold first needs them.
        self._fold, self._folds = fold, replace(fold.folds, splits=list(fold.folds.splits))
        used = {method.name: method for method in (*fold.design.methods, fold.design.classifier)}
        self._evaluator = Evaluator(
            Matrices(self._folds, fold.design.seed, Featurizer(without_ratios())), used
        )

    def confusion(self, entrant: str) -> Floats:
        fold, rows = self._fold, self._fold.folds.validation
        method, tuned = fold.design.entrants[entrant]
        strategy = fold.design.strategy(method, fold.facts)
        scores = self._scores(strategy, fold.number) - (self._threshold(strategy) if tuned else 0)
        # A tie goes to the majority, whichever class is positive.
        flagged = (np.greater_equal if rows.y.mean() > 0.5 else np.greater)(scores, 0)
        y, weight, _ = rows.cases(rows.fold == fold.number)
        return metrics.confusion(y, flagged * 1, 2, weight)

    @cached_property
    def _inner(self) -> range:
        fold, splits = self._fold, self._folds.splits
        splits += inner_splits(fold.dataset, fold.folds.relation, splits[fold.number].train, fold.design.seed)
        return range(len(fold.folds.splits), len(splits))

    def _scores(self, strategy: Strategy, split: int) -> Floats:
        if (result := self._evaluator.run(Task(self._fold.repeat, split, strategy))).error:
            raise RunError(result.error)
        return result.scores[:, 0].astype(float)

    def _threshold(self, strategy: Strategy) -> float:
        """The best for G-mean, by a cross-validation inside the fold's training rows."""
        folds = self._folds
        rows = np.concatenate([folds.splits[inner].valid for inner in self._inner])
        scores = np.concatenate([self._scores(strategy, inner) for inner in self._inner])
        return float(best_threshold(scores, folds.y[rows], folds.rows.weight[rows], Metric())[1])


def _row(table: str, entrant: str, design: Design, matrices: Floats, problem: str | None) -> dict[str, Any]:
    method, tuned = design.entrants[entrant]
    classifier = design.classifier.name if takes_classifier(method) else None
    row: dict[str, Any] = {"table": table, "method": entrant, "classifier": classifier}
    for measure in MEASURES:
        scores = pd.Series([] if problem else metrics.MEASURES[measure](matrices), dtype=float)
        row |= {measure: scores.mean(), f"{measure}_sd": scores.std()}
    given = json.dumps(dict(design.params[method.name])) if method.name in design.params else None
    return row | {
        "params": given,
        "provider": method.provider,
        "version": method.version,
        "problem": problem,
        "threshold": "tuned" if tuned else "own",
    }
