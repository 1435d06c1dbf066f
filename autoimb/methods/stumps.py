"""AdaBoost on decision stumps, for many subsets of a table at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.scorers.fitted import Stumps

_BATCH = 2**16
"""Cells of the subsets that are boosted together: enough to hide NumPy's overhead, and within the cache."""


@dataclass(frozen=True)
class Splits:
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
        values = np.ascontiguousarray(X[subsets].transpose(0, 2, 1))
        m, d, n = values.shape
        sign = np.where(y[subsets] == 1, 1.0, -1.0)
        order = values.argsort(axis=2) + n * np.arange(m)[:, None, None]
        ordered, labels = np.sort(values, axis=2), sign.take(order)
        rises = np.zeros(values.shape, dtype=bool)
        rises[..., :-1] = ordered[..., 1:] > ordered[..., :-1]
        # The impurity is never least between two single rows of one class.
        useful = rises.copy()
        useful[..., 1:-2] &= (labels[..., 1:-2] != labels[..., 2:-1]) | ~rises[..., :-3] | ~rises[..., 2:-1]
        counts = useful.sum(axis=(1, 2))
        # The padding puts every row on the left, which is also the stump of a subset without a cut.
        cuts = np.repeat(d * n * np.arange(m)[:, None] + n - 1, counts.max() + 1, axis=1)
        cuts[np.arange(cuts.shape[1]) < counts[:, None]] = np.flatnonzero(useful)
        return cls(values, sign, order, cuts)

    def best(self, weight: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        """Each subset's stump of least Gini impurity: column, threshold, left and right vote (±1)."""
        m, d, n = self.values.shape
        each = np.arange(m)
        # As complex numbers, the weights and the signed weights take one pass between them.
        both = weight + 1j * (weight * self.sign)
        running = both.take(self.order)
        left = running.cumsum(axis=2, out=running).take(self.cuts)
        right = both.sum(axis=1, keepdims=True) - left
        purity = left.imag**2 / (left.real + 1e-13) + right.imag**2 / (right.real + 1e-13)
        chosen = purity.argmax(axis=1)
        column, rank = np.divmod(self.cuts[each, chosen] % (d * n), n)
        ranks = rank, np.minimum(rank + 1, n - 1)
        low, high = (self.values[each, column, self.order[each, column, r] % n] for r in ranks)
        middle = (low + high) / 2
        left_vote = np.where(left.imag[each, chosen] > 0, 1.0, -1.0)
        right_vote = np.where(right.imag[each, chosen] > 0, 1.0, -1.0)
        threshold = np.where(middle < high, middle, low)
        return column, threshold, left_vote, np.where(high > low, right_vote, left_vote)


def adaboost(X: Floats, y: Ints, subsets: Ints, n_rounds: int) -> Stumps:
    """The summed weighted votes of one AdaBoost per line of `subsets`."""
    together = max(1, _BATCH // (subsets.shape[1] * X.shape[1]))
    batches = (subsets[start : start + together] for start in range(0, len(subsets), together))
    return combine([part for batch in batches for part in _rounds(Splits.of(X, y, batch), n_rounds)])


def _rounds(splits: Splits, n_rounds: int) -> list[Stumps]:
    m, n = splits.sign.shape
    weight = np.full((m, n), 1 / n)
    going = np.ones(m, dtype=bool)
    rounds = []
    for _ in range(n_rounds):
        column, threshold, left, right = splits.best(weight)
        above = splits.values[np.arange(m), column] > threshold[:, None]
        margin = np.where(above, right[:, None], left[:, None]) * splits.sign
        error = np.sum(weight * (margin < 0), axis=1)
        say = going * say_of(error, n)
        rounds.append(Stumps(column, threshold, say * (right - left), float(say @ left)))
        going &= (error > 0) & (error < 0.5)
        if not going.any():
            break
        weight *= np.exp(-say[:, None] * margin)
        weight /= weight.sum(axis=1, keepdims=True)
    return rounds


def say_of(error: Floats, n_rows: int) -> Floats:
    """The weight of a stump's vote. A faultless one counts as having missed half a row."""
    error = np.where(error > 0, np.minimum(error, 0.5), 0.5 / n_rows)
    return 0.5 * np.log((1 - error) / error)


def combine(parts: Sequence[Stumps], shift: float = 0.0) -> Stumps:
    """The sum of the parts' scores and `shift`."""
    arrays = zip(*((part.columns, part.thresholds, part.steps) for part in parts), strict=True)
    columns, thresholds, steps = map(np.concatenate, arrays)
    return Stumps(columns, thresholds, steps, float(sum(part.bias for part in parts) + shift))
