"""Deciding what to try next. It sees trials in number order only, so timing cannot change its choices."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

from autoimb.fitting.strategy import Strategy
from autoimb.plugin.kinds import Ensemble
from autoimb.search.plan import Plan
from autoimb.search.study import Study
from autoimb.search.trial import Trial, dropped, ranked

_LEADERS, _REDRAWS, _THRIFTY_DRAWS = 3, 50, 4
"""Trials that set the pruning cutoff; draws for an untried strategy, and for a cheap one. Set by hand."""


class Proposer:
    """The portfolio first, then each method and classifier once, then Optuna."""

    def __init__(self, plan: Plan, trials: Iterable[Trial]) -> None:
        # What failed under other code may have been mended.
        self._told = sorted((t for t in trials if not (t.stale and t.error)), key=lambda trial: trial.number)
        self._tried = {trial.strategy.key for trial in self._told}
        self._uses = Counter(trial.strategy.classifier for trial in self._told)
        self._seed = plan.settings.seed
        self._portfolio, self._introductions = plan.space.portfolio(), plan.space.introductions()
        self._pruner = plan.pruner
        self._early_value = cache(lambda trial: plan.pruner.value(trial.scores))
        self.space = plan.space.without(dropped(self._told))
        self._study = Study(self.space, self._seed, self._told)

    def tell(self, trial: Trial) -> None:
        self._told.append(trial)
        self._study.tell(trial)
        if trial.error and not (reasons := dropped(self._told)).keys() <= self.space.skipped.keys():
            # Optuna cannot take a choice away from a study.
            self.space = self.space.without(reasons)
            self._study = Study(self.space, self._seed, self._told)

    def retract(self, number: int, strategy: Strategy) -> None:
        """It was not run to its end, and comes first if the search goes on."""
        self._study.forget(number)
        self._tried.discard(strategy.key)
        self._portfolio = chain([strategy], self._portfolio)

    def ask(self, number: int) -> tuple[Strategy, float | None] | None:
        """A strategy and the cutoff that it must pass, or None when nothing is left to try."""
        best_first = ranked(trial for trial in self._told if trial.stage == 0)
        for strategy in self._set_pieces(best_first):
            if self.space.allows(strategy) and self._is_new(strategy):
                return strategy, None
        for redraw in range(_REDRAWS if self.space.methods else 0):
            method, scaling = self._study.ask_method(number)
            # Every other trial goes to the classifier that has had the least time: mostly a cheap one.
            thrifty = number % 2 and redraw < _THRIFTY_DRAWS
            if not (thrifty and isinstance(method, Ensemble)):
                # Declared costs stand in for time, which would differ from run to run.
                able = self.space.partners(method) if thrifty else []
                spent = {name: (self._uses[name] + 1) * self.space.classifiers[name].cost for name in able}
                classifier = min(spent, key=spent.__getitem__, default=None)
                strategy = self._study.ask(number, method, scaling, classifier)
                if self._is_new(strategy):
                    best = best_first[:_LEADERS] if self._pruner.possible else []
                    early = list(map(self._early_value, best))
                    return strategy, self._pruner.cutoff(early) if len(best) == _LEADERS else None
            self._study.forget(number)
        return None

    def _set_pieces(self, best_first: list[Trial]) -> Iterator[Strategy]:
        """The best resampler gets controls, lest its classifier's merit pass for its own."""
        resamplers = [trial.strategy for trial in best_first if trial.resamples]
        controls = [control for strategy in resamplers[:1] for control in self.space.controls(strategy)]
        return chain(self._portfolio, self._introductions, controls)

    def _is_new(self, strategy: Strategy) -> bool:
        """Also marks it as tried."""
        if strategy.key in self._tried:
            return False
        self._tried.add(strategy.key)
        self._uses[strategy.classifier] += 1
        return True
