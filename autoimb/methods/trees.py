"""A forest of scikit-learn's trees, without the per-tree checks that dominate its time on small tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from autoimb.arrays import Floats, Ints


@dataclass
class Forest:
    """Part of the stored model format: keep its name and fields."""

    trees: list[Any]

    def predict_proba(self, X: Floats) -> Floats:
        X = np.ascontiguousarray(X, dtype=np.float32)
        p = sum(tree.predict(X).ravel() for tree in self.trees) / len(self.trees)
        return np.column_stack([1 - p, p])


def grow_forest(
    X: Floats,
    y: Ints,
    rng: np.random.Generator,
    draws: Iterable[Floats | Ints],
    *,
    splitter: str,
    min_leaf: int,
    max_features: float | str,
) -> Forest:
    """One tree for each vector of row weights in `draws`. A weight of zero leaves the row out."""
    X, target = np.asfortranarray(X, dtype=np.float32), y.astype(float)
    # On labels 0 and 1 squared error ranks splits as Gini does, and the regressor skips encoding them.
    grower = DecisionTreeRegressor(
        splitter=splitter,
        min_samples_leaf=min_leaf,
        max_features=max_features,
        random_state=np.random.RandomState(rng.integers(2**31)),
    )
    with config_context(skip_parameter_validation=True, assume_finite=True):
        return Forest([grower.fit(X, target, draw.astype(float), check_input=False).tree_ for draw in draws])
