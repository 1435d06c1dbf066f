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
    from autoimb.read.frames import read_frame as read_frame
    from autoimb.resampling.resampler import Resampler as Resampler
    from autoimb.saved import load as load

_MODULE_OF = {
    "InputError": "autoimb.errors",
    "RunError": "autoimb.errors",
    "AutoImbClassifier": "autoimb.estimators.search",
    "StrategyClassifier": "autoimb.estimators.strategy",
    "neighbors": "autoimb.nearest",
    "adapt": "autoimb.plugin.adapt",
    "Block": "autoimb.plugin.blocks",
    "Output": "autoimb.plugin.blocks",
    "check_method": "autoimb.plugin.check",
    "hookimpl": "autoimb.plugin.hooks",
    "Classifier": "autoimb.plugin.kinds",
    "Ensemble": "autoimb.plugin.kinds",
    "Sampler": "autoimb.plugin.kinds",
    "Weighting": "autoimb.plugin.kinds",
    "RATIO": "autoimb.plugin.space",
    "Choice": "autoimb.plugin.space",
    "Float": "autoimb.plugin.space",
    "Int": "autoimb.plugin.space",
    "read_frame": "autoimb.read.frames",
    "Resampler": "autoimb.resampling.resampler",
    "load": "autoimb.saved",
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    """Names resolve on first use, so that `autoimb --help` does not wait for scikit-learn."""
    if name == "__version__":
        return import_module("importlib.metadata").version("autoimb")
    if name in _MODULE_OF:
        return getattr(import_module(_MODULE_OF[name]), name)
    raise AttributeError(f"module 'autoimb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
