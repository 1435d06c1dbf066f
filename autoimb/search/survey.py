"""The planned part of a search: it finds a leading classifier, and gives every method a turn with that one.

It goes in rounds. Each follows from the trials of the rounds before it, so a resumed search has the same
rounds, and so has the result when it looks back on them.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from autoimb.fitting.strategy import Strategy
from autoimb.folds.folds import PROBE
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Choice, defaults
from autoimb.search.plan import Plan
from autoimb.search.sweeps import Sweep
from autoimb.search.trial import Trial, ranked

Key = tuple[int, str]
"""A stage, and the key of a strategy."""


class Proposal(NamedTuple):
    strategy: Strategy
    cutoff: float | None = None
    """What its early folds must reach, if it may be pruned."""
    stage: int = 0


class Survey:
    def __init__(self, plan: Plan, trials: Mapping[Key, Trial]) -> None:
        """`trials` must hold a round before the next is asked for."""
        self.stage = PROBE if plan.folds.probe and not plan.settings.methods else 0
        """Of the turns and the sweeps. Methods that the user has named get all the candidates' rows."""
        self.leader: Strategy | None = None
        """The strategy whose classifier the methods run with."""
        self.turns: dict[str, Strategy] = {}
        """By method."""
        self.swept: list[tuple[Sweep, list[Any]]] = []
        """Each with its values so far."""
        self._plan = plan
        self._space = plan.space
        self._policy = plan.policy.survey
        self._trials = trials
        self._openers: list[Strategy] = []

    def rounds(self) -> Iterator[list[Proposal]]:
        self._openers = list(self._space.opening())
        yield [Proposal(strategy) for strategy in self._openers]

        newcomers = list(self._space.other_classifiers(self._openers))
        yield self._unless_behind(newcomers)
        self._openers += newcomers

        best_first = [trial.strategy for trial in self._best_openers()]
        self.leader = next((strategy for strategy in best_first if strategy.classifier), None)
        self.turns = {name: self._turn(method, best_first) for name, method in self._space.methods.items()}
        yield [*map(Proposal, self._complete_turn()), *self._compared(self.turns.values())]

        self.swept = [(sweep, sweep.grid(self._policy.grid)) for sweep in self._sweeps()]
        for _ in range(self._policy.refinements):
            yield self._compared(self._swept_strategies())
            for sweep, values in self.swept:
                values += sweep.closer(self.scored(sweep, values), self._plan.level_field)
        yield self._compared(self._swept_strategies())

        yield self._unless_behind([*self._discovery(), *self._space.other_starts(self._space.portfolio)])

    def has_run(self, strategy: Strategy) -> bool:
        return (self.stage, strategy.key) in self._trials

    def ranking(self) -> list[Trial]:
        """The turns that were taken, best first."""
        return self._best_first(self.turns.values())

    def scored(self, sweep: Sweep, values: Iterable[Any]) -> dict[Any, Trial]:
        return {value: trial for value in values if (trial := self._scored(sweep.at(value)))}

    def _turn(self, method: Method, best_first: list[Strategy]) -> Strategy:
        """At its defaults, with the best classifier that it can take."""
        for strategy in best_first:
            turn = replace(strategy, method=method.name, params=defaults(method.space))
            if strategy.classifier and self._space.allows(turn):
                return turn
        return self._space.at_defaults(method)

    def _complete_turn(self) -> list[Strategy]:
        """The verdict on resampling needs a complete trial. A portfolio or a named method brings its own."""
        if self._space.portfolio or self._plan.settings.methods:
            return []
        return list(filter(self._space.resamples, self.turns.values()))[:1]

    def _sweeps(self) -> list[Sweep]:
        """Of the best methods that have a parameter with a label."""
        labelled = self._plan.registry.labelled_parameters()
        by_method = []
        for trial in self.ranking():
            own = [
                Sweep(start=trial.strategy, name=name, parameter=parameter)
                for name, parameter in self._space.methods[trial.strategy.method].space.items()
                if name in labelled and not isinstance(parameter, Choice) and parameter.low < parameter.high
            ]
            if own:
                by_method.append(own)
        return [sweep for own in by_method[: self._policy.swept_methods] for sweep in own]

    def _swept_strategies(self) -> list[Strategy]:
        return [sweep.at(value) for sweep, values in self.swept for value in values]

    def _discovery(self) -> list[Strategy]:
        """The best that was compared, if it clearly beat the leader's method. It is worth all the rows."""
        usual = self._scored(self.turns[self.leader.method]) if self.leader else None
        best = self._best_first([*self.turns.values(), *self._swept_strategies()])[:1]
        return [each.strategy for each in best if usual and not self._plan.level_field.matches(usual, each)]

    def _compared(self, strategies: Iterable[Strategy]) -> list[Proposal]:
        """Most are much like the leader, so they go on past the compared folds only if they are ahead."""
        pruner = self._plan.pruner
        can_stop = self._plan.level_field.n_folds == pruner.early_folds
        cutoff = pruner.lead(self._best_openers()) if can_stop else None
        return [Proposal(strategy, cutoff, self.stage) for strategy in strategies]

    def _unless_behind(self, strategies: Iterable[Strategy]) -> list[Proposal]:
        cutoff = self._plan.pruner.cutoff(self._best_openers())
        return [Proposal(strategy, cutoff) for strategy in strategies]

    def _best_openers(self) -> list[Trial]:
        return ranked(trial for each in self._openers if (trial := self._trials.get((0, each.key))))

    def _best_first(self, strategies: Iterable[Strategy]) -> list[Trial]:
        field = self._plan.level_field
        return sorted(filter(None, map(self._scored, strategies)), key=lambda trial: -field.value(trial))

    def _scored(self, strategy: Strategy) -> Trial | None:
        trial = self._trials.get((self.stage, strategy.key))
        return trial if trial and self._plan.level_field.covers(trial) else None


def key_of(tried: Trial | Proposal) -> Key:
    return tried.stage, tried.strategy.key


def candidates_by_key(trials: Iterable[Trial]) -> dict[Key, Trial]:
    """What failed or was pruned under other code may do better now, so it counts as not tried."""
    return {key_of(trial): trial for trial in trials if trial.state == "complete" or not trial.stale}
