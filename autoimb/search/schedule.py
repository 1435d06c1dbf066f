"""Which trials run again at a later stage, and how long the rest of a search will take."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from autoimb.folds.folds import Variant
from autoimb.search.blend import members
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial, current, first_run, leaders, ranked

_FREED_FAMILIES = 3
"""Set by hand. Each costs the time of a trial."""


@dataclass(frozen=True)
class Schedule:
    plan: Plan
    workers: int
    trials: Collection[Trial]
    """A view that grows with the search."""

    def finalists(self) -> list[Trial]:
        """Those that the saved model would rest on, the one that counts most first, and their rivals."""
        rivals = leaders(current(ranked(self.trials)))[: self.plan.sizing.finalist_families]
        return list(dict.fromkeys([*members(self.plan, self.trials), *rivals]))

    def promotions(self, finalists: Sequence[Trial], spare: float) -> Iterator[tuple[Trial, int]]:
        """Each finalist with the last stage for which `spare` seconds are still enough."""
        busy = [0.0] * self.workers
        for trial in finalists:
            for stage in reversed(self._later_stages(trial)):
                busier = self._with_fits(busy, trial, stage)
                if max(busier) < spare:
                    busy = busier
                    yield trial, stage
                    break

    def seconds_to_promote(self, finalists: Sequence[Trial]) -> float:
        """To run each at the last stage that is open to it."""
        busy = [0.0] * self.workers
        for trial in finalists:
            if stages := self._later_stages(trial):
                busy = self._with_fits(busy, trial, stages[-1])
        return max(busy)

    def seconds_to_finish(self, finalists: Sequence[Trial]) -> float:
        """For the fits that the model and its estimate still need, beyond what may follow the time limit."""
        time_limit = self.plan.settings.time_limit
        if time_limit == inf or not finalists:
            return 0.0
        seconds = sum(
            self._seconds_to_save(trial)
            for trial in finalists[: self.plan.policy.selection.blend.max_members]
        )
        best = ranked(finalists)[0]
        for variant in [*self.unseen(best).values(), self.plan.folds.honest, self.plan.folds.without_history]:
            if variant is not None:
                seconds += self._seconds_for_variant(variant, best)
        seconds += sum(trial.seconds for trial in self.to_free())
        overtime = self.plan.sizing.overtime_share * time_limit
        return max(0.0, seconds / self.workers - overtime)

    def unseen(self, best: Trial) -> dict[int, Variant]:
        """The entities for which there is time to make a cautious part. The first always has."""
        allowed = self.plan.policy.schedule.cautious_share * self.plan.settings.time_limit * self.workers
        chosen: dict[int, Variant] = {}
        seconds = 0.0
        for column, variant in self.plan.folds.unseen.items():
            seconds += self._seconds_for_variant(variant, best)
            if chosen and seconds >= allowed:
                break
            chosen[column] = variant
        return chosen

    def all_rounders(self, best: Trial) -> list[Trial]:
        """What is tried on a variant: the winner, and the best of the families that were tried first.

        Those are a plain model and the portfolio's first, and serve where the winner has only memorised.
        """
        candidates = ranked(trial for trial in self.trials if trial.stage == 0)
        in_order_tried = leaders(sorted(candidates, key=lambda trial: trial.number))
        earliest = in_order_tried[: self.plan.policy.schedule.all_rounder_families]
        families = [trial.family for trial in earliest]
        others = [trial for trial in leaders(candidates) if trial.family in families]
        return leaders([first_run(best, self.trials), *others])

    def to_free(self) -> list[Trial]:
        """Those that run again without the constraints, to show their cost: the leading families' best."""
        if not self.plan.dataset.constraints:
            return []
        best = leaders(current(ranked(self.trials)))[:_FREED_FAMILIES]
        return [first_run(trial, self.trials) for trial in best]

    def _later_stages(self, trial: Trial) -> list[int]:
        """Those open to it."""
        if not self.plan.space.allows(trial.strategy):
            return []
        stages = []
        for stage in range(trial.stage + 1, len(self.plan.stages)):
            if not (self._adds_rows(trial, stage) and self.plan.too_slow(trial.strategy, stage)):
                stages.append(stage)
        return stages

    def _adds_rows(self, trial: Trial, stage: int) -> bool:
        return self.plan.stages[stage].n_rows > self.plan.stages[trial.stage].n_rows

    def _with_fits(self, busy: list[float], trial: Trial, stage: int) -> list[float]:
        """For how long each worker is busy, if they also run a trial again and fit what is saved of it."""
        seconds = self._seconds_per_fit(trial)
        if self._adds_rows(trial, stage):
            seconds = self._seconds_on_rows(trial, self.plan.folds.size(stage))
        splits = set(self.plan.stages[stage].splits)
        if self._adds_rows(trial, stage):
            splits.update(self.plan.folds.saved)
        for _ in splits:
            soonest, *others = sorted(busy)
            busy = [soonest + seconds, *others]
        return busy

    def _seconds_to_save(self, trial: Trial) -> float:
        """To fit those of its saved models that the search has not kept."""
        folds = self.plan.folds
        missing = [fold for fold in folds.saved if fold not in trial.models]
        rows = sum(len(folds.feature_rows(trial.stage, fold)) for fold in missing)
        return self._seconds_on_rows(trial, rows)

    def _seconds_for_variant(self, variant: Variant, best: Trial) -> float:
        # A new fold needs its own features. Those took most of the first trial's time.
        first = min(self.trials, key=lambda trial: trial.number)
        per_fold = sum(self._seconds_per_fit(trial) for trial in [first, *self.all_rounders(best)])
        return per_fold * len({*variant.scored, *variant.saved})

    def _seconds_on_rows(self, trial: Trial, rows: int) -> float:
        return self._seconds_per_fit(trial) * self.plan.policy.schedule.slowdown * rows / trial.train_rows

    def _seconds_per_fit(self, trial: Trial) -> float:
        return trial.seconds / len(self.plan.stages[trial.stage].splits)
