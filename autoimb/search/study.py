"""Optuna's side of the search. Its studies are always rebuilt from the trials, and never stored.

There is one study for the method and scaling, one for the classifier, and one for each method's and each
classifier's parameters. Each has a fixed space, so TPE draws its parameters jointly, from the trials of it.
"""

import warnings
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from autoimb.arrays import Rng
from autoimb.features.encoder import SCALINGS
from autoimb.fitting.strategy import Strategy
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Choice, Int, Space
from autoimb.search.policy import SearchPolicy
from autoimb.search.space import SearchSpace
from autoimb.search.trial import Trial

_NUMBER = "a number"
"""A number that may also be a word, such as "auto", comes with a choice between this and its words."""

Distributions = dict[str, BaseDistribution]


class _StudyParams(NamedTuple):
    """Where a strategy lies in one study."""

    distributions: Distributions
    params: dict[str, Any]


class _OptunaOutcome(NamedTuple):
    state: TrialState
    value: float | None
    intermediate_values: dict[int, float]


class Study:
    def __init__(self, space: SearchSpace, seed: int, trials: Iterable[Trial] = ()) -> None:
        trials = list(trials)
        self.space = space
        # A resumed study must not draw the same numbers again.
        self._rng = np.random.default_rng([seed, len(trials)])
        self._studies: dict[str, optuna.Study] = {}
        self._asked: dict[int, dict[str, optuna.Trial]] = defaultdict(dict)
        """By trial number and study."""
        for trial in trials:
            self.tell(trial)

    def ask_method(self, number: int) -> tuple[Method, str]:
        """A method and a scaling."""
        drawn = self._ask(number, _method_and_scaling(self.space))
        return self.space.methods[drawn["method"]], drawn["scaling"]

    def ask(self, number: int, method: Method, scaling: str, classifier: str | None = None) -> Strategy:
        """The rest of a strategy."""
        if classifier is None and (choice := _classifier_choice(self.space, method)):
            (classifier,) = self._ask(number, choice).values()
        classifier_params = {}
        if classifier:
            classifier_params = self._ask_params(number, self.space.classifiers[classifier])
        params = self._ask_params(number, method)
        return Strategy(method.name, classifier, params, classifier_params, scaling)

    def forget(self, number: int) -> None:
        """What was drawn will not be run."""
        for name, asked in self._asked.pop(number, {}).items():
            self._studies[name].tell(asked, state=TrialState.FAIL)

    def tell(self, trial: Trial) -> None:
        asked = self._asked.pop(trial.number, {})
        outcome = _outcome(trial)
        for place in _in_each_study(self.space, trial.strategy):
            name = _study_name(place.distributions)
            study = self._study(name)
            if name in asked:
                for step, value in outcome.intermediate_values.items():
                    asked[name].report(value, step)
                study.tell(asked[name], outcome.value, outcome.state)
            else:
                _add(study, trial, place)

    def _study(self, name: str) -> optuna.Study:
        if name not in self._studies:
            seed = int(self._rng.integers(2**31))
            self._studies[name] = _new_study(seed, self.space.policy.startup_trials)
        return self._studies[name]

    def _ask(self, number: int, distributions: Distributions) -> dict[str, Any]:
        if not distributions:
            return {}
        name = _study_name(distributions)
        asked = self._study(name).ask(distributions)
        self._asked[number][name] = asked
        return asked.params

    def _ask_params(self, number: int, method: Method) -> dict[str, Any]:
        drawn = self._ask(number, _distributions(method.name, method.space))
        return _from_own_study(method.name, method.space, drawn)


def best_params(
    space: Space, score: Callable[[dict[str, Any]], float | None], n_trials: int, rng: Rng
) -> dict[str, Any]:
    """The best of so many trials in a space. The first has the defaults, and a failure scores None."""
    study = _new_study(int(rng.integers(2**31)), SearchPolicy().startup_trials)
    start = _in_own_study("", space, {})
    study.enqueue_trial(start.params)
    scored = []
    for _ in range(n_trials):
        asked = study.ask(start.distributions)
        params = _from_own_study("", space, asked.params)
        value = score(params)
        study.tell(asked, value, TrialState.PRUNED if value is None else TrialState.COMPLETE)
        scored.append((-inf if value is None else value, params))
    # Of equals, the earlier trial wins.
    return max(scored, key=lambda each: each[0])[1]


def as_one_study(space: SearchSpace, trials: Iterable[Trial]) -> optuna.Study:
    """All trials with all their parameters, for a user to look at."""
    study = _new_study(0, space.policy.startup_trials)
    for trial in trials:
        if places := _in_each_study(space, trial.strategy):
            distributions = dict(ChainMap(*(place.distributions for place in places)))
            params = dict(ChainMap(*(place.params for place in places)))
            _add(study, trial, _StudyParams(distributions, params))
    return study


