"""Runs a method through the contract on awkward tables."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError, MethodError
from autoimb.plugin import calls
from autoimb.plugin.blocks import Block
from autoimb.plugin.check_blocks import examine_block
from autoimb.plugin.kinds import ALWAYS_TRUSTED, KINDS, Classifier, Ensemble, Method, Sampler, Weighting
from autoimb.plugin.registry import load_registry
from autoimb.plugin.sources import check_block
from autoimb.plugin.space import Choice, EmptyRange, Facts, Parameter, defaults, narrow

_ORDINARY = "an ordinary table"
_FEW = "five positives"
_ROUNDING = 1e-9


def check_method(method: Method | Block | str) -> None:
    """Raise MethodError, listing every failed case, unless the method or block keeps the plugin contract."""
    if isinstance(method, str):
        method = load_registry().configured(method)
    if isinstance(method, Block):
        check_block(method)
    elif not isinstance(method, KINDS):
        raise InputError("check_method takes a Sampler, Weighting, Ensemble, Classifier or Block, or a name.")
    if failed := [f"- {case}: {problem}" for case, problem in examine(method) if problem]:
        title = f"The block {method.name}" if isinstance(method, Block) else calls.describe(method)
        raise MethodError("\n".join([f"{title} breaks the plugin contract:", *failed]))


def examine(declared: Method | Block) -> Iterator[tuple[str, str | None]]:
    """Each case and its problem."""
    return examine_block(declared) if isinstance(declared, Block) else _examine_method(declared)


def _examine_method(method: Method) -> Iterator[tuple[str, str | None]]:
    """A table on which a range is empty is no case, as a search would skip it."""
    suited = False
    for table, (X, y) in _tables().items():
        try:
            space = narrow(method.space, Facts.of(X, y))
        except EmptyRange:
            continue
        yield (table, _problem(method, X, y, defaults(space), twice=True, saved=not suited))
        suited = True
        if table in (_ORDINARY, _FEW):
            for name, parameter in space.items():
                for value in _ends(parameter):
                    problem = _problem(method, X, y, {**defaults(space), name: value})
                    shown = f"{value:g}" if isinstance(value, float) else value
                    yield (f"{table}, {name}={shown}", problem)
    if suited and isinstance(method, Classifier | Ensemble) and method.monotone:
        yield from _constraint_cases(method)
    if not suited:
        yield ("any table", "its ranges are empty on every test table, so nothing could be checked")
    try:
        cloudpickle.dumps(method)
        problem = None
    except Exception as error:
        problem = f"cannot be pickled ({error}); open files, locks and connections inside the function"
    yield ("a worker process", problem)


def _constraint_cases(method: Classifier | Ensemble) -> Iterator[tuple[str, str | None]]:
    """On a table whose risk is highest at both ends of a column, so that a free model breaks either way."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = (X[:, 0] ** 2 + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, len(X)) > 2).astype(int)
    try:
        space = narrow(method.space, Facts.of(X, y))
    except EmptyRange:
        return
    cases = {"": defaults(space)}
    for name, parameter in space.items():
        # Another option may be another algorithm.
        if isinstance(parameter, Choice):
            cases |= {f", {name}={value}": {**defaults(space), name: value} for value in _ends(parameter)}
    for setting, params in cases.items():
        for word, direction in (("an increasing", 1), ("a decreasing", -1)):
            yield f"{word} column{setting}", _broken_constraint(method, X, y, params, direction)


def _broken_constraint(
    method: Method, X: Floats, y: Ints, params: calls.Params, direction: int
) -> str | None:
    directions = np.array([direction, 0, 0])
    values = np.r_[-1e3, np.linspace(-3, 3, 25), 1e3]
    swept = np.repeat(X[:40], len(values), axis=0)
    swept[:, 0] = np.tile(values, 40)
    try:
        _, model = _outcome(method, X, y, calls.directed(method, params, directions), directions)
        scores = calls.score(model, _declared(method, swept)).reshape(-1, len(values))
    except Exception as error:
        return _failure(method, error)
    if np.min(direction * np.diff(scores)) < -_ROUNDING:
        return "its score moved against `directions`; obey them, or leave out monotone=True"
    return None


