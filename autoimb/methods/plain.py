"""Methods that need no neighbours."""

import numpy as np
from numpy.random import Generator

from autoimb.arrays import Floats, Ints
from autoimb.methods.rows import Rows, by_class, shortfall, surplus, with_minority, without
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Method, Sampler, Weighting
from autoimb.plugin.space import RATIO

_BATISTA = "Batista, Prati and Monard 2004"


def none(X: Floats, y: Ints, rng: Generator) -> Rows:
    """Leaves the data alone."""
    return X, y


def class_weight(X: Floats, y: Ints, rng: Generator, *, ratio: float) -> Floats:
    """Weights the minority rows up in the loss."""
    weight = np.where(y == 1, max(1.0, ratio * np.sum(y == 0) / np.sum(y == 1)), 1.0)
    return weight / weight.mean()


def random_under(X: Floats, y: Ints, rng: Generator, *, ratio: float) -> Rows:
    """Keeps a random subset of the majority."""
    return without(X, y, rng.choice(by_class(y)[1], surplus(y, ratio), replace=False))


def random_over(X: Floats, y: Ints, rng: Generator, *, ratio: float) -> Rows:
    """Adds copies of random minority rows."""
    return with_minority(X, y, X[rng.choice(by_class(y)[0], shortfall(y, ratio))])


@hookimpl
def autoimb_methods() -> list[Method]:
    return [
        Sampler("none", none, cost=0),
        Weighting("class_weight", class_weight, {"ratio": RATIO}, source="King and Zeng 2001", cost=0.01),
        Sampler("random_under", random_under, {"ratio": RATIO}, source=_BATISTA, cost=0.03),
        Sampler("random_over", random_over, {"ratio": RATIO}, source=_BATISTA, cost=0.05),
    ]
