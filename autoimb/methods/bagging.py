"""Ensembles whose members each see a balanced draw of the rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from autoimb.arrays import Floats, Ints
from autoimb.methods.rows import balanced_subset, by_class
from autoimb.methods.trees import grow_forest
from autoimb.plugin.calls import score
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Ensemble, Method
from autoimb.plugin.space import RATIO, Choice, Float, Int, Space
from autoimb.scorers.fitted import Committee, Trees

Fit = Callable[[Floats, Ints], Any]

_HIDO = "Hido, Kashima and Takahashi 2009 (the exactly balanced form)"


def balanced_bagging(
    X: Floats, y: Ints, rng: Generator, *, fit: Fit, n_members: int, ratio: float
) -> Committee:
    """Averages copies of the classifier, each fitted to the minority and a random part of the majority."""
    minority, majority = by_class(y)
    subsets = (balanced_subset(rng, minority, majority, ratio) for _ in range(n_members))
    return Committee([fit(X[rows], y[rows]) for rows in subsets])


def self_paced(X: Floats, y: Ints, rng: Generator, *, fit: Fit, n_members: int, n_bins: int) -> Committee:
    """Balanced bagging whose later members draw more of the majority rows that the earlier found hard."""
    minority, majority = by_class(y)
    rows = balanced_subset(rng, minority, majority)
    members = [fit(X[rows], y[rows])]
    pool, total = X[majority], np.zeros(len(majority))
    for done in range(1, n_members):
        total += expit(score(members[-1], pool))
        chance = _draw_probabilities(total / done, n_bins, pace=np.tan(np.pi / 2 * done / n_members))
        rows = np.r_[minority, rng.choice(majority, len(rows) - len(minority), replace=False, p=chance)]
        members.append(fit(X[rows], y[rows]))
    return Committee(members)


def _draw_probabilities(hardness: Floats, n_bins: int, pace: float) -> Floats:
    """Gives each bin of hardness a share in proportion to 1 / (its mean hardness + pace)."""
    bins = np.digitize(hardness, np.linspace(hardness.min(), hardness.max(), n_bins + 1)[1:-1])
    chance = 1 / (np.bincount(bins, hardness) + pace * np.bincount(bins))[bins]
    return chance / chance.sum()


def balanced_forest(
    X: Floats, y: Ints, rng: Generator, *, ratio: float, trees: int, min_leaf: int, **more: Any
) -> Trees:
    """A forest in which each tree grows on a bootstrap of the minority and a like one of the majority."""
    minority, majority = by_class(y)
    size = round(len(minority) / max(ratio, len(minority) / len(majority)))
    bags = (np.r_[rng.choice(minority, len(minority)), rng.choice(majority, size)] for _ in range(trees))
    draws = (np.bincount(rows, minlength=len(y)) for rows in bags)
    return grow_forest(X, y, rng, draws, min_samples_leaf=min_leaf, **more)


@hookimpl
def autoimb_methods() -> list[Method]:
    n_members = Int(3, 20, default=10, log=True)
    forest: Space = {
        "ratio": RATIO,
        "trees": Int(30, 500, default=100, log=True),
        "min_leaf": Int(1, 10, default=1, log=True),
        "max_features": Float(0.05, 1.0, default=0.3, log=True),
        "splitter": Choice(("best", "random"), default="best"),
    }
    bagged, paced = {"ratio": RATIO}, {"n_bins": Int(2, 20, default=10)}
    wrapping = partial(Ensemble, cost=10, wraps=True)
    return [
        wrapping("balanced_bagging", balanced_bagging, {"n_members": n_members, **bagged}, source=_HIDO),
        wrapping("self_paced", self_paced, {"n_members": n_members, **paced}, source="Liu et al. 2020"),
        Ensemble("balanced_forest", balanced_forest, forest, source="Chen, Liaw and Breiman 2004", cost=20),
    ]
