"""Fitting every entrant of a comparison to the same folds."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from autoimb.arrays import Floats
from autoimb.comparing.comparison import MEASURES, Comparison
from autoimb.comparing.design import Design
from autoimb.errors import InputError, RunError
from autoimb.folds.sample import Folds, make_folds
from autoimb.folds.split import inner_splits
from autoimb.plugin.kinds import takes_classifier
from autoimb.schema.dataset import Dataset
from autoimb.scoring import metrics
from autoimb.scoring.goal import Metric
from autoimb.scoring.threshold import best_threshold
from autoimb.search.evaluator import Evaluator, Task, facts_of
from autoimb.search.matrices import Matrices
from autoimb.search.strategy import Strategy


def compare(
    datasets: Mapping[str, Dataset],
    design: Design,
    note: Callable[[str], None] = lambda text: None,
    advance: Callable[[], None] = lambda: None,
) -> Comparison:
    """`advance` is called once per table and repeat."""
    seeds, repeats, rows = np.random.SeedSequence(design.seed).generate_state(design.repeats), {}, []
    # Every table is split first, so that a bad one stops the comparison before any fitting.
    for name, dataset in datasets.items():
        if dataset.y.max() > 1:
            raise InputError(f"{name} has {dataset.y.max() + 1} classes; name the rare ones with --positive.")
        try:
            repeats[name] = [make_folds(dataset, design.folds, int(seed)) for seed in seeds]
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        for text in repeats[name][0].notes:
            note(f"{name}: {text}")
    for name, splits in repeats.items():
        matrices, problems = (
            {entrant: np.zeros((len(splits), 2, 2)) for entrant in design.entrants},
            dict[str, str](),
        )
        for repeat, folds in enumerate(splits):
            fits = _Repeat(datasets[name], folds, design, repeat)
            with threadpool_limits(1):
                for entrant in (entrant for entrant in matrices if entrant not in problems):
                    try:
                        matrices[entrant][repeat] = fits.confusion(entrant)
                    except (InputError, RunError) as error:
                        problems[entrant] = str(error)
            advance()
        rows += [
            _row(name, entrant, design, found, problems.get(entrant)) for entrant, found in matrices.items()
        ]
    if all(row["problem"] for row in rows):
        raise RunError(f"No method could be scored. The first cause: {rows[0]['problem']}")
    return Comparison(pd.DataFrame(rows), design.baselines)


class _Repeat:
    """One split of one table."""

    def __init__(self, dataset: Dataset, folds: Folds, design: Design, number: int) -> None:
        self._dataset, self._design, self._number, self._facts = dataset, design, number, facts_of(folds)
        # Inner splits join this list when a threshold first needs them.
        self._folds, self._inner = replace(folds, splits=list(folds.splits)), dict[int, range]()
        used = {method.name: method for method in (*design.methods, design.classifier)}
        self._evaluator = Evaluator(Matrices(self._folds, design.seed, with_ratios=False), used)

    def confusion(self, entrant: str) -> Floats:
        """Pooled over the folds."""
        (method, tuned), rows = self._design.entrants[entrant], self._folds.validation
        strategy = self._design.strategy(method, self._facts)
        scores = [
            self._scores(strategy, f) - (self._threshold(strategy, f) if tuned else 0)
            for f in self._folds.scored
        ]
        # A tie goes to the majority, whichever class is positive.
        flagged = (np.greater_equal if rows.y.mean() > 0.5 else np.greater)(np.concatenate(scores), 0)
        return metrics.confusion(rows.y, flagged * 1, 2, rows.weight)

    def _scores(self, strategy: Strategy, fold: int) -> Floats:
        if (result := self._evaluator.run(Task(self._number, fold, strategy))).error:
            raise RunError(result.error)
        return result.scores[:, 0].astype(float)

    def _threshold(self, strategy: Strategy, fold: int) -> float:
        """The best for G-mean, by a cross-validation inside the fold's training rows."""
        folds = self._folds
        if fold not in self._inner:
            more = inner_splits(self._dataset, folds.units, folds.splits[fold].train, self._design.seed)
            self._inner[fold] = range(len(folds.splits), len(folds.splits) + len(more))
            folds.splits.extend(more)
        rows = np.concatenate([folds.splits[inner].valid for inner in self._inner[fold]])
        scores = np.concatenate([self._scores(strategy, inner) for inner in self._inner[fold]])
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
