"""Numbers and dates cut into a few ranges that people can read."""

from collections.abc import Callable

import numpy as np

from autoimb.arrays import Floats, Ints

EMPTY = "(empty)"


def number(value: float) -> str:
    """A fraction has four significant digits, and a whole number up to ten."""
    if value % 1:
        return np.format_float_positional(value, 4, fractional=False, trim="-")
    return f"{value:.10g}"


def day(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))


def ranges(
    values: Floats, weight: Floats, most: int, spelling: Callable[[float], str] = number
) -> tuple[Ints, list[str]]:
    """Each row's range, and the names of the ranges, rising. They have about equal weight. Gaps come last."""
    present = ~np.isnan(values)
    known = values[present]
    highs = _upper_ends(known, weight[present], most)
    place = highs.searchsorted(values)
    names = []
    for i, high in enumerate(highs):
        first = spelling(known[place[present] == i].min())
        last = spelling(high)
        names.append(first if first == last else f"{first} to {last}")
    if not present.all():
        names.append(EMPTY)
    return place, names


def _upper_ends(values: Floats, weight: Floats, most: int) -> Floats:
    """The largest value of each range."""
    different = np.unique(values)
    if len(different) <= most:
        return different
    levels = np.arange(1, most) / most
    cuts = np.quantile(values, levels, weights=weight, method="inverted_cdf")
    # A value that fills several shares gets a range to itself, so another range ends just below it.
    heavy = cuts[1:][np.diff(cuts) == 0]
    just_below = different[np.maximum(different.searchsorted(heavy) - 1, 0)]
    return np.unique(np.r_[cuts, just_below, different[-1]])
