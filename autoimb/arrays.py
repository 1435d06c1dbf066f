"""Names for array types, and the small functions on arrays that several layers need."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Rng = np.random.Generator
Made = TypeVar("Made")

_LARGEST_EXPONENT = 700
"""The exponential overflows a little above this."""


def sigmoid(x: Floats) -> Floats:
    """SciPy's `expit`, through NumPy's exponential, which is several times as quick."""
    return np.asarray(1 / (1 + np.exp(np.minimum(-x, _LARGEST_EXPONENT))))


def slices(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, length, step)]


def cumcount(groups: Ints) -> Ints:
    """For each item, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    in_order = groups[order]
    group_starts = np.searchsorted(in_order, in_order)
    earlier = np.empty(len(groups), dtype=int)
    earlier[order] = np.arange(len(groups)) - group_starts
    return earlier


def equal_rows(X: Floats) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and each row's set. Sets are numbered as they first appear."""
    import pyarrow as pa

    # Adding 0.0 gives -0.0 the bytes of 0.0.
    cells = pa.py_buffer(np.ascontiguousarray(X + 0.0))
    row_type = pa.binary(X.shape[1] * X.itemsize)
    rows_as_bytes = pa.Array.from_buffers(row_type, len(X), [None, cells])
    sets = rows_as_bytes.dictionary_encode().indices.to_numpy().astype(int)
    # A set's first row is the one at which the highest number so far goes up.
    highest_so_far = np.maximum.accumulate(sets)
    first_rows = np.flatnonzero(np.diff(highest_so_far, prepend=-1))
    return first_rows, sets


def hash_pair(first: Ints, second: Ints) -> Ints:
    """A hash of two unsigned 64-bit numbers (SplitMix64). Saved models depend on it."""
    z = first * np.uint64(0x9E3779B97F4A7C15) + second
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> np.uint64(31)))


def stratified_subsample(y: Ints, weight: Floats, most: int) -> tuple[Ints, Floats]:
    """Up to so many evenly spaced rows of each class, and weights that keep each class's total."""
    rows_by_class = []
    for label in range(y.max() + 1):
        members = np.flatnonzero(y == label)
        step = 1 + len(members) // most
        rows_by_class.append(members[::step])
    rows = np.concatenate(rows_by_class)
    labels = y[rows]
    class_total = np.bincount(y, weight)
    kept_total = np.bincount(labels, weight[rows])
    return rows, weight[rows] * class_total[labels] / kept_total[labels]


def relative_to_class_mean(y: Ints, weight: Floats) -> Floats:
    """Each weight over the mean weight of its class."""
    class_size = np.bincount(y)
    class_total = np.bincount(y, weight)
    return np.asarray(weight * class_size[y] / class_total[y])


def weakly_cached(make: Callable[[Any], Made]) -> Callable[[Any], Made]:
    """Caches a function of a fitted part. Each result lives as long as its part, and is never saved."""
    cache = WeakKeyDictionary[Any, Made]()

    def cached(part: Any) -> Made:
        if part in cache:
            return cache[part]
        # If two threads get here at once, both use the result of the first.
        return cache.setdefault(part, make(part))

    return cached
