"""The built-in classifiers. Each function takes weighted rows and gives the fitted model."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from autoimb.arrays import Floats, Ints, equal_rows
from autoimb.methods.gaussians import fit_gaussians
from autoimb.methods.landmarks import fit_landmarks
from autoimb.methods.stored import Kernel, Linear, Neighbours, Scorer, Trees
from autoimb.methods.trees import boosted, grow_forest
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Classifier
from autoimb.plugin.space import Choice, Float, Int, Space

_BINS = 64  # Set by hand, for speed.


def logistic(X: Floats, y: Ints, weight: Floats, rng: Generator, *, C: float) -> Linear:
    # Newton's method needs few steps, but each is cubic in the number of columns.
    model = LogisticRegression(C=C, solver="newton-cholesky" if X.shape[1] <= 100 else "lbfgs", max_iter=200)
    model.fit(X, y, weight)
    return Linear(model.coef_[0], model.intercept_.item())


def svm(X: Floats, y: Ints, weight: Floats, rng: Generator, *, C: float, gamma: float) -> Kernel:
    # As a multiple of scikit-learn's gamma="scale", one range suits every table.
    model = SVC(C=C, gamma=gamma / (X.shape[1] * float(X.var()) or 1.0), tol=0.01).fit(X, y, weight)
    return Kernel(model.support_vectors_, True, model.gamma, model.dual_coef_[0], model.intercept_.item())


def forest(X: Floats, y: Ints, weight: Floats, rng: Generator, *, extra: bool, **params: Any) -> Trees:
    trees, min_leaf, columns = params["trees"], params["min_leaf"], params["columns"]
    draws = (weight if extra else rng.multinomial(len(y), weight / weight.sum()) for _ in range(trees))
    tried = int(np.clip(round(columns * X.shape[1] ** 0.5), 1, X.shape[1]))
    options = {"splitter": "random" if extra else "best", "max_features": tried}
    return grow_forest(X, y, rng, draws, min_samples_leaf=min_leaf, **options)


def tree(X: Floats, y: Ints, weight: Floats, rng: Generator, *, depth: int, min_leaf: int) -> Trees:
    return grow_forest(X, y, rng, [weight], max_depth=depth, min_samples_leaf=min_leaf)


def gradient_boosting(X: Floats, y: Ints, weight: Floats, rng: Generator, **params: Any) -> Trees:
    model = HistGradientBoostingClassifier(
        max_iter=params["rounds"],
        learning_rate=params["rate"],
        max_leaf_nodes=params["leaves"],
        min_samples_leaf=min(params["min_leaf"], max(1, len(y) // 10)),
        l2_regularization=1.0,
        max_features=0.5,
        max_bins=_BINS,
        early_stopping=False,
        random_state=int(rng.integers(2**31)),
    ).fit(_snap(X, y), y, weight)
    # scikit-learn has no public view of these trees. A test holds them to its decision_function.
    return boosted([tree.nodes for (tree,) in model._predictors], model._baseline_prediction)


def knn(X: Floats, y: Ints, weight: Floats, rng: Generator, *, neighbors: int, votes: str) -> Neighbours:
    # Of many equal rows, an arbitrary k would vote otherwise, and others in each fold.
    first, row = equal_rows(X)
    counts = np.bincount(2 * row + y, minlength=2 * len(first)).reshape(-1, 2)
    return Neighbours(X[first], counts.astype(float), neighbors, votes == "distance")


def _classifier(name: str, build: Callable[..., Scorer], space: Space, **options: Any) -> Classifier:
    """From a function that gives the fitted model."""

    def unfitted(X: Floats, y: Ints, rng: Generator, **params: Any) -> Any:
        def fit(X: Floats, y: Ints, sample_weight: Floats | None = None) -> Scorer:
            return build(X, y, np.ones(len(y)) if sample_weight is None else sample_weight, rng, **params)

        return SimpleNamespace(fit=fit)

    return Classifier(name, unfitted, space, **options)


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


@hookimpl
def autoimb_methods() -> list[Classifier]:
    kernel = {"C": Float(0.03, 100, default=1.0, log=True), "gamma": Float(0.02, 5, default=1.0, log=True)}
    ridge: Space = {"kernel": Choice(["exponential", "gaussian"], default="exponential"), **kernel}
    mixing = {"pooling": Float(0, 1, default=0.6), "shrinkage": Float(0.001, 0.9, default=0.02, log=True)}
    forests: Space = {
        "trees": Int(30, 100, default=50, log=True),
        "min_leaf": Int(1, 20, default=3, log=True),
        "columns": Float(0.5, 2, default=1.0, log=True),
    }
    boosting: Space = {
        "rounds": Int(30, 120, default=60, log=True),
        "rate": Float(0.03, 0.3, default=0.12, log=True),
        "leaves": Int(3, 24, default=8, log=True),
        "min_leaf": Int(3, 50, default=15, log=True),
    }
    votes = Choice(["uniform", "distance"], default="distance")
    voting: Space = {"neighbors": Int(3, 60, default=15, log=True), "votes": votes}
    pruning = {"depth": Int(2, 12, default=5), "min_leaf": Int(1, 40, default=5, log=True)}
    smooth, linear = {"kernel": "gaussian", "gamma": 0.5}, {"pooling": 1.0}
    return [
        _classifier("logistic", logistic, {"C": Float(0.003, 300, default=1.0, log=True)}),
        _classifier("discriminant", fit_gaussians, mixing, source="Friedman 1989", cost=1.1, starts=[linear]),
        _classifier("svm", svm, kernel, cost=12, max_rows=5_000, starts=[{"C": 5.0, "gamma": 0.2}]),
        _classifier("kernel_ridge", fit_landmarks, ridge, cost=5, starts=[smooth]),
        _classifier("random_forest", partial(forest, extra=False), forests, cost=20, scaled=False),
        _classifier("extra_trees", partial(forest, extra=True), forests, cost=15),
        _classifier("gradient_boosting", gradient_boosting, boosting, cost=20, scaled=False),
        _classifier("knn", knn, voting, cost=3, weighted=False, max_rows=10_000),
        _classifier("tree", tree, pruning, cost=3, scaled=False),
    ]
