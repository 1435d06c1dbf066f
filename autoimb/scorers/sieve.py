"""Many rows through many small trees, with one bit for each row. It gives what `Walk` does, more quickly.

1. Each test, a column against a threshold, is made once for all trees. The rows that pass are a set of bits.
2. The rows that reach a node are such a set too, and a split divides it with two bitwise operations.
3. The sets of a tree's leaves are turned into the binary digits of each row's leaf number.
4. The leaf numbers of a bunch of trees share one byte, with which the sum of their leaves is looked up.
"""

from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, cumcount, slices

if TYPE_CHECKING:
    from autoimb.scorers.fitted import Trees

_BYTE_BITS = 8
_WORD_BITS = 64
_BLOCK_BITS = 2**25
"""Rows times sets that are sifted at once."""
_CACHED_NUMBERS = 2**15
"""The size of a temporary array that should stay in the processor's cache."""

# The sets are numbered. After these two, they follow in the order in which the splits make them.
_NO_ROWS = 0
_ALL_ROWS = 1
_FIRST_MADE = 2


@dataclass(frozen=True)
class _Layer:
    """The splits at one depth of all trees. They make all their left sets, and then all their right sets."""

    parents: Ints
    """Per split, the set that it divides."""
    tests: Ints


@dataclass(frozen=True, kw_only=True)
class Sieve:
    columns: Ints
    thresholds: list[Floats]
    """Per column. The tests are numbered by column, and then by threshold."""
    layers: list[_Layer]
    leaf_sets: Ints
    """leaf number × tree"""
    bunch_sums: Floats
    """bunch × byte"""

    @staticmethod
    def takes(trees: "Trees") -> bool:
        """Trees without any split, or with leaf numbers over a byte, are quicker to walk."""
        return 0 < _digits(trees) <= _BYTE_BITS

    @classmethod
    def of(cls, trees: "Trees") -> Self | None:
        if not cls.takes(trees):
            return None
        n_nodes = len(trees.values)
        sizes = np.diff(trees.roots, append=n_nodes)
        n_digits = _digits(trees)

        is_leaf = trees.children[:, 0] == np.arange(n_nodes)
        # As complex numbers, the tests sort by column and then by threshold.
        node_tests = trees.columns.astype(complex)
        node_tests.imag = trees.thresholds
        tests = np.unique(node_tests[~is_leaf])
        columns, first_tests = np.unique(tests.real.astype(int), return_index=True)
        layers, node_sets = _layers(trees, is_leaf, tests.searchsorted(node_tests))

        # Leaves that no row reaches fill up the smaller trees, and trees of such leaves the bunches.
        bunch_size = _BYTE_BITS // n_digits
        shape = (2**n_digits, bunch_size * ceil(len(sizes) / bunch_size))
        tree = np.repeat(np.arange(len(sizes)), sizes)[is_leaf]
        leaf_number = cumcount(tree)
        leaf_sets = np.full(shape, _NO_ROWS)
        leaf_sets[leaf_number, tree] = node_sets[is_leaf]
        leaf_values = np.zeros(shape)
        leaf_values[leaf_number, tree] = trees.values[is_leaf]
        return cls(
            columns=columns,
            thresholds=np.split(tests.imag.copy(), first_tests[1:]),
            layers=layers,
            leaf_sets=leaf_sets,
            bunch_sums=_bunch_sums(leaf_values, n_digits, bunch_size),
        )

    def sums(self, X: Floats) -> Floats:
        """For each row, the sum of the leaves that it reaches."""
        n_sets = _FIRST_MADE + 2 * sum(len(layer.tests) for layer in self.layers)
        block_words = int(np.clip(_BLOCK_BITS // n_sets, 512, 8192)) // _WORD_BITS
        n_bunches, n_bytes = self.bunch_sums.shape
        bunch_starts = n_bytes * np.arange(n_bunches)[:, None]
        total = np.zeros(len(X))
        for rows in slices(len(X), block_words * _WORD_BITS):
            block = X[rows]
            leaves = self._sift(self._passing(block), n_sets)
            leaf_bytes = _leaf_bytes(leaves, n_bunches)[:, : len(block)]
            for bunches in slices(n_bunches, _CACHED_NUMBERS // len(block)):
                places = leaf_bytes[bunches] + bunch_starts[bunches]
                total[rows] += self.bunch_sums.take(places, mode="clip").sum(axis=0)
        return total

    def _passing(self, X: Floats) -> Ints:
        """test × word: the rows whose column exceeds the threshold."""
        padded = np.zeros((len(self.columns), _WORD_BITS * ceil(len(X) / _WORD_BITS)))
        transposed = padded[:, : len(X)]
        for rows in slices(len(X), _CACHED_NUMBERS // X.shape[1]):
            transposed[:, rows] = X[rows].T[self.columns]
        bits = [
            np.packbits(column > thresholds[:, None], axis=1)
            for column, thresholds in zip(padded, self.thresholds, strict=True)
        ]
        return np.concatenate(bits).view(np.uint64)

    def _sift(self, passing: Ints, n_sets: int) -> Ints:
        """leaf number × tree × word: the rows that reach the leaf."""
        sets = np.empty((n_sets, passing.shape[1]), np.uint64)
        sets[_NO_ROWS] = 0
        sets[_ALL_ROWS] = ~np.uint64(0)
        start = _FIRST_MADE
        for layer in self.layers:
            n_splits = len(layer.tests)
            left, right = sets[start : start + 2 * n_splits].reshape(2, n_splits, -1)
            parents = sets.take(layer.parents, axis=0)
            np.bitwise_and(parents, passing.take(layer.tests, axis=0), out=right)
            np.bitwise_xor(parents, right, out=left)
            start += 2 * n_splits
        return sets.take(self.leaf_sets, axis=0)


def _digits(trees: "Trees") -> int:
    """Of the highest leaf number, in binary."""
    return int(np.diff(trees.roots, append=len(trees.values)).max() // 2).bit_length()


def _layers(trees: "Trees", is_leaf: Mask, node_tests: Ints) -> tuple[list[_Layer], Ints]:
    """The splits from the roots down, and the number of each node's set."""
    layers = []
    node_sets = np.full(len(is_leaf), _ALL_ROWS)
    n_sets = _FIRST_MADE
    splits = trees.roots[~is_leaf[trees.roots]]
    # The second condition ends the loop that a damaged file may have.
    while len(splits) and n_sets <= len(is_leaf):
        layers.append(_Layer(parents=node_sets[splits], tests=node_tests[splits]))
        children = trees.children[splits].T.ravel()
        node_sets[children] = n_sets + np.arange(len(children))
        n_sets += len(children)
        splits = children[~is_leaf[children]]
    return layers, node_sets


def _bunch_sums(leaf_values: Floats, n_digits: int, bunch_size: int) -> Floats:
    """bunch × byte: the sum of the leaves that the byte names.

    Tree t is in bunch t % n_bunches, and the earlier trees of a bunch have the lower digits.
    """
    byte = np.arange(2 ** (n_digits * bunch_size))
    sums = np.zeros((len(byte), leaf_values.shape[1] // bunch_size))
    for member, values in enumerate(np.split(leaf_values, bunch_size, axis=1)):
        leaf_number = (byte >> (n_digits * member)) % 2**n_digits
        sums += values[leaf_number]
    return sums.T.copy()


def _leaf_bytes(leaves: Ints, n_bunches: int) -> Ints:
    """bunch × row: the byte that holds the row's leaf numbers. It overwrites `leaves`."""
    n_words = leaves.shape[2]
    # From the highest digit down, member of a bunch × bunch × word: the rows that have a 1 there.
    digits = []
    while len(leaves) > 1:
        # The upper half of the leaves have a 1 as their highest digit. Merging the halves drops that digit.
        lower, upper = np.split(leaves, 2)
        digits.append(np.bitwise_or.reduce(upper).reshape(-1, n_bunches, n_words))
        lower |= upper
        leaves = lower

    # Eight rows' bytes are shifted as one word. No byte overflows, so they do not mix.
    words = np.zeros(n_bunches * n_words * _WORD_BITS // _BYTE_BITS, np.uint64)
    bunch_size = len(digits[0])
    for member in reversed(range(bunch_size)):
        for digit in digits:
            words <<= 1
            words |= np.unpackbits(digit[member].view(np.uint8)).view(np.uint64)
    return words.view(np.uint8).reshape(n_bunches, -1)
