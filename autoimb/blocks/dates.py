"""Dates, the parts of them that people live by, and the gaps between them."""

import calendar
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Self

import numpy as np

from autoimb.arrays import Floats
from autoimb.plugin.blocks import Block, Output, Training
from autoimb.schema.ranges import number
from autoimb.schema.rows import Rows

_SECONDS_PER_DAY = 86_400
_FIRST_WEEKDAY = 3
"""1 January 1970 was a Thursday."""


@dataclass(frozen=True)
class Part:
    cycle: int
    """The days after which it comes round."""
    spelling: Callable[[float], str]


PARTS = {
    "month": Part(364, lambda month: calendar.month_abbr[int(month)]),
    "day of month": Part(31, number),
    "weekday": Part(7, lambda weekday: calendar.day_abbr[int(weekday)]),
    "time of day": Part(1, lambda hours: f"{int(hours):02}:{int(hours % 1 * 60):02}"),
}


@dataclass(frozen=True)
class Dates(Block):
    """Each date in days, its month, day of the month, weekday and time of day, and the gaps between dates."""

    name = "dates"
    min_cycles: float = 1.5
    """How often a part of a clock must have come round before it can be told from the passing of time."""
    max_paired: int = 6
    """With more date columns, only neighbours are subtracted."""

    columns: Sequence[str] = ()
    parts: Sequence[Sequence[str]] = ()
    """Pairs of a column and one of the `PARTS`."""
    gaps: Sequence[Sequence[str]] = ()
    """Pairs of columns."""

    def fit(self, rows: Rows, training: Training) -> Self:
        columns = rows.names.dates
        gaps = combinations(columns, 2) if len(columns) <= self.max_paired else pairwise(columns)
        parts = useful_parts(rows, training, self.min_cycles)
        return replace(self, columns=columns, parts=list(parts), gaps=list(gaps))

    def outputs(self) -> list[Output]:
        dates = [Output.of_column(name, rises_with=[name], within_training=True) for name in self.columns]
        parts = [
            Output(
                f"{part} of {name}",
                [name],
                within_training=True,
                spelling=PARTS[part].spelling,
                is_reason=False,
                use=part,
            )
            for name, part in self.parts
        ]
        gaps = [
            Output(
                f"days from {second} to {first}",
                [first, second],
                rises_with=[first],
                falls_with=[second],
                is_reason=False,
                use="gaps to other dates",
            )
            for first, second in self.gaps
        ]
        return dates + parts + gaps

    def transform(self, rows: Rows) -> Floats:
        by_column = {name: date_parts(rows.column(name)) for name in self.columns}
        parts = [by_column[name][part] for name, part in self.parts]
        gaps = [_gap(rows.column(first), rows.column(second)) for first, second in self.gaps]
        return np.column_stack([rows.take(self.columns), *parts, *gaps])


def date_parts(dates: Floats) -> dict[str, Floats]:
    """The `PARTS` of one column. Monday is 0, and the time of day is in hours."""
    known = np.isfinite(dates)
    # Whole seconds, since a count of days is too coarse to hit a full hour exactly.
    all_seconds = np.rint(np.where(known, dates, 0) * _SECONDS_PER_DAY).astype(np.int64)
    days, seconds = np.divmod(all_seconds, _SECONDS_PER_DAY)
    months = days.astype("M8[D]").astype("M8[M]")
    parts = {
        "month": months.astype(np.int64) % 12 + 1,
        "day of month": days - months.astype("M8[D]").astype(np.int64) + 1,
        "weekday": (days + _FIRST_WEEKDAY) % 7,
        "time of day": seconds / 3600,
    }
    return {part: np.where(known, values, np.nan) for part, values in parts.items()}


def useful_parts(rows: Rows, training: Training, min_cycles: float) -> dict[tuple[str, str], Floats]:
    """By column and part, the values of those that vary and that later rows will repeat."""
    found = {}
    for name in rows.names.dates:
        days = rows.column(name)
        covered = _days_covered(days, training) if name in training.clocks else np.inf
        for part, values in date_parts(days).items():
            varies = np.fmax.reduce(values) > np.fmin.reduce(values)
            if varies and covered >= min_cycles * PARTS[part].cycle:
                found[name, part] = values
    return found


def _days_covered(days: Floats, training: Training) -> float:
    """By the whole table, so that an early fold uses the same parts as the saved model."""
    relation = training.relation
    share_in_fold = np.ptp(np.asarray(relation.any_time)) / relation.span
    return float((np.nanmax(days) - np.nanmin(days)) / share_in_fold)


def _gap(first: Floats, second: Floats) -> Floats:
    """In whole seconds, lest scaling blow up the rounding errors in a gap that never varies."""
    return np.asarray(np.rint((first - second) * _SECONDS_PER_DAY) / _SECONDS_PER_DAY)
