"""Cells to dates, counted in days since 1970."""

import contextlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.read.numbers import is_missing, matches
from autoimb.read.table import Cells, as_text, distinct

MICROSECONDS_PER_DAY = 86400e6
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)?ber)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d+)?))?"
_ZONE = r"(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?"
_TIME = rf"(?:(?:[-t_:]|,? +){_CLOCK} ?(?P<half>[ap]m)? ?{_ZONE})?"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_UNAMBIGUOUS = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)(?P<day>)",
    rf"(?P<year>\d{{4}})[- /](?P<month>{_MONTH})(?:[- /]{_DAY})?",
    rf"{_DAY}[- /]?(?P<month>{_MONTH}),?[- /]?{_YEAR}",
    rf"(?P<month>{_MONTH})[- /](?:{_DAY},?[- /])?(?P<year>\d{{4}})",
    # As spreadsheets show a month.
    rf"(?P<month>{_MONTH})-(?P<year>\d\d)(?P<day>)",
)
_DAY_FIRST = rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}"
_MONTH_FIRST = rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR}"
_DATE_LIKE = (
    r"(?i)^\s*((\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))($|[ t,日]|[-_:]\d\d[:.])"
    rf"|(19|20)\d\d[-/](0\d|1[012])$|\d\d?:\d\d|(19|20)\d\d[- /]{_MONTH_NAME}($|[- /]\d)"
    rf"|{_MONTH_NAME}[-/](\d\d[-/]?){{1,3}}\s*$"
    rf"|(\w+,? )?(\d\d?(st|nd|rd|th|\.)?[- /]?{_MONTH},?[- /]?\d\d|{_MONTH} \d.*\d{{3}}))"
)
_MIN_DATE_SHARE = 0.6
"""A column holds dates if more than this share of its different values look like one."""
_CENTURY_PIVOT = 69
"""A year of two digits below this is in the 2000s, as in POSIX."""


@dataclass(frozen=True, kw_only=True)
class ParsedDates:
    days: Floats
    bad: Mask
    """Cells that are neither a date nor missing."""
    unclear: Mask
    """Cells such as 01/02/2024, if no order was given."""
    order: str
    """What the cells suggest: `day-first`, `month-first`, or empty if none tells."""


def looks_like_dates(cells: Cells) -> bool:
    if pa.types.is_temporal(cells.type):
        return True
    if not pa.types.is_string(cells.type):
        return False
    texts = pc.unique(cells.filter(pc.not_equal(cells, "")).slice(0, 20_000))
    return bool(matches(texts, _DATE_LIKE).sum() > _MIN_DATE_SHARE * (~is_missing(texts)).sum())


def read_dates(cells: Cells, order: str = "") -> ParsedDates:
    """Each cell is read by itself, in the `order` of day and month if there is one.

    A time of day alone is taken as on the first day.
    """
    days = _iso_days(as_text(cells))
    if days is not None:
        no_cell = np.zeros(len(days), bool)
        return ParsedDates(days=days, bad=no_cell, unclear=no_cell, order="")
    texts, rows = distinct(cells)
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
    texts = pc.replace_substring_regex(texts, _WEEKDAY, "")
    texts = pc.replace_substring_regex(texts, r"^(\d\d?:\d\d)", r"1970-01-01 \1")
    unambiguous = np.fmax.reduce([_days(texts, pattern) for pattern in _UNAMBIGUOUS])
    day_first = np.fmax(unambiguous, _days(texts, _DAY_FIRST))
    month_first = np.fmax(unambiguous, _days(texts, _MONTH_FIRST))
    if order:
        days = day_first if order == "day-first" else month_first
        unclear = np.zeros(len(texts), bool)
    else:
        days = np.fmax(day_first, month_first)
        unclear = np.abs(day_first - month_first) > 0
    bad = np.isnan(days) & ~is_missing(texts)
    return ParsedDates(
        days=days[rows], bad=bad[rows], unclear=unclear[rows], order=_suggested_order(day_first, month_first)
    )


