"""Deciding what to try next. It sees trials in number order only, so timing cannot change its choices."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

from autoimb.fitting.strategy import Strategy
from autoimb.plugin.kinds import Ensemble, Method
from autoimb.search.plan import Plan
from autoimb.search.study import Study
from autoimb.search.trial import Trial, dropped, ranked


class Proposal(NamedTuple):
    strategy: Strategy
    cutoff: float | None = None
    """What its early folds must reach, if it may be pruned."""


class Proposer:
    """The portfolio first, then each method and classifier once, then Optuna."""

    def __init__(self, plan: Plan, trials: Iterable[Trial]) -> None:
        # What failed under other code may have been mended.
        valid = [trial for trial in trials if not (trial.stale and trial.error)]
        self._told = sorted(valid, key=lambda trial: trial.number)
        self._tried = {trial.strategy.key for trial in self._told}
        self._uses = Counter(trial.strategy.classifier for trial in self._told)
        self._seed = plan.settings.seed
        self._policy = plan.policy
        self._portfolio = plan.space.opening()
        self._introductions = plan.space.introductions()
        self._pruner = plan.pruner
        self._early_value = cache(lambda trial: plan.pruner.value(trial.scores))
        self.space = plan.space.without(dropped(self._told))
        self._study = Study(self.space, self._seed, self._told)

    def tell(self, trial: Trial) -> None:
        self._told.append(trial)
        self._study.tell(trial)
        if not trial.error:
            return
        reasons = dropped(self._told)
        if any(name not in self.space.skipped for name in reasons):
            # Optuna cannot take a choice away from a study.
            self.space = self.space.without(reasons)
            self._study = Study(self.space, self._seed, self._told)

    def retract(self, number: int, strategy: Strategy) -> None:
        """It was not run to its end, and comes first if the search goes on."""
        self._study.forget(number)
        self._tried.discard(strategy.key)
        self._portfolio = chain([strategy], self._portfolio)

    def ask(self, number: int) -> Proposal | None:
        """None when nothing is left to try."""
        best_first = ranked(trial for trial in self._told if trial.stage == 0)
        for strategy in chain(self._portfolio, self._introductions, self._controls(best_first)):
            if self.space.allows(strategy) and strategy.key not in self._tried:
                self._mark_tried(strategy)
                return Proposal(strategy)
        drawn = self._draw_untried(number)
        if drawn is None:
            return None
        self._mark_tried(drawn)
        return Proposal(drawn, self._cutoff(best_first))

    def _controls(self, best_first: list[Trial]) -> Iterator[Strategy]:
        """The best resampler's classifier without it, so that the classifier's merit is not taken for its."""
        for trial in best_first:
            if trial.resamples:
                return iter(self.space.controls(trial.strategy))
        return iter(())

    def _draw_untried(self, number: int) -> Strategy | None:
        if not self.space.methods:
            return None
        policy = self._policy.search
        for attempt in range(policy.max_draws):
            # Left alone, TPE could spend nearly all the time on one slow classifier.
            cheap = number % 2 == 1 and attempt < policy.max_cheap_draws
            strategy = self._draw(number, cheap)
            if strategy and strategy.key not in self._tried:
                return strategy
            self._study.forget(number)
        return None

    def _draw(self, number: int, cheap: bool) -> Strategy | None:
        """None if it should be `cheap` and TPE draws an ensemble, which never is."""
        method, scaling = self._study.ask_method(number)
        if not cheap:
            return self._study.ask(number, method, scaling)
        if isinstance(method, Ensemble):
            return None
        return self._study.ask(number, method, scaling, self._classifier_with_least_time(method))

    def _classifier_with_least_time(self, method: Method) -> str | None:
        """Counting the coming trial. Declared costs stand in for time, which would differ from run to run."""

        def time_spent(name: str) -> float:
            return (self._uses[name] + 1) * self.space.classifiers[name].cost

        return min(self.space.partners(method), key=time_spent, default=None)

    def _cutoff(self, best_first: list[Trial]) -> float | None:
        n_leaders = self._policy.pruning.leaders
        if not self._pruner.possible or len(best_first) < n_leaders:
            return None
        return self._pruner.cutoff([self._early_value(trial) for trial in best_first[:n_leaders]])

    def _mark_tried(self, strategy: Strategy) -> None:
        self._tried.add(strategy.key)
        self._uses[strategy.classifier] += 1
