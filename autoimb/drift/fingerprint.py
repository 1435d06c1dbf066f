"""Recognising a model's training rows in another table, without keeping them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import bdtrc, gammaincinv

from autoimb.arrays import Ints, Mask, cumcount
from autoimb.schema.row_hashes import row_hashes
from autoimb.schema.rows import Rows

_KEYS_PER_ROW = 4096
"""One in so many of all conceivable rows has a training row's key. So a key takes two bytes, and a search
through the values that an ID might have finds far more wrong ones than right ones."""
_FALSE_ALARMS = 1e-3
"""About the most often that a table of new rows is taken to hold training rows."""
_SELDOM = 5
"""A row that training had at most so many times is seldom, and one that it had more often is common."""
_NEGLIGIBLE = 0.02
"""If chance explains a smaller share of the matches, every match of a seldom row is a training row."""


@dataclass(frozen=True)
class Fingerprint:
    """A short hash of each training row as a whole. Labels and weights have no part in it."""

    steps: Ints
    """From each row's key to the next larger one, which takes less room than the keys."""
    checksum: int
    """Of all rows in their order."""

    @classmethod
    def of(cls, rows: Rows) -> Self:
        hashes = row_hashes(rows)
        steps = np.diff(np.sort(_keys(hashes, len(rows))), prepend=0)
        return cls(
            steps=steps.astype(np.min_scalar_type(steps.max())),
            checksum=int(hashes @ _powers(len(rows))),
        )

    def recognised(self, rows: Rows, y: Ints | None = None) -> Mask:
        """The rows that came from the training table, and not those that equal one of its rows by chance."""
        hashes = row_hashes(rows)
        labels = np.zeros(len(rows), int) if y is None else y
        found = self._whole_table(hashes)
        rest = ~found
        if rest.any():
            found[rest] = self._scattered(hashes[rest], labels[rest])
        return found

    def _whole_table(self, hashes: Ints) -> Mask:
        """Where the table stands in one piece (Rabin and Karp). That shows even if all rows are common."""
        size = len(self.steps)
        found = np.zeros(len(hashes), bool)
        if len(hashes) < size:
            return found
        powers = _powers(len(hashes))
        sums = np.r_[np.uint64(0), np.cumsum(hashes * powers)]
        windows = sums[size:] - sums[:-size]
        checksum_at_start = powers[: len(windows)] * np.uint64(self.checksum)
        for start in np.flatnonzero(windows == checksum_at_start):
            found[start : start + size] = True
        return found

    def _scattered(self, hashes: Ints, y: Ints) -> Mask:
        """Training rows in any order and number.

        Whether there are any is judged by the singles, the rows that training had only once, since new rows
        seldom equal those by chance.
        """
        size = len(self.steps)
        known, counts = np.unique(np.cumsum(self.steps, dtype=np.int64), return_counts=True)
        keys = _keys(hashes, size)
        place = np.minimum(known.searchsorted(keys), len(known) - 1)
        matched = known[place] == keys
        seen = np.bincount(place[matched], minlength=len(known))

        # If many different rows all occur a multiple of n times, the table was copied n times.
        cases = counts // np.gcd.reduce(counts) if len(counts) > 10 else counts
        single = cases == 1
        n_singles = int(single.sum())
        n_found = np.count_nonzero(seen[single])
        usual_chance, most_chance = _share_found_by_chance(cases, hashes)
        if not n_found or bdtrc(n_found - 1, n_singles, most_chance) > _FALSE_ALARMS:
            return np.zeros(len(hashes), bool)
        if matched.all() and len(hashes) <= size:
            return np.asarray(matched)

        # The singles show what share of the training table is here, and so how many copies of a common row.
        share_here = (n_found / n_singles - usual_chance) / (1 - usual_chance)
        quota = np.ceil(share_here * counts)
        if usual_chance * n_singles < _NEGLIGIBLE * n_found:
            # More repeats than chance explains are training rows that the table has twice.
            n_repeats = seen[single].sum() - n_found
            seldom = cases <= _SELDOM
            quota[seldom] = np.inf if n_repeats > most_chance * n_singles else counts[seldom]
        return np.asarray(matched & (_turns_across_classes(keys, y) < quota[place]))


def _share_found_by_chance(cases: Ints, hashes: Ints) -> tuple[float, float]:
    """Of the rows that training had once, the share that such new rows would equal: usually, and at most.

    New rows fall on those as often as training rows fell on a row that was there already (Good and Turing).
    """
    pairs = np.count_nonzero(cases == 2)
    pair_bounds = np.array([pairs, gammaincinv(pairs + 1, 1 - _FALSE_ALARMS)])
    if_alike = 2 * pair_bounds * len(hashes) / cases.sum()
    # New rows may all come from the corner of the table in which rows repeat. Then they repeat each other
    # too, which bounds how often the two tables meet (Cauchy and Schwarz).
    _, new_counts = np.unique(hashes, return_counts=True)
    new_pairs = np.count_nonzero(new_counts == 2)
    if_crowded = 2 * np.sqrt(pair_bounds * new_pairs)
    hits_each = np.maximum(if_alike, if_crowded) / max(1, np.count_nonzero(cases == 1))
    usual, most = -np.expm1(-hits_each)
    return float(usual), float(most)


def _turns_across_classes(keys: Ints, y: Ints) -> Ints:
    """Each row's turn among equal rows, such that the first few have the mix of classes that all have."""
    _, key_and_class = np.unique(keys * (y.max() + 1) + y, return_inverse=True)
    share_before = (cumcount(key_and_class) + 0.5) / np.bincount(key_and_class)[key_and_class]
    order = np.argsort(share_before, kind="stable")
    found = np.empty(len(keys), int)
    found[order] = cumcount(keys[order])
    return found


def _keys(hashes: Ints, training_rows: int) -> Ints:
    return (hashes % np.uint64(_KEYS_PER_ROW * training_rows)).astype(np.int64)


def _powers(count: int) -> Ints:
    """Of an odd number, from the power 0 and modulo 2**64."""
    factors = np.full(count, 0x9E3779B97F4A7C15, np.uint64)
    factors[0] = 1
    return np.cumprod(factors)
