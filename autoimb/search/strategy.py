"""What a search chooses between."""

import json
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Strategy:
    """One method, one classifier (None for an ensemble that has its own) and their parameters."""

    method: str
    classifier: str | None
    params: dict[str, Any] = field(default_factory=dict)
    classifier_params: dict[str, Any] = field(default_factory=dict)
    scaling: str = "standard"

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
