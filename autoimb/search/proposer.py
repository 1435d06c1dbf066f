"""Deciding what to try next. It sees trials in number order only, so timing cannot change its choices."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from autoimb.model.strategy import Strategy
from autoimb.plugin.kinds import Ensemble, Method
from autoimb.search.attempt import early_folds, early_value, pruning_bar
from autoimb.search.sample import Sample
from autoimb.search.settings import Settings
from autoimb.search.space import SearchSpace
from autoimb.search.study import Study
from autoimb.search.trial import Trial, dropped, ranked

_LEADERS = 3
_REDRAWS = 50
_THRIFTY_DRAWS = 4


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
        self._uses = Counter(trial.strategy.classifier for trial in self._told)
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
        for redraw in range(_REDRAWS):
            method, scaling = self._study.ask_method()
            # Every other trial goes to the classifier that has had the least time: mostly a cheap one.
            thrifty = number % 2 and redraw < _THRIFTY_DRAWS
            if thrifty and isinstance(method, Ensemble):
                continue
            strategy = self._study.ask(method, scaling, self._neglected(method) if thrifty else None)
            if self._is_new(strategy):
                return Proposal(strategy, self._bar())
        return None

    def _neglected(self, method: Method) -> str | None:
        """Declared costs stand in for time, which would differ from run to run."""
        classifiers = self.space.classifiers
        return min(
            self.space.partners(method), key=lambda n: (self._uses[n] + 1) * classifiers[n].cost, default=None
        )

    def _is_new(self, strategy: Strategy) -> bool:
        """Also marks it as tried."""
        if strategy.key in self._tried:
            return False
        self._tried.add(strategy.key)
        self._uses[strategy.classifier] += 1
        return True

    def _bar(self) -> float | None:
        validation = self._sample.validation
        leaders = ranked(trial for trial in self._told if trial.level == 0)[:_LEADERS]
        if len(leaders) < _LEADERS or not early_folds(validation):
            return None
        for trial in leaders:
            if trial.number not in self._early and trial.scores is not None:
                self._early[trial.number] = early_value(trial.scores, validation, self._settings.objective)
        return pruning_bar([self._early[trial.number] for trial in leaders], validation)
