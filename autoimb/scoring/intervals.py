"""95% intervals from draws of a measure."""

from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Rng

TAILS = (2.5, 97.5)

Bounds = tuple[float, float, float]
"""A value, and the ends of its interval."""


def bounds(value: Any, *spreads: Any) -> Bounds:
    """As wide as the widest of some sets of draws."""
    ends = [float(value), *np.concatenate([np.percentile(spread, TAILS) for spread in spreads]).tolist()]
    return float(value), min(ends), max(ends)


def counted_rates(rates: Floats, y: Ints, weight: Floats, units: Ints, rng: Rng) -> Floats:
    """Draws of each class's rates, as far as the number of its cases leaves them open.

    A handful of positives that were all found give bootstrap draws that all agree. Counting alone says how
    little that proves, so an interval is never narrower than these draws.
    """
    k, seen = len(rates), np.zeros(len(rates))
    for c in np.unique(y):
        _, unit = np.unique(units[y == c], return_inverse=True)
        # Cases of unequal weight prove as much as fewer equal ones (Kish).
        each = np.bincount(unit, weight[y == c]) / np.bincount(unit)
        seen[c] = each.sum() ** 2 / (each @ each)
    prior = (1 + np.eye(k) * (k - 2)) / (2 * k - 2)
    return np.stack([rng.dirichlet(a, 1000) for a in rates * seen[:, None] + prior], axis=1)
