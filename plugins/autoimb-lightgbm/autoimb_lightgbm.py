"""LightGBM for autoimb, as boosting and as a forest."""

from collections import OrderedDict

from lightgbm import Booster, LGBMClassifier

import autoimb
from autoimb import Classifier, Float, Int

SOURCE = "Ke et al., LightGBM: A Highly Efficient Gradient Boosting Decision Tree, 2017"
STORES = [LGBMClassifier, Booster, OrderedDict]


def boosting(X, y, rng, *, rounds, rate, leaves, min_leaf, columns, directions=None):
    """Gradient-boosted trees."""
    return _model(y, rng, rounds, leaves, min_leaf, columns, directions, learning_rate=rate, reg_lambda=1.0)


def forest(X, y, rng, *, trees, leaves, min_leaf, columns, directions=None):
    """A random forest of histogram trees."""
    # 0.632 is the share of distinct rows in a bootstrap sample.
    return _model(
        y,
        rng,
        trees,
        leaves,
        min_leaf,
        columns,
        directions,
        boosting_type="rf",
        subsample=0.632,
        subsample_freq=1,
    )


def _model(y, rng, trees, leaves, min_leaf, columns, directions, **more):
    if directions is not None:
        more["monotone_constraints"] = directions.tolist()
    return LGBMClassifier(
        n_estimators=trees,
        num_leaves=leaves,
        # An undersampled fold can be so small that the asked leaf size would allow no split.
        min_child_samples=min(min_leaf, max(1, len(y) // 10)),
        feature_fraction_bynode=columns,
        max_bin=63,
        # The search already has a process per core.
        n_jobs=1,
        deterministic=True,
        force_col_wise=True,
        random_state=int(rng.integers(2**31)),
        verbose=-1,
        **more,
    )


@autoimb.hookimpl
def autoimb_methods():
    columns = Float(0.2, 1, default=0.5)
    boosting_space = {
        "rounds": Int(30, 300, default=80, log=True),
        "rate": Float(0.02, 0.3, default=0.1, log=True),
        "leaves": Int(3, 63, default=8, log=True),
        "min_leaf": Int(3, 50, default=15, log=True),
        "columns": columns,
    }
    forest_space = {
        "trees": Int(30, 200, default=60, log=True),
        "leaves": Int(8, 255, default=63, log=True),
        "min_leaf": Int(1, 20, default=3, log=True),
        "columns": columns,
    }
    return [
        Classifier("lightgbm", boosting, boosting_space, source=SOURCE, cost=8, stores=STORES, monotone=True),
        Classifier(
            "lightgbm_forest", forest, forest_space, source=SOURCE, cost=12, stores=STORES, monotone=True
        ),
    ]
