"""The built-in classifiers. Each function takes weighted rows and gives the fitted model."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator

from autoimb.arrays import Floats, Ints, equal_rows
from autoimb.methods.additive import fit_additive
from autoimb.methods.gaussians import fit_gaussians
from autoimb.methods.gradient import fit_boosting
from autoimb.methods.landmarks import fit_landmarks
from autoimb.methods.trees import grow_forest
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Classifier
from autoimb.plugin.space import Choice, Float, Int, Space
from autoimb.scorers.fitted import Kernel, Linear, Neighbours, Scorer, Trees


def logistic(X: Floats, y: Ints, weight: Floats, rng: Generator, *, C: float) -> Linear:
    from sklearn.linear_model import LogisticRegression

    # Newton's method needs few steps, but each is cubic in the number of columns.
    narrow = X.shape[1] <= np.clip(len(X) / 10, 100, 300)
    model = LogisticRegression(C=C, solver="newton-cholesky" if narrow else "lbfgs", max_iter=200)
    model.fit(X, y, weight)
    return Linear(model.coef_[0], model.intercept_.item())


def svm(X: Floats, y: Ints, weight: Floats, rng: Generator, *, C: float, gamma: float) -> Kernel:
    from sklearn.svm import SVC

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


def knn(X: Floats, y: Ints, weight: Floats, rng: Generator, *, neighbors: int, votes: str) -> Neighbours:
    # Of many equal rows, an arbitrary k would vote otherwise, and others in each fold.
    first, row = equal_rows(X)
    counts = np.bincount(2 * row + y, minlength=2 * len(first)).reshape(-1, 2)
    return Neighbours(X[first], counts.astype(float), neighbors, votes == "distance")


def _classifier(name: str, build: Callable[..., Scorer], space: Space, **options: Any) -> Classifier:
    """From a function that gives the fitted model."""

    def unfitted(X: Floats, y: Ints, rng: Generator, **params: Any) -> Any:
        def fit(X: Floats, y: Ints, sample_weight: Floats | None = None, **more: Any) -> Scorer:
            weight = np.ones(len(y)) if sample_weight is None else sample_weight
            return build(X, y, weight, rng, **params, **more)

        return SimpleNamespace(fit=fit)

    return Classifier(name, unfitted, space, **options)


@hookimpl
def autoimb_methods() -> list[Classifier]:
    kernel = {"C": Float(0.03, 100, default=1.0, log=True), "gamma": Float(0.02, 5, default=1.0, log=True)}
    ridge: Space = {"kernel": Choice(["exponential", "gaussian"], default="exponential"), **kernel}
    mixing = {"pooling": Float(0, 1, default=0.6), "shrinkage": Float(0.001, 0.9, default=0.02, log=True)}
    forests: Space = {
        "trees": Int(30, 500, default=100, log=True),
        "min_leaf": Int(1, 20, default=3, log=True),
        "columns": Float(0.5, 4, default=1.0, log=True),
    }
    boosting: Space = {
        "rounds": Int(30, 2000, default=1000, log=True),
        "rate": Float(0.02, 0.3, default=0.07, log=True),
        "leaves": Int(2, 64, default=8, log=True),
        "min_leaf": Int(3, 100, default=15, log=True),
        "columns": Float(0.1, 1, default=0.4, log=True),
        "penalty": Float(0.1, 100, default=5.0, log=True),
        "splits": Choice(["best", "random"], default="best"),
    }
    curves: Space = {
        "C": Float(0.003, 10, default=0.2, log=True),
        "knots": Int(3, 16, default=8, log=True),
        "bend": Float(0.1, 3, default=0.5, log=True),
        "words": Float(1, 20, default=5.0, log=True),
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
        _classifier("gradient_boosting", fit_boosting, boosting, cost=10, scaled=False, stops_early=True),
        _classifier("additive", fit_additive, curves, cost=6, scaled=False, matrix="sparse"),
        _classifier("knn", knn, voting, cost=3, weighted=False, max_rows=10_000),
        _classifier("tree", tree, pruning, cost=3, scaled=False),
    ]