def _new_study(seed: int, startup_trials: int) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Before Optuna 5 both are off by default, and count as experimental. The constant liar keeps the trials
    # of one batch apart.
    with warnings.catch_warnings(action="ignore"):
        sampler = optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=startup_trials,
            multivariate=True,
            constant_liar=True,
            warn_independent_sampling=False,
        )
    study = optuna.create_study(direction="maximize", sampler=sampler, study_name="autoimb")
    optuna.logging.set_verbosity(verbosity)
    return study


def _study_name(distributions: Distributions) -> str:
    return " ".join(distributions)


def _outcome(trial: Trial) -> _OptunaOutcome:
    if trial.state == "complete":
        return _OptunaOutcome(TrialState.COMPLETE, trial.score, {})
    if trial.score is None:
        # TPE ignores failures, so they are told as pruned before the first step, which it ranks last.
        return _OptunaOutcome(TrialState.PRUNED, None, {})
    return _OptunaOutcome(TrialState.PRUNED, None, {0: trial.score})


def _add(study: optuna.Study, trial: Trial, place: _StudyParams) -> None:
    """For a trial that the study was not asked for."""
    outcome = _outcome(trial)
    # A plugin's ranges may have changed since the trial ran.
    with suppress(ValueError):
        finished = create_trial(
            params=place.params,
            distributions={name: place.distributions[name] for name in place.params},
            state=outcome.state,
            value=outcome.value,
            intermediate_values=outcome.intermediate_values,
            user_attrs={"trial": trial.number, "error": trial.error},
        )
        study.add_trial(finished)


def _in_each_study(space: SearchSpace, strategy: Strategy) -> list[_StudyParams]:
    """Where a strategy lies in each of the studies that it belongs to."""
    if not space.allows(strategy):
        return []
    method = space.methods[strategy.method]
    choice = _classifier_choice(space, method)
    places = [
        _StudyParams(_method_and_scaling(space), {"method": strategy.method, "scaling": strategy.scaling}),
        _StudyParams(choice, dict.fromkeys(choice, strategy.classifier)),
        _in_own_study(method.name, method.space, strategy.params),
    ]
    if strategy.classifier:
        own = space.classifiers[strategy.classifier].space
        places.append(_in_own_study(strategy.classifier, own, strategy.classifier_params))
    return [place for place in places if place.distributions]


def _in_own_study(owner: str, space: Space, values: Mapping[str, Any]) -> _StudyParams:
    params = {}
    for name, parameter in space.items():
        value = values.get(name, parameter.default)
        words = getattr(parameter, "also", ())
        if words:
            params[_word_key(owner, name)] = value if value in words else _NUMBER
        if value not in words:
            params[_key(owner, name)] = value
    return _StudyParams(_distributions(owner, space), params)


def _from_own_study(owner: str, space: Space, drawn: Mapping[str, Any]) -> dict[str, Any]:
    params = {}
    for name in space:
        word = drawn.get(_word_key(owner, name), _NUMBER)
        params[name] = drawn[_key(owner, name)] if word == _NUMBER else word
    return params


def _method_and_scaling(space: SearchSpace) -> Distributions:
    return {
        "method": CategoricalDistribution(list(space.methods)),
        "scaling": CategoricalDistribution(SCALINGS),
    }


def _classifier_choice(space: SearchSpace, method: Method) -> Distributions:
    """A kind of method that only some classifiers suit has a study of its own for them."""
    partners = space.partners(method)
    if not partners:
        return {}
    name = "classifier" if partners == list(space.classifiers) else f"classifier for {method.kind}"
    return {name: CategoricalDistribution(partners)}


def _distributions(owner: str, space: Space) -> Distributions:
    found: Distributions = {}
    for name, parameter in space.items():
        key = _key(owner, name)
        if isinstance(parameter, Choice):
            found[key] = CategoricalDistribution(parameter.options)
        elif isinstance(parameter, Int):
            found[key] = IntDistribution(parameter.low, parameter.high, log=parameter.log)
        else:
            found[key] = FloatDistribution(parameter.low, parameter.high, log=parameter.log)
            if parameter.also:
                found[_word_key(owner, name)] = CategoricalDistribution([_NUMBER, *parameter.also])
    return found


def _key(owner: str, parameter: str) -> str:
    return f"{owner}.{parameter}"


def _word_key(owner: str, parameter: str) -> str:
    return f"{_key(owner, parameter)} is"
