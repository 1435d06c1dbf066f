"""Which events are old enough to be forgotten. A wrong date must not make the right ones seem old."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Ints, Mask
from autoimb.history.events import NO_TIME
from autoimb.history.layers import Layer

_SLACK = 1.5
"""Events are kept so many times as long as a row looks back, so that a late file can still be replayed."""
_NEWEST_SHARE = 0.1
_LEAST_REPLAYED_SHARE = 1 / 3
"""Of the training log's rows per tick. With fewer, a forgotten stretch has not been given again."""


@dataclass(frozen=True, kw_only=True)
class Retention:
    """An event's age is the length of the log that has followed it, without the stretches that are empty."""

    reach: int
    """How far back a row looks, in ticks."""
    rows_per_tick: float
    """In training."""
    longest_gap: int
    """The time between two events counts as at most this, which is the longest in training."""
    newest: int
    """So many of the newest events do not count at all, since stray dates may be among them."""

    @classmethod
    def of(cls, training_times: Ints, reach: int) -> Self:
        return cls(
            reach=reach,
            rows_per_tick=len(training_times) / max(int(np.ptp(training_times)), 1),
            longest_gap=int(np.diff(np.sort(training_times)).max(initial=1)),
            newest=int(_NEWEST_SHARE * len(training_times)),
        )

    def oldest_kept(self, times: Ints) -> int:
        """NO_TIME if all are kept. It is the same without the forgotten events, so all processes agree."""
        newest_first = np.sort(times)[::-1][self.newest :]
        ages = np.minimum(-np.diff(newest_first), self.longest_gap).cumsum()
        place = ages.searchsorted(_SLACK * self.reach)
        return int(newest_first[place + 1]) if place < len(ages) else NO_TIME

    def misses_forgotten(self, layers: Sequence[Layer], times: Ints, oldest_kept: int) -> Mask:
        """Per time, whether it looks back on a forgotten stretch that the replayed tables do not fill."""
        # The training log starts at 0.
        starts = np.maximum(times - self.reach, 0)
        stops = np.maximum(np.minimum(times, oldest_kept), starts)
        rows = sum(
            layer.row_times.searchsorted(stops) - layer.row_times.searchsorted(starts) for layer in layers
        )
        return np.asarray(rows < _LEAST_REPLAYED_SHARE * self.rows_per_tick * (stops - starts))
