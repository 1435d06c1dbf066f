"""Measuring, on a few rare rows, how much their siblings would flatter a model on random folds.

The sign is that a row's siblings share its label, and that the rows which lie just beyond them do not.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask
from autoimb.nearest import neighbors
from autoimb.relations.copies.cells import one_cell, spread_out

LEAST_RARE = 10
_SAMPLED_RARE = 2_500
_SAMPLED_COMMON = 5_000
_PROBES = 100
_BEYOND = 16
"""The rows past a cluster that show what its place says of the label."""
_DEEPEST = 500
_STANDARD_ERRORS = 3
_LUCK = 1.5


@dataclass(frozen=True)
class Sample:
    """Rows that lie together, so that siblings are among them. A small table gives all of its rows."""

    rows: Ints
    y: Ints
    rare: Mask
    weight: Floats
    """How many rows each stands for."""

    @classmethod
    def of(cls, numbers: Floats, y: Ints, rare: Mask) -> Self:
        cell = one_cell(numbers, rare, _SAMPLED_RARE)
        if rare[cell].all():
            cell = np.arange(len(y))
        some_rare = spread_out(cell[rare[cell]], _SAMPLED_RARE)
        some_common = spread_out(cell[~rare[cell]], _SAMPLED_COMMON)
        # Of rows at equal distance the earlier is the nearer, which must not favour a class.
        rows = np.random.default_rng(0).permutation(np.r_[some_rare, some_common])
        kind = rare[rows].astype(int)
        weight = np.bincount(rare[cell])[kind] / np.bincount(kind)[kind]
        return cls(rows=rows, y=y[rows], rare=rare[rows], weight=weight)


@dataclass(frozen=True)
class Probe:
    """Some rare rows of a sample, each with its nearest rows in order. Rows are numbered as in the sample."""

    rows: Ints
    near: Ints
    distances: Floats
    alike: Mask
    """Whether each near row has the label of its rare row."""
    weight: Floats
    gap: float
    """How many times as far from a row as its nearest sibling the nearest other row must be."""

    @classmethod
    def of(cls, sample: Sample, points: Floats, distinct: Ints, *, largest: float, gap: float) -> Self:
        """`distinct` leaves out exact copies, which share a fold anyway and would hide the other rows."""
        chosen = spread_out(np.flatnonzero(sample.rare[distinct]), _PROBES)
        depth = min(int(largest), _DEEPEST) + _BEYOND
        distances, found = neighbors(points[distinct], depth, of=chosen)
        rows = distinct[chosen]
        near = distinct[found]
        alike = sample.y[near] == sample.y[rows, None]
        return cls(
            rows=rows, near=near, distances=distances, alike=alike, weight=sample.weight[near], gap=gap
        )

    def guessed_flattery(self) -> float:
        """Takes the rows before each one's widest gap for its siblings, which needs no clustering."""
        if len(self.rows) < LEAST_RARE:
            return 0.0
        last = np.diff(self.distances, axis=1).argmax(axis=1)
        return float(self._excess(np.arange(self.near.shape[1]) <= last[:, None]).mean())

    def flattery(self, clusters: Ints) -> float:
        """The mean excess of the label among siblings, or 0 if that may be chance."""
        if len(self.rows) < LEAST_RARE:
            return 0.0
        excess = self._excess(clusters[self.near] == clusters[self.rows, None])
        # The rows of one cluster are one piece of evidence.
        totals = np.bincount(pd.factorize(clusters[self.rows])[0], excess - excess.mean())
        error = np.linalg.norm(totals) / len(excess)
        if excess.mean() <= _STANDARD_ERRORS * error:
            return 0.0
        # The best of many clusterings looks better than it is, the more so with few rare rows.
        return float(excess.mean() - _LUCK * (len(excess) ** -0.5 - _PROBES**-0.5))

    def _excess(self, siblings: Mask) -> Floats:
        """Per row, the share of its label among siblings less that just beyond. 0 if they are not apart."""
        others = ~siblings
        beyond = others & (others.cumsum(axis=1) <= _BEYOND)
        nearest_sibling = np.min(self.distances, axis=1, where=siblings, initial=np.inf)
        nearest_other = np.min(self.distances, axis=1, where=others, initial=np.inf)
        apart = others.any(axis=1) & (nearest_other > self.gap * nearest_sibling)
        return np.where(apart, self._share_alike(siblings) - self._share_alike(beyond), 0.0)

    def _share_alike(self, among: Mask) -> Floats:
        total = np.sum(self.weight * among, axis=1)
        return np.asarray(np.sum(self.weight * (among & self.alike), axis=1) / np.where(total > 0, total, 1))
