"""Counts and sums over any stretch of any key's past, from one sort, running sums and binary search.

All sums are of whole numbers. So they are exact, and a row's values depend neither on the order in which
events came, nor on how they were split between ledgers, nor on any event outside its windows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Ints
from autoimb.history.events import NO_KEY, NO_TIME


@dataclass(frozen=True, kw_only=True)
class Ledger:
    """Entries lie on one axis, key after key and within each key by time."""

    keys: Ints
    """The different keys, rising."""
    first_time: int
    stride: int
    """The room that each key has on the axis."""
    positions: Ints
    running: Ints | None
    """The sums of the amounts before each entry, and after the last. They may wrap around."""

    @classmethod
    def of(cls, keys: Ints, times: Ints, amounts: Ints | None = None) -> Self | None:
        """`keys` may have several lines, each with a key per time. None if there is no entry."""
        has_key = keys != NO_KEY
        if not has_key.any():
            return None
        events = has_key.nonzero()[-1]
        different, codes = np.unique(keys[has_key], return_inverse=True)
        first_time = int(times.min())
        stride = int(times.max()) - first_time + 2
        positions = codes * stride + (times[events] - first_time)
        order = positions.argsort()
        running = None
        if amounts is not None:
            running = np.zeros((len(order) + 1, amounts.shape[1]), np.int64)
            np.cumsum(amounts[events[order]], axis=0, out=running[1:])
        return cls(
            keys=different, first_time=first_time, stride=stride, positions=positions[order], running=running
        )


class Lookback:
    """The entries of some keys before a time for each, in several ledgers together.

    The keys and times are arrays of one shape. Starts and results have a further axis in front of that.
    """

    def __init__(self, ledgers: Sequence[Ledger | None], keys: Ints, until: Ints) -> None:
        self._shape = keys.shape
        order = _rough_order(keys.ravel())
        cursors = (_Cursor(ledger, keys, order, until) for ledger in ledgers if ledger)
        self._cursors = [cursor for cursor in cursors if cursor.finds_any]

    def counts(self, starts: Ints) -> Ints:
        """Of the entries from each start on."""
        counts = np.zeros((len(starts), *self._shape), np.int64)
        for cursor in self._cursors:
            counts += cursor.stop - cursor.index(starts)
        return counts

    def sums(self, starts: Ints, width: int) -> Ints:
        """Likewise of their amounts, along a last axis of this `width`."""
        sums = np.zeros((len(starts), *self._shape, width), np.int64)
        for cursor in self._cursors:
            running = np.asarray(cursor.ledger.running)
            sums += running[cursor.stop]
            sums -= running[cursor.index(starts)]
        return sums

    def latest(self, count: int, start: Ints) -> Ints:
        """The times of the last so many entries from `start` on, newest first. NO_TIME stands for none."""
        if not self._cursors:
            return np.full((count, *self._shape), NO_TIME)
        times = np.concatenate([cursor.latest(count) for cursor in self._cursors])
        if len(self._cursors) > 1:
            times = np.sort(times, axis=0)[::-1][:count]
        return np.where(times >= start, times, NO_TIME)


def _rough_order(keys: Ints) -> Ints:
    """Binary search is several times as quick when what it looks for is nearly in order.

    Sorting with each key's place in its last bits is in turn several times as quick as a stable `argsort`.
    """
    mask = (1 << len(keys).bit_length()) - 1
    return np.sort((keys & ~mask) | np.arange(len(keys))) & mask


class _Cursor:
    """Where some keys are in one ledger."""

    def __init__(self, ledger: Ledger, keys: Ints, order: Ints, until: Ints) -> None:
        self.ledger = ledger
        self._order = order
        codes = self._search(ledger.keys, keys)
        is_known = ledger.keys.take(codes, mode="clip") == keys
        self.finds_any = bool(is_known.any())
        # An unknown key gets the room before the first, which is empty.
        self._origin = np.where(is_known, codes, -1) * ledger.stride
        self.stop = self.index(until)

    def index(self, times: Ints) -> Ints:
        """Of each key's first entry at or after a time."""
        ledger = self.ledger
        offsets = np.minimum(np.maximum(times - ledger.first_time, 0), ledger.stride - 1)
        return self._search(ledger.positions, self._origin + offsets)

    def latest(self, count: int) -> Ints:
        entries = np.add.outer(-1 - np.arange(count), self.stop)
        offsets = self.ledger.positions.take(entries, mode="clip") - self._origin
        return np.where((entries >= 0) & (offsets >= 0), offsets + self.ledger.first_time, NO_TIME)

    def _search(self, rising: Ints, wanted: Ints) -> Ints:
        lines = wanted.reshape(-1, len(self._order))
        found = np.empty(lines.shape, np.intp)
        for own, line in zip(found, lines, strict=True):
            own[self._order] = rising.searchsorted(line[self._order])
        return found.reshape(wanted.shape)
