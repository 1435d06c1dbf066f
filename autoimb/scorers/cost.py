"""How long a fitted classifier takes to score a row, reckoned from its size.

A measured time would differ from run to run, and so would the blend that weighs it. The figures are
nanoseconds on one core of the machine of docs/benchmarks.md, and only their proportions matter.
"""

from typing import Any

import numpy as np

from autoimb.scorers.fitted import (
    Additive,
    Committee,
    Gaussians,
    Kernel,
    Linear,
    Neighbours,
    Points,
    Stumps,
    Trees,
)
from autoimb.scorers.sieve import Sieve

_OF_A_PLUGIN = 500.0
"""Its size says nothing, so it counts as a booster of the usual size."""
_SEARCH = 35.0
"""Finding a value's place among a column's knots, cuts or thresholds."""


def nanoseconds(model: Any) -> float:
    match model:
        case Linear():
            return 0.3 * len(model.coefficients)
        case Additive():
            return 100 + _SEARCH * len(model.columns)
        case Points() | Stumps():
            return _SEARCH * len(np.unique(model.columns))
        case Gaussians():
            return sum(4 * len(each) + 0.03 * each.size for each in model.whitening)
        case Kernel():
            return len(model.rows) * (2.2 + 0.025 * model.rows.shape[1])
        case Neighbours():
            return len(model.rows) * (1 + 0.02 * model.rows.shape[1]) + 100 * model.k
        case Trees():
            return _of_trees(model)
        case Committee():
            return sum(map(nanoseconds, model.members))
    return _OF_A_PLUGIN


def _of_trees(trees: Trees) -> float:
    nodes = len(trees.values)
    if Sieve.takes(trees):
        return 0.07 * nodes + 0.3 * len(trees.roots) + 2.5 * len(np.unique(trees.columns))
    return float(6 * len(trees.roots) * np.log2(1 + nodes / len(trees.roots)))
