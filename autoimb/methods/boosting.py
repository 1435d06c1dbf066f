"""Ensembles of boosted stumps on balanced subsets."""

import numpy as np
from numpy.random import Generator

from autoimb.arrays import Floats, Ints
from autoimb.methods.rows import balanced_subset, by_class
from autoimb.methods.stumps import Splits, adaboost, combine, say_of
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Ensemble, Method
from autoimb.plugin.space import Float, Int, Space
from autoimb.scorers.fitted import Stumps

_LIU = "Liu, Wu and Zhou 2009"
_SEIFFERT = "Seiffert, Khoshgoftaar, Van Hulse and Napolitano 2010"


def easy_ensemble(X: Floats, y: Ints, rng: Generator, *, n_subsets: int, n_rounds: int) -> Stumps:
    """Sums the weighted votes of AdaBoosts, each on the minority and as many random majority rows."""
    minority, majority = by_class(y)
    subsets = np.array([balanced_subset(rng, minority, majority) for _ in range(n_subsets)])
    return adaboost(X, y, subsets, n_rounds)


def balance_cascade(X: Floats, y: Ints, rng: Generator, *, n_stages: int, n_rounds: int) -> Stumps:
    """EasyEnsemble in sequence: majority rows that a stage gets right leave the pool."""
    minority, pool = by_class(y)
    share = min(1.0, len(minority) / len(pool)) ** (1 / max(1, n_stages - 1))
    stages, thresholds = [], []
    for _ in range(n_stages):
        stages.append(adaboost(X, y, balanced_subset(rng, minority, pool)[None], n_rounds))
        pool = rng.permutation(pool)  # so that tied scores fall at random
        scores = stages[-1].decision_function(X[pool])
        hardest = np.argsort(-scores, kind="stable")
        staying = max(1, round(share * len(pool)))
        thresholds.append(scores[hardest[staying - 1 : staying + 1]].mean())
        pool = pool[hardest[:staying]]
    return combine(stages, -sum(thresholds))


def rusboost(X: Floats, y: Ints, rng: Generator, *, n_rounds: int, learning_rate: float) -> Stumps:
    """AdaBoost that fits each round's stump to the minority and as many random majority rows."""
    minority, majority = by_class(y)
    sign = np.where(y == 1, 1.0, -1.0)
    weight = np.where(y == 1, 0.5 / len(minority), 0.5 / len(majority))
    rounds = []
    for _ in range(n_rounds):
        subset = balanced_subset(rng, minority, majority)
        drawn = weight[subset]
        drawn[len(minority) :] *= weight[majority].sum() / drawn[len(minority) :].sum()
        column, threshold, left, right = Splits.of(X, y, subset[None]).best(drawn[None])
        margin = np.where(X[:, column[0]] > threshold, right, left) * sign
        say = learning_rate * say_of(weight[margin < 0].sum(), len(y))
        rounds.append(Stumps(column, threshold, say * (right - left), float(say * left[0])))
        weight *= np.exp(-say * margin)
        weight /= weight.sum()
    return combine(rounds)


@hookimpl
def autoimb_methods() -> list[Method]:
    n_rounds = Int(5, 60, default=20, log=True)
    easy = {"n_subsets": Int(4, 30, default=10, log=True), "n_rounds": n_rounds}
    cascade = {"n_stages": Int(2, 10, default=4), "n_rounds": n_rounds}
    rus: Space = {
        "n_rounds": Int(10, 150, default=50, log=True),
        "learning_rate": Float(0.05, 1.0, default=0.5, log=True),
    }
    return [
        Ensemble("easy_ensemble", easy_ensemble, easy, source=_LIU, cost=7),
        Ensemble("balance_cascade", balance_cascade, cascade, source=_LIU, cost=5),
        Ensemble("rusboost", rusboost, rus, source=_SEIFFERT, cost=9),
    ]
