"""Methods that need no neighbours."""

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.methods.rows import (
    LabelledRows,
    by_class,
    class_sizes,
    shortfall,
    surplus,
    with_minority,
    without,
)
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Method, Sampler, Weighting
from autoimb.plugin.space import RATIO

_BATISTA = "Batista, Prati and Monard 2004"


def none(X: Floats, y: Ints, rng: Rng) -> LabelledRows:
    """Leaves the data alone."""
    return X, y


def class_weight(X: Floats, y: Ints, rng: Rng, *, ratio: float) -> Floats:
    """Weights the minority rows up in the loss."""
    n_minority, n_majority = class_sizes(y)
    weight = np.where(y == 1, max(1.0, ratio * n_majority / n_minority), 1.0)
    return weight / weight.mean()


def random_under(X: Floats, y: Ints, rng: Rng, *, ratio: float) -> LabelledRows:
    """Keeps a random subset of the majority."""
    _, majority = by_class(y)
    return without(X, y, rng.choice(majority, surplus(y, ratio), replace=False))


def random_over(X: Floats, y: Ints, rng: Rng, *, ratio: float) -> LabelledRows:
    """Adds copies of random minority rows."""
    minority, _ = by_class(y)
    return with_minority(X, y, X[rng.choice(minority, shortfall(y, ratio))])


@hookimpl
def autoimb_methods() -> list[Method]:
    return [
        Sampler("none", none, cost=0),
        Weighting("class_weight", class_weight, {"ratio": RATIO}, source="King and Zeng 2001", cost=0.01),
        Sampler("random_under", random_under, {"ratio": RATIO}, source=_BATISTA, cost=0.03),
        Sampler("random_over", random_over, {"ratio": RATIO}, source=_BATISTA, cost=0.05),
    ]
