"""What is compared, and how."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autoimb.errors import InputError
from autoimb.fitting.strategy import Strategy, settled
from autoimb.plugin import calls, values
from autoimb.plugin.kinds import Classifier, Method
from autoimb.plugin.space import Facts


@dataclass(frozen=True)
class Entrant:
    """One line of a comparison."""

    name: str
    method: Method
    tunes_threshold: bool


@dataclass(frozen=True)
class Design:
    methods: Sequence[Method]
    classifier: Classifier
    params: Mapping[str, calls.Params] = field(default_factory=dict)
    """By name of method or classifier: the values that differ from the defaults."""
    folds: int = 5
    repeats: int = 5
    seed: int = 0
    baseline: str | None = None
    """One of the methods."""
    tune_threshold: bool = False

    @property
    def entrants(self) -> list[Entrant]:
        """The baseline also enters with a tuned threshold, since without one it flatters the rest."""
        by_name = {}
        for method in self.methods:
            by_name[method.name] = Entrant(method.name, method, self.tune_threshold)
            if method.name == self.baseline and not self.tune_threshold:
                name = f"{method.name} (tuned threshold)"
                by_name[name] = Entrant(name, method, tunes_threshold=True)
        return list(by_name.values())

    @property
    def baselines(self) -> list[str]:
        return [entrant.name for entrant in self.entrants if entrant.method.name == self.baseline]

    def strategy(self, method: Method, facts: Facts) -> Strategy:
        params = self.params.get(method.name, {})
        classifier_params = self.params.get(self.classifier.name, {})
        return settled(method, params, self.classifier, classifier_params, facts)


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
