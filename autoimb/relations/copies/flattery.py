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


@dataclass(frozen=True, kw_only=True)
class SiblingPolicy:
    min_rare_rows: int = 10
    sampled_rare_rows: int = 2_500
    sampled_common_rows: int = 5_000
    probed_rows: int = 100
    """The rare rows whose neighbours are looked at."""
    max_siblings: int = 500
    rows_beyond: int = 16
    """The rows past a cluster that show what its place says of the label."""
    min_z: float = 3.0
    """Of the excess of a row's label among its siblings."""
    luck: float = 1.5
    """Scales what is taken off that excess where there are fewer than `probed_rows`."""


@dataclass(frozen=True)
class LocalSample:
    """Rows that lie together, so that siblings are among them. A small table gives all of its rows."""

    rows: Ints
    y: Ints
    rare: Mask
    weight: Floats
    """How many rows each stands for."""

    @classmethod
    def of(cls, numbers: Floats, y: Ints, rare: Mask, policy: SiblingPolicy) -> Self:
        cell = one_cell(numbers, rare, policy.sampled_rare_rows)
        if rare[cell].all():
            cell = np.arange(len(y))
        some_rare = spread_out(cell[rare[cell]], policy.sampled_rare_rows)
        some_common = spread_out(cell[~rare[cell]], policy.sampled_common_rows)
        # Of rows at equal distance the earlier is the nearer, which must not favour a class.
        rows = np.random.default_rng(0).permutation(np.r_[some_rare, some_common])
        kind = rare[rows].astype(int)
        weight = np.bincount(rare[cell])[kind] / np.bincount(kind)[kind]
        return cls(rows=rows, y=y[rows], rare=rare[rows], weight=weight)


@dataclass(frozen=True, kw_only=True)
class SiblingProbe:
    """Some rare rows of a sample, each with its nearest rows in order. Rows are numbered as in the sample."""

    rows: Ints
    near: Ints
    distances: Floats
    alike: Mask
    """Whether each near row has the label of its rare row."""
    weight: Floats
    gap: float
    """How many times as far from a row as its nearest sibling the nearest other row must be."""
    policy: SiblingPolicy

    @classmethod
    def of(
        cls,
        sample: LocalSample,
        points: Floats,
        distinct: Ints,
        *,
        largest: float,
        gap: float,
        policy: SiblingPolicy,
    ) -> Self:
        """`distinct` leaves out exact copies, which share a fold anyway and would hide the other rows."""
        chosen = spread_out(np.flatnonzero(sample.rare[distinct]), policy.probed_rows)
        depth = min(int(largest), policy.max_siblings) + policy.rows_beyond
        distances, found = neighbors(points[distinct], depth, of=chosen)
        rows = distinct[chosen]
        near = distinct[found]
        alike = sample.y[near] == sample.y[rows, None]
        return cls(
            rows=rows,
            near=near,
            distances=distances,
            alike=alike,
            weight=sample.weight[near],
            gap=gap,
            policy=policy,
        )

    def guessed_flattery(self) -> float:
        """Takes the rows before each one's widest gap for its siblings, which needs no clustering."""
        if len(self.rows) < self.policy.min_rare_rows:
            return 0.0
        last = np.diff(self.distances, axis=1).argmax(axis=1)
        return float(self._excess(np.arange(self.near.shape[1]) <= last[:, None]).mean())

    def flattery(self, clusters: Ints) -> float:
        """The mean excess of the label among siblings, or 0 if that may be chance."""
        if len(self.rows) < self.policy.min_rare_rows:
            return 0.0
        excess = self._excess(clusters[self.near] == clusters[self.rows, None])
        # The rows of one cluster are one piece of evidence.
        totals = np.bincount(pd.factorize(clusters[self.rows])[0], excess - excess.mean())
        error = np.linalg.norm(totals) / len(excess)
        if excess.mean() <= self.policy.min_z * error:
            return 0.0
        # The best of many clusterings looks better than it is, the more so with few rare rows.
        luck = self.policy.luck * (len(excess) ** -0.5 - self.policy.probed_rows**-0.5)
        return float(excess.mean() - luck)

    def _excess(self, siblings: Mask) -> Floats:
        """Per row, the share of its label among siblings less that just beyond. 0 if they are not apart."""
        others = ~siblings
        beyond = others & (others.cumsum(axis=1) <= self.policy.rows_beyond)
        nearest_sibling = np.min(self.distances, axis=1, where=siblings, initial=np.inf)
        nearest_other = np.min(self.distances, axis=1, where=others, initial=np.inf)
        apart = others.any(axis=1) & (nearest_other > self.gap * nearest_sibling)
        return np.where(apart, self._share_alike(siblings) - self._share_alike(beyond), 0.0)

    def _share_alike(self, among: Mask) -> Floats:
        total = np.sum(self.weight * among, axis=1)
        return np.asarray(np.sum(self.weight * (among & self.alike), axis=1) / np.where(total > 0, total, 1))
