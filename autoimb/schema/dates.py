"""Cells to dates, counted in days since 1970."""

import contextlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.read.numbers import is_missing, is_numeric, matches
from autoimb.read.table import Cells, as_text, distinct
from autoimb.schema.days import Day, is_english_month, read_day
from autoimb.schema.naming import names_a_date

MICROSECONDS_PER_DAY = 86400e6
_ZONES_BY_HOURS = {
    -10: "hst",
    -9: "akst",
    -8: "pst akdt",
    -7: "mst pdt",
    -6: "cst mdt",
    -5: "est cdt",
    -4: "edt",
    -3: "brt",
    0: "z utc gmt wet",
    1: "cet mez bst west wat",
    2: "cest mesz eet sast",
    3: "eest msk eat",
    5.5: "ist",
    8: "sgt hkt awst",
    9: "jst kst",
    9.5: "acst",
    10: "aest",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
"""The libraries know no abbreviation but UTC and this machine's own, which a model must not depend on."""
_ZONE_HOURS = {zone: hours for hours, zones in _ZONES_BY_HOURS.items() for zone in zones.split()}
_DAY = r"(?P<day>(?:[a-z]+,? )?\d+[-/.]\d+[-/.]\d+|\d{4} [a-z]+ \d+|\D*\d.*?)"
_CLOCK = r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,:]\d+)?))?"
_ZONE = (
    rf"(?P<zone>{'|'.join(_ZONE_HOURS)})?"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?(?: ?[(\[].*[)\]]| [a-z]{3,4})?)?"
)
_MOMENT = rf"^{_DAY}(?:(?:[-t_:]|,? +){_CLOCK} ?(?:(?P<half>[ap])\.? ?m\.?)? ?{_ZONE}(?P<year> \d{{4}})?)?$"
"""The year comes last in what Unix's `date` prints."""
_RESPELLINGS = (
    (r"^(\d\d?:\d\d)", r"1970-01-01 \1"),
    # ISO's basic form, with or without its T.
    (r"^(\d{8})[t _-]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{8})[t _-]?(\d\d)(\d\d)", r"\1 \2:\3"),
    (r"^((?:1[89]|2[01])\d\d|9999)(\d\d)(\d\d)($|[t ])", r"\1-\2-\3\4"),
)
_NUMERAL = r"^\d{1,14}([.,]\d+)?(e\+\d\d?)?$"

_SERIAL_OF_1970 = 25569
"""A spreadsheet counts the days since 1899-12-30."""
_SERIALS = (3654, 73051)  # 1910 to 2100
_SERIAL_CALENDAR_ENDS = (0, 1, 2, 2958465)
_LATEST_SERIAL = (29221, 65746)  # 1980 to 2080
"""Where a column of serial dates ends. One that counts the days since 1960 or 1970 ends sooner."""
_MIN_DATE_SHARE = 0.6
"""A column holds dates if more than this share of its different values look like one."""
_MIN_NUMERAL_SHARE = 0.95
_SAMPLE_CELLS = 20_000
_SAMPLE_VALUES = 200


@dataclass(frozen=True, kw_only=True)
class ParsedDates:
    days: Floats
    bad: Mask
    """Cells that are neither a date nor missing."""
    unclear: Mask
    """Cells such as 01/02/2024, if no order was given."""
    order: str
    """What the cells suggest: `day-first`, `month-first`, or empty if none tells."""


@dataclass(frozen=True, kw_only=True)
class _Readings:
    """Of different texts, under each order of day and month."""

    day_first: Floats
    month_first: Floats
    spelt_as_date: Mask
    """Whether or not there is such a day and time."""