def _tables() -> dict[str, tuple[Floats, Ints]]:
    rng = np.random.default_rng(0)

    def table(majority: int, minority: int, columns: int = 4, apart: float = 1.2) -> tuple[Floats, Ints]:
        y = rng.permutation(np.repeat([0, 1], [majority, minority]))
        return rng.normal(size=(len(y), columns)) + apart * y[:, None], y

    X, y = table(100, 25)
    return {
        _ORDINARY: table(120, 30),
        _FEW: table(100, 5),
        "duplicate rows": (np.sign(X[:, :3] - 0.6), y),
        "constant and 0/1 columns": (np.column_stack([X[:, :2], X[:, 2:] > 0.6, np.zeros(len(y))]), y),
        "one column": table(100, 25, columns=1, apart=2.5),
        "classes far apart": table(100, 25, apart=50),
        "balanced classes": table(40, 40),
    }


def _ends(parameter: Parameter) -> list[Any]:
    if isinstance(parameter, Choice):
        values = list(parameter.options)
    else:
        values = [parameter.low, parameter.high, *getattr(parameter, "also", ())]
    return [value for value in dict.fromkeys(values) if value != parameter.default]


def _problem(
    method: Method, X: Floats, y: Ints, params: calls.Params, *, twice: bool = False, saved: bool = False
) -> str | None:
    given_X = X.copy()
    given_y = y.copy()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RuntimeWarning)
            first, model = _outcome(method, given_X, given_y, params)
            if not np.array_equal(given_X, X) or not np.array_equal(given_y, y):
                return "changed its input; work on a copy"
            if twice and not np.array_equal(first, _outcome(method, given_X, given_y, params)[0]):
                return "gave two results for one seed; draw every random number and seed from rng"
        for warning in caught:
            if issubclass(warning.category, RuntimeWarning):
                return f"warned: {warning.message}"
        return _storage_problem(method, model, _declared(method, X)) if saved and model is not None else None
    except Exception as error:
        return _failure(method, error)


def _failure(method: Method, error: Exception) -> str:
    if isinstance(error, MethodError):
        return str(error).removeprefix(f"{calls.describe(method)} ")
    return f"its model raised {type(error).__name__}: {error}"


def _outcome(
    method: Method, X: Floats, y: Ints, params: calls.Params, directions: Ints | None = None
) -> tuple[Floats, Any]:
    """What the method made, as numbers to compare, and its model if it builds one."""
    rng = np.random.default_rng(1)
    if isinstance(method, Sampler):
        return np.column_stack(calls.resample(method, X, y, rng, params)), None
    if isinstance(method, Weighting):
        return calls.weigh(method, X, y, rng, params), None
    X = _declared(method, X)
    if isinstance(method, Classifier):
        weight = np.where(y == 1, 2.0, 1.0) if method.weighted else None
        held = np.arange(len(y)) % 5 == 0
        stopping = (~held, held) if method.stops_early else None
        model = calls.fit_classifier(method, X, y, rng, params, weight, stopping)
    else:
        assert isinstance(method, Ensemble)
        model = calls.fit_ensemble(method, X, y, rng, params, partial(_member, directions))
    scores = calls.score(model, X)
    if scores.shape != y.shape or not np.isfinite(scores).all():
        raise MethodError("built a model that does not give one finite score per row")
    return scores, model


def _member(directions: Ints | None, X: Floats, y: Ints) -> Any:
    """What an ensemble wraps."""
    if directions is None:
        return LogisticRegression().fit(X, y)
    return DecisionTreeClassifier(max_depth=4, monotonic_cst=directions, random_state=0).fit(X, y)


def _declared(method: Method, X: Floats) -> Any:
    matrix = getattr(method, "matrix", "dense")
    if matrix in ("frame", "raw"):
        return pd.DataFrame(X).add_prefix("x")
    return csr_array(X) if matrix == "sparse" else X


def _storage_problem(method: Method, model: Any, X: Floats) -> str | None:
    import skops.io  # Slow to import, and samplers do not need it.

    stored = skops.io.dumps(model)
    needed = skops.io.get_untrusted_types(data=stored)
    if missing := sorted(set(needed) - {*ALWAYS_TRUSTED, *method.stored_types}):
        return f"its saved model would be refused; add {', '.join(missing)} to `stores`"
    if not np.array_equal(calls.score(skops.io.loads(stored, trusted=needed), X), calls.score(model, X)):
        return "its model scores differently after saving and loading"
    return None
