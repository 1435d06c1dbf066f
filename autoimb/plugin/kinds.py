"""The four things that a plugin can provide. Each wraps a `function(X, y, rng, **params)`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from autoimb.plugin.space import Space


@dataclass(frozen=True)
class Method:
    name: str
    function: Callable[..., Any]
    space: Space = field(default_factory=dict)
    _: KW_ONLY
    source: str = ""
    """The publication that describes it."""
    cost: float = 1.0
    """Rough time of a call, where fitting a logistic regression takes 1. Cheap methods are tried first."""
    by_default: bool = True
    """False for a slow or fragile method: it is searched only when named."""
    max_rows: int | None = None
    """Unless named, it is skipped on training folds with more rows than this."""
    provider: str = ""
    version: str = ""
    """The registry fills in `provider` and `version`."""

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()


@dataclass(frozen=True)
class Sampler(Method):
    """`function` returns the resampled X and y."""


@dataclass(frozen=True)
class Weighting(Method):
    """`function` returns one weight per row."""


@dataclass(frozen=True, kw_only=True)
class Ensemble(Method):
    """`function` returns a fitted classifier."""

    wraps: bool = False
    """If true, `function` also gets `fit`: `fit(X, y)` returns the searched classifier, fitted."""
    stores: Sequence[type | str] = ()
    """Classes from outside scikit-learn and NumPy that a saved model holds, or their dotted names."""


@dataclass(frozen=True, kw_only=True)
class Classifier(Method):
    """`function` returns a scikit-learn classifier, not yet fitted."""

    weighted: bool = True
    """Whether its `fit` takes `sample_weight`."""
    starts: Sequence[Mapping[str, Any]] = ()
    """Parameter values, besides the defaults, that the search tries early."""
    stores: Sequence[type | str] = ()
    """Classes from outside scikit-learn and NumPy that a saved model holds, or their dotted names."""


KINDS = (Sampler, Weighting, Ensemble, Classifier)
