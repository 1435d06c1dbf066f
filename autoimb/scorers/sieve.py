"""Many rows through many small trees, with one bit for each row.

The rows that reach a node are a set of bits, and a split parts a set with two bitwise operations. The sets of
a tree's leaves are then turned into the binary digits of each row's leaf number.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, slices, turns

_MOST_DIGITS = 8
"""Of a leaf's number. Larger trees are quicker to walk down."""
_BITS, _CACHE = 2**25, 2**15
"""Rows times nodes that are sifted at once, and the numbers that stay in the processor's cache."""
_NONE, _ALL = 0, 1
"""The first two sets. The others follow as the splits make them."""


@dataclass(frozen=True)
class Sieve:
    columns: Ints
    thresholds: list[Floats]
    """Per column. A column with one of its thresholds is a test."""
    depths: list[tuple[Ints, Ints]]
    """For the splits at each depth: the sets that they part, and their tests."""
    leaves: Ints
    """Leaves by trees: their sets."""
    values: Floats
    """Small trees are taken in bunches, whose leaf numbers fit in one byte. Bunches by that byte."""

    @classmethod
    def of(cls, trees: Any) -> Self | None:
        sizes = np.diff(trees.roots, append=len(trees.values))
        is_leaf, digits = trees.children[:, 0] == np.arange(sizes.sum()), int(sizes.max() // 2).bit_length()
        if not 0 < digits <= _MOST_DIGITS:
            return None
        # Complex numbers sort by their real part first.
        keys = trees.columns.astype(complex)
        keys.imag = trees.thresholds
        tests = np.unique(keys[~is_leaf])
        columns, starts = np.unique(tests.real.astype(int), return_index=True)

        place, nodes, depths, made = np.full(len(is_leaf), _ALL), trees.roots, [], _ALL + 1
        # A damaged file may have a loop.
        while len(splits := nodes[~is_leaf[nodes]]) and made <= len(is_leaf):
            depths.append((place[splits], tests.searchsorted(keys[splits])))
            nodes = trees.children[splits].T.ravel()
            place[nodes], made = made + np.arange(len(nodes)), made + len(nodes)

        bunch, tree = _MOST_DIGITS // digits, np.repeat(np.arange(len(sizes)), sizes)[is_leaf]
        shape = 2**digits, len(sizes) + -len(sizes) % bunch
        leaves, values = np.full(shape, _NONE), np.zeros(shape)
        leaves[turns(tree), tree], values[turns(tree), tree] = place[is_leaf], trees.values[is_leaf]
        byte, shares = np.arange(2 ** (digits * bunch)), np.split(values, bunch, axis=1)
        table = sum(own[(byte >> digits * i) % 2**digits] for i, own in enumerate(shares))
        return cls(
            columns, np.split(tests.imag.copy(), starts[1:]), depths, leaves, np.transpose(table).copy()
        )

    def sums(self, X: Floats) -> Floats:
        sets = _ALL + 1 + 2 * sum(len(parted) for parted, _ in self.depths)
        total, starts = np.zeros(len(X)), np.arange(0, self.values.size, self.values.shape[1])[:, None]
        for rows in slices(len(X), int(np.clip(_BITS // sets, 512, 8192)) // 64 * 64):
            own, found = total[rows], self._bytes(self._leaves(X[rows], sets))
            for some in slices(len(found), _CACHE // len(own)):
                own += self.values.take(found[some, : len(own)] + starts[some], mode="clip").sum(axis=0)
        return total

    def _leaves(self, X: Floats, sets: int) -> Ints:
        """Leaves by trees by words of 64 rows."""
        columns = np.zeros((len(self.columns), len(X) + -len(X) % 64))
        for rows in slices(len(X), _CACHE // X.shape[1]):
            columns[:, : len(X)][:, rows] = X[rows].T[self.columns]
        each = zip(columns, self.thresholds, strict=True)
        passed = np.concatenate([np.packbits(x > own[:, None], axis=1) for x, own in each]).view(np.uint64)
        reached, made = np.empty((sets, passed.shape[1]), np.uint64), _ALL + 1
        reached[_NONE], reached[_ALL] = 0, ~np.uint64(0)
        for parted, tests in self.depths:
            left, right = reached[made : (made := made + 2 * len(tests))].reshape(2, len(tests), -1)
            whole = reached.take(parted, axis=0)
            np.bitwise_and(whole, passed.take(tests, axis=0), out=right)
            np.bitwise_xor(whole, right, out=left)
        return reached.take(self.leaves, axis=0)

    def _bytes(self, leaves: Ints) -> Ints:
        """Bunches by rows."""
        digits = []
        while len(leaves) > 1:
            # The upper half of the leaves have a 1 as their highest digit.
            leaves, upper = np.split(leaves, 2)
            digits.append(np.bitwise_or.reduce(upper).reshape(-1, len(self.values), leaves.shape[2]))
            leaves |= upper
        found = np.zeros(digits[0][0].size * 8, np.uint64)
        for tree in reversed(range(len(digits[0]))):
            for digit in digits:
                found <<= 1
                found |= np.unpackbits(digit[tree].view(np.uint8)).view(np.uint64)
        return found.view(np.uint8).reshape(len(self.values), -1)
