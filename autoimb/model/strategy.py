"""A strategy, and fitting it to training rows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.plugin import calls
from autoimb.plugin.kinds import Classifier, Ensemble, Method, Sampler, Weighting


@dataclass(frozen=True)
class Strategy:
    """One method, one classifier (None for an ensemble that has its own) and their parameters."""

    method: str
    classifier: str | None
    params: dict[str, Any] = field(default_factory=dict)
    classifier_params: dict[str, Any] = field(default_factory=dict)
    scaling: str = "standard"

    @property
    def name(self) -> str:
        return f"{self.method} + {self.classifier}" if self.classifier else self.method

    @property
    def key(self) -> str:
        """Equal for equal strategies."""
        return json.dumps(vars(self), sort_keys=True)

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{f.name: record[f.name] for f in fields(cls)})


@dataclass(frozen=True)
class Fitted:
    model: Any
    before: tuple[int, int]
    after: tuple[int, int]
    """Majority and minority rows, before and after resampling."""
    unchanged: bool
    """A sampler returned the rows as it got them."""


def takes_classifier(method: Method) -> bool:
    return not isinstance(method, Ensemble) or method.wraps


def fit_strategy(
    strategy: Strategy,
    method: Method,
    classifier: Classifier | None,
    X: Floats,
    y: Ints,
    rng: np.random.Generator,
) -> Fitted:
    """Fit to binary labels, where 1 is the minority."""

    def fit(X: Floats, y: Ints, weight: Floats | None = None) -> Any:
        assert classifier is not None
        return calls.fit_classifier(classifier, X, y, rng, strategy.classifier_params, weight)

    before = _counts(y)
    if isinstance(method, Sampler):
        rows, labels = calls.resample(method, X, y, rng, strategy.params)
        unchanged = np.array_equal(labels, y) and np.array_equal(rows, X)
        return Fitted(fit(rows, labels), before, _counts(labels), unchanged)
    if isinstance(method, Weighting):
        return Fitted(fit(X, y, calls.weigh(method, X, y, rng, strategy.params)), before, before, False)
    assert isinstance(method, Ensemble)
    return Fitted(calls.fit_ensemble(method, X, y, rng, strategy.params, fit), before, before, False)


def _counts(y: Ints) -> tuple[int, int]:
    return int(np.sum(y == 0)), int(np.sum(y == 1))
