"""Many small trees at once, by sets of bits (QuickScorer, Lucchese et al. 2015).

A tree's leaves are bits, from left to right. A split that a row exceeds strikes out the leaves to its left,
and the row ends in the first leaf that is not struck out.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints

_MOST_BYTES = 400
"""Per row and tree. With more, walking down the trees is quicker."""
_CACHE = 2**16
"""Rows times trees that are sifted at once, to stay in the processor's cache."""


@dataclass(frozen=True)
class Sieve:
    columns: Ints
    thresholds: list[Floats]
    remaining: list[Ints]
    """Per column: by the number of its thresholds that a row exceeds, the leaves that remain of each tree."""
    values: Floats
    """Trees by leaves."""

    @classmethod
    def of(cls, trees: Any) -> Self | None:
        sizes = np.diff(trees.roots, append=len(trees.values))
        tree, is_leaf = (
            np.repeat(np.arange(len(sizes)), sizes),
            trees.children[:, 0] == np.arange(sizes.sum()),
        )
        splits, most = np.flatnonzero(~is_leaf), int(sizes.max() + 1) // 2
        bits, columns = np.min_scalar_type(2 ** min(most, 64) - 1), np.unique(trees.columns[splits])
        if most > 64 or len(columns) * bits.itemsize > _MOST_BYTES:
            return None
        left, right = trees.children[splits].T
        count, first = is_leaf.astype(np.uint64), np.zeros(len(tree), np.uint64)
        for _ in range(most):
            count[splits] = count[left] + count[right]
        for _ in range(most):
            first[left], first[right] = first[splits], first[splits] + count[left]
        spared = (~(((1 << count[left]) - 1) << first[splits])).astype(bits)
        thresholds, remaining = [], []
        for column in columns:
            own = trees.columns[splits] == column
            levels, place = np.unique(trees.thresholds[splits[own]], return_inverse=True)
            table = np.full((len(levels) + 1, len(sizes)), np.iinfo(bits).max, bits)
            np.bitwise_and.at(table, (place + 1, tree[splits[own]]), spared[own])
            thresholds.append(levels)
            remaining.append(np.bitwise_and.accumulate(table, axis=0, dtype=bits))
        values = np.zeros((len(sizes), most))
        values[tree[is_leaf], first[is_leaf]] = trees.values[is_leaf]
        return cls(columns, thresholds, remaining, values) if len(columns) else None

    def sums(self, X: Floats) -> Floats:
        exceeded = [
            levels.searchsorted(X[:, c]) for c, levels in zip(self.columns, self.thresholds, strict=True)
        ]
        before = np.arange(0, self.values.size, self.values.shape[1]) - 1
        total, step = np.empty(len(X)), 1 + _CACHE // len(self.values)
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            left = self.remaining[0].take(exceeded[0][rows], axis=0)
            for table, place in zip(self.remaining[1:], exceeded[1:], strict=True):
                left &= table.take(place[rows], axis=0)
            total[rows] = self.values.take(before + np.bitwise_count(left ^ (left - 1))).sum(axis=1)
        return total
