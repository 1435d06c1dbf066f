"""What the constraints cost: the leading strategies, fitted again without them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.fitting.evaluator import Task
from autoimb.scoring.intervals import Bounds, bounds
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial
from autoimb.selection.judging import judged
from autoimb.selection.recipe import Selector
from autoimb.workers.pool import Pool


class ConstraintCost:
    """The workers start at once. A free twin has its trial's rows, folds and seeds."""

    def __init__(self, plan: Plan, pool: Pool, trials: Sequence[Trial]) -> None:
        self._plan = plan
        self._futures = {}
        for trial in trials:
            seconds = plan.seconds_per_refit(trial.stage, trial.seconds)
            tasks = [
                Task(trial.number, fold, trial.strategy, trial.stage, seconds, constrained=False)
                for fold in plan.stages[trial.stage].splits
            ]
            self._futures[trial] = [pool.submit(task, last=True) for task in tasks]

    def measured(self, draws: Ints) -> dict[str, Bounds]:
        """By measure, the free twin's value less the constrained one's. Empty if no twin could be fitted.

        The winner won on these rows, which would hide some of the cost. So each of the `draws` picks its
        own, and the two are compared on the rows that it left out.
        """
        twins = self._twins()
        if not twins:
            return {}
        rows = self._plan.folds.validation
        objective = self._plan.settings.objective
        trials = list(twins)
        weights = np.asfortranarray(draws * rows.weight)
        values = [objective.value(np.asarray(t.scores, float), rows.y, weights, rows.amount) for t in trials]

        costs: dict[str, list[float]] = {objective.metric.name: [], "roc_auc": []}
        for counts, winner in zip(draws.astype(float), np.argmax(values, axis=0), strict=True):
            constrained = self._on_left_out(trials[winner], counts)
            free = self._on_left_out(twins[trials[winner]], counts)
            for name, found in costs.items():
                found.append(free[name] - constrained[name])
        return {name: bounds(np.mean(found), found) for name, found in costs.items()}

    def _twins(self) -> dict[Trial, Trial]:
        twins = {}
        for trial, futures in self._futures.items():
            results = [future.result() for future in futures]
            if not any(result.error for result in results):
                scores = self._plan.folds.out_of_fold(trial.stage, [result.scores for result in results])
                twins[trial] = replace(trial, scores=scores)
        return twins

    def _on_left_out(self, trial: Trial, counts: Floats) -> dict[str, float]:
        rows = self._plan.folds.validation
        objective = self._plan.settings.objective
        recipe = Selector(rows, counts, objective).alone(trial)
        return judged(objective, recipe.decision, recipe.probabilities, rows, counts == 0).measures
