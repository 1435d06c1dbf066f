"""What to sum up of a side table, and over which windows. No label has a say in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log10

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.history.activity import STEPS_PER_SPREAD, Activity
from autoimb.history.clock import Clock
from autoimb.history.events import Events
from autoimb.history.reading import id_text
from autoimb.joining.columns import SideColumn
from autoimb.joining.keys import KeyPair
from autoimb.joining.summary import FOREVER, Summary, Tracked, as_events
from autoimb.joining.timing import Timing
from autoimb.read.spelling import UNKNOWN, short
from autoimb.read.table import Table


@dataclass(frozen=True, kw_only=True)
class SummaryPolicy:
    numbers: int = 12
    shares: int = 8
    shares_per_column: int = 4
    least_share: float = 0.02
    longest_category: int = 40
    windows: int = 4
    longest_window: float = 32
    """In a key's usual gaps between rows. It is at most a quarter of the time that the tables cover."""


def early_rows(table: Table, side: Table, timing: Timing) -> Table:
    """The side rows before the middle of the main table, or at least the side table's own first tenth."""
    times = timing.side.read(side)
    end = max(np.nanmedian(timing.main.read(table)), np.nanquantile(times, 0.1))
    return side.take(np.flatnonzero(times <= end))


def tracked_of(
    columns: Sequence[SideColumn], early: Table, policy: SummaryPolicy = SummaryPolicy()
) -> list[Tracked]:
    """The best filled numbers, and the commonest values of each category in turn."""
    numbers = [Tracked(column=column) for column in columns if column.kind == "numeric"]
    numbers.sort(key=lambda each: np.isnan(each.read(early)).mean().round(1))
    shares = []
    for column in columns:
        if column.kind == "categorical":
            values = _common_values(column, early, policy)
            shares += [(rank, Tracked(column=column, category=value)) for rank, value in enumerate(values)]
    shares.sort(key=lambda ranked: ranked[0])
    return numbers[: policy.numbers] + [each for _, each in shares[: policy.shares]]


def _common_values(column: SideColumn, early: Table, policy: SummaryPolicy) -> list[str]:
    places, words = column.read(early)
    counts = np.bincount(places[~np.isnan(places)].astype(int), minlength=len(words))
    totals = Counter[str]()
    spellings: dict[str, str] = {}
    for word, count in zip(words, counts.tolist(), strict=True):
        key = id_text(word)
        if key not in UNKNOWN and short(word, policy.longest_category) == word.strip():
            totals[key] += count
            spellings.setdefault(key, word.strip())
    common = [key for key, count in totals.most_common() if count >= policy.least_share * len(early)]
    if len(common) == 2 and sum(totals[key] for key in common) == len(early):
        # The share of the rarer value says all.
        common = common[1:]
    return [spellings[key] for key in common[: policy.shares_per_column]]


def summary_of(
    name: str,
    table: Table,
    side: Table,
    *,
    pairs: list[KeyPair],
    timing: Timing,
    time_is_key: bool,
    tracked: list[Tracked],
    policy: SummaryPolicy = SummaryPolicy(),
) -> Summary:
    nothing = np.empty(0, np.int64)
    no_events = as_events(nothing, nothing, np.empty((0, len(tracked))))
    summary = Summary(
        name=name,
        pairs=pairs,
        timing=timing,
        time_is_key=time_is_key,
        tracked=tracked,
        activity=_activity(no_events, np.array([1, FOREVER])),
        events=no_events,
        by_day=False,
        patience=FOREVER,
        fresh_until=None,
    )
    keys = summary.record.side_keys
    summary = summary.updated(side, keys)
    # A table that has begun only by the middle of the main one may have no usable early row.
    last_early = timing.clock.times(timing.side.read(early_rows(table, side, timing))).max()
    early = summary.events[summary.events.times <= max(last_early, summary.events.times[0])]

    times = summary.main_times(table)
    windows = _windows(early, int(times.max()), timing.clock, policy, has_keys=bool(pairs))
    patience = _patience(summary, times, early, int(windows[0]))
    return replace(summary, activity=_activity(early, windows), patience=patience)


def _windows(early: Events, length: int, clock: Clock, policy: SummaryPolicy, *, has_keys: bool) -> Ints:
    """Round spans about a key's usual gap. Over all time, a table without keys would only tell the date."""
    order = np.lexsort([early.times, early.keys[:, 0]])
    gaps = np.diff(early.times[order])[np.diff(early.keys[order, 0]) == 0]
    gap = float(np.median(gaps[gaps > 0])) if gaps.any() else length
    longest = max(min(policy.longest_window * gap, length / 4), 64)
    if has_keys:
        widths = np.geomspace(np.clip(gap / 2, 1, longest / 8), longest, policy.windows)
        return np.unique([*map(clock.rounded, widths), FOREVER])
    return np.unique([clock.rounded(width) for width in max(longest, 16 * gap) / np.array([16, 4, 1])])


def _patience(summary: Summary, times: Ints, early: Events, shortest_window: int) -> int:
    """Longer than the silences that are usual, and than any that a training row met while rows still came."""
    gaps = np.diff(np.unique(early.times))
    usual = float(np.quantile(gaps.astype(float), 0.99)) if len(gaps) else 0.0
    met = summary.silences(times[times <= summary.events.times[-1]]).max(initial=0)
    return int(1.5 * max(usual, met, shortest_window / 10))


def _activity(early: Events, windows: Ints) -> Activity:
    scales = np.array([_scale(values) for values in early.numbers.T]).reshape(-1, 2)
    nothing = np.empty(0, np.int64)
    return Activity(
        key=0,
        role=0,
        windows=windows,
        numbers=np.arange(len(scales)),
        centres=scales[:, 0].copy(),
        spreads=scales[:, 1].copy(),
        are_amounts=nothing,
        categories=nothing,
    )


def _scale(values: Floats) -> tuple[float, float]:
    """A centre and a spread whose steps are a power of ten, so that counts and prices stay exact."""
    known = values[~np.isnan(values)]
    centre = float(np.median(known)) if len(known) else 0.0
    spread = float(np.abs(known - centre).mean()) if len(known) else 0.0
    step = 10.0 ** round(log10((spread or abs(centre) or 100) / STEPS_PER_SPREAD))
    return round(centre / step) * step, step * STEPS_PER_SPREAD
