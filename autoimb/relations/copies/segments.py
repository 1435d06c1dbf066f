"""Finding rows that lie on the segment between two others, where SMOTE and its variants put their rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, slices

MOST_COLUMNS = 64
"""A row's columns are held as the bits of one number."""
_MOST_DECIMALS = 8
_DIGITS = 1e-5
"""The relative error of a number that was written with six significant digits."""
_NUDGE = 2
_PAIRS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Grid:
    """Rows, and the step that each column was rounded or truncated to."""

    X: Floats
    steps: Floats
    margin: float
    """The share of a segment, at each end, that does not count."""

    @classmethod
    def of(cls, X: Floats, margin: float = 0.0) -> Self:
        sample = X[:: 1 + len(X) // 500]
        steps = np.zeros(X.shape[1])
        for decimals in range(_MOST_DECIMALS, -1, -1):
            scaled = sample * 10.0**decimals
            steps[np.all(np.abs(scaled - scaled.round()) < 1e-6, axis=0)] = 10.0**-decimals
        return cls(X, steps, margin)

    def segments(self, rows: Ints, near: Ints, *, nudged: bool = False) -> tuple[Floats, Floats]:
        """Per row, of the segments between two of its `near` rows: the least likely to pass through it.

        It gives that likelihood, which is 1 for a row on no segment, and the segment's direction. Rows that
        are `nudged` by a few steps show how often that happens by chance in so crowded a place.
        """
        least = np.ones(len(rows))
        directions = np.zeros((len(rows), self.X.shape[1]))
        for block in slices(len(rows), _PAIRS_AT_ONCE // max(1, near.shape[1]) ** 2):
            middle = self.X[rows[block]]
            ends = self.X[near[block]]
            if nudged:
                middle = self._nudged(middle, ends)
            row, first, second = _enclosing(ends - middle[:, None])
            chances = self._chance(middle[row], ends[row, first], ends[row, second])
            np.minimum.at(least[block], row, chances)
            best = chances == least[block][row]
            directions[block][row[best]] = ends[row[best], second[best]] - ends[row[best], first[best]]
        return least, directions

    def _nudged(self, middle: Floats, ends: Floats) -> Floats:
        # A column in which most near rows equal the row stays: moving it would part the row from all of them.
        loose = np.mean(ends != middle[:, None], axis=1) > 0.5
        signs = np.random.default_rng(0).choice([-1, 1], middle.shape)
        step = self.steps + 2 * _DIGITS * np.abs(ends).max(axis=1)
        return np.asarray(middle + _NUDGE * step * signs * loose)

    def _chance(self, middle: Floats, start: Floats, end: Floats) -> Floats:
        span = end - start
        size = np.maximum(np.abs(start), np.abs(end))
        error = self.steps + _DIGITS * size + 1e-300
        # The column that was rounded least says how far along the segment the row is. The others must agree.
        clearest = np.arange(len(span)), np.argmax(np.abs(span) / error, axis=1)
        along = (middle - start)[clearest] / span[clearest]
        miss = np.abs(middle - start - along[:, None] * span)
        allowed = error + np.abs(span) * (error[clearest] / np.abs(span[clearest]))[:, None]
        window = np.maximum(2 * miss, self.steps + 1e-12 * size + 1e-300)
        by_column = window / np.maximum(np.abs(span), window)
        by_column[clearest] = 1
        on_segment = np.all(miss < allowed, axis=1) & (np.minimum(along, 1 - along) >= self.margin)
        return np.where(on_segment, by_column.prod(axis=1), 1.0)


def _enclosing(offsets: Floats) -> tuple[Ints, ...]:
    """The pairs of a row's neighbours that are on the same side of it in no column. Rounding keeps that."""
    bits = np.uint64(1) << np.arange(offsets.shape[2], dtype=np.uint64)
    above = (offsets > 0) @ bits
    below = (offsets < 0) @ bits
    first, second = np.triu_indices(offsets.shape[1], 1)
    same_side = (above[:, first] & above[:, second]) | (below[:, first] & below[:, second])
    apart = (above | below) > 0
    row, pair = np.nonzero((same_side == 0) & apart[:, first] & apart[:, second])
    return row, first[pair], second[pair]
