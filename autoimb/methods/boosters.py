"""The two libraries that can do the gradient boosting, behind the same two methods."""

import re
from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.methods.trees import Nodes, boosted, join_trees
from autoimb.scorers.fitted import Trees


@dataclass(frozen=True, kw_only=True)
class BoosterSettings:
    leaves: int
    min_leaf: int
    columns: float
    """The share of the columns that a tree may split on."""
    min_columns: int
    """However small that share, LightGBM gets so many columns."""
    penalty: float
    """L2, on the values of the leaves."""
    random_splits: bool
    bins: int
    """Per column."""
    binned_rows: int
    """LightGBM places its bins by so many rows of each class."""
    patience: int
    """`best_rounds` stops after so many rounds without a gain."""
    seed: int
    directions: Ints | None = None
    """Per column, the way in which the score may move with it, or 0."""


class LightGBMBooster:
    def __init__(self, X: Floats, y: Ints, weight: Floats, settings: BoosterSettings) -> None:
        import lightgbm

        self._patience = settings.patience
        self._params = {
            "objective": "binary",
            "num_leaves": settings.leaves,
            "min_data_in_leaf": settings.min_leaf,
            "feature_fraction": max(settings.columns, min(1, settings.min_columns / X.shape[1])),
            "lambda_l2": settings.penalty,
            "extra_trees": settings.random_splits,
            "seed": settings.seed,
            "max_bin": settings.bins,
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "num_threads": 1,
            "force_col_wise": True,
            "verbose": -1,
        }
        if settings.directions is not None:
            self._params["monotone_constraints"] = settings.directions.tolist()
        # Its own bins would ignore the class, and could not split off a tail that holds the rare one.
        bins = lightgbm.Dataset(X[_balanced(y, settings.binned_rows)], params=self._params)
        self._dataset = lightgbm.Dataset(X, y, bins, weight, params=self._params).construct()

    def best_rounds(self, train: Mask, stop_on: Mask, *, rate: float, max_rounds: int) -> int:
        """After how many rounds on the rows `train` the loss on the rows `stop_on` is least."""
        import lightgbm

        model = lightgbm.train(
            self._params | {"learning_rate": rate},
            self._dataset.subset(np.flatnonzero(train).tolist()),
            num_boost_round=max_rounds,
            valid_sets=[self._dataset.subset(np.flatnonzero(stop_on).tolist())],
            callbacks=[lightgbm.early_stopping(self._patience, verbose=False)],
            keep_training_booster=True,
        )
        return int(model.best_iteration)

    def fit(self, *, rate: float, rounds: int) -> Trees:
        import lightgbm

        params = self._params | {"learning_rate": rate}
        model = lightgbm.train(params, self._dataset, num_boost_round=rounds, keep_training_booster=True)
        return join_trees(_parse_trees(model.model_to_string()), bias=0.0)


def _balanced(y: Ints, most: int) -> Ints:
    """As many rows of each class, evenly spaced. Those of a small class come several times."""
    count = min(most, np.bincount(y).max())
    by_class = [np.flatnonzero(y == label) for label in np.unique(y)]
    return np.concatenate([rows[np.arange(count) * len(rows) // count] for rows in by_class])


def _parse_trees(text: str) -> list[Nodes]:
    """LightGBM's text has, for each tree, one line for each of these fields."""
    fields = ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
    lines_by_field = [re.findall(rf"^{field}=(.*)", text, re.MULTILINE) for field in fields]
    trees = []
    for lines in zip(*lines_by_field, strict=True):
        arrays = [np.array(line.split(), float) for line in lines]
        trees.append(_nodes(*arrays))
    return trees


def _nodes(columns: Floats, thresholds: Floats, left: Floats, right: Floats, leaf_values: Floats) -> Nodes:
    """LightGBM lists the splits apart from the leaves. Here the leaves follow the splits."""
    n_splits = len(columns)

    def padded(of_splits: Floats) -> Floats:
        return np.concatenate([of_splits, np.zeros(len(leaf_values))])

    def renumbered(children: Floats) -> Floats:
        # LightGBM writes leaf i as the child -i - 1.
        return np.where(children < 0, n_splits - children - 1, children)

    return Nodes(
        columns=padded(columns).astype(int),
        thresholds=padded(thresholds),
        left=padded(renumbered(left)).astype(int),
        right=padded(renumbered(right)).astype(int),
        values=np.concatenate([np.zeros(n_splits), leaf_values]),
    )


class HistogramBooster:
    """scikit-learn's booster, which is slower and has no random splits."""

    def __init__(self, X: Floats, y: Ints, weight: Floats, settings: BoosterSettings) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self._X = _snapped(X, y, n_quantiles=settings.bins // 2)
        self._y = y
        self._weight = weight
        self._patience = settings.patience
        self._model = HistGradientBoostingClassifier(
            max_leaf_nodes=settings.leaves,
            min_samples_leaf=settings.min_leaf,
            l2_regularization=settings.penalty,
            max_features=settings.columns,
            max_bins=settings.bins + 1,
            monotonic_cst=settings.directions,
            early_stopping=False,
            random_state=settings.seed,
        )

    def best_rounds(self, train: Mask, stop_on: Mask, *, rate: float, max_rounds: int) -> int:
        """By doubling the rounds, since scikit-learn takes rows to stop on only from version 1.7."""
        from sklearn.base import clone

        X_train, y_train, weight_train = self._rows(train)
        X_stop, y_stop, weight_stop = self._rows(stop_on)
        model = clone(self._model).set_params(learning_rate=rate, warm_start=True)
        rounds = 0
        best = 0
        while rounds < min(max_rounds, best + self._patience):
            rounds = min(max_rounds, 2 * max(self._patience, rounds))
            model.set_params(max_iter=rounds).fit(X_train, y_train, weight_train)
            stages = model.staged_decision_function(X_stop)
            losses = [_log_loss(scores.ravel(), y_stop, weight_stop) for scores in stages]
            best = 1 + int(np.argmin(losses))
        return best

    def fit(self, *, rate: float, rounds: int) -> Trees:
        model = self._model.set_params(learning_rate=rate, max_iter=rounds)
        model.fit(self._X, self._y, self._weight)
        # scikit-learn has no public view of these trees. A test holds them to its decision_function.
        return boosted([tree.nodes for (tree,) in model._predictors], model._baseline_prediction)

    def _rows(self, chosen: Mask) -> tuple[Floats, Ints, Floats]:
        return self._X[chosen], self._y[chosen], self._weight[chosen]


def _log_loss(scores: Floats, y: Ints, weight: Floats) -> float:
    return float(weight @ (np.logaddexp(0, scores) - y * scores))


def _snapped(X: Floats, y: Ints, n_quantiles: int) -> Floats:
    """Each value moved to the nearest of a few quantiles of either class.

    The booster then cuts halfway between those, so it reads new rows unsnapped, and it skips its own
    weighted binning, which takes ten times as long as the boosting.
    """
    ranks = np.linspace(0, 1, n_quantiles)
    quantiles = np.vstack([np.quantile(X[y == label], ranks, axis=0, method="nearest") for label in (0, 1)])
    snapped = np.empty_like(X, order="F")
    for column in range(X.shape[1]):
        values = np.unique(quantiles[:, column])
        midpoints = (values[1:] + values[:-1]) / 2
        snapped[:, column] = values[np.searchsorted(midpoints, X[:, column])]
    return snapped
