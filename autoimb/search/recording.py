"""From the results of a trial's folds to its record."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from autoimb.arrays import Floats
from autoimb.fitting.evaluator import FoldResult
from autoimb.fitting.strategy import Strategy
from autoimb.folds.validation import Validation
from autoimb.plugin.kinds import Weighting
from autoimb.search.plan import Plan
from autoimb.search.trial import State, Trial


@dataclass(frozen=True, kw_only=True)
class Recorder:
    """What is known of a trial before it runs. Its methods take the results by fold."""

    plan: Plan
    number: int
    strategy: Strategy
    stage: int
    splits: Sequence[int] = ()
    """Those of a variant, if the trial does not run on the usual ones."""

    def complete(self, results: Mapping[int, FoldResult], scores: Floats, rows: Validation) -> Trial:
        """`scores` are out of fold, for the `rows`."""
        objective = self.plan.settings.objective
        doubles = scores.astype(float)
        return replace(
            self._trial(results, "complete"),
            score=float(objective.value(doubles, *rows.cases())),
            metrics=objective.measures(doubles, *rows.cases()),
            scores=scores,
            models={fold: result.model for fold, result in results.items() if result.model},
            features={fold: result.features for fold, result in results.items() if result.features},
        )

    def pruned(self, results: Mapping[int, FoldResult], scores: Floats, score: float) -> Trial:
        return replace(self._trial(results, "pruned"), score=score, scores=scores)

    def failed(self, results: Mapping[int, FoldResult], failure: FoldResult) -> Trial:
        trial = self._trial(results, "failed")
        return replace(trial, error=failure.error, culprit=failure.culprit, stopped=failure.stopped)

    def _trial(self, results: Mapping[int, FoldResult], state: State) -> Trial:
        method = self.plan.registry.method(self.strategy.method)
        first = results[min(results)]
        unchanged = all(result.unchanged for result in results.values())
        return Trial(
            number=self.number,
            strategy=self.strategy,
            stage=self.stage,
            state=state,
            seconds=sum(result.seconds for result in results.values()),
            finished=time.time(),
            provider=method.provider,
            version=method.version,
            code=self.plan.code(self.strategy),
            resamples=not unchanged and not isinstance(method, Weighting),
            before=list(first.before),
            after=list(first.after),
            unchanged=unchanged,
            train_rows=self.plan.folds.size(self.stage, self.splits),
            favourite=self.strategy in self.plan.space.favourites,
            microseconds=fmean(each.microseconds for each in results.values()) * len(self.plan.folds.saved),
        )
