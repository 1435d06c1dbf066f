"""Counting, drawing and adding rows: the steps that methods share."""

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.plugin.space import Int

LabelledRows = tuple[Floats, Ints]
"""X and y."""

MINORITY_K = Int(1, 15, default=5, below="n_minority", label="Neighbours, k")
"""The parameter k, for neighbours within the minority."""

CACHED_ROWS = 30_000
"""Up to so many rows, it is affordable to search the whole table for neighbours once per fold."""
UNCACHED_ROWS = 8_000
"""Up to so many rows, it is affordable to do so in every trial."""


def shortfall(y: Ints, ratio: float) -> int:
    """How many minority rows to add to reach `ratio`."""
    n_minority, n_majority = class_sizes(y)
    return max(0, round(ratio * n_majority) - n_minority)


def surplus(y: Ints, ratio: float) -> int:
    """How many majority rows to remove to reach `ratio`."""
    n_minority, n_majority = class_sizes(y)
    if n_minority >= ratio * n_majority:
        return 0
    return n_majority - max(1, round(n_minority / ratio))


def spread(rng: Rng, rows: Ints, n: int) -> Ints:
    """n draws that use each of `rows` equally often, to within one. No draws if there are no rows."""
    if not len(rows):
        return rows
    return rng.permutation(rows)[np.arange(n) % len(rows)]


def balanced_subset(rng: Rng, minority: Ints, majority: Ints, ratio: float = 1.0) -> Ints:
    """All of `minority`, and a random part of `majority` that gives `ratio`."""
    size = majority_size(len(minority), len(majority), ratio)
    return np.concatenate([minority, rng.choice(majority, size, replace=False)])


def majority_size(n_minority: int, n_majority: int, ratio: float) -> int:
    """How many majority rows give `ratio`, or all of them if there are too few."""
    return round(n_minority / max(ratio, n_minority / n_majority))


def class_sizes(y: Ints) -> tuple[int, int]:
    """The minority's, and the majority's."""
    return int(np.sum(y == 1)), int(np.sum(y == 0))


def by_class(y: Ints) -> tuple[Ints, Ints]:
    """The minority's row numbers, and the majority's."""
    return np.flatnonzero(y == 1), np.flatnonzero(y == 0)


def between(start: Floats, end: Floats, u: Floats) -> Floats:
    """start + u·(end − start), row by row."""
    new = end - start
    new *= u[:, None]
    new += start
    return new


def with_minority(X: Floats, y: Ints, *new: Floats) -> LabelledRows:
    grown = np.concatenate([X, *new])
    return grown, np.concatenate([y, np.ones(len(grown) - len(y), y.dtype)])


def without(X: Floats, y: Ints, removed: Ints | Mask) -> LabelledRows:
    kept = np.ones(len(y), dtype=bool)
    kept[removed] = False
    return X.compress(kept, axis=0), y[kept]
