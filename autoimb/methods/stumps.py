"""AdaBoost on decision stumps, for many subsets of a table at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from autoimb.arrays import Floats, Ints, Mask, slices
from autoimb.scorers.fitted import Stumps

_BATCH_CELLS = 2**16
"""Cells of the subsets that are boosted together: enough to hide NumPy's overhead, and within the cache."""


@dataclass(frozen=True, kw_only=True)
class BestStumps:
    """One stump for each subset. A vote is 1 for the minority and -1 for the majority."""

    column: Ints
    threshold: Floats
    left_vote: Floats
    right_vote: Floats

    def votes(self, values: Floats) -> Floats:
        """subset × row, from the rows' values in each stump's column."""
        return np.where(values > self.threshold[:, None], self.right_vote[:, None], self.left_vote[:, None])

    def weighted(self, alpha: Floats) -> Stumps:
        """The sum of their votes, each times its `alpha`."""
        return Stumps(
            columns=self.column,
            thresholds=self.threshold,
            steps=alpha * (self.right_vote - self.left_vote),
            bias=float(alpha @ self.left_vote),
        )


@dataclass(frozen=True, kw_only=True)
class SortedSubsets:
    """Equally large subsets with every column sorted once, and the cuts that can be a stump's best."""

    values: Floats
    """subset × column × row"""
    sign: Floats
    """subset × row: 1 for the minority, -1 for the majority."""
    order: Ints
    """subset × column × rank: a position in the flattened `sign`."""
    cuts: Ints
    """subset × cut: the position, in the flattened `order`, of the last row on the left."""

    @classmethod
    def of(cls, X: Floats, y: Ints, subsets: Ints) -> Self:
        n_subsets, n_rows = subsets.shape
        values = np.ascontiguousarray(X[subsets].transpose(0, 2, 1))
        sign = np.where(y[subsets] == 1, 1.0, -1.0)
        order = values.argsort(axis=2) + n_rows * np.arange(n_subsets)[:, None, None]
        cuts = _useful_cuts(np.sort(values, axis=2), sign.take(order))
        return cls(values=values, sign=sign, order=order, cuts=cuts)

    def best_stumps(self, weight: Floats, directions: Ints | None = None) -> BestStumps:
        """Each subset's stump of least Gini impurity, among those that keep the columns' `directions`."""
        n_subsets, n_columns, n_rows = self.values.shape
        each = np.arange(n_subsets)
        # One cumulative sum serves two: the real part is the weight, the imaginary part the signed weight.
        both = weight + 1j * (weight * self.sign)
        running = both.take(self.order)
        left = running.cumsum(axis=2, out=running).take(self.cuts)
        right = both.sum(axis=1, keepdims=True) - left
        purity = _purity(left) + _purity(right)
        if directions is not None:
            purity[self._goes_against(directions, left, right)] = -np.inf
        chosen = purity.argmax(axis=1)

        column, rank = np.divmod(self.cuts[each, chosen] % (n_columns * n_rows), n_rows)
        below = self._value_at(column, rank)
        above = self._value_at(column, np.minimum(rank + 1, n_rows - 1))
        middle = (below + above) / 2
        left_vote = np.where(left.imag[each, chosen] > 0, 1.0, -1.0)
        right_vote = np.where(right.imag[each, chosen] > 0, 1.0, -1.0)
        return BestStumps(
            column=column,
            # The middle of two adjacent floats may round up to the greater.
            threshold=np.where(middle < above, middle, below),
            left_vote=left_vote,
            # A stump with every row on the left votes alike on both sides.
            right_vote=np.where(above > below, right_vote, left_vote),
        )

    def _goes_against(
        self, directions: Ints, left: NDArray[np.complex128], right: NDArray[np.complex128]
    ) -> Mask:
        """subset × cut. A cut with every row on the left never does, so each subset has one to choose."""
        _, n_columns, n_rows = self.values.shape
        column, rank = np.divmod(self.cuts % (n_columns * n_rows), n_rows)
        direction = np.where(rank < n_rows - 1, directions[column], 0)
        rise_in_share = right.imag * left.real - left.imag * right.real
        # The votes follow from the shares, unless a side's weight is lost in rounding.
        rise_in_vote = (right.imag > 0).astype(int) - (left.imag > 0)
        return np.asarray((direction * rise_in_share < 0) | (direction * rise_in_vote < 0))

    def _value_at(self, column: Ints, rank: Ints) -> Floats:
        """For each subset, the value that has this rank in this column."""
        n_subsets, n_rows = self.sign.shape
        each = np.arange(n_subsets)
        return self.values[each, column, self.order[each, column, rank] % n_rows]


