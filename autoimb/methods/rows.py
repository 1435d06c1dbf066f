"""Counting, drawing and adding rows: the steps that methods share."""

import numpy as np
from numpy.random import Generator

from autoimb.arrays import Floats, Ints, Mask
from autoimb.plugin.space import Int

Rows = tuple[Floats, Ints]

K = Int(1, 15, default=5, below="n_minority", label="Neighbours, k")
"""Neighbours within the minority."""

CACHED_ROWS = 30_000
"""Up to here, one neighbour search of the whole table per fold is affordable."""
UNCACHED_ROWS = 8_000
"""Up to here, one in every trial is."""


def shortfall(y: Ints, ratio: float) -> int:
    """How many minority rows to add to reach `ratio`."""
    return max(0, round(ratio * int(np.sum(y == 0))) - int(np.sum(y == 1)))


def surplus(y: Ints, ratio: float) -> int:
    """How many majority rows to remove to reach `ratio`."""
    minority, majority = int(np.sum(y == 1)), int(np.sum(y == 0))
    return majority - max(1, round(minority / ratio)) if ratio * majority > minority else 0


def spread(rng: Generator, rows: Ints, n: int) -> Ints:
    """n draws that use each of `rows` equally often, to within one. None if there are no rows."""
    return rng.permutation(rows)[np.arange(n) % len(rows)] if len(rows) else rows


def balanced_subset(rng: Generator, minority: Ints, majority: Ints, ratio: float = 1.0) -> Ints:
    """All of `minority`, and a random part of `majority` that gives `ratio`."""
    size = round(len(minority) / max(ratio, len(minority) / len(majority)))
    return np.concatenate([minority, rng.choice(majority, size, replace=False)])


def by_class(y: Ints) -> tuple[Ints, Ints]:
    """The minority's row numbers, and the majority's."""
    return np.flatnonzero(y == 1), np.flatnonzero(y == 0)


def between(start: Floats, end: Floats, u: Floats) -> Floats:
    """start + u·(end − start), row by row."""
    new = end - start
    new *= u[:, None]
    new += start
    return new


def with_minority(X: Floats, y: Ints, *new: Floats) -> Rows:
    grown = np.concatenate([X, *new])
    return grown, np.concatenate([y, np.ones(len(grown) - len(y), y.dtype)])


def without(X: Floats, y: Ints, removed: Ints | Mask) -> Rows:
    kept = np.ones(len(y), dtype=bool)
    kept[removed] = False
    return X.compress(kept, axis=0), y[kept]
