"""What a search does with its time, by the size of the table.

It first tries candidates. Then its finalists run again at a higher level: on more rows of a large table, or
on repeated folds of a small one, where more candidates would only be told apart by luck.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, inf

import numpy as np

from autoimb.scoring.blending import MOST_MEMBERS, Blending
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial, contenders, current, first_run, leaders, ranked

_CANDIDATES, _PER_POSITIVE = 80, 0.5
"""Candidates that a small table can tell apart. Set by hand, so that every method gets its turn first."""
_FAMILIES = 4
"""On a small table the leaders of so many families are finalists, besides the members of the blend."""
_UNSEEN = 0.1
"""The share of the time limit that estimates for unseen values may take."""
_GROWTH = 1.3
"""More rows take more than their share of time, since boosting runs longer on them."""


@dataclass(frozen=True)
class Schedule:
    plan: Plan
    workers: int
    trials: Collection[Trial]
    """A view that grows with the search."""

    @property
    def candidates(self) -> float:
        """How many trials come before the finalists."""
        folds, limit = self.plan.folds, self.plan.settings.trial_limit
        if folds.n_levels > 1:
            return limit - min(MOST_MEMBERS + 1, limit // 3) if limit < inf else inf
        positives = np.bincount(folds.y).min()
        return min(limit, _CANDIDATES + int(_PER_POSITIVE * positives) if folds.repeats else inf)

    def finalists(self) -> list[Trial]:
        """Those that the saved model would rest on, the one that counts most first."""
        best_first, rows = current(ranked(self.trials)), self.plan.folds.validation
        found = pool = contenders(best_first, self.plan.settings.blend)
        if len(pool) > 1:
            blending = Blending.of([np.asarray(trial.scores) for trial in pool], rows.y, rows.weight)
            found = [pool[i] for i in blending.weights(np.arange(len(pool)), self.plan.folds.least_weight)[0]]
        rivals = leaders(best_first)[: _FAMILIES if self.plan.folds.repeats else 1]
        return list(dict.fromkeys([*found, *rivals]))

    def promotions(self, finalists: Sequence[Trial], spare: float) -> Iterator[tuple[Trial, int]]:
        """Each finalist with the highest level for which `spare` seconds are still enough."""
        for trial in finalists:
            for level in self._levels(trial):
                if (seconds := self.seconds(trial, level)) < spare:
                    spare -= seconds
                    yield trial, level
                    break

    def seconds_to_top(self, finalists: Sequence[Trial]) -> float:
        return sum(self.seconds(trial, level) for trial in finalists for level in self._levels(trial)[:1])

    def seconds(self, trial: Trial, level: int) -> float:
        """How long the workers would need to run a trial again."""
        folds = self.plan.folds
        growth = _GROWTH * folds.size(level) / trial.train_rows if folds.n_levels > 1 else 1
        return self._per_fit(trial) * growth * ceil(len(folds.scored_at(level)) / self.workers)

    def seconds_to_finish(self, finalists: Sequence[Trial]) -> float:
        """For the fits that the model and its estimate still need, beyond what may follow the time limit."""
        folds, seconds = self.plan.folds, 0.0
        for trial in finalists[:MOST_MEMBERS]:
            seconds += self._per_fit(trial) * sum(fold not in trial.models for fold in folds.saved)
        for best in ranked(finalists)[:1]:
            seconds += self._per_new_fold(best) * sum(map(len, self.unseen(best).values()))
        # On a large table, drawing the estimate takes up all of that.
        overtime = 0.05 * self.plan.settings.time_limit * (folds.n_levels == 1)
        return max(0.0, seconds / self.workers - overtime)

    def unseen(self, best: Trial) -> dict[int, range]:
        """The identifiers for whose unseen values there is time to make an estimate. The first always has."""
        unseen, allowed = self.plan.folds.unseen, _UNSEEN * self.plan.settings.time_limit * self.workers
        seconds = self._per_new_fold(best) * np.cumsum([len(splits) for splits in unseen.values()])
        return dict(list(unseen.items())[: max(1, int(np.sum(seconds < allowed)))])

    def _per_new_fold(self, trial: Trial) -> float:
        """A new fold needs its own features. Those took most of the first trial's time."""
        first = min(self.trials, key=lambda each: each.number)
        return self._per_fit(first_run(trial, self.trials)) + self._per_fit(first)

    def _per_fit(self, trial: Trial) -> float:
        return trial.seconds / len(self.plan.folds.scored_at(trial.level))

    def _levels(self, trial: Trial) -> list[int]:
        """Those open to it, highest first."""
        folds, space = self.plan.folds, self.plan.space
        if not space.allows(trial.strategy):
            return []
        parts, levels = space.parts(trial.strategy), range(folds.top_level, trial.level, -1)
        return [n for n in levels if folds.repeats or not any(part.too_slow(folds.size(n)) for part in parts)]
