"""Optuna's side of the search. The study is always rebuilt from the trials, and never stored."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from autoimb.data.encode import SCALINGS
from autoimb.model.strategy import Strategy
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Choice, Int, Parameter
from autoimb.search.space import SearchSpace
from autoimb.search.trial import Trial

_NUMBER = "a number"
_REDRAWS = 10

Pick = Callable[[str, BaseDistribution, Any], Any]
"""Given a name, a distribution and the value in a known strategy, gives the value to use."""


class Study:
    def __init__(self, space: SearchSpace, seed: int, trials: Iterable[Trial] = ()) -> None:
        self._space = space
        self._asked: dict[int, optuna.Trial] = {}
        trials = list(trials)
        # A resumed study must not draw the same numbers again.
        state = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
        with _quiet():
            sampler = optuna.samplers.TPESampler(seed=state, multivariate=False)
            self.optuna = optuna.create_study(direction="maximize", sampler=sampler, study_name="autoimb")
        for trial in trials:
            self.tell(trial)

    def ask(self, number: int, is_new: Callable[[Strategy], bool]) -> Strategy | None:
        """A strategy not yet tried, or None if the space seems to have none left."""
        # A rejected draw stays in the study as running, which steers TPE away from it.
        for _ in range(_REDRAWS):
            asked = self.optuna.ask()
            strategy = self._walk(_suggest(asked), None)
            if is_new(strategy):
                self._asked[number] = asked
                return strategy
        return None

    def tell(self, trial: Trial) -> None:
        """TPE ignores failures, so they are told as pruned before the first step, which it ranks last."""
        asked = self._asked.pop(trial.number, None)
        state = TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED
        value = trial.score if trial.state == "complete" else None
        steps = {0: trial.score} if trial.state == "pruned" and trial.score is not None else {}
        with _quiet():
            if asked:
                for step, score in steps.items():
                    asked.report(score, step)
                self.optuna.tell(asked, value, state)
            elif self._space.allows(trial.strategy):
                params, distributions = self._locate(trial.strategy)
                # A plugin's ranges may have changed since the trial ran.
                with suppress(ValueError):
                    self.optuna.add_trial(
                        optuna.trial.create_trial(
                            state=state,
                            value=value,
                            params=params,
                            distributions=distributions,
                            intermediate_values=steps,
                            user_attrs={"trial": trial.number, "error": trial.error},
                        )
                    )

    def _locate(self, strategy: Strategy) -> tuple[dict[str, Any], dict[str, BaseDistribution]]:
        params, distributions = {}, {}

        def note(name: str, distribution: BaseDistribution, value: Any) -> Any:
            params[name], distributions[name] = value, distribution
            return value

        self._walk(note, strategy)
        return params, distributions

    def _walk(self, pick: Pick, known: Strategy | None) -> Strategy:
        """Goes down the tree of choices. Names are study-wide in Optuna, hence the prefixes."""
        known, space = known or Strategy("", None), self._space
        method = space.methods[pick("method", CategoricalDistribution(list(space.methods)), known.method)]
        params = _values(method, pick, known.params)
        classifier, own = None, {}
        if partners := space.partners(method):
            name = "classifier" if partners == list(space.classifiers) else f"classifier for {method.kind}"
            classifier = pick(name, CategoricalDistribution(partners), known.classifier)
            own = _values(space.classifiers[classifier], pick, known.classifier_params)
        scaling = pick("scaling", CategoricalDistribution(SCALINGS), known.scaling)
        return Strategy(method.name, classifier, params, own, scaling)


def _values(method: Method, pick: Pick, known: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _value(f"{method.name}.{name}", parameter, pick, known.get(name, parameter.default))
        for name, parameter in method.space.items()
    }


def _value(name: str, parameter: Parameter, pick: Pick, known: Any) -> Any:
    if isinstance(parameter, Choice):
        return pick(name, CategoricalDistribution(parameter.options), known)
    if isinstance(parameter, Int):
        return pick(name, IntDistribution(parameter.low, parameter.high, log=parameter.log), known)
    if parameter.also:
        kinds = CategoricalDistribution([_NUMBER, *parameter.also])
        if (kind := pick(f"{name} is", kinds, known if known in parameter.also else _NUMBER)) != _NUMBER:
            return kind
    return pick(name, FloatDistribution(parameter.low, parameter.high, log=parameter.log), known)


def _suggest(trial: optuna.Trial) -> Pick:
    def pick(name: str, range_: Any, _known: Any) -> Any:
        if isinstance(range_, CategoricalDistribution):
            return trial.suggest_categorical(name, range_.choices)
        if isinstance(range_, IntDistribution):
            return trial.suggest_int(name, range_.low, range_.high, log=range_.log)
        return trial.suggest_float(name, range_.low, range_.high, log=range_.log)

    return pick


@contextmanager
def _quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
