"""Rows walking down trees of any size, many at a time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from autoimb.arrays import Floats, Ints, slices

if TYPE_CHECKING:
    from autoimb.scorers.fitted import Trees

# A walker is one row in one tree. With so few at a time, rows and trees stay in the processor's cache.
_BLOCK_ROWS = 5000
_BLOCK_WALKERS = 2**16

_STEPS_PER_CHECK = 5
"""After so many steps, the walkers that have reached a leaf are set aside."""


@dataclass(frozen=True, kw_only=True)
class Walk:
    """The arrays of `Trees`, with indices of the type that NumPy need not convert."""

    roots: Ints
    columns: Ints
    thresholds: Floats
    children: Ints
    values: Floats

    @classmethod
    def of(cls, trees: "Trees") -> Self:
        return cls(
            roots=trees.roots.astype(np.intp),
            columns=trees.columns.astype(np.intp),
            thresholds=trees.thresholds,
            children=trees.children.astype(np.intp),
            values=trees.values,
        )

    def sums(self, X: Floats) -> Floats:
        """For each row, the sum of the leaves that it reaches."""
        total = np.zeros(len(X))
        for rows in slices(len(X), _BLOCK_ROWS):
            block = X[rows]
            for trees in slices(len(self.roots), _BLOCK_WALKERS // len(block)):
                total[rows] += self.values.take(self._leaves(block, self.roots[trees])).sum(axis=0)
        return total

    def _leaves(self, X: Floats, roots: Ints) -> Ints:
        """tree × row: the leaf that the row reaches."""
        node = roots.repeat(len(X))
        row_start = np.tile(np.arange(len(X)) * X.shape[1], len(roots))
        walking = np.arange(len(node))
        leaves = np.empty_like(node)
        # A path is shorter than the list of nodes, so this ends even if a damaged file has a loop.
        for _ in range(len(self.values)):
            for _ in range(_STEPS_PER_CHECK):
                previous = node
                node = self._step(X, row_start, node)
            leaves[walking] = node
            moved = np.flatnonzero(node != previous)
            if not len(moved):
                break
            node = node.take(moved)
            row_start = row_start.take(moved)
            walking = walking.take(moved)
        return leaves.reshape(len(roots), -1)

    def _step(self, X: Floats, row_start: Ints, node: Ints) -> Ints:
        """Each walker's next node. X and `children` are read as flat arrays, which is quicker."""
        cell = self.columns.take(node)
        cell += row_start
        exceeds = X.take(cell) > self.thresholds.take(node)
        # Node i's children are at 2i and 2i + 1. `cell` is done with, and lends its memory.
        child = np.add(node, node, out=cell)
        child += exceeds
        return self.children.take(child)
