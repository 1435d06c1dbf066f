"""Names for array types, and counting within groups of equal items."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Rng = np.random.Generator


def turns(groups: Ints) -> Ints:
    """For each item, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    found = np.empty(len(groups), dtype=int)
    found[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return found


def equal_rows(X: Floats) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and each row's set."""
    # Adding 0.0 gives -0.0 the bytes of 0.0.
    whole = np.ascontiguousarray(X + 0.0).view(f"V{X.shape[1] * X.itemsize}").ravel()
    return np.unique(whole, return_index=True, return_inverse=True)[1:]
