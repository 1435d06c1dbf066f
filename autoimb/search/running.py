"""A trial in progress: which folds to run next, and what they add up to."""

import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autoimb.errors import RunError
from autoimb.fitting.evaluator import FoldResult, Task
from autoimb.fitting.strategy import Strategy
from autoimb.plugin.kinds import Weighting
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial
from autoimb.workers.pool import Pool


@dataclass
class RunningTrial:
    plan: Plan
    pool: Pool
    number: int
    strategy: Strategy
    cutoff: float | None = None
    """Set while the trial still has to reach it on its early folds."""
    level: int = 0
    seconds: float | None = None
    """Per fit, if not the plan's."""
    _futures: list[Future[FoldResult]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._submit(None if self.cutoff is None else self.plan.pruner.folds)

    def advance(self) -> Trial | None:
        """The trial, if it has ended."""
        results = [future.result() for future in self._futures if future.done()]
        if bad := next((result for result in results if result.error), None):
            self.cancel()
            if bad.fatal:
                raise RunError(f"{bad.error}; `autoimb methods --check` may say more.")
            return self._trial(results, "failed", error=bad.error, culprit=bad.culprit, stopped=bad.stopped)
        if len(results) < len(self._futures):
            return None
        if self.cutoff is None:
            return self._complete(results)
        if (value := self.plan.pruner.value(np.concatenate([r.scores for r in results]))) < self.cutoff:
            return self._trial(results, "pruned", score=value)
        self.cutoff = None
        self._submit(None)
        return None

    def cancel(self) -> None:
        self.pool.cancel(self._futures)

    def _submit(self, most: int | None) -> None:
        seconds, folds = self.seconds or self.plan.seconds_per_fit(self.level), self.plan.folds
        for fold in folds.scored_at(self.level)[len(self._futures) : most]:
            # A cluster's models would be slow to send, and might come from other versions of a library.
            kept = fold in folds.scored and not self.plan.settings.dask
            task = Task(self.number, fold, self.strategy, self.level, seconds, "model" if kept else "scores")
            self._futures.append(self.pool.submit(task))

    def _complete(self, results: list[FoldResult]) -> Trial:
        rows, objective = self.plan.folds.validation, self.plan.settings.objective
        scores = self.plan.folds.out_of_fold(self.level, [result.scores for result in results])
        features = {fold: result.features for fold, result in enumerate(results) if result.features}
        models = {fold: result.model for fold, result in enumerate(results) if result.model}
        members = [scores.astype(float)]
        decision = objective.decide(members, rows.y, rows.weight)
        _, metrics = objective.judge(decision, decision.probabilities(members), *rows.cases())
        score = float(objective.value(members[0], *rows.cases()))
        return self._trial(
            results, "complete", score=score, metrics=metrics, scores=scores, models=models, features=features
        )

    def _trial(self, results: list[FoldResult], state: Any, **particulars: Any) -> Trial:
        method = self.plan.registry.method(self.strategy.method)
        unchanged = all(result.unchanged for result in results)
        return Trial(
            number=self.number,
            strategy=self.strategy,
            stage=self.level,
            state=state,
            seconds=sum(result.seconds for result in results),
            finished=time.time(),
            provider=method.provider,
            version=method.version,
            code=self.plan.code(self.strategy),
            resamples=not unchanged and not isinstance(method, Weighting),
            before=list(results[0].before),
            after=list(results[0].after),
            unchanged=unchanged,
            train_rows=self.plan.folds.size(self.level),
            **particulars,
        )
