"""Rows walking down trees of any size, many at a time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, slices

_ROWS, _WALKERS = 5000, 2**16
"""So many rows go down a few trees at a time, so that both stay in the processor's cache."""
_STEPS = 5
"""Between two looks at who has arrived."""


@dataclass(frozen=True)
class Walk:
    """The arrays of `Trees`, with indices of the type that NumPy need not convert."""

    roots: Ints
    columns: Ints
    thresholds: Floats
    children: Ints
    values: Floats

    @classmethod
    def of(cls, trees: Any) -> Self:
        roots, columns, children = (a.astype(np.intp) for a in (trees.roots, trees.columns, trees.children))
        return cls(roots, columns, trees.thresholds, children, trees.values)

    def sums(self, X: Floats) -> Floats:
        total = np.zeros(len(X))
        for rows in slices(len(X), _ROWS):
            for some in slices(len(self.roots), _WALKERS // len(total[rows])):
                total[rows] += self.values.take(self._leaves(X[rows], self.roots[some])).sum(axis=0)
        return total

    def _leaves(self, X: Floats, roots: Ints) -> Ints:
        """Trees by rows."""
        leaves = node = roots.repeat(len(X))
        start, going = np.tile(np.arange(len(X)) * X.shape[1], len(roots)), np.arange(len(node))
        # A path is shorter than the list of nodes, even in a damaged file.
        for _ in range(len(self.values)):
            for _ in range(_STEPS):
                before, cell = node, self.columns.take(node)
                cell += start
                beyond = X.take(cell) > self.thresholds.take(node)
                np.add(node, node, out=cell)
                cell += beyond
                node = self.children.take(cell)
            leaves[going], moved = node, np.flatnonzero(node != before)
            node, start, going = node.take(moved), start.take(moved), going.take(moved)
            if not len(going):
                break
        return leaves.reshape(len(roots), -1)
