"""Values as hashes, by which a model knows an ID without holding it. Saved models depend on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, hash_pair


def keys_of(columns: Sequence[Any]) -> Ints:
    """For each row, a hash of its values in these columns."""
    keys: Ints = np.ones(len(columns[0]), np.uint64)
    for values in columns:
        keys = hash_pair(keys, _canonical(values).view(np.uint64))
    # Without its last bits a hash cannot be turned back into an ID.
    return keys >> np.uint64(16)


def _canonical(values: Any) -> Floats:
    """Equal bytes for all gaps, for both zeros, and for a fraction that two parsers round differently."""
    if values.dtype.kind != "f":
        return np.asarray(values, float)
    values = np.fmin(values + 0.0, np.finfo(float).max)
    fractions = values != np.floor(values)
    values[fractions] = values[fractions].astype(np.float32)
    return np.asarray(values)