def read_dates_in_own_order(cells: Cells) -> ParsedDates:
    """All cells are read in the order of day and month that the column suggests, if it suggests one."""
    dates = read_dates(cells)
    return read_dates(cells, dates.order) if dates.order else dates


def _suggested_order(day_first: Floats, month_first: Floats) -> str:
    """The one in which fewer cells are unreadable."""
    unread_day_first = np.isnan(day_first).sum()
    unread_month_first = np.isnan(month_first).sum()
    if unread_day_first == unread_month_first:
        return ""
    return "day-first" if unread_day_first < unread_month_first else "month-first"


def _iso_days(text: Cells) -> Floats | None:
    """The quick way, for a column of ISO dates and empty cells."""
    text = pc.if_else(pc.equal(text, ""), None, text)
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            # A column of other spellings fails on its first cells, before the cost of casting them all.
            text.slice(0, 200).cast(kind)
            return text.cast(kind).cast(pa.int64()).to_numpy() / MICROSECONDS_PER_DAY
    return None


def _days(texts: pa.Array, pattern: str) -> Floats:
    parts = pc.extract_regex(texts, f"^{pattern}{_TIME}$")
    found = np.asarray(parts.is_valid(), dtype=bool)
    days = np.full(len(texts), np.nan)
    if found.any():
        days[found] = _assemble(parts.filter(found))
    return days


def _assemble(parts: pa.StructArray) -> Floats:
    """NaN for a day or a time that does not exist."""
    day, day_exists = _calendar_day(parts)
    hour = _number(parts.field("hour"))
    minute = _number(parts.field("minute"))
    second = _number(parts.field("second"))
    exists = day_exists & (hour < 24) & (minute < 60) & (second < 61)

    hour = np.where(_has(parts, "half", "pm") & (hour < 12), hour + 12, hour)
    hour = np.where(_has(parts, "half", "am") & (hour == 12), 0, hour)
    minutes = (day * 24 + hour) * 60 + minute - _minutes_ahead_of_utc(parts)
    # Run folders store a digest of these numbers, so their rounding must stay as it is.
    nano = np.rint(second * 1e9)
    finer_than_micro = np.any(nano % 1000)
    micro = (minutes * 60e9 + nano) / 1000 if finer_than_micro else minutes * 60e6 + nano / 1000
    return np.where(exists, micro / MICROSECONDS_PER_DAY, np.nan)


def _calendar_day(parts: pa.StructArray) -> tuple[Floats, Mask]:
    """Whole days since 1970, and whether the calendar has each of them."""
    year = _number(parts.field("year"))
    has_two_digits = np.asarray(pc.binary_length(parts.field("year"))) == 2
    century = np.where(year < _CENTURY_PIVOT, 2000, 1900)
    year = np.where(has_two_digits, century + year, year)

    abbreviation = pc.utf8_slice_codeunits(parts.field("month"), 0, 3)
    month_by_name = pc.index_in(abbreviation, value_set=pa.array(["", *_MONTHS]))
    month = _number(pc.coalesce(month_by_name.cast(pa.string()), parts.field("month")))
    day = _number(parts.field("day"), default="1")

    this_month = (12 * (year - 1970) + month - 1).astype("M8[M]")
    next_month = this_month + np.timedelta64(1, "M")
    start = this_month.astype("M8[D]").astype(np.int64)
    end = next_month.astype("M8[D]").astype(np.int64)
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return start + day - 1, exists


def _minutes_ahead_of_utc(parts: pa.StructArray) -> Floats:
    minutes = 60 * _number(parts.field("zone_hours")) + _number(parts.field("zone_minutes"))
    return np.where(_has(parts, "sign", "-"), -minutes, minutes)


def _number(digits: pa.Array, default: str = "0") -> Floats:
    return np.asarray(pc.if_else(pc.equal(digits, ""), default, digits).cast(pa.float64()))


def _has(parts: pa.StructArray, name: str, value: str) -> Mask:
    return np.asarray(pc.equal(parts.field(name), value), bool)
