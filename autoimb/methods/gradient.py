"""Gradient boosting that finds its own number of rounds."""

import re
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.methods.trees import Nodes, boosted, join_trees
from autoimb.scorers.fitted import Trees

_BINS = 63
_SCOUT_RATE, _PATIENCE = 0.2, 10
"""Set by hand, so that the scout costs a fraction of the model."""
_LONGER, _LEAST = 1.4, 2.0
"""Short steps on more rows can go further than the scout did. Rate times rounds is never under the second."""


@dataclass(frozen=True)
class _Growth:
    leaves: int
    min_leaf: int
    columns: float
    penalty: float
    splits: str
    seed: int


def fit_boosting(
    X: Floats,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    rounds: int,
    rate: float,
    stopping: tuple[Mask, Mask] | None = None,
    **more: Any,
) -> Trees:
    """A scout takes long steps on most of the given rows, until the others stop gaining.

    The model then goes as far in short steps, on all the given rows. None of them is a validation row.
    """
    more["min_leaf"] = min(more["min_leaf"], max(1, len(y) // 10))
    booster = (_LightGBM if has_lightgbm() else _Histograms)(
        X, y, weight, _Growth(**more, seed=int(rng.integers(2**31)))
    )
    if stopping is None:
        held = _held_out(X, y, rng)
        stopping = ~held, held
    stride = max(rate, _SCOUT_RATE)
    steps = 0
    if all(len(np.unique(y[rows])) == 2 for rows in stopping):
        steps = booster.scout(*stopping, stride, ceil(rounds * rate / stride))
    return booster.grow(rate, min(rounds, ceil(max(_LEAST, _LONGER * steps * stride) / rate)))


@cache
def has_lightgbm() -> bool:
    """It needs the system's OpenMP library, which a bare machine lacks."""
    try:
        import lightgbm  # noqa: F401
    except OSError:
        return False
    return True


def _held_out(X: Floats, y: Ints, rng: Rng) -> Mask:
    """Every fifth different row of each class. Copies stay together, or they would never stop gaining."""
    key, held = np.einsum("ij,j->i", X, rng.normal(size=X.shape[1])), np.zeros(len(y), bool)
    for c in (0, 1):
        held[y == c] = np.unique(key[y == c], return_inverse=True)[1] % 5 == 4
    return held


class _LightGBM:
    def __init__(self, X: Floats, y: Ints, weight: Floats, growth: _Growth) -> None:
        import lightgbm

        self._library = lightgbm
        self._params = {
            "objective": "binary",
            "num_leaves": growth.leaves,
            "min_data_in_leaf": growth.min_leaf,
            "feature_fraction": max(growth.columns, min(1, 3 / X.shape[1])),
            "lambda_l2": growth.penalty,
            "extra_trees": growth.splits == "random",
            "seed": growth.seed,
            "max_bin": _BINS,
            "min_data_in_bin": 1,
            "bin_construct_sample_cnt": 20_000,
            "feature_pre_filter": False,
            "num_threads": 1,
            "force_col_wise": True,
            "verbose": -1,
        }
        self._rows = lightgbm.Dataset(X, y, weight=weight, params=self._params).construct()

    def scout(self, kept: Mask, held: Mask, rate: float, rounds: int) -> int:
        train, valid = (self._rows.subset(np.flatnonzero(rows).tolist()) for rows in (kept, held))
        stop = self._library.early_stopping(_PATIENCE, verbose=False)
        params = self._params | {"learning_rate": rate}
        return int(
            self._library.train(
                params, train, rounds, [valid], callbacks=[stop], keep_training_booster=True
            ).best_iteration
        )

    def grow(self, rate: float, rounds: int) -> Trees:
        model = self._library.train(
            self._params | {"learning_rate": rate}, self._rows, rounds, keep_training_booster=True
        )
        fields = ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
        text = model.model_to_string()
        lines = (re.findall(rf"^{field}=(.*)", text, re.MULTILINE) for field in fields)
        return join_trees(
            [_nodes(*(np.array(line.split(), float) for line in tree)) for tree in zip(*lines, strict=True)],
            0.0,
        )


def _nodes(columns: Floats, thresholds: Floats, left: Floats, right: Floats, values: Floats) -> Nodes:
    """LightGBM lists the splits apart from the leaves, and writes leaf i as the child -i - 1."""
    leaves = np.zeros(len(values))
    left, right = (np.where(child < 0, len(columns) - child - 1, child) for child in (left, right))
    splits = [np.concatenate([field, leaves]) for field in (columns, thresholds, left, right)]
    return (
        splits[0].astype(int),
        splits[1],
        splits[2].astype(int),
        splits[3].astype(int),
        np.concatenate([0 * columns, values]),
    )


class _Histograms:
    """scikit-learn's booster, which is slower and has no random splits."""

    def __init__(self, X: Floats, y: Ints, weight: Floats, growth: _Growth) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self._rows = _snap(X, y), y, weight
        self._model = HistGradientBoostingClassifier(
            max_leaf_nodes=growth.leaves,
            min_samples_leaf=growth.min_leaf,
            l2_regularization=growth.penalty,
            max_features=growth.columns,
            max_bins=_BINS + 1,
            early_stopping=False,
            random_state=growth.seed,
        )

    def scout(self, kept: Mask, held: Mask, rate: float, rounds: int) -> int:
        """In stages of its own, since scikit-learn takes rows to stop on only from 1.7."""
        from sklearn.base import clone

        X, y, weight = (part[held] for part in self._rows)
        train, losses = [part[kept] for part in self._rows], [np.inf]
        model = clone(self._model).set_params(learning_rate=rate, warm_start=True)
        while len(losses) <= min(rounds, int(np.argmin(losses)) + _PATIENCE):
            model.set_params(max_iter=min(rounds, 2 * max(_PATIENCE, len(losses) - 1))).fit(*train)
            scores = map(np.ravel, model.staged_decision_function(X))
            losses = [np.inf, *(weight @ (np.logaddexp(0, score) - y * score) for score in scores)]
        return int(np.argmin(losses))

    def grow(self, rate: float, rounds: int) -> Trees:
        model = self._model.set_params(learning_rate=rate, max_iter=rounds).fit(*self._rows)
        # scikit-learn has no public view of these trees. A test holds them to its decision_function.
        return boosted([tree.nodes for (tree,) in model._predictors], model._baseline_prediction)


def _snap(X: Floats, y: Ints) -> Floats:
    """Each value moved to the nearest of a few quantiles of either class.

    The booster then cuts halfway between those, so it reads new rows unsnapped, and it skips its own
    weighted binning, which takes ten times as long as the boosting.
    """
    ranks = np.linspace(0, 1, _BINS // 2)
    levels = np.vstack([np.quantile(X[y == c], ranks, axis=0, method="nearest") for c in (0, 1)])
    snapped = np.empty_like(X, order="F")
    for column in range(X.shape[1]):
        values = np.unique(levels[:, column])
        snapped[:, column] = values[np.searchsorted((values[1:] + values[:-1]) / 2, X[:, column])]
    return snapped
