"""95% intervals from draws of a measure."""

from typing import Any, NamedTuple

import numpy as np

from autoimb.arrays import Floats, Ints, Rng

TAILS = (2.5, 97.5)
DRAWS = 1000


class Bounds(NamedTuple):
    """A value, and the ends of its interval."""

    value: float
    low: float
    high: float


def bounds(value: Any, *spreads: Any) -> Bounds:
    """The narrowest interval that holds the value and the middle 95% of each set of draws."""
    ends = [float(value)]
    for spread in spreads:
        ends += np.percentile(spread, TAILS).tolist()
    return Bounds(float(value), low=min(ends), high=max(ends))


def effective_cases(y: Ints, weight: Floats, units: Ints, n_classes: int) -> Floats:
    """Per class, the number of independent cases that its rows are worth.

    The rows of a unit are one case, and cases of unequal weight prove as much as fewer equal ones (Kish).
    """
    cases = np.zeros(n_classes)
    for label in np.unique(y):
        _, unit = np.unique(units[y == label], return_inverse=True)
        unit_weight = np.bincount(unit, weight[y == label]) / np.bincount(unit)
        cases[label] = unit_weight.sum() ** 2 / (unit_weight @ unit_weight)
    return cases


def counted_rates(rates: Floats, cases: Floats, rng: Rng) -> Floats:
    """Draws of each class's rates, as far as the number of its cases leaves them open.

    A handful of positives that were all found give bootstrap draws that all agree. Counting alone says how
    little that proves, so an interval is never narrower than these draws.
    """
    n_classes = len(rates)
    # Jeffreys' prior: half a case is right, and half a case is shared among the wrong answers.
    prior = np.full((n_classes, n_classes), 0.5 / (n_classes - 1))
    np.fill_diagonal(prior, 0.5)
    counts = rates * cases[:, None] + prior
    return np.stack([rng.dirichlet(of_class, DRAWS) for of_class in counts], axis=1)


def counted_totals(totals: Floats, cases: Floats, rng: Rng) -> Floats:
    """Draws by classes: each class's total weight, as far as the number of its cases leaves it open.

    Another table would have more or fewer rare rows, and precision rises and falls with their share.
    """
    return totals * rng.gamma(cases, size=(DRAWS, len(cases))) / cases