def _useful_cuts(sorted_values: Floats, sorted_sign: Floats) -> Ints:
    """The `cuts` of `SortedSubsets`, from two arrays of subset × column × rank."""
    n_subsets, n_columns, n_rows = sorted_values.shape
    rises = np.zeros(sorted_values.shape, dtype=bool)
    rises[..., :-1] = sorted_values[..., 1:] > sorted_values[..., :-1]
    # The impurity is never least between two rows of one class, unless one shares its value with others.
    class_changes = sorted_sign[..., 1:-2] != sorted_sign[..., 2:-1]
    beside_tie = ~rises[..., :-3] | ~rises[..., 2:-1]
    useful = rises.copy()
    useful[..., 1:-2] &= class_changes | beside_tie

    # The padding is the cut that has every row on the left, which also serves a subset without cuts.
    counts = useful.sum(axis=(1, 2))
    all_left = n_columns * n_rows * np.arange(n_subsets) + n_rows - 1
    cuts = np.repeat(all_left[:, None], counts.max() + 1, axis=1)
    cuts[np.arange(cuts.shape[1]) < counts[:, None]] = np.flatnonzero(useful)
    return cuts


def _purity(side: NDArray[np.complex128]) -> Floats:
    """The signed weight squared, over the weight. The greater it is, the less the weighted Gini impurity."""
    return side.imag**2 / (side.real + 1e-13)


def adaboost(X: Floats, y: Ints, subsets: Ints, n_rounds: int, directions: Ints | None = None) -> Stumps:
    """The summed weighted votes of one AdaBoost per line of `subsets`."""
    cells_per_subset = subsets.shape[1] * X.shape[1]
    rounds = []
    for batch in slices(len(subsets), _BATCH_CELLS // cells_per_subset):
        rounds += _boost(SortedSubsets.of(X, y, subsets[batch]), n_rounds, directions)
    return combine(rounds)


def _boost(subsets: SortedSubsets, n_rounds: int, directions: Ints | None) -> list[Stumps]:
    """For each round, the stumps of all the subsets."""
    n_subsets, n_rows = subsets.sign.shape
    weight = np.full((n_subsets, n_rows), 1 / n_rows)
    boosting = np.ones(n_subsets, dtype=bool)
    rounds = []
    for _ in range(n_rounds):
        stumps = subsets.best_stumps(weight, directions)
        margin = stumps.votes(subsets.values[np.arange(n_subsets), stumps.column]) * subsets.sign
        error = np.sum(np.where(margin < 0, weight, 0), axis=1)
        alpha = np.where(boosting, vote_weight(error, n_rows), 0)
        rounds.append(stumps.weighted(alpha))
        # A subset is done once its stump is faultless, or no better than chance.
        boosting &= (error > 0) & (error < 0.5)
        if not boosting.any():
            break
        weight *= np.exp(-alpha[:, None] * margin)
        weight /= weight.sum(axis=1, keepdims=True)
    return rounds


def vote_weight(error: Floats, n_rows: int) -> Floats:
    """AdaBoost's alpha. A faultless stump counts as having missed half a row."""
    error = np.where(error > 0, np.minimum(error, 0.5), 0.5 / n_rows)
    return 0.5 * np.log((1 - error) / error)


def combine(parts: Sequence[Stumps], shift: float = 0.0) -> Stumps:
    """The sum of the parts' scores and `shift`."""
    return Stumps(
        columns=np.concatenate([part.columns for part in parts]),
        thresholds=np.concatenate([part.thresholds for part in parts]),
        steps=np.concatenate([part.steps for part in parts]),
        bias=float(sum(part.bias for part in parts) + shift),
    )
