"""Growing trees with scikit-learn, and keeping only their nodes."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.scorers.fitted import Trees


class Nodes(NamedTuple):
    """One tree, with an entry for each node. The root is node 0, and a leaf's children are below 1."""

    columns: Ints
    thresholds: Floats
    left: Ints
    right: Ints
    values: Floats


def grow_forest(X: Floats, y: Ints, rng: Rng, weights: Iterable[Floats | Ints], **options: Any) -> Trees:
    """One tree for each vector of row weights. A weight of zero leaves the row out.

    It skips the checks per tree, which dominate the time of scikit-learn's forests on small tables.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    X = np.asfortranarray(X, dtype=np.float32)
    target = y.astype(float)
    # On labels 0 and 1 squared error ranks splits as Gini does, and the regressor skips encoding them.
    grower = DecisionTreeRegressor(random_state=np.random.RandomState(rng.integers(2**31)), **options)
    trees = []
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for weight in weights:
            tree = grower.fit(X, target, weight.astype(float), check_input=False).tree_
            trees.append(
                Nodes(tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value)
            )
    return join_trees(trees)


def boosted(records: Sequence[Any], bias: Any) -> Trees:
    """From the node records of scikit-learn's histogram boosting."""
    trees = [
        Nodes(nodes["feature_idx"], nodes["num_threshold"], nodes["left"], nodes["right"], nodes["value"])
        for nodes in records
    ]
    return join_trees(trees, bias.item())


def join_trees(trees: Sequence[Nodes], bias: float | None = None) -> Trees:
    """Numbers the nodes of all the trees in one sequence."""
    nodes = Nodes(*(np.concatenate(field) for field in zip(*trees, strict=True)))
    sizes = np.array([len(columns) for columns, *_ in trees])
    roots = np.cumsum(sizes) - sizes
    is_leaf = nodes.left < 1
    children = np.column_stack([nodes.left, nodes.right]).astype(int) + np.repeat(roots, sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    return Trees(
        roots=roots,
        columns=np.where(is_leaf, 0, nodes.columns).astype(np.int32),
        thresholds=nodes.thresholds,
        children=children.astype(np.int32),
        values=nodes.values.ravel(),
        bias=bias,
    )
