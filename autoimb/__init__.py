"""AutoML for classification with a rare class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autoimb.errors import InputError as InputError, RunError as RunError
    from autoimb.estimators.search import AutoImbClassifier as AutoImbClassifier
    from autoimb.estimators.strategy import StrategyClassifier as StrategyClassifier
    from autoimb.nearest import neighbors as neighbors
    from autoimb.plugin.adapt import adapt as adapt
    from autoimb.plugin.blocks import Block as Block, Output as Output
    from autoimb.plugin.check import check_method as check_method
    from autoimb.plugin.hooks import hookimpl as hookimpl
    from autoimb.plugin.kinds import (
        Classifier as Classifier,
        Ensemble as Ensemble,
        Sampler as Sampler,
        Weighting as Weighting,
    )
    from autoimb.plugin.space import RATIO as RATIO, Choice as Choice, Float as Float, Int as Int
    from autoimb.resampling.resampler import Resampler as Resampler
    from autoimb.saved import load as load

_HOMES = {
    "errors": "InputError RunError",
    "estimators.search": "AutoImbClassifier",
    "estimators.strategy": "StrategyClassifier",
    "nearest": "neighbors",
    "saved": "load",
    "plugin.adapt": "adapt",
    "plugin.blocks": "Block Output",
    "plugin.check": "check_method",
    "plugin.hooks": "hookimpl",
    "plugin.kinds": "Classifier Ensemble Sampler Weighting",
    "plugin.space": "RATIO Choice Float Int",
    "resampling.resampler": "Resampler",
}
__all__ = sorted(name for names in _HOMES.values() for name in names.split())


def __getattr__(name: str) -> Any:
    """Names resolve on first use, so that `autoimb --help` does not wait for scikit-learn."""
    if name == "__version__":
        return import_module("importlib.metadata").version("autoimb")
    for home in (home for home, names in _HOMES.items() if name in names.split()):
        return getattr(import_module(f"autoimb.{home}"), name)
    raise AttributeError(f"module 'autoimb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
