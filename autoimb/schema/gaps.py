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
