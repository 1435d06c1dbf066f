"""Cells to dates, counted in days since 1970."""

import contextlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.read.numbers import is_missing, matches
from autoimb.read.table import Cells, as_text, distinct

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_NAME = rf"(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)?ber)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d+)?))?"
_ZONE = r"(?:z|utc|gmt|(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
_TIME = rf"(?:(?:[-t_:]|,? +){_CLOCK} ?(?P<half>[ap]m)? ?{_ZONE})?"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_CLEAR = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)(?P<day>)",
    rf"(?P<year>\d{{4}})[- /](?P<month>{_MONTH})(?:[- /]{_DAY})?",
    rf"{_DAY}[- /]?(?P<month>{_MONTH}),?[- /]?{_YEAR}",
    rf"(?P<month>{_MONTH})[- /](?:{_DAY},?[- /])?(?P<year>\d{{4}})",
    # As spreadsheets show a month.
    rf"(?P<month>{_MONTH})-(?P<year>\d\d)(?P<day>)",
)
_ORDERS = {
    "day-first": rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    "month-first": rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR}",
}
_DATE_LIKE = (
    r"(?i)^\s*((\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))($|[ t,日]|[-_:]\d\d[:.])"
    rf"|(19|20)\d\d[-/](0\d|1[012])$|\d\d?:\d\d|(19|20)\d\d[- /]{_NAME}($|[- /]\d)"
    rf"|{_NAME}[-/](\d\d[-/]?){{1,3}}\s*$"
    rf"|(\w+,? )?(\d\d?(st|nd|rd|th|\.)?[- /]?{_MONTH},?[- /]?\d\d|{_MONTH} \d.*\d{{3}}))"
)


@dataclass(frozen=True)
class Dates:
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
    return bool(matches(texts, _DATE_LIKE).sum() > 0.6 * (~is_missing(texts)).sum())


def read_dates(cells: Cells, order: str = "") -> Dates:
    """Each cell is read by itself, in the `order` of day and month if there is one.

    A time of day alone is taken as on the first day.
    """
    if (days := _iso_days(as_text(cells))) is not None:
        return Dates(days, np.zeros(len(days), bool), np.zeros(len(days), bool), "")
    texts, rows = distinct(cells)
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
    texts = pc.replace_substring_regex(texts, _WEEKDAY, "")
    texts = pc.replace_substring_regex(texts, r"^(\d\d?:\d\d)", r"1970-01-01 \1")
    clear = np.fmax.reduce([_days(texts, pattern) for pattern in _CLEAR])
    readings = {name: np.fmax(clear, _days(texts, pattern)) for name, pattern in _ORDERS.items()}
    gaps = {name: np.isnan(days).sum() for name, days in readings.items()}
    suggested = min(gaps, key=gaps.__getitem__) if len(set(gaps.values())) > 1 else ""
    days = readings[order] if order else np.fmax(*readings.values())
    unclear = (np.abs(readings["day-first"] - readings["month-first"]) > 0) & (not order)
    return Dates(days[rows], (np.isnan(days) & ~is_missing(texts))[rows], unclear[rows], suggested)


def _iso_days(text: Cells) -> Floats | None:
    """The quick way, for a column of ISO dates and empty cells."""
    text = pc.if_else(pc.equal(text, ""), None, text)
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            text.slice(0, 200).cast(kind)
            return text.cast(kind).cast(pa.int64()).to_numpy() / 86400e6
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

    def number(text: pa.Array, usual: str = "0") -> Floats:
        return np.asarray(pc.if_else(pc.equal(text, ""), usual, text).cast(pa.float64()))

    def has(name: str, value: str) -> Mask:
        return np.asarray(pc.equal(parts.field(name), value), bool)

    names = ("year", "hour", "minute", "second", "hours", "minutes")
    year, hour, minute, second, *zone = (number(parts.field(name)) for name in names)
    year = year + np.where(year < 69, 2000, 1900) * (np.asarray(pc.binary_length(parts.field("year"))) == 2)
    named = pc.index_in(
        pc.utf8_slice_codeunits(parts.field("month"), 0, 3), value_set=pa.array(["", *_MONTHS])
    )
    month, day = (
        number(pc.coalesce(named.cast(pa.string()), parts.field("month"))),
        number(parts.field("day"), "1"),
    )
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    start, end = (each.astype("M8[D]").astype(np.int64) for each in (months, months + np.timedelta64(1, "M")))
    real = (
        (month >= 1)
        & (month <= 12)
        & (day >= 1)
        & (day <= end - start)
        & (hour < 24)
        & (minute < 60)
        & (second < 61)
    )
    hour = hour + 12 * (has("half", "pm") & (hour < 12)) - 12 * (has("half", "am") & (hour == 12))
    minutes = (
        ((start + day - 1) * 24 + hour) * 60
        + minute
        - np.where(has("sign", "-"), -1, 1) * (60 * zone[0] + zone[1])
    )
    # Run folders store a digest of these numbers, so their rounding must stay as it is.
    nano = np.rint(second * 1e9)
    micro = (minutes * 60e9 + nano) / 1000 if np.any(nano % 1000) else minutes * 60e6 + nano / 1000
    return np.where(real, micro / 86400e6, np.nan)
