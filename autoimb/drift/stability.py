"""The population stability index (PSI) of each column."""

import numpy as np

from autoimb.arrays import Floats, Mask
from autoimb.drift.profile import EMPTY, STEPS

_LEAST_SHARE = 1e-4
"""A bin counts as holding at least this, since an empty one would make the index infinite."""


def psi(now: Floats, was: Floats) -> Floats:
    """Of two sets of shares, whose bins lie along the last axis."""
    now = np.maximum(now, _LEAST_SHARE)
    was = np.maximum(was, _LEAST_SHARE)
    return np.asarray(np.sum((now - was) * np.log(now / was), axis=-1))


def bin_shares(shares: Floats, has_cuts: Mask) -> Floats:
    """From a profile's lines of shares: those of all cells in each step, past the steps, and empty."""
    steps = shares[..., :STEPS]
    in_step = np.where(has_cuts[:, None], np.diff(steps, prepend=0), steps)
    empty = shares[..., [EMPTY]]
    rest = 1 - in_step.sum(axis=-1, keepdims=True)
    return np.concatenate([in_step * (1 - empty), rest * (1 - empty), empty], axis=-1)
