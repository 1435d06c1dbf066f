"""Ensembles of boosted stumps on balanced subsets."""

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.methods.rows import balanced_subset, by_class
from autoimb.methods.stumps import SortedSubsets, adaboost, combine, vote_weight
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Ensemble, Method
from autoimb.plugin.space import Float, Int, Space
from autoimb.scorers.fitted import Stumps

_LIU = "Liu, Wu and Zhou 2009"
_SEIFFERT = "Seiffert, Khoshgoftaar, Van Hulse and Napolitano 2010"


def easy_ensemble(
    X: Floats, y: Ints, rng: Rng, *, n_subsets: int, n_rounds: int, directions: Ints | None = None
) -> Stumps:
    """Sums the weighted votes of AdaBoosts, each on the minority and as many random majority rows."""
    minority, majority = by_class(y)
    subsets = np.array([balanced_subset(rng, minority, majority) for _ in range(n_subsets)])
    return adaboost(X, y, subsets, n_rounds, directions)


def balance_cascade(
    X: Floats, y: Ints, rng: Rng, *, n_stages: int, n_rounds: int, directions: Ints | None = None
) -> Stumps:
    """EasyEnsemble in sequence: majority rows that a stage gets right leave the pool."""
    minority, pool = by_class(y)
    # At this rate, the pool is as small as the minority by the last stage.
    staying_share = min(1.0, len(minority) / len(pool)) ** (1 / max(1, n_stages - 1))
    stages = []
    thresholds = []
    for _ in range(n_stages):
        subset = balanced_subset(rng, minority, pool)
        stage = adaboost(X, y, subset[None], n_rounds, directions)
        stages.append(stage)

        pool = rng.permutation(pool)  # so that tied scores fall at random
        scores = stage.decision_function(X[pool])
        hardest_first = np.argsort(-scores, kind="stable")
        n_staying = max(1, round(staying_share * len(pool)))
        # Halfway between the last row that stays and the first that leaves.
        thresholds.append(scores[hardest_first[n_staying - 1 : n_staying + 1]].mean())
        pool = pool[hardest_first[:n_staying]]
    return combine(stages, shift=-sum(thresholds))


def rusboost(
    X: Floats, y: Ints, rng: Rng, *, n_rounds: int, learning_rate: float, directions: Ints | None = None
) -> Stumps:
    """AdaBoost that fits each round's stump to the minority and as many random majority rows."""
    minority, majority = by_class(y)
    sign = np.where(y == 1, 1.0, -1.0)
    weight = np.where(y == 1, 0.5 / len(minority), 0.5 / len(majority))
    rounds = []
    for _ in range(n_rounds):
        subset = balanced_subset(rng, minority, majority)
        # The drawn majority rows carry the weight of the whole majority.
        subset_weight = weight[subset]
        drawn = slice(len(minority), None)
        subset_weight[drawn] *= weight[majority].sum() / subset_weight[drawn].sum()
        stump = SortedSubsets.of(X, y, subset[None]).best_stumps(subset_weight[None], directions)

        margin = stump.votes(X[:, stump.column].T)[0] * sign
        alpha = learning_rate * vote_weight(weight[margin < 0].sum(), len(y))
        rounds.append(stump.weighted(np.atleast_1d(alpha)))
        weight *= np.exp(-alpha * margin)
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
        Ensemble("easy_ensemble", easy_ensemble, easy, source=_LIU, cost=7, monotone=True),
        Ensemble("balance_cascade", balance_cascade, cascade, source=_LIU, cost=5, monotone=True),
        Ensemble("rusboost", rusboost, rus, source=_SEIFFERT, cost=9, monotone=True),
    ]
