"""The built-in classifiers. Each function returns something with a `fit` that gives the fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from autoimb.arrays import Floats, Ints
from autoimb.methods.gaussians import Gaussians, fit_gaussians
from autoimb.methods.landmarks import Landmarks, fit_landmarks
from autoimb.methods.trees import Forest, grow_forest
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Classifier
from autoimb.plugin.space import Choice, Float, Int, Space

_BINS = 64


@dataclass(frozen=True)
class _Recipe:
    """An unfitted classifier made of a function, which keeps helper classes out of saved models."""

    build: Callable[[Floats, Ints, Floats], Any]

    def fit(self, X: Floats, y: Ints, sample_weight: Floats | None = None) -> Any:
        return self.build(X, y, np.ones(len(y)) if sample_weight is None else sample_weight)


def logistic(X: Floats, y: Ints, rng: np.random.Generator, *, C: float) -> Any:
    # Newton's method needs few steps, but each is cubic in the number of columns.
    return LogisticRegression(C=C, solver="newton-cholesky" if X.shape[1] <= 100 else "lbfgs", max_iter=200)


def svm(X: Floats, y: Ints, rng: np.random.Generator, *, C: float, gamma: float) -> Any:
    # As a multiple of scikit-learn's gamma="scale", one range suits every table.
    return SVC(C=C, gamma=gamma / (X.shape[1] * float(X.var()) or 1.0), tol=0.01)


def kernel_ridge(X: Floats, y: Ints, rng: np.random.Generator, *, kernel: str, C: float, gamma: float) -> Any:
    return _Recipe(lambda X, y, weight: fit_landmarks(X, y, weight, rng, kernel=kernel, C=C, gamma=gamma))


def discriminant(X: Floats, y: Ints, rng: np.random.Generator, *, pooling: float, shrinkage: float) -> Any:
    return _Recipe(lambda X, y, weight: fit_gaussians(X, y, weight, pooling=pooling, shrinkage=shrinkage))


def random_forest(
    X: Floats, y: Ints, rng: np.random.Generator, *, trees: int, min_leaf: int, columns: float
) -> Any:
    def build(X: Floats, y: Ints, weight: Floats) -> Forest:
        draws = (rng.multinomial(len(y), weight / weight.sum()) for _ in range(trees))
        return grow_forest(
            X, y, rng, draws, splitter="best", min_leaf=min_leaf, max_features=_share(X, columns)
        )

    return _Recipe(build)


def extra_trees(
    X: Floats, y: Ints, rng: np.random.Generator, *, trees: int, min_leaf: int, columns: float
) -> Any:
    def build(X: Floats, y: Ints, weight: Floats) -> Forest:
        draws = [weight] * trees
        return grow_forest(
            X, y, rng, draws, splitter="random", min_leaf=min_leaf, max_features=_share(X, columns)
        )

    return _Recipe(build)


def gradient_boosting(
    X: Floats, y: Ints, rng: np.random.Generator, *, rounds: int, rate: float, leaves: int, min_leaf: int
) -> Any:
    model = HistGradientBoostingClassifier(
        max_iter=rounds,
        learning_rate=rate,
        max_leaf_nodes=leaves,
        min_samples_leaf=min(min_leaf, max(1, len(y) // 10)),
        l2_regularization=1.0,
        max_features=0.5,
        max_bins=_BINS,
        early_stopping=False,
        random_state=_seed(rng),
    )
    return _Recipe(lambda X, y, weight: model.fit(_snap(X, y), y, weight))


def knn(X: Floats, y: Ints, rng: np.random.Generator, *, neighbors: int, votes: str) -> Any:
    return KNeighborsClassifier(min(neighbors, len(y)), weights=votes)


def tree(X: Floats, y: Ints, rng: np.random.Generator, *, depth: int, min_leaf: int) -> Any:
    return DecisionTreeClassifier(max_depth=depth, min_samples_leaf=min_leaf, random_state=_seed(rng))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _share(X: Floats, multiple: float) -> float:
    """`multiple` times the square root of the number of columns, as a share of them."""
    return min(1.0, max(1, round(multiple * X.shape[1] ** 0.5)) / X.shape[1] + 1e-9)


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


_KERNEL = {"C": Float(0.03, 100, default=1.0, log=True), "gamma": Float(0.02, 5, default=1.0, log=True)}
_FOREST: Space = {
    "trees": Int(30, 100, default=50, log=True),
    "min_leaf": Int(1, 20, default=3, log=True),
    "columns": Float(0.5, 2, default=1.0, log=True),
}


@hookimpl
def autoimb_methods() -> list[Classifier]:
    return [
        Classifier("logistic", logistic, {"C": Float(0.003, 300, default=1.0, log=True)}),
        Classifier(
            "discriminant",
            discriminant,
            {"pooling": Float(0, 1, default=0.6), "shrinkage": Float(0.001, 0.9, default=0.02, log=True)},
            source="Friedman 1989",
            cost=1.1,
            starts=[{"pooling": 1.0}],
            stores=[Gaussians],
        ),
        Classifier("svm", svm, _KERNEL, cost=12, max_rows=5_000, starts=[{"C": 5.0, "gamma": 0.2}]),
        Classifier(
            "kernel_ridge",
            kernel_ridge,
            {"kernel": Choice(["exponential", "gaussian"], default="exponential"), **_KERNEL},
            cost=5,
            starts=[{"kernel": "gaussian", "gamma": 0.5}],
            stores=[Landmarks],
        ),
        Classifier("random_forest", random_forest, _FOREST, cost=20, scaled=False, stores=[Forest]),
        Classifier("extra_trees", extra_trees, _FOREST, cost=15, stores=[Forest]),
        Classifier(
            "gradient_boosting",
            gradient_boosting,
            {
                "rounds": Int(30, 120, default=60, log=True),
                "rate": Float(0.03, 0.3, default=0.12, log=True),
                "leaves": Int(3, 24, default=8, log=True),
                "min_leaf": Int(3, 50, default=15, log=True),
            },
            cost=20,
            scaled=False,
        ),
        Classifier(
            "knn",
            knn,
            {
                "neighbors": Int(3, 60, default=15, log=True),
                "votes": Choice(["uniform", "distance"], default="distance"),
            },
            cost=3,
            weighted=False,
            max_rows=10_000,
        ),
        Classifier(
            "tree",
            tree,
            {"depth": Int(2, 12, default=5), "min_leaf": Int(1, 40, default=5, log=True)},
            cost=3,
            scaled=False,
        ),
    ]
