"""Optuna's side of the search. Its studies are always rebuilt from the trials, and never stored.

There is one study for the method and scaling, one for the classifier, and one for each method's and each
classifier's parameters. Each has a fixed space, so TPE draws its parameters jointly, from the trials of it.
"""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from autoimb.features.encoder import SCALINGS
from autoimb.fitting.strategy import Strategy
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Choice, Int
from autoimb.search.space import SearchSpace
from autoimb.search.trial import Trial

_NUMBER = "a number"
_STARTUP = 5  # Half of Optuna's default, since each study sees only some of the trials.
"""Random draws before TPE takes over a study, so that it does not settle around the defaults."""

Ranges = dict[str, BaseDistribution]
Point = tuple[Ranges, dict[str, Any]]


class Study:
    def __init__(self, space: SearchSpace, seed: int, trials: Iterable[Trial] = ()) -> None:
        trials = list(trials)
        # A resumed study must not draw the same numbers again.
        self._space, self._rng = space, np.random.default_rng([seed, len(trials)])
        self._studies: dict[str, optuna.Study] = defaultdict(lambda: _study(int(self._rng.integers(2**31))))
        self._asked: dict[int, dict[str, optuna.Trial]] = defaultdict(dict)
        for trial in trials:
            self.tell(trial)

    def ask_method(self, number: int) -> tuple[Method, str]:
        """A method and a scaling."""
        drawn = self._ask(number, _top(self._space))
        return self._space.methods[drawn["method"]], drawn["scaling"]

    def ask(self, number: int, method: Method, scaling: str, classifier: str | None = None) -> Strategy:
        """The rest of a strategy."""
        if classifier is None:
            classifier = next(iter(self._ask(number, _partners(self._space, method)).values()), None)
        own = self._values(number, self._space.classifiers[classifier]) if classifier else {}
        return Strategy(method.name, classifier, self._values(number, method), own, scaling)

    def forget(self, number: int) -> None:
        """What was drawn will not be run."""
        for name, asked in self._asked.pop(number, {}).items():
            self._studies[name].tell(asked, state=TrialState.FAIL)

    def tell(self, trial: Trial) -> None:
        asked = self._asked.pop(trial.number, {})
        for ranges, params in _points(self._space, trial.strategy):
            study, running = self._studies[" ".join(ranges)], asked.get(" ".join(ranges))
            if running is None:
                _add(study, trial, ranges, params)
                continue
            state, value, steps = _outcome(trial)
            for step, early in steps.items():
                running.report(early, step)
            study.tell(running, value, state)

    def _ask(self, number: int, ranges: Ranges) -> dict[str, Any]:
        if not ranges:
            return {}
        asked = self._asked[number][" ".join(ranges)] = self._studies[" ".join(ranges)].ask(ranges)
        return asked.params

    def _values(self, number: int, method: Method) -> dict[str, Any]:
        drawn = self._ask(number, _ranges(method))
        words = {key[:-3]: kind for key, kind in drawn.items() if key.endswith(" is") and kind != _NUMBER}
        return {name: (drawn | words)[f"{method.name}.{name}"] for name in method.space}


def as_one_study(space: SearchSpace, trials: Iterable[Trial]) -> optuna.Study:
    """All trials with all their parameters, for a user to look at."""
    study = _study(0)
    for trial in trials:
        if points := _points(space, trial.strategy):
            ranges, params = (dict(ChainMap(*parts)) for parts in zip(*points, strict=True))
            _add(study, trial, ranges, params)
    return study


def _study(seed: int) -> optuna.Study:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_STARTUP)
    study = optuna.create_study(direction="maximize", sampler=sampler, study_name="autoimb")
    optuna.logging.set_verbosity(level)
    return study


def _outcome(trial: Trial) -> tuple[TrialState, float | None, dict[int, float]]:
    """TPE ignores failures, so they are told as pruned before the first step, which it ranks last."""
    if trial.state == "complete":
        return TrialState.COMPLETE, trial.score, {}
    return TrialState.PRUNED, None, {} if trial.score is None else {0: trial.score}


def _add(study: optuna.Study, trial: Trial, ranges: Ranges, params: dict[str, Any]) -> None:
    """For a trial that the study was not asked for."""
    state, value, steps = _outcome(trial)
    ranges, notes = {name: ranges[name] for name in params}, {"trial": trial.number, "error": trial.error}
    # A plugin's ranges may have changed since the trial ran.
    with suppress(ValueError):
        outcome = {"state": state, "value": value, "intermediate_values": steps, "user_attrs": notes}
        study.add_trial(create_trial(params=params, distributions=ranges, **outcome))  # type: ignore[arg-type]


def _points(space: SearchSpace, strategy: Strategy) -> list[Point]:
    """Where a strategy lies in each of the studies that it belongs to."""
    if not space.allows(strategy):
        return []
    parts = space.parts(strategy)
    partners = _partners(space, parts[0])
    points: list[Point] = [
        (_top(space), {"method": strategy.method, "scaling": strategy.scaling}),
        (partners, dict.fromkeys(partners, strategy.classifier)),
    ]
    for method, values in zip(parts, [strategy.params, strategy.classifier_params], strict=False):
        points.append((_ranges(method), _params(method, values)))
    return [point for point in points if point[0]]


def _top(space: SearchSpace) -> Ranges:
    return {"method": CategoricalDistribution([*space.methods]), "scaling": CategoricalDistribution(SCALINGS)}


def _partners(space: SearchSpace, method: Method) -> Ranges:
    partners = space.partners(method)
    name = "classifier" if partners == list(space.classifiers) else f"classifier for {method.kind}"
    return {name: CategoricalDistribution(partners)} if partners else {}


def _ranges(method: Method) -> Ranges:
    """A number that may also be a word, such as "auto", comes with the choice between those."""
    ranges: Ranges = {}
    for name, parameter in method.space.items():
        key = f"{method.name}.{name}"
        if isinstance(parameter, Choice):
            ranges[key] = CategoricalDistribution(parameter.options)
        elif isinstance(parameter, Int):
            ranges[key] = IntDistribution(parameter.low, parameter.high, log=parameter.log)
        else:
            ranges[key] = FloatDistribution(parameter.low, parameter.high, log=parameter.log)
            if parameter.also:
                ranges[f"{key} is"] = CategoricalDistribution([_NUMBER, *parameter.also])
    return ranges


def _params(method: Method, values: Mapping[str, Any]) -> dict[str, Any]:
    params = {}
    for name, parameter in method.space.items():
        value, words = values.get(name, parameter.default), getattr(parameter, "also", ())
        if words:
            params[f"{method.name}.{name} is"] = value if value in words else _NUMBER
        if value not in words:
            params[f"{method.name}.{name}"] = value
    return params
