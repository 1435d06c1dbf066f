"""The time of a table's rows: the column that the user names, or those that could be it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import read_numbers
from autoimb.read.spelling import shown
from autoimb.read.table import FEW, Table
from autoimb.schema.columns import name_words, names_an_entity
from autoimb.schema.dates import looks_like_dates, read_dates
from autoimb.schema.ranges import day
from autoimb.schema.schema import checked_days, checked_numbers

_UNITS = {
    "milliseconds": 1e-3,
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86_400,
    "weeks": 604_800,
    "years": 31_557_600,
}
"""In seconds."""
_SHORT = {
    "ms": "milliseconds",
    "s": "seconds",
    "sec": "seconds",
    "min": "minutes",
    "h": "hours",
    "hr": "hours",
    "d": "days",
    "w": "weeks",
    "y": "years",
}
_UNIX = (8e8, 2.5e9)
"""Seconds since 1970, from 1995 to 2049."""
_TIME = re.compile(
    r"\b(t|ts|dt|(time|date|step|tick|period|epoch|cycle|second|hour|day|week|month|year)s?)\b|stamp|datetime"
)
_ONLY_TIME = re.compile(
    r"((event|tx|transaction|unix|log|obs|order|visit) )?"
    r"(?P<word>t|ts|dt|time( ?stamp| ?step)?|date( ?time)?|step|tick|period|epoch|hour|day|week|month|year)"
    r"( (id|no|nr|number|index|idx|s|ms))?"
)
_ALSO_A_MEASURE = {"t", "ts", "dt", "time", "period", "hour", "year"}
_CYCLES = {"hour": 24, "day": 31, "week": 53, "month": 12}
"""A column of that name with no larger value goes round and round."""
_ATTRIBUTE = re.compile(
    r"birth|geburt|naissance|nacimiento|sign ?up|regist|enrol|expir|matur|install|manufactur"
    r"|\b(dob|born|signed|join(ed|ing)?|hired?|founded|built|since|due|last|first|previous|until)\b"
    r"|(account|customer|user|member(ship)?|card|contract|policy|subscription) ?(open|creat|start|date)"
    r"|^(dt|date) (of )?(customer|account)"
)
"""A date of a person, an account or a machine, and not of the row."""
_GENERATION = 25 * 365
"""Days. Dates that cover more, in no order and under no telling name, are taken for birthdays."""
_FEWEST_MOMENTS = 6
_MOST_GAPS = 0.02
_SAME_TIME = 0.95
"""The rank correlation from which two columns tell the same time."""


@dataclass(frozen=True)
class Timeline:
    column: str
    values: Floats
    """Per row: days since 1970, or the column's own numbers."""
    dated: bool
    given: bool = False
    """The user named the column."""
    evident: bool = True
    """False if only its running with the file suggests a time, as with a row number."""
    delay: float | None = None
    """How long a label takes to be known, in the units of `values`."""
    delay_given: bool = False

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return replace(self, values=self.values[rows])

    @property
    def unit(self) -> str | None:
        """Of `values`, if the column tells."""
        if self.dated:
            return "days"
        for unit in ("seconds", "milliseconds"):
            if _UNIX[0] < self.values.min() * _UNITS[unit] and self.values.max() * _UNITS[unit] < _UNIX[1]:
                return unit
        return None

    def delayed(self, delay: Any) -> Self:
        """With the user's `--label-delay`."""
        amount, seconds = _parse_span(delay)
        if seconds is None:
            return replace(self, delay=amount, delay_given=True)
        if self.unit is None and amount:
            raise InputError(
                f"{shown(self.column)} holds plain numbers, so a delay of {shown(delay)} cannot be placed on "
                "it; give --label-delay as a number in the units of that column."
            )
        return replace(self, delay=amount * seconds / _UNITS[self.unit or "seconds"], delay_given=True)

    def moment(self, value: float) -> str:
        if self.unit is None:
            return _rounded(value, 4)
        return day(value * _UNITS[self.unit] / _UNITS["days"])

    def span(self, length: float) -> str:
        return span(length, self.unit)


def span(length: float, unit: str | None) -> str:
    """Such as `12 days`. Without a unit it is a plain number."""
    if unit is None:
        return _rounded(length, 3)
    seconds = length * _UNITS[unit]
    shown_in = next(
        (name for name in ("years", "days", "hours", "minutes") if seconds >= 2 * _UNITS[name]), "seconds"
    )
    count = seconds / _UNITS[shown_in]
    return f"{count:.0f} {shown_in}" if count >= 10 else f"{count:.2g} {shown_in}"


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):,.15g}"


def _parse_span(span: Any) -> tuple[float, float | None]:
    """The amount, and the seconds in its unit if it has one."""
    if isinstance(span, timedelta | np.timedelta64):
        span = f"{pd.Timedelta(span).total_seconds():f} s"
    text = f"{span:f}" if isinstance(span, Real) else str(span)
    if found := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text.strip().lower()):
        amount, unit = found.groups()
        if not unit:
            return float(amount), None
        singular = unit.removesuffix("s")
        if seconds := _UNITS.get(_SHORT.get(unit) or _SHORT.get(singular) or f"{singular}s"):
            return float(amount), seconds
    raise InputError(
        f"--label-delay takes a span such as 90s, 30min, 12h, 7d or 2w, or a number from 0 up in the units "
        f"of the time column, not {shown(span)}."
    )


