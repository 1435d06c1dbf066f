"""Deciding what to try next. It sees trials in number order only, so timing cannot change its choices."""

from collections.abc import Iterable
from dataclasses import dataclass

from autoimb.model.strategy import Strategy
from autoimb.search.attempt import early_folds, early_value, pruning_bar
from autoimb.search.sample import Sample
from autoimb.search.settings import Settings
from autoimb.search.space import SearchSpace
from autoimb.search.study import Study
from autoimb.search.trial import Trial, dropped, ranked

_LEADERS = 3


@dataclass(frozen=True)
class Proposal:
    strategy: Strategy
    bar: float | None = None
    """The trial is pruned if its early folds score under this."""


class Proposer:
    """The portfolio first, then Optuna."""

    def __init__(
        self, space: SearchSpace, sample: Sample, settings: Settings, trials: Iterable[Trial]
    ) -> None:
        self._sample, self._settings = sample, settings
        self._told = sorted(trials, key=lambda trial: trial.number)
        self._tried = {trial.strategy.key for trial in self._told}
        self._portfolio = space.portfolio()
        self._early: dict[int, float] = {}
        self.space = space.without(dropped(self._told))
        self._study = Study(self.space, settings.seed, self._told)

    def tell(self, trial: Trial) -> None:
        self._told.append(trial)
        self._study.tell(trial)
        if trial.error and not (reasons := dropped(self._told)).keys() <= self.space.skipped.keys():
            # Optuna cannot take a choice away from a study.
            self.space = self.space.without(reasons)
            self._study = Study(self.space, self._settings.seed, self._told)

    def ask(self, number: int) -> Proposal | None:
        """None when nothing is left to try."""
        if not self.space.methods:
            return None
        for start in self._portfolio:
            if self.space.allows(start) and self._is_new(start):
                return Proposal(start)
        strategy = self._study.ask(number, self._is_new)
        return Proposal(strategy, self._bar()) if strategy else None

    def _is_new(self, strategy: Strategy) -> bool:
        """Also marks it as tried."""
        new = strategy.key not in self._tried
        self._tried.add(strategy.key)
        return new

    def _bar(self) -> float | None:
        validation = self._sample.validation
        leaders = ranked(trial for trial in self._told if trial.level == 0)[:_LEADERS]
        if len(leaders) < _LEADERS or not early_folds(validation):
            return None
        for trial in leaders:
            if trial.number not in self._early and trial.scores is not None:
                self._early[trial.number] = early_value(trial.scores, validation, self._settings.objective)
        return pruning_bar([self._early[trial.number] for trial in leaders], validation)
