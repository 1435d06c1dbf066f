"""The four kinds of method that a plugin can provide. Each wraps a `function(X, y, rng, **params)`."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from autoimb.errors import InputError
from autoimb.plugin.space import Parameter, Space

SCORERS = (
    "Linear",
    "Additive",
    "Trees",
    "Stumps",
    "Kernel",
    "Neighbours",
    "Gaussians",
    "Committee",
    "Points",
)
NAME = r"\w[\w-]*"
MATRICES = ("dense", "sparse", "frame", "raw")
ALWAYS_TRUSTED = (
    *(f"autoimb.scorers.fitted.{name}" for name in SCORERS),
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn._loss.link.Interval",
    "sklearn._loss.link.LogitLink",
    "sklearn._loss.loss.HalfBinomialLoss",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
)
"""What no `stores` need list. skops trusts scikit-learn's estimators, but not the parts of their trees."""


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
    module: str = ""
    """The registry fills in `provider`, `version` and the plugin's `module`."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(NAME, self.name):
            raise InputError(
                f"{self.name!r} cannot name a {self.kind}; give first a name of letters, digits, _ and -."
            )
        _check_space(self)
        _check_function(self)
        _check_options(self)

    def too_slow(self, rows: int) -> bool:
        return self.max_rows is not None and rows > self.max_rows

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    @property
    def stored_types(self) -> list[str]:
        """`stores` as dotted names."""
        stores = getattr(self, "stores", ())
        return [kept if isinstance(kept, str) else f"{kept.__module__}.{kept.__name__}" for kept in stores]


@dataclass(frozen=True, kw_only=True)
class Sampler(Method):
    """`function` returns the resampled X and y."""

    boundary: Callable[..., Any] | None = None
    """`boundary(X, y, **params)` gives a mask of the rows that a picture of the sampler's work rings."""


@dataclass(frozen=True)
class Weighting(Method):
    """`function` returns one weight per row."""


@dataclass(frozen=True, kw_only=True)
class Ensemble(Method):
    """`function` returns a fitted classifier."""

    wraps: bool = False
    """If true, `function` also gets `fit`: `fit(X, y)` returns the searched classifier, fitted."""
    monotone: bool = False
    """As for a classifier. One that `wraps` gets no `directions`, since its members obey them. It promises to
    give them all columns as they are, and that its score never falls as a member's rises."""
    stores: Sequence[type | str] = ()
    """Classes that a saved model holds, or their dotted names. `check_method` says which are needed."""


@dataclass(frozen=True, kw_only=True)
class Classifier(Method):
    """`function` returns a scikit-learn classifier, not yet fitted."""

    matrix: str = "dense"
    """What X is, as one of MATRICES."""
    weighted: bool = True
    """Whether its `fit` takes `sample_weight`."""
    stops_early: bool = False
    """If true, its `fit` takes `stopping` where rows are related by time or by group: a mask of the rows to
    train on, and one of the rows to stop on."""
    monotone: bool = False
    """If true, it can obey constraints, and under those `function` also gets `directions`. Per column of X,
    that has 1 if the score may never fall as the column rises, -1 if it may never rise, and otherwise 0."""
    scaled: bool = True
    """False if, like a tree, it hardly minds how the columns are scaled."""
    starts: Sequence[Mapping[str, Any]] = ()
    """Parameter values, besides the defaults, that the search tries early."""
    stores: Sequence[type | str] = ()
    """Classes that a saved model holds, or their dotted names. `check_method` says which are needed."""


KINDS = (Sampler, Weighting, Ensemble, Classifier)


def takes_classifier(method: Method) -> bool:
    return not isinstance(method, Ensemble) or method.wraps


def can_obey(method: Method) -> bool:
    """Whether it keeps constraints. No rows or weights can make a classifier break one."""
    return method.monotone if isinstance(method, Classifier | Ensemble) else True


def takes_directions(method: Method) -> bool:
    if isinstance(method, Ensemble):
        return method.monotone and not method.wraps
    return isinstance(method, Classifier) and method.monotone


def mismatch(method: Method, classifier: Classifier) -> str | None:
    """Why a method that takes a classifier cannot take this one."""
    if isinstance(method, Weighting) and not classifier.weighted:
        return f"{method.name} gives row weights, which {classifier.name} does not take"
    if isinstance(method, Ensemble) and classifier.matrix != "dense":
        return f"{method.name} gives a dense matrix, which {classifier.name} does not take"
    return None


def _check_space(method: Method) -> None:
    example = "autoimb.Int(1, 15, default=5)"
    if not isinstance(method.space, Mapping):
        raise InputError(f'The space of {method.name} must be a dict, as in {{"k": {example}}}.')
    for name, parameter in method.space.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise InputError(f"{name!r} cannot name a parameter of {method.name}; use the argument's name.")
        if not isinstance(parameter, Parameter):
            raise InputError(f"Declare {name} of {method.name} with Int, Float or Choice, as in {example}.")


def _check_function(method: Method) -> None:
    keywords = list(method.space)
    if isinstance(method, Ensemble) and method.wraps:
        keywords.append("fit")
    optional = ["directions"] if takes_directions(method) else []
    written = [*keywords, *(f"{name}=None" for name in optional)]
    wanted = f"X, y, rng, *, {', '.join(written)}" if written else "X, y, rng"
    if not callable(method.function):
        raise InputError(
            f"{method.name} needs a function({wanted}); autoimb.adapt takes objects with fit_resample."
        )
    try:
        signature = inspect.signature(method.function)
        for given in (keywords, keywords + optional):
            signature.bind("X", "y", "rng", **dict.fromkeys(given))
    except TypeError as error:
        raise InputError(
            f"The function of {method.name} does not match its space ({error}); "
            f"make it take ({wanted}), or change the space."
        ) from None
    except ValueError:
        pass  # Compiled functions may have no signature.


def _check_options(method: Method) -> None:
    if not isinstance(method.cost, int | float) or not method.cost >= 0:
        raise InputError(f"The cost of {method.name} must be a number, where a logistic regression is 1.")
    if method.max_rows is not None and not isinstance(method.max_rows, int):
        raise InputError(f"max_rows of {method.name} must be a whole number or None.")
    if getattr(method, "matrix", "dense") not in MATRICES:
        raise InputError(f"The matrix of {method.name} must be one of {', '.join(MATRICES)}.")
    stores = getattr(method, "stores", ())
    if not isinstance(stores, list | tuple) or not all(isinstance(kept, type | str) for kept in stores):
        raise InputError(f"`stores` of {method.name} must be a list of classes or of their dotted names.")
    for start in getattr(method, "starts", ()):
        if not isinstance(start, Mapping):
            raise InputError(f"`starts` of {method.name} must be a list of dicts of parameter values.")
        for name, value in start.items():
            if name not in method.space or value not in method.space[name]:
                raise InputError(f"{method.name} starts at {name}={value!r}, outside its space; change one.")
