"""The host's side of the contract: call a method, and check what comes back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.errors import MethodError
from autoimb.plugin.kinds import Classifier, Ensemble, Method, Sampler, Weighting, can_obey, takes_directions

Params = Mapping[str, Any]

# Keeps the log-odds of a vote of 0 or 1 near those of the next possible vote, without creating ties.
VOTE_MARGIN = 0.005


def resample(method: Sampler, X: Floats, y: Ints, rng: Rng, params: Params) -> tuple[Floats, Ints]:
    returned = _call(method, X, y, rng, params)
    try:
        rows, labels = returned
        rows = np.asarray(rows, dtype=float)
        labels = np.asarray(labels)
    except (TypeError, ValueError):
        raise _broken(method, "must return two arrays of numbers, X and y") from None
    if rows.ndim != 2 or rows.shape[1] != X.shape[1]:
        raise _broken(method, f"returned X of shape {rows.shape}, but the table has {X.shape[1]} columns")
    if labels.shape != (len(rows),):
        raise _broken(method, f"returned {len(rows)} rows but y of shape {labels.shape}")
    if not np.isfinite(rows).all():
        raise _broken(method, "returned NaN or infinite values")
    minority = np.sum(labels == 1)
    majority = np.sum(labels == 0)
    if minority + majority != len(labels):
        raise _broken(method, "returned labels other than 0 and 1")
    if not minority or not majority:
        raise _broken(method, f"left one class ({majority} majority and {minority} minority rows)")
    return rows, labels.astype(y.dtype)


def weigh(method: Weighting, X: Floats, y: Ints, rng: Rng, params: Params) -> Floats:
    returned = _call(method, X, y, rng, params)
    try:
        weight = np.asarray(returned, dtype=float)
    except (TypeError, ValueError):
        raise _broken(method, "must return an array of numbers, one weight per row") from None
    if weight.shape != y.shape:
        raise _broken(method, f"returned weights of shape {weight.shape} for {len(y)} rows")
    if not np.isfinite(weight).all() or (weight < 0).any():
        raise _broken(method, "returned NaN, infinite or negative weights")
    if not weight[y == 0].any() or not weight[y == 1].any():
        raise _broken(method, "gave all the weight to one class")
    return weight


def fit_classifier(
    method: Classifier, X: Any, y: Ints, rng: Rng, params: Params, weight: Any = None, stopping: Any = None
) -> Any:
    model = _call(method, X, y, rng, params)
    with _blaming(method):
        given = {"sample_weight": weight, "stopping": stopping}
        more = {name: value for name, value in given.items() if value is not None}
        fitted = model.fit(X if isinstance(X, np.ndarray) else X.copy(), y, **more)
    return _scorable(method, model if fitted is None else fitted)


def fit_ensemble(method: Ensemble, X: Floats, y: Ints, rng: Rng, params: Params, fit: Any = None) -> Any:
    if method.wraps:
        params = {**params, "fit": fit}
    return _scorable(method, _call(method, X, y, rng, params))


def directed(method: Method, params: Params, directions: Ints | None) -> Params:
    """The parameters of a classifier or an ensemble, with what it needs to obey the constraints, if any."""
    if directions is None:
        return params
    if not can_obey(method):
        raise _broken(method, "cannot obey --increasing or --decreasing")
    return {**params, "directions": directions.copy()} if takes_directions(method) else params


def score(model: Any, X: Floats) -> Floats:
    """How much each row looks like the minority, on a log-odds-like scale. The model's own threshold is 0."""
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(X), dtype=float)
    return log_odds(np.asarray(model.predict_proba(X), dtype=float)[:, 1])


def log_odds(p: Floats) -> Floats:
    return np.log(p + VOTE_MARGIN) - np.log(1 - p + VOTE_MARGIN)


def is_classifier(model: Any) -> bool:
    return hasattr(model, "decision_function") or hasattr(model, "predict_proba")


def describe(method: Method) -> str:
    return f"{method.name} (from {method.provider})" if method.provider else method.name


def _call(method: Method, X: Floats, y: Ints, rng: Rng, params: Params) -> Any:
    with _blaming(method):
        return method.function(_shielded(X), _shielded(y), rng, **params)


def _shielded(data: Any) -> Any:
    """A fold's rows serve many trials. What cannot be made read-only is copied."""
    if not isinstance(data, np.ndarray):
        return data.copy()
    view = data.view()
    view.flags.writeable = False
    return view


@contextmanager
def _blaming(method: Method) -> Iterator[None]:
    try:
        yield
    except (MethodError, MemoryError):
        raise
    except Exception as error:
        raise _broken(method, f"raised {type(error).__name__}: {error}") from error


def _scorable(method: Method, model: Any) -> Any:
    if not is_classifier(model):
        raise _broken(method, "must return a classifier with decision_function or predict_proba")
    return model


def _broken(method: Method, problem: str) -> MethodError:
    return MethodError(f"{describe(method)} {problem}")
