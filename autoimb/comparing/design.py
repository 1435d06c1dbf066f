"""What is compared, and how."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from autoimb.errors import InputError
from autoimb.fitting.strategy import Strategy, settled
from autoimb.plugin import calls, values
from autoimb.plugin.kinds import Classifier, Method, takes_classifier
from autoimb.plugin.space import Facts


@dataclass(frozen=True, kw_only=True)
class Entrant:
    """One line of a comparison."""

    name: str
    method: Method
    classifier: Classifier
    """An ensemble that has its own ignores it."""
    tunes_threshold: bool

    @property
    def classifier_name(self) -> str | None:
        return self.classifier.name if takes_classifier(self.method) else None

    @property
    def key(self) -> str:
        return f"{self.name} + {self.classifier_name}"


@dataclass(frozen=True)
class Design:
    methods: Sequence[Method]
    classifiers: Sequence[Classifier]
    params: Mapping[str, calls.Params] = field(default_factory=dict)
    """By name of method or classifier: the values that the user has set."""
    folds: int = 5
    repeats: int = 5
    seed: int = 0
    baseline: str | None = None
    """One of the methods."""
    tune_threshold: bool = False
    trials: int = 1
    """Of each method inside each fold. The first has its defaults, so a single one tunes nothing."""
    code: Mapping[str, bytes] = field(default_factory=dict)
    """By name of method or classifier: what changes with its code."""

    @cached_property
    def entrants(self) -> list[Entrant]:
        """The baseline also enters with a tuned threshold, since without one it flatters the rest."""
        entrants = []
        for classifier, method in product(self.classifiers, self.methods):
            entrant = Entrant(
                name=method.name, method=method, classifier=classifier, tunes_threshold=self.tune_threshold
            )
            entrants.append(entrant)
            if method.name == self.baseline and not self.tune_threshold:
                name = f"{method.name} (tuned threshold)"
                entrants.append(replace(entrant, name=name, tunes_threshold=True))
        return list({entrant.key: entrant for entrant in entrants}.values())

    @property
    def baselines(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in self.entrants if each.method.name == self.baseline))

    def strategy(self, entrant: Entrant, facts: Facts) -> Strategy:
        params = self.params.get(entrant.method.name, {})
        classifier_params = self.params.get(entrant.classifier.name, {})
        return settled(entrant.method, params, entrant.classifier, classifier_params, facts)

    def free(self, entrant: Entrant) -> list[str]:
        """The parameters of its method that the user has not set."""
        return [name for name in entrant.method.space if name not in self.params.get(entrant.method.name, {})]

    def tunes(self, entrant: Entrant) -> bool:
        return self.trials > 1 and bool(self.free(entrant))

    def fingerprint(self, entrant: Entrant) -> bytes:
        """It changes with all in the design that the entrant's score on a given fold depends on."""
        names = list(filter(None, [entrant.method.name, entrant.classifier_name]))
        params = {name: sorted(self.params.get(name, {}).items()) for name in names}
        trials = self.trials if self.tunes(entrant) else 1
        code = b"".join(self.code.get(name, b"") for name in names)
        return repr([params, trials, entrant.tunes_threshold]).encode() + code


def parse_settings(settings: Iterable[str], used: Sequence[Method]) -> dict[str, dict[str, Any]]:
    """Values by method, from "bmrm.sigma=0.1" for one method or "ratio=0.5" for all that have a ratio."""
    params: dict[str, dict[str, Any]] = {}
    # General settings go first, so that those for one method win.
    for setting in sorted(settings, key=_names_a_method):
        key, equals, text = setting.partition("=")
        owner, _, name = key.strip().rpartition(".")
        if owner:
            owners = [method for method in used if method.name == owner]
        else:
            owners = [method for method in used if name in method.space]
        if not owners:
            raise InputError(
                f"--set {setting} applies to nothing in this comparison; write METHOD.NAME=VALUE, "
                f"where METHOD is one of {', '.join(method.name for method in used)}."
            )
        for method in owners:
            params.setdefault(method.name, {}).update(values.parse(method, [name + equals + text]))
    return params


def _names_a_method(setting: str) -> bool:
    key, _, _ = setting.partition("=")
    return "." in key