def looks_like_dates(cells: Cells, name: str = "") -> bool:
    """Bare numbers, such as 20240131 or a spreadsheet's 45322, count only under a date's `name`."""
    if pa.types.is_temporal(cells.type):
        return True
    has_date_name = names_a_date(name)
    if cells.type != pa.string() and not (has_date_name and is_numeric(cells)):
        return False
    texts = _sample(cells)
    # Most columns of words end here.
    if matches(texts, r"\d\d").sum() <= _MIN_DATE_SHARE * len(texts):
        return False
    numerals = matches(texts, _NUMERAL)
    dated = _readings(texts).spelt_as_date
    if has_date_name and numerals.any() and _are_day_numbers(_numerals(texts.filter(numerals))):
        dated = dated | numerals
    else:
        dated = dated & ~numerals
    return bool(dated.sum() > _MIN_DATE_SHARE * len(texts)) and not _are_codes(texts)


def _sample(cells: Cells) -> pa.Array:
    """Some of the different texts that are not missing."""
    text = as_text(cells.drop_null())
    texts = pc.unique(text.filter(pc.not_equal(text, "")).slice(0, _SAMPLE_CELLS))
    texts = texts.filter(~is_missing(texts))
    return _plain(texts.take(np.arange(0, len(texts), 1 + len(texts) // _SAMPLE_VALUES)))


def _are_day_numbers(numbers: Floats) -> bool:
    numbers = numbers[~np.isin(np.floor(numbers), _SERIAL_CALENDAR_ENDS)]
    serials = numbers[~np.isnan(_serial_days(numbers))]
    if len(serials) > _MIN_NUMERAL_SHARE * len(numbers):
        return bool(_LATEST_SERIAL[0] <= serials.max() < _LATEST_SERIAL[1])
    written = _written_readings(_digits(numbers))
    exists = ~np.isnan(written.day_first)
    return bool(exists.sum() > _MIN_NUMERAL_SHARE * len(numbers))


def _are_codes(texts: pa.Array) -> bool:
    """Such as SET-01 and SET-02, though set is September in Italian."""
    if not matches(texts, r"^\pL+\W*\d+$").all():
        return False
    words = pc.unique(pc.replace_substring_regex(texts, r"\PL", "")).to_pylist()
    return len(words) < 3 and not all(map(is_english_month, words))


def read_dates(cells: Cells, order: str = "") -> ParsedDates:
    """Each cell is read by itself, in the `order` of day and month if there is one.

    A time of day alone is taken as on the first day.
    """
    days = _iso_days(as_text(cells))
    if days is not None:
        no_cell = np.zeros(len(days), bool)
        return ParsedDates(days=days, bad=no_cell, unclear=no_cell, order="")
    texts, rows = distinct(cells)
    found = _readings(_plain(texts))
    if order:
        days = found.day_first if order == "day-first" else found.month_first
        unclear = np.zeros(len(texts), bool)
    else:
        days = np.fmax(found.day_first, found.month_first)
        unclear = np.abs(found.day_first - found.month_first) > 0
    bad = np.isnan(days) & ~is_missing(texts)
    return ParsedDates(days=days[rows], bad=bad[rows], unclear=unclear[rows], order=_suggested_order(found))


def read_dates_in_own_order(cells: Cells) -> ParsedDates:
    """All cells are read in the order of day and month that the column suggests, if it suggests one."""
    dates = read_dates(cells)
    return read_dates(cells, dates.order) if dates.order else dates


def _suggested_order(found: _Readings) -> str:
    """The one in which fewer cells are unreadable."""
    unread_day_first = np.isnan(found.day_first).sum()
    unread_month_first = np.isnan(found.month_first).sum()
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


def _plain(texts: pa.Array) -> pa.Array:
    # Browsers and phones put a narrow space before PM.
    return pc.utf8_lower(pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, "[\u202f\xa0]", " ")))


def _readings(texts: pa.Array) -> _Readings:
    numbers = _numerals(texts)
    # A float column spells 20240131103000 with an exponent.
    is_whole = numbers % 1 == 0
    written = _written_readings(pc.if_else(is_whole, _digits(numbers), texts))
    serials = _serial_days(numbers)
    return _Readings(
        day_first=np.fmax(written.day_first, serials),
        month_first=np.fmax(written.month_first, serials),
        spelt_as_date=written.spelt_as_date,
    )


def _numerals(texts: pa.Array) -> Floats:
    """NaN for a text that is no bare number."""
    bare = matches(texts, _NUMERAL)
    numbers = np.full(len(texts), np.nan)
    numbers[bare] = pc.replace_substring(texts.filter(bare), ",", ".").cast(pa.float64())
    return numbers


def _digits(numbers: Floats) -> pa.Array:
    return pa.array(np.where(numbers < 1e15, numbers, 0).astype(np.int64)).cast(pa.string())


def _serial_days(numbers: Floats) -> Floats:
    """To the millisecond, as a spreadsheet keeps them. NaN where the number is more likely something else."""
    usual = (numbers >= _SERIALS[0]) & (numbers < _SERIALS[1])
    serials = np.where(usual | np.isin(numbers, _SERIAL_CALENDAR_ENDS), numbers, np.nan)
    milliseconds = np.rint((serials - _SERIAL_OF_1970) * MICROSECONDS_PER_DAY / 1000)
    return np.asarray(milliseconds * 1000 / MICROSECONDS_PER_DAY)


def _written_readings(texts: pa.Array) -> _Readings:
    """A log has a time for each row but few days, so the days are read apart from the times."""
    for pattern, replacement in _RESPELLINGS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    parts = pc.extract_regex(texts, _MOMENT)
    day_texts = pc.binary_join_element_wise(parts.field("day"), parts.field("year"), "").dictionary_encode()
    index = day_texts.indices.to_numpy()
    read = [read_day(text) for text in day_texts.dictionary.to_pylist()]
    days = [day or Day(day_first=np.nan, month_first=np.nan) for day in read]
    minutes, nanoseconds = _time_in_utc(parts)
    return _Readings(
        day_first=_moments(np.array([day.day_first for day in days])[index], minutes, nanoseconds),
        month_first=_moments(np.array([day.month_first for day in days])[index], minutes, nanoseconds),
        spelt_as_date=np.array([day is not None for day in read], bool)[index],
    )


def _time_in_utc(parts: pa.StructArray) -> tuple[Floats, Floats]:
    """The whole minutes since midnight, NaN for a time that does not exist, and the nanoseconds beyond."""
    hour = _number(parts.field("hour"))
    minute = _number(parts.field("minute"))
    second = _number(pc.replace_substring(pc.replace_substring(parts.field("second"), ",", "."), ":", "."))
    exists = (hour < 24) & (minute < 60) & (second < 61)
    hour = np.where(_has(parts, "half", "p") & (hour < 12), hour + 12, hour)
    hour = np.where(_has(parts, "half", "a") & (hour == 12), 0, hour)
    minutes = hour * 60 + minute - _minutes_ahead_of_utc(parts)
    return np.where(exists, minutes, np.nan), np.rint(second * 1e9)


def _moments(days: Floats, minutes: Floats, nano: Floats) -> Floats:
    minutes = days * 24 * 60 + minutes
    # Run folders store a digest of these numbers, so their rounding must stay as it is.
    finer_than_micro = np.any(nano % 1000)
    micro = (minutes * 60e9 + nano) / 1000 if finer_than_micro else minutes * 60e6 + nano / 1000
    return micro / MICROSECONDS_PER_DAY


def _minutes_ahead_of_utc(parts: pa.StructArray) -> Floats:
    zones = parts.field("zone").dictionary_encode()
    hours = np.array([_ZONE_HOURS.get(zone, 0) for zone in zones.dictionary.to_pylist()])
    by_name = 60 * hours[zones.indices.to_numpy()]
    minutes = 60 * _number(parts.field("zone_hours")) + _number(parts.field("zone_minutes"))
    return np.select([_has(parts, "sign", "-"), _has(parts, "sign", "+")], [-minutes, minutes], by_name)


def _number(digits: pa.Array) -> Floats:
    return np.asarray(pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()))


def _has(parts: pa.StructArray, name: str, value: str) -> Mask:
    return np.asarray(pc.equal(parts.field(name), value), bool)
