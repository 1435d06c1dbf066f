"""Cells to dates, counted in days since 1970."""

import contextlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.read.numbers import is_missing, matches
from autoimb.read.table import Cells, as_text, distinct

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = r"(?P<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)"
_TIME = rf"(?:(?:t|,? +){_CLOCK} ?(?P<half>[ap]m)? ?(?P<zone>z|utc|[-+][\d:]+)?)?"
_CLEAR = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)(?P<day>)",
    rf"(?P<day>\d\d?)\.?[- ]?(?P<month>{_MONTH}),?[- ]?{_YEAR}",
    rf"(?P<month>{_MONTH}) (?:(?P<day>\d\d?),? )?(?P<year>\d{{4}})",
)
_ORDERS = {
    "day-first": rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    "month-first": rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR}",
}
_DATE_LIKE = (
    r"(?i)^\s*((\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))($|[ t,日])"
    rf"|(19|20)\d\d[-/](0\d|1[012])$|\d\d?:\d\d"
    rf"|(\w+,? )?(\d\d?\.?[- ]?{_MONTH},?[- ]?\d\d|{_MONTH} \d.*\d{{3}}))"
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
        days[found] = _assemble(pa.Table.from_struct_array(parts.filter(found)).to_pandas())
    return days


def _assemble(parts: pd.DataFrame) -> Floats:
    century = parts.year.lt("69").map({True: "20", False: "19"}).astype("str")
    year = parts.year.where(parts.year.str.len() == 4, century + parts.year)
    month = parts.month.str[:3].replace({name: str(i) for i, name in enumerate(_MONTHS, 1)})
    date = year + "-" + month + "-" + parts.day.replace("", "1")
    time = parts.time.replace("", "00:00").str.replace(r"^(\d):", r"0\1:", regex=True)
    zone = parts.zone.replace({"z": "", "utc": ""})
    moments = pd.to_datetime(date + " " + time + zone, format="ISO8601", utc=True, errors="coerce")
    microseconds = (moments - pd.Timestamp(0, tz="UTC").as_unit("us")) / pd.Timedelta(1, "us")
    hour = time.str[:2].astype(int)
    shift = 12 * (parts.half.eq("pm") & (hour < 12)) - 12 * (parts.half.eq("am") & (hour == 12))
    return ((microseconds + shift * 3600e6) / 86400e6).to_numpy(float)
