"""Whether a row's history has a hole: far fewer rows or labels in the whole log than training ever saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Ints
from autoimb.history.events import NO_TIME, Events
from autoimb.history.layers import Layer
from autoimb.history.outcomes import known_until
from autoimb.schema.past import Coverage


@dataclass(frozen=True, kw_only=True)
class HolePolicy:
    quiet_share: float = 0.01
    """This share of the training rows had the quietest windows, which set the standard."""
    least_share: float = 1 / 3
    """A window has a hole if it holds less than this share of that standard."""
    min_rows: int = 9
    """A window whose standard is lower could be empty by chance, and is not checked."""
    max_lulls: int = 2
    """Nor is one that had more separate holes in training, as a day has in a shop that closes on Sundays."""
    late_share: float = 0.25
    """Labels may come later than the delay by at least this share of it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Holes:
    windows: Ints
    """In ticks. The next two fields have a value for each."""
    least_rows: Ints
    least_labels: Ints
    delay: int
    reach: int
    """How far back a row looks at all."""

    @classmethod
    def of(cls, layer: Layer, windows: Ints, delay: int, reach: int, policy: HolePolicy) -> Self:
        """From the training log. Without labels in it, none are ever missed."""
        until = known_until(layer.row_times, delay)
        least_labels = [_least(layer.label_times, until, window, policy) for window in windows]
        return cls(
            windows=windows,
            least_rows=np.array([_least(layer.row_times, layer.row_times, w, policy) for w in windows], int),
            least_labels=np.where(windows >= policy.late_share * delay, least_labels, 0),
            delay=delay,
            reach=reach,
        )

    def coverage(self, layers: Sequence[Layer], events: Events) -> Ints:
        times = events.times
        row_times = [layer.row_times for layer in layers]
        label_times = [layer.label_times for layer in layers]
        # The training log starts at 0. Once its first rows are forgotten, no row may need them.
        oldest = min(own[0] for own in row_times if len(own))
        is_cut_off = (times == NO_TIME) | (np.maximum(times - self.reach, 0) < oldest) | (times < oldest)

        coverage = np.full(len(events), Coverage.COMPLETE, np.int8)
        until = known_until(times, self.delay)
        coverage[self._too_few(label_times, until, self.least_labels)] = Coverage.MISSING_LABELS
        coverage[self._too_few(row_times, times, self.least_rows) | is_cut_off] = Coverage.MISSING_ROWS
        return coverage

    def _too_few(self, times: Sequence[Ints], until: Ints, least: Ints) -> Ints:
        """A window that reaches back before the training log's start was as empty in training."""
        starts = until - self.windows[:, None]
        is_short = _counts(times, starts, until) < least[:, None]
        return np.asarray((is_short & (starts >= 0)).any(axis=0))


def _least(times: Ints, until: Ints, window: int, policy: HolePolicy) -> int:
    """How many of the `times` a window must hold, from those that end at each `until`. 0 if any will do."""
    until = until[until >= window]
    if not len(until):
        return 0
    counts = _counts([times], until - window, until)
    standard = np.quantile(counts, policy.quiet_share)
    least = int(policy.least_share * standard)
    lulls = np.sum(np.diff((counts < least).astype(int), prepend=0) > 0)
    return least if standard >= policy.min_rows and lulls <= policy.max_lulls else 0


def _counts(times: Sequence[Ints], starts: Ints, until: Ints) -> Ints:
    """Windows by rows. Each array of `times` is rising."""
    return np.asarray(sum(own.searchsorted(until) - own.searchsorted(starts) for own in times))
