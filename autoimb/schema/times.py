"""The time of a table's rows, and spans of it as the user writes and reads them."""

import re
from dataclasses import KW_ONLY, dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.schema.cells import checked_days, checked_numbers
from autoimb.schema.dates import looks_like_dates, read_dates
from autoimb.schema.durations import SECONDS_IN as SECONDS_IN, TIME_UNIT_BY_SPELLING
from autoimb.schema.ranges import day
from autoimb.schema.units import common_unit, may_have_units, quantities, without_unit

MIN_MOMENTS = 6
"""Fewer values show no order."""
_EARLIEST_UNIX_TIME = 8e8  # 1995
_LATEST_UNIX_TIME = 2.5e9  # 2049


@dataclass(frozen=True)
class Timeline:
    column: str
    values: Floats
    """Per row: days since 1970, or the column's own numbers."""
    _: KW_ONLY
    dated: bool
    date_order: str = ""
    """`day-first` or `month-first`, if the column's cells tell."""
    given: bool = False
    """The user named the column."""
    evident: bool = True
    """False if little but its order in the file suggests a time, as with a row number."""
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
            first = self.values.min() * SECONDS_IN[unit]
            last = self.values.max() * SECONDS_IN[unit]
            if first > _EARLIEST_UNIX_TIME and last < _LATEST_UNIX_TIME:
                return unit
        return None

    def delayed(self, delay: Any) -> Self:
        """With the user's `--label-delay`."""
        amount, seconds = parse_span(delay, "--label-delay")
        if seconds is None:
            return replace(self, delay=amount, delay_given=True)
        if self.unit is None and amount:
            raise InputError(
                f"{shown(self.column)} holds plain numbers, so a delay of {shown(delay)} cannot be placed on "
                "it; give --label-delay as a number in the units of that column."
            )
        return replace(self, delay=amount * seconds / SECONDS_IN[self.unit or "seconds"], delay_given=True)

    def moment(self, value: float) -> str:
        if self.unit is None:
            return _rounded(value, 4)
        return day(value * SECONDS_IN[self.unit] / SECONDS_IN["days"])

    def span(self, length: float) -> str:
        return span(length, self.unit)


def span(length: float, unit: str | None) -> str:
    """Such as `12 days`. Without a unit it is a plain number."""
    if unit is None:
        return _rounded(length, 3)
    seconds = length * SECONDS_IN[unit]
    shown_in = "seconds"
    for larger in ("minutes", "hours", "days", "years"):
        if seconds >= 2 * SECONDS_IN[larger]:
            shown_in = larger
    count = seconds / SECONDS_IN[shown_in]
    amount = f"{count:.0f}" if count >= 10 else f"{count:.2g}"
    return f"1 {shown_in.removesuffix('s')}" if amount == "1" else f"{amount} {shown_in}"


def _rounded(value: float, digits: int) -> str:
    """To so many significant digits, and written out as 12,300."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.15g}"


def parse_span(span: Any, option: str, *, least: str = "from 0 up") -> tuple[float, float | None]:
    """The amount, and the seconds in its unit if it has one. `option` and `least` word the error."""
    if isinstance(span, timedelta | np.timedelta64):
        span = f"{pd.Timedelta(span).total_seconds():f} s"
    text = f"{span:f}" if isinstance(span, Real) else str(span)
    if found := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text.strip().lower()):
        amount, unit = found.groups()
        if not unit:
            return float(amount), None
        name = TIME_UNIT_BY_SPELLING.get(unit, "")
        if name in SECONDS_IN:
            return float(amount), SECONDS_IN[name]
    raise InputError(
        f"{option} takes a span such as 90s, 30min, 12h, 7d or 2w, or a number {least} in the units "
        f"of the time column, not {shown(span)}."
    )


def read_times(column: Table, date_order: str | None) -> Floats:
    """Days since 1970, or without a `date_order` the column's own numbers. An empty cell gives NaN."""
    return checked_numbers(column) if date_order is None else checked_days(column, date_order)


def read_timeline(column: Table) -> Timeline:
    """Of `--order-by`."""
    cells = column.columns[0]
    try:
        dated = looks_like_dates(cells, column.names[0])
        if not dated and may_have_units(column) and (unit := common_unit(quantities(column))):
            column = without_unit(column, unit)
        order = read_dates(cells).order if dated else ""
        values = read_times(column, order if dated else None)
    except InputError as error:
        raise InputError(f"--order-by takes numbers or dates. {error}") from None
    if np.isnan(values).any():
        row = int(np.isnan(values).argmax())
        raise InputError(f"{column.cite(0, row)}, so --order-by cannot place it; fill or remove the row.")
    return Timeline(column.names[0], values, dated=dated, date_order=order, given=True)


def rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's, on an even sample of the rows that have both. It is 0 where that is undefined."""
    step = 1 + len(first) // 2000
    both = np.array([first[::step], second[::step]])
    both = both[:, ~np.isnan(both).any(axis=0)]
    if both.shape[1] < MIN_MOMENTS or not np.ptp(both, axis=1).all():
        return 0.0
    ranks = [pd.Series(values).rank().to_numpy() for values in both]
    return float(np.corrcoef(ranks)[0, 1])
