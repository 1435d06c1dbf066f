"""Cutting a column into bins that people can read."""

from itertools import pairwise
from math import ceil, log10

import numpy as np

from autoimb.arrays import Floats, Ints

_FLOAT_DIGITS = 17
_LARGEST_EXPONENT = 307


def round_cuts(values: Floats, y: Ints, count: int, tail: float) -> Floats:
    """Up to `count` rising cuts, each the roundest number between two quantiles. A cut ends its bin.

    The classes count as equally large, so that a tail full of the minority gets some. The share `tail` at
    either end of a class gets none.
    """
    ranks = np.linspace(tail, 1 - tail, 200)
    by_class = [np.sort(values[(y == label) & ~np.isnan(values)]) for label in (0, 1)]
    quantiles = [own[(ranks * len(own)).astype(int)] for own in by_class if len(own)]
    if not quantiles:
        return np.empty(0)
    pooled = np.sort(np.concatenate(quantiles))
    ends = np.unique(pooled)
    if len(ends) > count + 1:
        ends = np.unique(pooled[np.linspace(0, len(pooled) - 1, count + 1).astype(int)])
    return np.array([roundest(low, high) for low, high in pairwise(ends.tolist())])


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`."""
    if low <= 0 < high:
        return 0.0
    coarsest = min(ceil(log10(high - low)), _LARGEST_EXPONENT)
    for exponent in range(coarsest, max(coarsest - _FLOAT_DIGITS, -_LARGEST_EXPONENT), -1):
        multiple = ceil(low / 10.0**exponent)
        # Read from digits, it is the very number that a file means by them. The division may round up.
        for candidate in (float(f"{multiple - 1}e{exponent}"), float(f"{multiple}e{exponent}")):
            if low <= candidate < high:
                return candidate
    return low


def merged(heights: Floats, weight: Floats, most: int, min_gain: float) -> Ints:
    """Each bin's group, after the neighbours that differ least have been joined, as in Ward's clustering.

    That goes on until at most `most` are left, and each cut saves `min_gain` of weighted squared error.
    """
    starts = np.arange(len(heights))
    while len(starts) > 1:
        sizes = np.add.reduceat(weight, starts)
        means = np.add.reduceat(weight * heights, starts) / sizes
        gains = np.diff(means) ** 2 / (1 / sizes[:-1] + 1 / sizes[1:])
        if len(starts) <= most and gains.min() >= min_gain:
            break
        starts = np.delete(starts, gains.argmin() + 1)
    return starts.searchsorted(np.arange(len(heights)), "right") - 1
