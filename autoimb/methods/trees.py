"""Growing trees with scikit-learn, and keeping only their nodes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.scorers.fitted import Trees

Nodes = tuple[Ints, Floats, Ints, Ints, Floats]
"""One tree: each node's column, threshold, left and right child, and value. A leaf's children are below 1."""


def grow_forest(X: Floats, y: Ints, rng: np.random.Generator, draws: Iterable[Any], **options: Any) -> Trees:
    """One tree for each vector of row weights in `draws`. A weight of zero leaves the row out.

    It skips the checks per tree, which dominate the time of scikit-learn's forests on small tables.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    X, target = np.asfortranarray(X, dtype=np.float32), y.astype(float)
    # On labels 0 and 1 squared error ranks splits as Gini does, and the regressor skips encoding them.
    grower = DecisionTreeRegressor(random_state=np.random.RandomState(rng.integers(2**31)), **options)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        trees = [grower.fit(X, target, draw.astype(float), check_input=False).tree_ for draw in draws]
    return join_trees([(t.feature, t.threshold, t.children_left, t.children_right, t.value) for t in trees])


def boosted(nodes: Sequence[Any], bias: Any) -> Trees:
    """From the node records of scikit-learn's histogram boosting."""
    fields = ("feature_idx", "num_threshold", "left", "right", "value")
    return join_trees([tuple(tree[field] for field in fields) for tree in nodes], bias.item())


def join_trees(trees: Sequence[Nodes], bias: float | None = None) -> Trees:
    columns, thresholds, left, right, values = map(np.concatenate, zip(*trees, strict=True))
    sizes = np.array([len(tree[0]) for tree in trees])
    roots, leaf = np.cumsum(sizes) - sizes, left < 1
    children = np.column_stack([left, right]).astype(int) + np.repeat(roots, sizes)[:, None]
    children[leaf] = np.flatnonzero(leaf)[:, None]
    return Trees(
        roots,
        np.where(leaf, 0, columns).astype(np.int32),
        thresholds,
        children.astype(np.int32),
        values.ravel(),
        bias,
    )
