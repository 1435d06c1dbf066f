"""What the labels show of how long they take to be known."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from autoimb.arrays import Floats, Ints, Mask

_BINS = 100
_LENGTHS = np.geomspace(0.02, 0.4, 25)
"""Of an unfinished end, as shares of the table's time."""
_LAGS = np.geomspace(1e-4, 0.1, 13)
"""As shares of the table's time."""


@dataclass(frozen=True, kw_only=True)
class LateLabelPolicy:
    min_deviance: float = 12.0
    """Of an unfinished end. Tables with a steady risk pass it about one time in 500."""
    max_end_rate: float = 0.4
    """The last third of an unfinished end has at most this share of the usual rate."""
    end_margin: float = 1.15
    """The end that is left out is so many times as long as the one that fits best."""
    min_likeness_z: float = 4.0
    """Of the excess of rare rows that follow a rare row of the same entity."""


def unfinished_end(time: Floats, rare: Mask, policy: LateLabelPolicy) -> float:
    """How long the end is in which rare labels have yet to be reported, or 0 if there is none.

    It shows as a rate that runs down to nothing, by far more than the rate ever varied before.
    """
    span = float(np.ptp(time))
    age = (time.max() - time) / span
    place = np.minimum((age * _BINS).astype(int), _BINS - 1)
    rows = np.bincount(place, minlength=_BINS)
    hits = np.bincount(place, rare, _BINS)
    ages = (np.arange(_BINS) + 0.5) / _BINS

    def fit(reported: Floats) -> float:
        """The Poisson log-likelihood of the counts, if these shares of the rare labels have been reported."""
        expected = rows * reported
        return float(xlogy(hits, expected * hits.sum() / expected.sum()).sum())

    ramps = [(length, np.clip(ages / length, 0, 1) ** bend) for length in _LENGTHS for bend in (1, 1.5)]
    length, reported = max(ramps, key=lambda ramp: fit(ramp[1]))
    finished = age > length
    if (
        not rare[finished].any()
        or rare[age < length / 3].mean() > policy.max_end_rate * rare[finished].mean()
    ):
        return 0.0
    gain = 2 * (fit(reported) - fit(np.ones(_BINS)))
    if gain < policy.min_deviance * _dispersion(age[finished], rare[finished], length / 2):
        return 0.0
    return float(policy.end_margin * length * span)


def _dispersion(age: Floats, rare: Mask, width: float) -> float:
    """How many times as much as by chance the rate varies between stretches of this width. At least 1."""
    stretch = np.unique(age // width, return_inverse=True)[1]
    expected = np.bincount(stretch) * rare.mean()
    pearson = np.sum((np.bincount(stretch, rare) - expected) ** 2 / expected)
    return max(1.0, float(pearson / max(1, stretch.max())))


def lasting_likeness(time: Floats, entity: Ints, rare: Mask, policy: LateLabelPolicy) -> float:
    """How long after a rare row its entity's rows are much likelier to be rare than they are in the long run.

    A label can hardly be known before its episode is over, so this stands in for its delay.
    """
    span = float(np.ptp(time))
    place = entity * 3.0 + (time - time.min()) / span
    order = np.argsort(place, kind="stable")
    place = place[order]
    passed = np.append(0, np.cumsum(rare[order]))
    ends = place.searchsorted(place[rare[order], None] + np.r_[0, _LAGS, 1], "right")
    rows = np.diff(ends).sum(axis=0)
    hits = np.diff(passed[ends]).sum(axis=0)
    long_run = max(hits[-1] / max(1, rows[-1]), rare.mean())
    excess = (hits - long_run * rows)[:-1]
    sure = excess > policy.min_likeness_z * np.sqrt(long_run * rows[:-1] + 1)
    if not sure.any():
        return 0.0
    rates = excess / np.maximum(rows[:-1], 1)
    lasting = sure & (rates > max(rates[sure].max() / 2, long_run))
    return float(_LAGS[lasting].max(initial=0) * span)
