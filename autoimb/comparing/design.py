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
    def entrants(self) -> dict[str, tuple[Method, bool]]:
        """By name: a method, and whether its threshold is tuned. An untuned baseline flatters the rest."""
        found = {}
        for method in self.methods:
            found[method.name] = method, self.tune_threshold
            if method.name == self.baseline and not self.tune_threshold:
                found[f"{method.name} (tuned threshold)"] = method, True
        return found

    @property
    def baselines(self) -> list[str]:
        return [name for name, (method, _) in self.entrants.items() if method.name == self.baseline]

    def strategy(self, method: Method, facts: Facts) -> Strategy:
        own, theirs = (self.params.get(each.name, {}) for each in (method, self.classifier))
        return settled(method, own, self.classifier, theirs, facts)


def parse_settings(settings: Iterable[str], used: Sequence[Method]) -> dict[str, dict[str, Any]]:
    """Values by method, from "bmrm.sigma=0.1" for one method or "ratio=0.5" for all that have a ratio."""
    params: dict[str, dict[str, Any]] = {}
    # General settings go first, so that those for one method win.
    for setting in sorted(settings, key=lambda text: "." in text.partition("=")[0]):
        key, equals, text = setting.partition("=")
        owner, _, name = key.strip().rpartition(".")
        owners = [m for m in used if (m.name == owner if owner else name in m.space)]
        if not owners:
            raise InputError(
                f"--set {setting} applies to nothing in this comparison; write METHOD.NAME=VALUE, "
                f"where METHOD is one of {', '.join(method.name for method in used)}."
            )
        for method in owners:
            params.setdefault(method.name, {}).update(values.parse(method, [name + equals + text]))
    return params
