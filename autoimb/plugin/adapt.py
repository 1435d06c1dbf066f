"""Makes a Sampler of anything with `fit_resample`."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.plugin.kinds import Sampler
from autoimb.plugin.space import Space


def adapt(name: str, sampler: Any, space: Space | None = None, **options: Any) -> Sampler:
    """A Sampler from an object with `fit_resample`, or from a class or function that builds one.

    The space's values become its parameters, its `random_state` is drawn from the run's seed, and `ratio`
    becomes its `sampling_strategy` or `proportion`. The options are those of Sampler.
    """
    is_built = hasattr(sampler, "fit_resample") and not isinstance(sampler, type)
    if not is_built and not callable(sampler):
        raise InputError(f"{name} needs an object with fit_resample, or a class or function that builds one.")

    def function(X: Floats, y: Ints, rng: np.random.Generator, **params: Any) -> tuple[Floats, Ints]:
        ratio = params.pop("ratio", None)
        base = _with(sampler, params) if is_built else sampler(**params)
        amount = _majority_only(base) if ratio is None else _amount(base, y, ratio)
        if amount is None:
            return X, y
        # Copies, because other libraries do not expect read-only arrays.
        return _seeded(_with(base, amount), rng).fit_resample(X.copy(), y.copy())

    function.__doc__ = sampler.__doc__
    return Sampler(name, function, space or {}, **options)


def _settings(sampler: Any) -> Mapping[str, Any]:
    return sampler.get_params(deep=False) if hasattr(sampler, "get_params") else vars(sampler)


def _with(sampler: Any, values: Mapping[str, Any]) -> Any:
    """A changed copy. Rebuilt where it can be, since smote_variants acts on its parameters in __init__."""
    settings = _settings(sampler)
    if unknown := values.keys() - settings.keys():
        raise ValueError(
            f"{type(sampler).__name__} has no parameter {min(unknown)}; take it out of the space"
        )
    if hasattr(sampler, "get_params"):
        return type(sampler)(**copy.deepcopy({**settings, **values}))
    changed = copy.deepcopy(sampler)
    vars(changed).update(values)
    return changed


def _seeded(sampler: Any, rng: np.random.Generator) -> Any:
    seed = int(rng.integers(2**31))
    if "random_state" in _settings(sampler):
        sampler = _with(sampler, {"random_state": seed})
    if hasattr(sampler, "get_params"):
        nested = {name: seed for name in sampler.get_params(deep=True) if name.endswith("__random_state")}
        if nested:
            sampler.set_params(**nested)
    return sampler


def _majority_only(sampler: Any) -> dict[str, Any]:
    """Left to itself, an imbalanced-learn cleaner picks by count, and could clean the positive class."""
    cleans = getattr(sampler, "_sampling_type", None) == "clean-sampling"
    return {"sampling_strategy": [0]} if cleans and sampler.sampling_strategy == "auto" else {}


def _amount(sampler: Any, y: Ints, ratio: float) -> dict[str, Any] | None:
    """The ratio in the sampler's own terms, or None if the table already meets it."""
    minority = int(np.sum(y == 1))
    majority = int(np.sum(y == 0))
    grown = round(ratio * majority)
    # imbalanced-learn gets whole counts: given a fraction it truncates, and refuses one that is met.
    match getattr(sampler, "_sampling_type", None):
        case "under-sampling":
            cut = round(minority / ratio) if ratio else majority
            return {"sampling_strategy": {0: cut}} if cut < majority else None
        case "over-sampling":
            return {"sampling_strategy": {1: grown}} if grown > minority else None
        case "clean-sampling":
            raise ValueError(f"{type(sampler).__name__} cannot aim at a ratio; take ratio out of the space")
    if grown <= minority:
        return None
    if "proportion" in _settings(sampler):
        # smote_variants truncates proportion × gap; the quarter row keeps a rounding error from costing one.
        return {"proportion": (grown - minority + 0.25) / (majority - minority)}
    return {"sampling_strategy" if "sampling_strategy" in _settings(sampler) else "ratio": ratio}
