"""AutoML for classification with a rare class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autoimb.errors import InputError, RunError
    from autoimb.estimator import AutoImbClassifier
    from autoimb.nearest import neighbors
    from autoimb.output.folder import load
    from autoimb.plugin.adapt import adapt
    from autoimb.plugin.check import check_method
    from autoimb.plugin.hooks import hookimpl
    from autoimb.plugin.kinds import Classifier, Ensemble, Sampler, Weighting
    from autoimb.plugin.space import RATIO, Choice, Float, Int
    from autoimb.resampling import Resampler

# Names resolve on first use, so that `autoimb --help` does not wait for scikit-learn.
_HOMES = {
    "errors": ("InputError", "RunError"),
    "estimator": ("AutoImbClassifier",),
    "nearest": ("neighbors",),
    "output.folder": ("load",),
    "plugin.adapt": ("adapt",),
    "plugin.check": ("check_method",),
    "plugin.hooks": ("hookimpl",),
    "plugin.kinds": ("Classifier", "Ensemble", "Sampler", "Weighting"),
    "plugin.space": ("RATIO", "Choice", "Float", "Int"),
    "resampling": ("Resampler",),
}

__all__ = [
    "RATIO",
    "AutoImbClassifier",
    "Choice",
    "Classifier",
    "Ensemble",
    "Float",
    "InputError",
    "Int",
    "Resampler",
    "RunError",
    "Sampler",
    "Weighting",
    "adapt",
    "check_method",
    "hookimpl",
    "load",
    "neighbors",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("autoimb")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"autoimb.{home}"), name)
    raise AttributeError(f"module 'autoimb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
