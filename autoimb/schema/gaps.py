"""Values that stand for a missing cell: those that the user names, and those that exports are known for."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats
from autoimb.read.numbers import read_numbers
from autoimb.read.table import Cells, Table, as_text

_NINES = {10.0**digits - 10.0**-places for digits in range(2, 12) for places in (0, 1, 2)}
_NO_DATES = ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"]
_NO_ENDS = ["2099-12-31", "2999-12-31", "4712-12-31", "9999-01-01", "9999-09-09", "9999-12-31"]
_DAYS = set(np.array(_NO_DATES + _NO_ENDS, "M8[D]").astype(float).tolist())
_YEARS_APART = 15
_TAILS_APART = 10
"""New nines above a column must lie so many times as far beyond its largest value as that lies from the mean,
since the next row of a long tail may well be a price of 999."""
_SORTED_NINES = np.array(sorted(_NINES))
_SORTED_DAYS = np.array(sorted(_DAYS))


def blanked(table: Table) -> Table:
    """Without the values in the table's `missing`. A number counts in any spelling."""
    if not table.missing:
        return table
    words = pa.array([value.strip().lower() for value in table.missing])
    numbers = read_numbers(pa.chunked_array([words]), ".")[0]

    def emptied(cells: Cells) -> Cells:
        text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(cells)))
        found = np.asarray(pc.is_in(text, value_set=words), bool)
        if not np.isnan(numbers).all():
            found = found | np.isin(read_numbers(cells, table.decimal)[0], numbers)
        return pc.if_else(found, None, cells)

    return replace(table, columns=tuple(map(emptied, table.columns)), missing=())


def number_sentinels(values: Floats) -> list[float]:
    """Rows of nines far beyond all other values. A positive one could be a price, so it must repeat."""
    found, rest = list[float](), values[~np.isnan(values)]
    while len(rest) and -(low := rest.min()) in _NINES and len(others := rest[rest > low]):
        if others.min() < (0 if low > -100 else low / 2):
            break
        found, rest = [*found, float(low)], others
    while len(rest) and (high := rest.max()) in _NINES and len(others := rest[rest < high]):
        if high < 999 or len(rest) - len(others) < 3 or others.max() > high / 5 or not np.ptp(others):
            break
        found, rest = [*found, float(high)], others
    return found


def date_sentinels(days: Floats) -> list[float]:
    """The first and last days of calendars, where they lie many years from all other dates."""
    known = np.unique(days[~np.isnan(days)])
    usual = np.isin(np.floor(known), list(_DAYS))
    if usual.all():
        return []
    low, high = known[~usual][0] - 365 * _YEARS_APART, known[~usual][-1] + 365 * _YEARS_APART
    return [float(day) for day in known[usual] if not low < day < high]


def number_limits(values: Floats) -> tuple[float, float]:
    """The nearest nines below and above a training column that would be missing in a new row.

    The limits are nines themselves, so they give no cell away.
    """
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    if np.isnan(low):
        return -np.inf, np.inf
    with np.errstate(over="ignore", invalid="ignore"):
        least_above = max(999, 5 * high, high + _TAILS_APART * (high - np.nanmean(values)))
    below = -_SORTED_NINES[low >= np.where(_SORTED_NINES < 100, 0, -_SORTED_NINES / 2)]
    above = _SORTED_NINES[least_above <= _SORTED_NINES]
    return below.max(initial=-np.inf), above.min(initial=np.inf)


def date_limits(days: Floats) -> tuple[float, float]:
    """Likewise, the nearest of the first and last days of calendars."""
    before = _SORTED_DAYS[np.fmin.reduce(days) - 365 * _YEARS_APART >= _SORTED_DAYS]
    after = _SORTED_DAYS[np.fmax.reduce(days) + 365 * _YEARS_APART <= _SORTED_DAYS]
    return before.max(initial=-np.inf), after.min(initial=np.inf)


def blank_nines(numbers: Floats, limits: Floats) -> None:
    """In place. `limits` has a line for each column."""
    far = (numbers <= limits[:, 0]) | (numbers >= limits[:, 1])
    numbers[far] = np.where(np.isin(np.abs(numbers[far]), _SORTED_NINES), np.nan, numbers[far])


def blank_calendar_ends(dates: Floats, limits: Floats) -> None:
    days = np.floor(dates)
    far = (days <= limits[:, 0]) | (days >= limits[:, 1])
    dates[far & np.isin(days, _SORTED_DAYS)] = np.nan
