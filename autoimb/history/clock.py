"""A log's time in whole ticks, so that "a week older" means the same in every sum."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.history.events import NO_TIME
from autoimb.read.numbers import read_numbers
from autoimb.read.table import Table
from autoimb.schema.dates import read_dates
from autoimb.schema.times import SECONDS_IN, Timeline, read_times

_FEWEST_TICKS = 1e8
"""In the training log, which has up to ten times as many. Closer rows count as simultaneous."""
_MOST_TICKS = 2.0**39
"""At least 500 times the training log. A time that lies further from its start is a mistake."""
_ROUND_SPANS = {
    "seconds": (1, 2, 5, 10, 30),
    "minutes": (1, 2, 5, 10, 30),
    "hours": (1, 2, 3, 6, 12),
    "days": (1, 2, 3, 7, 14, 30, 60, 90, 180),
    "years": (1, 2, 3, 5, 10, 20, 50, 100),
}


@dataclass(frozen=True, kw_only=True)
class Clock:
    """Its lengths are in seconds, or else in the column's own numbers if those have no `unit`."""

    column: str
    date_order: str | None
    """None for a column of numbers."""
    unit: str | None
    """Of the column's values."""
    start: float
    """The column's first value in training."""
    tick: float

    @classmethod
    def of(cls, timeline: Timeline, date_order: str) -> Self:
        length = np.ptp(timeline.values) * _scale(timeline.unit)
        return cls(
            column=timeline.column,
            date_order=date_order if timeline.dated else None,
            unit=timeline.unit,
            start=float(timeline.values.min()),
            tick=float(10.0 ** np.floor(np.log10(length / _FEWEST_TICKS))),
        )

    @property
    def length_unit(self) -> str:
        """As a `Signal` has it."""
        return "seconds" if self.unit else self.column

    def read(self, column: Table) -> Ints:
        return self.times(read_times(column, self.date_order))

    def read_leniently(self, column: Table) -> Ints:
        """A cell that is no time gives NO_TIME, and no error."""
        if self.date_order is None:
            values, _ = read_numbers(column.columns[0], column.decimal)
            return self.times(values)
        return self.times(read_dates(column.columns[0], self.date_order).days)

    def times(self, values: Floats) -> Ints:
        ticks = np.rint((values - self.start) * _scale(self.unit) / self.tick)
        return np.where(np.abs(ticks) < _MOST_TICKS, ticks, NO_TIME).astype(np.int64)

    def ticks(self, length: float) -> int:
        """Of a length in the column's values."""
        return round(length * _scale(self.unit) / self.tick)

    def rounded(self, ticks: float) -> int:
        """The nearest span that people would name, such as an hour or 30 days."""
        length = ticks * self.tick
        if self.unit and length > 1:
            spans = np.array([n * SECONDS_IN[unit] for unit, counts in _ROUND_SPANS.items() for n in counts])
        else:
            spans = np.array([1, 2, 5, 10]) * 10.0 ** np.floor(np.log10(length))
        return max(1, round(spans[np.abs(np.log(spans / length)).argmin()] / self.tick))

    def words(self, ticks: int) -> str:
        """For a `rounded` span, as in "the last hour" or "the last 7 days"."""
        length = ticks * self.tick
        if not self.unit:
            return f"{length:,.10g} of {self.column}"
        fitting = [unit for unit in _ROUND_SPANS if SECONDS_IN[unit] <= length * 1.01]
        unit = fitting[-1] if fitting else "seconds"
        count = f"{length / SECONDS_IN[unit]:.3g}"
        return unit.removesuffix("s") if count == "1" else f"{count} {unit}"


def _scale(unit: str | None) -> float:
    return SECONDS_IN[unit] if unit else 1.0
