"""Ensembles whose members each see a balanced draw of the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from autoimb.arrays import Floats, Ints, Rng
from autoimb.methods.rows import balanced_subset, by_class, majority_size
from autoimb.methods.trees import grow_forest
from autoimb.plugin.calls import score
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Ensemble, Method
from autoimb.plugin.space import RATIO, Choice, Float, Int, Space
from autoimb.scorers.fitted import Committee, Trees

Fit = Callable[[Floats, Ints], Any]

_HIDO = "Hido, Kashima and Takahashi 2009 (the exactly balanced form)"


def balanced_bagging(X: Floats, y: Ints, rng: Rng, *, fit: Fit, n_members: int, ratio: float) -> Committee:
    """Averages copies of the classifier, each fitted to the minority and a random part of the majority."""
    minority, majority = by_class(y)
    subsets = (balanced_subset(rng, minority, majority, ratio) for _ in range(n_members))
    return Committee([fit(X[rows], y[rows]) for rows in subsets])


def self_paced(X: Floats, y: Ints, rng: Rng, *, fit: Fit, n_members: int, n_bins: int) -> Committee:
    """Balanced bagging whose later members draw more of the majority rows that the earlier found hard."""
    minority, majority = by_class(y)
    rows = balanced_subset(rng, minority, majority)
    members = [fit(X[rows], y[rows])]
    n_drawn = len(rows) - len(minority)
    X_majority = X[majority]
    summed_probability = np.zeros(len(majority))
    for n_fitted in range(1, n_members):
        summed_probability += expit(score(members[-1], X_majority))
        hardness = summed_probability / n_fitted
        pace = np.tan(np.pi / 2 * n_fitted / n_members)
        chances = _draw_probabilities(hardness, n_bins, pace)
        rows = np.r_[minority, rng.choice(majority, n_drawn, replace=False, p=chances)]
        members.append(fit(X[rows], y[rows]))
    return Committee(members)


def _draw_probabilities(hardness: Floats, n_bins: int, pace: float) -> Floats:
    """Gives each bin of hardness a share in proportion to 1 / (its mean hardness + pace)."""
    inner_edges = np.linspace(hardness.min(), hardness.max(), n_bins + 1)[1:-1]
    bins = np.digitize(hardness, inner_edges)
    # A bin's rows divide its share, so each gets 1 / (the bin's size × (its mean hardness + pace)).
    divisor = np.bincount(bins, hardness) + pace * np.bincount(bins)
    chances = 1 / divisor[bins]
    return chances / chances.sum()


def balanced_forest(
    X: Floats,
    y: Ints,
    rng: Rng,
    *,
    ratio: float,
    trees: int,
    min_leaf: int,
    max_features: float,
    splitter: str,
    directions: Ints | None = None,
) -> Trees:
    """A forest in which each tree grows on a bootstrap of the minority and a like one of the majority."""
    minority, majority = by_class(y)
    n_drawn = majority_size(len(minority), len(majority), ratio)

    def bootstrap_counts() -> Ints:
        rows = np.r_[rng.choice(minority, len(minority)), rng.choice(majority, n_drawn)]
        return np.bincount(rows, minlength=len(y))

    weights = (bootstrap_counts() for _ in range(trees))
    return grow_forest(
        X,
        y,
        rng,
        weights,
        min_samples_leaf=min_leaf,
        max_features=max_features,
        splitter=splitter,
        monotonic_cst=directions,
    )


@hookimpl
def autoimb_methods() -> list[Method]:
    n_members = Int(3, 20, default=10, log=True)
    bagged: Space = {"n_members": n_members, "ratio": RATIO}
    paced: Space = {"n_members": n_members, "n_bins": Int(2, 20, default=10)}
    forest: Space = {
        "ratio": RATIO,
        "trees": Int(30, 500, default=100, log=True),
        "min_leaf": Int(1, 10, default=1, log=True),
        "max_features": Float(0.05, 1.0, default=0.3, log=True),
        "splitter": Choice(("best", "random"), default="best"),
    }
    return [
        Ensemble(
            "balanced_bagging", balanced_bagging, bagged, source=_HIDO, cost=10, wraps=True, monotone=True
        ),
        Ensemble(
            "self_paced", self_paced, paced, source="Liu et al. 2020", cost=10, wraps=True, monotone=True
        ),
        Ensemble(
            "balanced_forest",
            balanced_forest,
            forest,
            source="Chen, Liaw and Breiman 2004",
            cost=20,
            monotone=True,
        ),
    ]
