"""What a search chooses between."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

from autoimb.errors import InputError
from autoimb.plugin.calls import Params
from autoimb.plugin.kinds import Classifier, Method, mismatch, takes_classifier
from autoimb.plugin.space import Facts
from autoimb.plugin.values import settle


@dataclass(frozen=True)
class Strategy:
    """One method, one classifier (None for an ensemble that has its own) and their parameters."""

    method: str
    classifier: str | None
    params: dict[str, Any] = field(default_factory=dict)
    classifier_params: dict[str, Any] = field(default_factory=dict)
    scaling: str = "standard"

    def bare(self) -> "Strategy":
        """Without what a subclass adds, such as a trial's number and scores."""
        return Strategy(**{each.name: getattr(self, each.name) for each in fields(Strategy)})

    @property
    def names(self) -> list[str]:
        return [self.method, self.classifier] if self.classifier else [self.method]

    @property
    def name(self) -> str:
        return " + ".join(self.names)

    @property
    def setup(self) -> str:
        """Equal for strategies that differ in their method alone."""
        return json.dumps([self.classifier, self.classifier_params, self.scaling], sort_keys=True)

    @property
    def key(self) -> str:
        """Equal for equal strategies."""
        return json.dumps([self.method, self.params, self.setup], sort_keys=True)


def settled(method: Method, params: Params, classifier: Classifier, own: Params, facts: Facts) -> Strategy:
    """From values that a user gave, with defaults for the rest."""
    params = settle(method, params, facts)
    if not takes_classifier(method):
        return Strategy(method.name, None, params)
    if reason := mismatch(method, classifier):
        raise InputError(f"{reason}.")
    return Strategy(method.name, classifier.name, params, settle(classifier, own, facts))
