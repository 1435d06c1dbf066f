"""What a search does with its time, by the size of the table.

It first tries candidates. Then its finalists run again at a higher level: on more rows of a large table, or
on repeated folds of a small one, where more candidates would only be told apart by luck.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, inf

import numpy as np

from autoimb.folds.sample import Variant
from autoimb.scoring.blending import MOST_MEMBERS, Blending
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial, contenders, current, first_run, leaders, ranked

_CANDIDATES, _PER_POSITIVE = 80, 0.5
"""Candidates that a small table can tell apart. Set by hand, so that every method gets its turn first."""
_FAMILIES = 4
"""On a small table the leaders of so many families are finalists, besides the members of the blend."""
_UNSEEN = 0.1
"""The share of the time limit that the cautious parts may take."""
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
            rows = sum(len(folds.given(trial.stage, f)) for f in folds.saved if f not in trial.models)
            seconds += self._per_fit(trial) * _GROWTH * rows / trial.train_rows
        for best in ranked(finalists)[:1]:
            variants = [*self.unseen(best).values(), *filter(None, [folds.honest])]
            seconds += sum(self._seconds_for(variant, best) for variant in variants)
        # On a large table, drawing the estimate takes up all of that.
        overtime = 0.05 * self.plan.settings.time_limit * (folds.n_levels == 1)
        return max(0.0, seconds / self.workers - overtime)

    def unseen(self, best: Trial) -> dict[int, Variant]:
        """The entities for which there is time to make a cautious part. The first always has."""
        unseen, allowed = self.plan.folds.unseen, _UNSEEN * self.plan.settings.time_limit * self.workers
        seconds = np.cumsum([self._seconds_for(variant, best) for variant in unseen.values()])
        return dict(list(unseen.items())[: max(1, int(np.sum(seconds < allowed)))])

    def all_rounders(self, best: Trial) -> list[Trial]:
        """What is tried on a variant: the winner, and the best of the two families that were tried first.

        Those are a plain model and the portfolio's first, and serve where the winner has only memorised.
        """
        first_level = ranked(trial for trial in self.trials if not trial.stage)
        in_turn = leaders(sorted(first_level, key=lambda trial: trial.number))
        families = [trial.family for trial in in_turn[:2]]
        others = [trial for trial in leaders(first_level) if trial.family in families]
        return leaders([first_run(best, self.trials), *others])

    def _seconds_for(self, variant: Variant, best: Trial) -> float:
        """A new fold needs its own features. Those took most of the first trial's time."""
        first = min(self.trials, key=lambda each: each.number)
        per_fold = self._per_fit(first) + sum(map(self._per_fit, self.all_rounders(best)))
        return per_fold * len({*variant.scored, *variant.saved})

    def _per_fit(self, trial: Trial) -> float:
        return trial.seconds / len(self.plan.folds.scored_at(trial.stage))

    def _levels(self, trial: Trial) -> list[int]:
        """Those open to it, highest first."""
        folds, space = self.plan.folds, self.plan.space
        if not space.allows(trial.strategy):
            return []
        parts, levels = space.parts(trial.strategy), range(folds.top_level, trial.stage, -1)
        return [n for n in levels if folds.repeats or not any(part.too_slow(folds.size(n)) for part in parts)]
