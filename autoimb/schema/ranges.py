"""Numbers and dates cut into a few ranges that people can read."""

from collections.abc import Callable

import numpy as np

from autoimb.arrays import Floats, Ints

EMPTY = "(empty)"


def number(value: float) -> str:
    return np.format_float_positional(value, 4, fractional=False, trim="-") if value % 1 else f"{value:.10g}"


def day(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))


def ranges(
    values: Floats, weight: Floats, most: int, spelt: Callable[[float], str] = number
) -> tuple[Ints, list[str]]:
    """Each row's range, and the names of the ranges, rising. They have about equal weight. Gaps come last."""
    present = ~np.isnan(values)
    known, ends = values[present], np.unique(values[present])
    if len(ends) > most:
        levels = np.arange(1, most) / most
        cuts = np.quantile(known, levels, weights=weight[present], method="inverted_cdf")
        # A value that fills several shares gets a range to itself.
        below = ends[np.maximum(ends.searchsorted(cuts[1:][np.diff(cuts) == 0]) - 1, 0)]
        ends = np.unique(np.r_[cuts, below, ends[-1]])
    place = ends.searchsorted(values)
    lows = [known[place[present] == i].min() for i in range(len(ends))]
    names = [" to ".join(dict.fromkeys(map(spelt, pair))) for pair in zip(lows, ends, strict=True)]
    return place, names + [EMPTY] * (not present.all())
