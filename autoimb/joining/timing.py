"""Which columns say when a main row and a side row came about, and their values on one scale."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Mask
from autoimb.errors import InputError
from autoimb.history.clock import Clock
from autoimb.read.numbers import read_numbers
from autoimb.read.table import Table
from autoimb.schema.columns import Column
from autoimb.schema.dates import looks_like_dates, read_dates, read_dates_in_own_order
from autoimb.schema.finding_time import settle_time
from autoimb.schema.gaps import blanked
from autoimb.schema.naming import name_words
from autoimb.schema.roles import Roles
from autoimb.schema.rows import Names, Rows
from autoimb.schema.times import MIN_MOMENTS, SECONDS_IN, Timeline
from autoimb.schema.typos import typo_hashes, without_typos

_STAMP = re.compile(r"\b(updated?|modified|changed|snapshot|as ?of|valid from|effective|cut ?off)\b")
"""The name of a date that says when a row was written, whatever its values are like."""
_MILLISECONDS_PER_DAY = 1000 * SECONDS_IN["days"]
_NO_ROWS = Rows(
    names=Names(),
    numbers=np.empty((0, 0)),
    dates=np.empty((0, 0)),
    categories=np.empty((0, 0), int),
    texts=np.empty((0, 0), object),
    weight=np.empty(0),
)


def column_of(table: Table, name: str) -> Table:
    """Without the values of `--missing`."""
    return blanked(table.only(name))


@dataclass(frozen=True, kw_only=True)
class TimeColumn:
    name: str
    date_order: str | None
    """None for a column of numbers."""
    unit: str | None
    """Of its values. None for plain numbers, which compare only with other plain numbers."""
    typos: list[int] | None = None
    """If set, the hashes of the only cells that may be no time."""

    @classmethod
    def dated(cls, table: Table, name: str) -> Self:
        return cls(name=name, date_order="", unit="days").as_in(table, name)

    @classmethod
    def of(cls, table: Table, name: str) -> Self:
        column = column_of(table, name)
        if looks_like_dates(column.columns[0], name):
            return cls.dated(table, name)
        values, _ = read_numbers(column.columns[0], column.decimal)
        known = values[~np.isnan(values)]
        unit = Timeline(name, known, dated=False).unit if len(known) else None
        return cls(name=name, date_order=None, unit=unit)

    def as_in(self, table: Table, name: str) -> Self:
        """For another whole table, whose own cells may tell whether the day or the month comes first."""
        if self.date_order is None:
            return replace(self, name=name)
        order = read_dates(column_of(table, name).columns[0]).order
        return replace(self, name=name, date_order=order or self.date_order)

    def strict(self, table: Table) -> Self:
        """One that refuses any cell that is no time, but for those that this table has."""
        column = column_of(table, self.name)
        _, bad = self._values(column)
        return replace(self, typos=list(typo_hashes(column, bad)))

    def read(self, table: Table) -> Floats:
        """Days since 1970, or plain numbers. A cell that is empty, or no time, gives NaN."""
        column = column_of(table, self.name)
        if self.typos:
            column = without_typos(column, self.typos)
        values, bad = self._values(column)
        if self.typos is not None and bad.any():
            raise InputError(
                f"{column.cite(0, int(bad.argmax()))}, which is not a time like those in training, so the "
                "row cannot be joined; correct or empty it."
            )
        if not self.unit:
            return values
        # One moment must give one number, in whatever unit it was written.
        return np.asarray(np.rint(values * (1000 * SECONDS_IN[self.unit])) / _MILLISECONDS_PER_DAY)

    def _values(self, column: Table) -> tuple[Floats, Mask]:
        """In its own unit, and the cells that are no time."""
        if self.date_order is None:
            return read_numbers(column.columns[0], column.decimal)
        dates = read_dates(column.columns[0], self.date_order)
        if dates.unclear.any():
            raise InputError(
                f"{column.cite(0, int(dates.unclear.argmax()))} of {column.name}, which may have the day or "
                "the month first; write dates as 2024-01-31."
            )
        return dates.days, dates.bad


@dataclass(frozen=True, kw_only=True)
class Timing:
    main: TimeColumn
    side: TimeColumn
    clock: Clock

    @classmethod
    def of(cls, table: Table, main: TimeColumn, side_table: Table, side: TimeColumn) -> Self:
        """Its clock owes nothing to the side rows that come after the main table."""
        times = main.read(table)
        first = np.fmin.reduce(side.read(side_table), initial=np.nanmin(times))
        ends = np.array([first, max(np.nanmax(times), first + 1)])
        clock = Clock.of(Timeline(main.name, ends, dated=bool(main.unit)), "")
        return cls(main=main.strict(table), side=side, clock=clock)

    def with_side(self, side_table: Table) -> Self:
        return replace(self, side=self.side.as_in(side_table, self.side.name))

    def moment(self, ticks: int) -> str:
        clock = self.clock
        value = clock.start + ticks * clock.tick / (SECONDS_IN[clock.unit] if clock.unit else 1)
        return Timeline(clock.column, np.array([value]), dated=bool(clock.unit)).moment(value)


def main_time(table: Table, names: Collection[str]) -> TimeColumn | None:
    """Of several dates the earliest, which lets a row see least. Several plain numbers settle nothing."""
    found = _times(table, names) or _cut_off_dates(table, names)
    if dated := [time for time in found if time.unit]:
        return min(dated, key=lambda time: np.nanmean(time.read(table)))
    return found[0] if len(found) == 1 else None


def side_time(side: Table, names: Collection[str], main: TimeColumn, *, of_events: bool) -> TimeColumn | None:
    """On the scale of the `main` time. Of several dates it is the latest, when the whole row was known."""
    found = _times(side, names)
    if of_events and not found:
        found = _cut_off_dates(side, names)
    namesake = side.lookup(main.name)
    if namesake and namesake in names:
        found.insert(0, TimeColumn.of(side, namesake))
    found = [time for time in found if bool(time.unit) == bool(main.unit) and has_values(side, time)]
    if main.unit:
        return max(found, key=lambda time: np.nanmean(time.read(side)), default=None)
    # Plain numbers may count anything, so it takes the same name, or else a table of events with no other.
    if found and (found[0].name == namesake or (of_events and len(found) == 1)):
        return found[0]
    return None


def has_values(table: Table, time: TimeColumn) -> bool:
    return not np.isnan(time.read(table)).all()


def holds_dates(table: Table, name: str) -> bool:
    return looks_like_dates(column_of(table, name).columns[0], name)


def _times(table: Table, names: Collection[str]) -> list[TimeColumn]:
    """Each column is judged by itself, or only one of two that go together would be found."""
    found = []
    for name in names:
        # A column that is no feature is read from its cells.
        unread = {name: Column("dropped")}
        _, possible = settle_time(column_of(table, name), Roles(), None, unread, _NO_ROWS)
        is_stamp = _STAMP.search(" ".join(name_words(name))) and holds_dates(table, name)
        if is_stamp or any(timeline.evident for timeline in possible):
            found.append(TimeColumn.of(table, name))
    return found


def _cut_off_dates(table: Table, names: Collection[str]) -> list[TimeColumn]:
    """Dates with too few values to order the rows by, such as the day on which all customers are judged."""
    found = []
    for name in names:
        if holds_dates(table, name):
            days = read_dates_in_own_order(column_of(table, name).columns[0]).days
            if not np.isnan(days).any() and len(np.unique(days)) < MIN_MOMENTS:
                found.append(TimeColumn.dated(table, name))
    return found
