"""A trial in progress: which folds to run next, and what they add up to."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autoimb.arrays import Floats
from autoimb.model.decision import Objective
from autoimb.model.strategy import Strategy
from autoimb.plugin.kinds import Method, Weighting
from autoimb.search.evaluate import Outcome
from autoimb.search.sample import Sample, Validation
from autoimb.search.trial import Trial

_ENOUGH = 25
"""Rows of the rarest class on which a trial may be judged early."""
_MARGIN = 0.06
"""Over the square root of that count: about half the noise in a difference between two good trials."""


def early_folds(validation: Validation) -> int:
    """After how many folds a trial may be pruned; 0 if these have too little to go by."""
    counts = [_rarest(validation, end) for end in validation.ends[: len(validation.ends) // 2]]
    if not counts or counts[-1] < 3:
        return 0
    return next((fold + 1 for fold, count in enumerate(counts) if count >= _ENOUGH), len(counts))


def early_value(scores: Floats, validation: Validation, objective: Objective) -> float:
    """The objective on the rows of the early folds."""
    rows = slice(validation.ends[early_folds(validation) - 1])
    return float(objective.value(scores[rows].astype(float), validation.y[rows], validation.weight[rows]))


def pruning_bar(leaders: list[float], validation: Validation) -> float:
    """The early value under which a trial has little hope, given those of the leading trials."""
    count = _rarest(validation, validation.ends[early_folds(validation) - 1])
    return float(np.median(leaders) - _MARGIN / np.sqrt(count))


def _rarest(validation: Validation, end: int) -> int:
    return int(np.bincount(validation.y[:end], minlength=validation.y.max() + 1).min())


@dataclass
class Attempt:
    number: int
    strategy: Strategy
    method: Method
    level: int
    bar: float | None
    """Set while the trial still has to pass its early folds."""
    sample: Sample
    objective: Objective
    outcomes: dict[int, Outcome] = field(default_factory=dict)

    @property
    def folds(self) -> range:
        """The folds to run before the next decision."""
        if self.bar is not None:
            return range(early_folds(self.sample.validation))
        return range(self.sample.n_folds)

    def add(self, fold: int, outcome: Outcome) -> Trial | list[int]:
        """The finished trial, or else any folds to start now."""
        self.outcomes[fold] = outcome
        if outcome.error:
            return self._trial("failed", error=outcome.error, stopped=outcome.stopped)
        if len(self.outcomes) < len(self.folds):
            return []
        scores = np.concatenate([self.outcomes[fold].scores for fold in self.folds])
        if self.bar is None:
            return self._complete(scores)
        value = early_value(scores, self.sample.validation, self.objective)
        if value < self.bar:
            return self._trial("pruned", score=value)
        self.bar = None
        return [fold for fold in self.folds if fold not in self.outcomes]

    def _complete(self, scores: Floats) -> Trial:
        rows, members = self.sample.validation, [scores.astype(float)]
        decision = self.objective.decide(members, rows.y, rows.weight)
        _, metrics = self.objective.judge(decision, members, rows.y, rows.weight)
        score = float(self.objective.value(members[0], rows.y, rows.weight))
        return self._trial("complete", score=score, metrics=metrics, scores=scores)

    def _trial(self, state: Any, **particulars: Any) -> Trial:
        outcomes = self.outcomes.values()
        unchanged = all(outcome.unchanged for outcome in outcomes)
        first = self.outcomes[min(self.outcomes)]
        return Trial(
            number=self.number,
            strategy=self.strategy,
            level=self.level,
            state=state,
            seconds=sum(outcome.seconds for outcome in outcomes),
            finished=time.time(),
            provider=self.method.provider,
            version=self.method.version,
            resamples=not unchanged and not isinstance(self.method, Weighting),
            before=list(first.before),
            after=list(first.after),
            unchanged=unchanged,
            train_rows=self.sample.rows(self.level),
            **particulars,
        )