def read_timeline(column: Table) -> Timeline:
    """Of `--order-by`."""
    cells = column.columns[0]
    try:
        dated = looks_like_dates(cells)
        values = checked_days(column, read_dates(cells).order) if dated else checked_numbers(column)
    except InputError as error:
        raise InputError(f"--order-by takes numbers or dates. {error}") from None
    if np.isnan(values).any():
        row = int(np.isnan(values).argmax())
        raise InputError(f"{column.cite(0, row)}, so --order-by cannot place it; fill or remove the row.")
    return Timeline(column.names[0], values, dated, given=True)


def possible_times(
    table: Table, numbers: dict[str, Floats], dates: dict[str, Floats], others: list[str]
) -> list[Timeline]:
    """The columns that could be the time of the rows, the likeliest first, and each time only once.

    `others` are the columns that have not been read as numbers or dates, though they may hold them.
    """
    columns = [(name, values, True) for name, values in dates.items()]
    columns += [(name, values, False) for name, values in numbers.items()]
    columns += _unread(table, others)
    found = [timeline for column in columns if (timeline := _timeline(*column))]
    found.sort(key=lambda each: (not each.evident, not _runs_with_file(each.values), not each.dated))
    kept: list[Timeline] = []
    for timeline in found:
        if all(abs(rank_correlation(timeline.values, other.values)) < _SAME_TIME for other in kept):
            kept.append(timeline)
    return kept


def rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's, on an even sample of the rows that have both. It is 0 where that is undefined."""
    step = 1 + len(first) // 2000
    both = np.array([first[::step], second[::step]])
    both = both[:, ~np.isnan(both).any(axis=0)]
    if both.shape[1] < _FEWEST_MOMENTS or not np.ptp(both, axis=1).all():
        return 0.0
    return float(np.corrcoef([pd.Series(values).rank() for values in both])[0, 1])


def _unread(table: Table, names: list[str]) -> Iterator[tuple[str, Floats, bool]]:
    for name in names:
        cells = table.columns[table.names.index(name)]
        if looks_like_dates(cells.slice(0, 1000)):
            dates = read_dates(cells, read_dates(cells).order)
            if not dates.unclear.any():
                yield name, dates.days, True
        elif not read_numbers(cells.slice(0, 100), table.decimal)[1].any():
            yield name, read_numbers(cells, table.decimal)[0], False


def _timeline(name: str, values: Floats, dated: bool) -> Timeline | None:
    words = " ".join(name_words(name))
    named = bool(_TIME.search(words))
    if _ATTRIBUTE.search(words) or not (dated or named or _runs_with_file(values[:1000])):
        return None
    gaps = np.isnan(values)
    if gaps.mean() > _MOST_GAPS:
        return None
    known = values[~gaps]
    moments = len(pd.unique(known))
    if moments < _FEWEST_MOMENTS:
        return None
    # A row without a time counts as among the oldest, so that it trains and is never validated.
    timeline = Timeline(name, np.where(gaps, known.min(), values), dated)
    in_order = _runs_with_file(known)
    if dated:
        is_time_of_day = known.min() >= 0 and known.max() < 1
        is_birthday = np.ptp(known) > _GENERATION and not (in_order or _ONLY_TIME.fullmatch(words))
        return None if is_time_of_day or is_birthday else timeline
    if named and (in_order or timeline.unit):
        return timeline
    if (match := _ONLY_TIME.fullmatch(words)) and not _goes_round(words, known):
        if match["word"] not in _ALSO_A_MEASURE or _runs_within_entities(known):
            return timeline
        return None if np.any(known % 1) else replace(timeline, evident=False)
    # A file that is sorted by customer is not sorted by time, but one ID per row may be given out in turn.
    serial = moments > 0.9 * len(known) and bool(np.all(known % 1 == 0))
    if in_order and moments > FEW and (serial or not names_an_entity(name)):
        return replace(timeline, evident=False)
    return None


def _goes_round(words: str, values: Floats) -> bool:
    return any(unit in words and values.min() >= 0 and values.max() <= most for unit, most in _CYCLES.items())


def _runs_with_file(values: Floats) -> bool:
    """Rising or falling, with a few rows out of place."""
    steps = np.diff(values[:: 1 + len(values) // 500])
    up, down = np.sum(steps > 0), np.sum(steps < 0)
    return bool(min(up, down) < 0.02 * max(up, down))


def _runs_within_entities(values: Floats) -> bool:
    """As in a file that lists each machine's rows in turn."""
    steps = np.diff(values)
    return bool(np.sum(steps < 0) < 0.3 * np.sum(steps > 0))
