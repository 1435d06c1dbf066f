"""Names for array types, and counting within groups of equal items."""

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


def sigmoid(x: Floats) -> Floats:
    """SciPy's `expit`, through NumPy's exponential, which is several times as quick."""
    return np.asarray(1 / (1 + np.exp(np.minimum(-x, 700))))


def slices(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, length, step)]


def turns(groups: Ints) -> Ints:
    """For each item, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    found = np.empty(len(groups), dtype=int)
    found[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return found


def equal_rows(X: Floats) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and each row's set. Sets are numbered as they first appear."""
    import pyarrow as pa

    # Adding 0.0 gives -0.0 the bytes of 0.0.
    cells = pa.py_buffer(np.ascontiguousarray(X + 0.0))
    whole = pa.Array.from_buffers(pa.binary(X.shape[1] * X.itemsize), len(X), [None, cells])
    sets = whole.dictionary_encode().indices.to_numpy().astype(int)
    return np.flatnonzero(np.diff(np.maximum.accumulate(sets), prepend=-1)), sets


def mixed(first: Ints, second: Ints) -> Ints:
    """A hash of two unsigned 64-bit numbers (SplitMix64). Saved models depend on it."""
    z = first * np.uint64(0x9E3779B97F4A7C15) + second
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> np.uint64(31)))


def thinned(y: Ints, weight: Floats, most: int) -> tuple[Ints, Floats]:
    """Up to so many evenly spaced rows of each class, and weights that keep each class's total."""
    members = (np.flatnonzero(y == c) for c in range(y.max() + 1))
    rows = np.concatenate([own[:: 1 + len(own) // most] for own in members])
    return rows, weight[rows] * np.bincount(y, weight)[y[rows]] / np.bincount(y[rows], weight[rows])[y[rows]]


def within_class(y: Ints, weight: Floats) -> Floats:
    """Each weight over the mean weight of its class."""
    return np.asarray(weight * np.bincount(y)[y] / np.bincount(y, weight)[y])


def remembered(make: Callable[[Any], Made]) -> Callable[[Any], Made]:
    """For what is worked out from a fitted part. It lives as long as that, and is never stored."""
    kept = WeakKeyDictionary[Any, Made]()
    return lambda part: kept[part] if part in kept else kept.setdefault(part, make(part))
