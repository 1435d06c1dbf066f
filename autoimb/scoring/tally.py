"""Rows summed by class and by level of probability. Figures of calibration need no more than these sums.

A thousand draws of a large table then cost no more than those of a small one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.scoring.metrics import divide

_BINS = 8
_LEVELS_PER_CLASS = 16
"""It only bounds the time. A slope that is fitted to so many levels is within about 1% of the rows' own."""
_ROUND_THRESHOLDS = np.append(
    np.outer(10.0 ** np.arange(-7, -1), [1, 2, 3, 5, 7]),
    [0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9],
).round(9)
_NEAREST_TO_SURE = 1e-15

Summing = Callable[[Ints, int, Floats], Floats]
"""From each row's cell, the number of cells and each row's value to the cells' sums, or to draws of them."""


def log_odds(p: Floats) -> Floats:
    p = np.clip(p, _NEAREST_TO_SURE, 1 - _NEAREST_TO_SURE)
    return np.asarray(np.log(p / (1 - p)))


def bin_edges(p: Floats, weight: Floats) -> Floats:
    """Bins hold equal shares of the expected positives; equal shares of the rows would all lie near 0."""
    shares = np.arange(1, _BINS) / _BINS
    return np.unique(np.quantile(p, shares, weights=weight * p, method="inverted_cdf"))


@dataclass(frozen=True, kw_only=True)
class Levels:
    """Where the probabilities are cut. A row at an edge lies above it."""

    bins: Floats
    """The edges of the calibration curve's bins."""
    thresholds: Floats
    """Those of the decision curve: round numbers from a tenth of the mean probability up."""
    edges: Floats
    """Both of those, and quantiles of each class."""

    @classmethod
    def of(cls, p: Floats, y: Ints, weight: Floats) -> Self:
        bins = bin_edges(p, weight)
        first = _ROUND_THRESHOLDS.searchsorted(np.average(p, weights=weight) / 10)
        first_that_flags_none = _ROUND_THRESHOLDS.searchsorted(p.max(), side="right")
        thresholds = _ROUND_THRESHOLDS[first : first_that_flags_none + 1]
        shares = np.arange(1, _LEVELS_PER_CLASS) / _LEVELS_PER_CLASS
        quantiles = [np.quantile(p[y == label], shares) for label in np.unique(y)]
        edges = np.unique(np.concatenate([bins, thresholds, *quantiles]))
        return cls(bins=bins, thresholds=thresholds, edges=edges)

    def by_bin(self, sums: Floats) -> Floats:
        """Sums by level, added up in each bin."""
        starts = np.append(0, self.edges.searchsorted(self.bins) + 1)
        return np.add.reduceat(sums, starts, axis=-1)

    def flagged(self, sums: Floats) -> Floats:
        """Sums by level, added up from each threshold on."""
        from_level_on = np.cumsum(sums[..., ::-1], axis=-1)[..., ::-1]
        return from_level_on[..., self.edges.searchsorted(self.thresholds) + 1]


def summed(cell: Ints, n_cells: int, values: Floats) -> Floats:
    return np.bincount(cell, values, n_cells).astype(float)


@dataclass(frozen=True)
class Tally:
    sums: Floats
    """The four properties below, by any axes of draws, by the two classes, by levels."""

    @classmethod
    def of(cls, p: Floats, y: Ints, weight: Floats, levels: Levels, summing: Summing = summed) -> Self:
        """`y` is 0 or 1, and `p` is the probability of 1."""
        n_levels = len(levels.edges) + 1
        cell = y * n_levels + levels.edges.searchsorted(p, side="right")
        sums = np.array([summing(cell, 2 * n_levels, weight * each) for each in (1, p, p**2, log_odds(p))])
        return cls(sums.reshape(*sums.shape[:-1], 2, n_levels))

    @classmethod
    def stacked(cls, draws: Sequence["Tally"]) -> Self:
        return cls(np.stack([draw.sums for draw in draws], axis=1))

    @property
    def weight(self) -> Floats:
        return np.asarray(self.sums[0])

    @property
    def expected(self) -> Floats:
        """Weight times probability."""
        return np.asarray(self.sums[1])

    @property
    def squares(self) -> Floats:
        """Weight times squared probability."""
        return np.asarray(self.sums[2])

    @property
    def log_odds(self) -> Floats:
        """Weight times log-odds."""
        return np.asarray(self.sums[3])

    @property
    def totals(self) -> Floats:
        """The weight of each class."""
        return np.asarray(self.weight.sum(axis=-1))

    def mean(self) -> Self:
        """Over the draws."""
        return type(self)(self.sums.mean(axis=1))

    def with_totals(self, totals: Floats) -> Self:
        return type(self)(self.sums * divide(totals, self.totals)[..., None])

    def with_labels_shuffled(self, share: float) -> Self:
        """As if this share of the rows had swapped their labels at random."""
        class_shares = self.totals / self.totals.sum(axis=-1, keepdims=True)
        shuffled = self.sums.sum(axis=-2, keepdims=True) * class_shares[..., None]
        return type(self)((1 - share) * self.sums + share * shuffled)
