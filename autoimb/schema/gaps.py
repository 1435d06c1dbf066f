"""Values that stand for a missing cell: those that the user names, and those that exports are known for."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats
from autoimb.read.numbers import read_numbers
from autoimb.read.table import Cells, Table, as_text

_NINES = {10.0**digits - 10.0**-places for digits in range(2, 12) for places in (0, 1, 2)}
"""99, 99.9, 99.99, 999 and so on."""
SORTED_NINES = np.array(sorted(_NINES))
_MIN_HIGH_NINES = 999
_MIN_HIGH_REPEATS = 3
"""Positive nines could be a price, so they must repeat."""
_MIN_HIGH_RATIO = 5
"""Positive nines must be so many times the largest other value."""
_TAILS_APART = 10
"""New nines above a column must lie so many times as far beyond its largest value as that lies from the mean,
since the next row of a long tail may well be a price of 999."""

_FIRST_DAYS = ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"]
_LAST_DAYS = ["2099-12-31", "2999-12-31", "4712-12-31", "9999-01-01", "9999-09-09", "9999-12-31"]
CALENDAR_ENDS = np.array(_FIRST_DAYS + _LAST_DAYS, "M8[D]").astype(float)
_MIN_DAYS_APART = 15 * 365
"""The end of a calendar stands for a missing date only so far from all other dates."""


def blanked(table: Table) -> Table:
    """Without the values in the table's `missing`. A number counts in any spelling."""
    if not table.missing:
        return table
    words = pa.array([value.strip().lower() for value in table.missing])
    numbers, _ = read_numbers(pa.chunked_array([words]), ".")

    def emptied(cells: Cells) -> Cells:
        text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(cells)))
        found = np.asarray(pc.is_in(text, value_set=words), bool)
        if not np.isnan(numbers).all():
            values, _ = read_numbers(cells, table.decimal)
            found = found | np.isin(values, numbers)
        return pc.if_else(found, None, cells)

    return replace(table, columns=tuple(map(emptied, table.columns)), missing=())


def number_sentinels(values: Floats) -> list[float]:
    """Rows of nines, such as -999, far beyond all other values. A column may have several."""
    found = []
    rest = values[~np.isnan(values)]
    while _lowest_is_sentinel(rest):
        found.append(float(rest.min()))
        rest = rest[rest > found[-1]]
    while _highest_is_sentinel(rest):
        found.append(float(rest.max()))
        rest = rest[rest < found[-1]]
    return found


def _lowest_is_sentinel(values: Floats) -> bool:
    if not len(values):
        return False
    lowest = values.min()
    if -lowest not in _NINES:
        return False
    others = values[values > lowest]
    return bool(len(others) and others.min() >= _floor_above(lowest))


def _floor_above(negative_nines: Floats) -> Floats:
    """How low other values may go if the nines are to be a sentinel: 0 beside -99, and else half way."""
    return np.where(negative_nines > -100, 0, negative_nines / 2)


def _highest_is_sentinel(values: Floats) -> bool:
    if not len(values):
        return False
    highest = values.max()
    if highest not in _NINES or highest < _MIN_HIGH_NINES:
        return False
    others = values[values < highest]
    repeats = len(values) - len(others)
    if not len(others) or repeats < _MIN_HIGH_REPEATS:
        return False
    return bool(others.max() <= highest / _MIN_HIGH_RATIO and np.ptp(others) > 0)


def date_sentinels(days: Floats) -> list[float]:
    """The first and last days of calendars, where they lie many years from all other dates."""
    known = np.unique(days[~np.isnan(days)])
    is_end = np.isin(np.floor(known), CALENDAR_ENDS)
    if is_end.all():
        return []
    low = known[~is_end].min() - _MIN_DAYS_APART
    high = known[~is_end].max() + _MIN_DAYS_APART
    return [float(day) for day in known[is_end] if not low < day < high]


def number_limits(values: Floats) -> tuple[float, float]:
    """The nearest nines below and above a training column that would be missing in a new row.

    The limits are nines themselves, so they give no cell away.
    """
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    if np.isnan(low):
        return -np.inf, np.inf
    with np.errstate(over="ignore", invalid="ignore"):
        tail = high - np.nanmean(values)
        least_above = max(_MIN_HIGH_NINES, _MIN_HIGH_RATIO * high, high + _TAILS_APART * tail)
    negative_nines = -SORTED_NINES
    below = negative_nines[low >= _floor_above(negative_nines)]
    above = SORTED_NINES[least_above <= SORTED_NINES]
    return below.max(initial=-np.inf), above.min(initial=np.inf)


def date_limits(days: Floats) -> tuple[float, float]:
    """Likewise, the nearest of the first and last days of calendars."""
    low = np.fmin.reduce(days) - _MIN_DAYS_APART
    high = np.fmax.reduce(days) + _MIN_DAYS_APART
    before = CALENDAR_ENDS[low >= CALENDAR_ENDS]
    after = CALENDAR_ENDS[high <= CALENDAR_ENDS]
    return before.max(initial=-np.inf), after.min(initial=np.inf)


def blank_nines(numbers: Floats, limits: Floats) -> None:
    """In place. `limits` has the `number_limits` of each column."""
    far = (numbers <= limits[:, 0]) | (numbers >= limits[:, 1])
    numbers[far] = np.where(np.isin(np.abs(numbers[far]), SORTED_NINES), np.nan, numbers[far])


def blank_calendar_ends(dates: Floats, limits: Floats) -> None:
    """In place. `limits` has the `date_limits` of each column."""
    days = np.floor(dates)
    far = (days <= limits[:, 0]) | (days >= limits[:, 1])
    dates[far & np.isin(days, CALENDAR_ENDS)] = np.nan
