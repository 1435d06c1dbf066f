"""Optuna's side of the search. The study is always rebuilt from the trials, and never stored."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from autoimb.data.encode import SCALINGS
from autoimb.model.strategy import Strategy
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Choice, Float, Int, Parameter
from autoimb.search.space import SearchSpace
from autoimb.search.trial import Trial

_NUMBER = "a number"

Ranges = dict[str, BaseDistribution]


class Study:
    """Names are study-wide in Optuna, so a parameter's has its method's in front: `smote.k`."""

    def __init__(self, space: SearchSpace, seed: int, trials: Iterable[Trial] = ()) -> None:
        self._space = space
        trials = list(trials)
        # A resumed study must not draw the same numbers again.
        state = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
        # The study learns of a trial only once it has finished. Few candidates per draw keep the
        # trials that are under way together from being all alike.
        sampler = optuna.samplers.TPESampler(
            seed=state, n_startup_trials=0, n_ei_candidates=10, constant_liar=False
        )
        with _quiet():
            self.optuna = optuna.create_study(direction="maximize", sampler=sampler, study_name="autoimb")
        for trial in trials:
            self.tell(trial)

    def ask_method(self) -> tuple[Method, str]:
        """A method and a scaling."""
        drawn = self._draw(self._top())
        return self._space.methods[drawn["method"]], drawn["scaling"]

    def ask(self, method: Method, scaling: str, classifier: str | None = None) -> Strategy:
        """The rest of a strategy. TPE draws a method's parameters jointly, from the trials of it."""
        if classifier is None:
            classifier = next(iter(self._draw(self._partners(method)).values()), None)
        own = self._values(self._space.classifiers[classifier]) if classifier else {}
        return Strategy(method.name, classifier, self._values(method), own, scaling)

    def tell(self, trial: Trial) -> None:
        """TPE ignores failures, so they are told as pruned before the first step, which it ranks last."""
        if not self._space.allows(trial.strategy):
            return
        ranges, params = self._locate(trial.strategy)
        # A plugin's ranges may have changed since the trial ran.
        with suppress(ValueError):
            told = create_trial(
                state=TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED,
                value=trial.score if trial.state == "complete" else None,
                intermediate_values={0: trial.score or 0.0} if trial.state == "pruned" else {},
                params=params,
                distributions=ranges,
                user_attrs={"trial": trial.number, "error": trial.error},
            )
            self.optuna.add_trial(told)

    def _top(self) -> Ranges:
        return {
            "method": CategoricalDistribution([*self._space.methods]),
            "scaling": CategoricalDistribution(SCALINGS),
        }

    def _partners(self, method: Method) -> Ranges:
        partners = self._space.partners(method)
        name = "classifier" if partners == list(self._space.classifiers) else f"classifier for {method.kind}"
        return {name: CategoricalDistribution(partners)} if partners else {}

    def _values(self, method: Method) -> dict[str, Any]:
        kinds = self._draw(_kinds(method))
        words = {name.removesuffix(" is"): kind for name, kind in kinds.items() if kind != _NUMBER}
        drawn = words | self._draw(
            {name: range_ for name, range_ in _ranges(method).items() if name not in words}
        )
        return {name: drawn[f"{method.name}.{name}"] for name in method.space}

    def _draw(self, ranges: Ranges) -> dict[str, Any]:
        free = {name: range_ for name, range_ in ranges.items() if not range_.single()}
        fixed = {name: _only_value(range_) for name, range_ in ranges.items() if range_.single()}
        return fixed | self.optuna.sampler.sample_relative(
            self.optuna, create_trial(state=TrialState.RUNNING), free
        )

    def _locate(self, strategy: Strategy) -> tuple[Ranges, dict[str, Any]]:
        """Where a strategy lies, in Optuna's terms."""
        parts = self._space.parts(strategy)
        ranges = self._top() | self._partners(parts[0])
        params: dict[str, Any] = dict(
            zip(ranges, [strategy.method, strategy.scaling, strategy.classifier], strict=False)
        )
        for method, values in zip(parts, [strategy.params, strategy.classifier_params], strict=False):
            ranges |= _kinds(method) | _ranges(method)
            params |= _named(method, values)
        return {name: ranges[name] for name in params}, params


def _ranges(method: Method) -> Ranges:
    return {f"{method.name}.{name}": _distribution(parameter) for name, parameter in method.space.items()}


def _kinds(method: Method) -> Ranges:
    """For a number that may also be a word, such as "auto": the choice between those."""
    return {
        f"{method.name}.{name} is": CategoricalDistribution([_NUMBER, *parameter.also])
        for name, parameter in method.space.items()
        if isinstance(parameter, Float) and parameter.also
    }


def _named(method: Method, values: Mapping[str, Any]) -> dict[str, Any]:
    named = {}
    for name, parameter in method.space.items():
        value, words = values.get(name, parameter.default), getattr(parameter, "also", ())
        if words:
            named[f"{method.name}.{name} is"] = value if value in words else _NUMBER
        if value not in words:
            named[f"{method.name}.{name}"] = value
    return named


def _distribution(parameter: Parameter) -> BaseDistribution:
    if isinstance(parameter, Choice):
        return CategoricalDistribution(parameter.options)
    if isinstance(parameter, Int):
        return IntDistribution(parameter.low, parameter.high, log=parameter.log)
    return FloatDistribution(parameter.low, parameter.high, log=parameter.log)


def _only_value(range_: Any) -> Any:
    return range_.choices[0] if isinstance(range_, CategoricalDistribution) else range_.low


@contextmanager
def _quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
