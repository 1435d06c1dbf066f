"""The built-in classifiers. Each function takes weighted rows and gives the fitted model."""

from collections.abc import Callable
from itertools import repeat
from types import SimpleNamespace
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Rng, equal_rows
from autoimb.methods.additive import fit_additive
from autoimb.methods.bounded import bounded_logistic
from autoimb.methods.gaussians import fit_gaussians
from autoimb.methods.gradient import fit_boosting
from autoimb.methods.landmarks import fit_landmarks
from autoimb.methods.scorecard import fit_scorecard
from autoimb.methods.trees import grow_forest
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Classifier
from autoimb.plugin.space import Choice, Float, Int, Space
from autoimb.scorers.fitted import Kernel, Linear, Neighbours, Scorer, Trees


def logistic(
    X: Floats,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    C: float,
    directions: Ints | None = None,
    max_iter: int = 200,
) -> Linear:
    from sklearn.linear_model import LogisticRegression

    if directions is not None:
        return Linear(*bounded_logistic(X, y, weight, C=C, signs=directions, max_iter=max_iter))
    # Newton's method needs few steps, but each is cubic in the number of columns.
    narrow = X.shape[1] <= np.clip(len(X) / 10, 100, 300)
    model = LogisticRegression(C=C, solver="newton-cholesky" if narrow else "lbfgs", max_iter=max_iter)
    model.fit(X, y, weight)
    return Linear(model.coef_[0], model.intercept_.item())


def svm(X: Floats, y: Ints, weight: Floats, rng: Rng, *, C: float, gamma: float, tol: float = 0.01) -> Kernel:
    """`gamma` is a multiple of scikit-learn's gamma="scale", so one range suits every table."""
    from sklearn.svm import SVC

    total_variance = X.shape[1] * float(X.var()) or 1.0
    model = SVC(C=C, gamma=gamma / total_variance, tol=tol).fit(X, y, weight)
    return Kernel(
        rows=model.support_vectors_,
        gaussian=True,
        rate=model.gamma,
        coefficients=model.dual_coef_[0],
        bias=model.intercept_.item(),
    )


def random_forest(
    X: Floats,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    trees: int,
    min_leaf: int,
    columns: float,
    directions: Ints | None = None,
) -> Trees:
    """Each tree grows on a bootstrap that draws the rows by their weights."""
    chances = weight / weight.sum()
    bootstraps = (rng.multinomial(len(y), chances) for _ in range(trees))
    return grow_forest(
        X,
        y,
        rng,
        bootstraps,
        min_samples_leaf=min_leaf,
        max_features=_max_features(X, columns),
        monotonic_cst=directions,
    )


def extra_trees(
    X: Floats,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    trees: int,
    min_leaf: int,
    columns: float,
    directions: Ints | None = None,
) -> Trees:
    """Each tree grows on all rows, with random thresholds."""
    weights = repeat(weight, trees)
    max_features = _max_features(X, columns)
    return grow_forest(
        X,
        y,
        rng,
        weights,
        min_samples_leaf=min_leaf,
        max_features=max_features,
        splitter="random",
        monotonic_cst=directions,
    )


def _max_features(X: Floats, columns: float) -> int:
    """How many columns a split tries. `columns` is a multiple of the square root of their number."""
    return int(np.clip(round(columns * X.shape[1] ** 0.5), 1, X.shape[1]))


def tree(
    X: Floats, y: Ints, weight: Floats, rng: Rng, *, depth: int, min_leaf: int, directions: Ints | None = None
) -> Trees:
    return grow_forest(
        X, y, rng, [weight], max_depth=depth, min_samples_leaf=min_leaf, monotonic_cst=directions
    )


def knn(X: Floats, y: Ints, weight: Floats, rng: Rng, *, neighbors: int, votes: str) -> Neighbours:
    # Equal rows vote together. Otherwise an arbitrary k of them would decide, and other ones in each fold.
    distinct, copy_of = equal_rows(X)
    counts = [np.bincount(copy_of[y == label], minlength=len(distinct)) for label in (0, 1)]
    return Neighbours(
        rows=X[distinct],
        counts=np.column_stack(counts).astype(float),
        k=neighbors,
        by_distance=votes == "distance",
    )


def _classifier(name: str, learn: Callable[..., Scorer], space: Space, **options: Any) -> Classifier:
    """Registers a function that gives the fitted model, where a `Classifier` gives an object with `fit`.

    Every parameter is passed on to `learn`, so `functools.partial` can also set those outside the space.
    """

    def unfitted(X: Floats, y: Ints, rng: Rng, **params: Any) -> Any:
        def fit(X: Floats, y: Ints, sample_weight: Floats | None = None, **fit_params: Any) -> Scorer:
            weight = np.ones(len(y)) if sample_weight is None else sample_weight
            return learn(X, y, weight, rng, **params, **fit_params)

        return SimpleNamespace(fit=fit)

    return Classifier(name, unfitted, space, **options)


@hookimpl
def autoimb_methods() -> list[Classifier]:
    discriminant: Space = {
        "pooling": Float(0, 1, default=0.6),
        "shrinkage": Float(0.001, 0.9, default=0.02, log=True),
    }
    kernel: Space = {
        "C": Float(0.03, 100, default=1.0, log=True),
        "gamma": Float(0.02, 5, default=1.0, log=True),
    }
    ridge: Space = {"kernel": Choice(["exponential", "gaussian"], default="exponential"), **kernel}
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
    card: Space = {
        "C": Float(0.003, 3, default=0.1, log=True),
        "bins": Int(3, 8, default=6),
        "columns": Int(5, 30, default=20, log=True),
        "bend": Float(0.1, 1.5, default=0.4, log=True),
    }
    voting: Space = {
        "neighbors": Int(3, 60, default=15, log=True),
        "votes": Choice(["uniform", "distance"], default="distance"),
    }
    pruning: Space = {
        "depth": Int(2, 12, default=5),
        "min_leaf": Int(1, 40, default=5, log=True),
    }
    return [
        _classifier("logistic", logistic, {"C": Float(0.003, 300, default=1.0, log=True)}, monotone=True),
        _classifier(
            "discriminant",
            fit_gaussians,
            discriminant,
            source="Friedman 1989",
            cost=1.1,
            starts=[{"pooling": 1.0}],
        ),
        _classifier("svm", svm, kernel, cost=12, max_rows=5_000, starts=[{"C": 5.0, "gamma": 0.2}]),
        _classifier(
            "kernel_ridge", fit_landmarks, ridge, cost=5, starts=[{"kernel": "gaussian", "gamma": 0.5}]
        ),
        _classifier("random_forest", random_forest, forests, cost=20, scaled=False, monotone=True),
        _classifier("extra_trees", extra_trees, forests, cost=15, monotone=True),
        _classifier(
            "gradient_boosting",
            fit_boosting,
            boosting,
            cost=10,
            scaled=False,
            stops_early=True,
            monotone=True,
        ),
        _classifier("additive", fit_additive, curves, cost=6, scaled=False, matrix="sparse", monotone=True),
        _classifier("scorecard", fit_scorecard, card, cost=6, scaled=False, matrix="raw", monotone=True),
        _classifier("knn", knn, voting, cost=3, weighted=False, max_rows=10_000),
        _classifier("tree", tree, pruning, cost=3, scaled=False, monotone=True),
    ]
