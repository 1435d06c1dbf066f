"""Lengths of time that have several parts, such as `1 day, 2:03:04`, `1h 30m` or `PT90M`, in seconds."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.read.numbers import matches

SECONDS_IN = {
    "milliseconds": 1e-3,
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86_400,
    "weeks": 604_800,
    "years": 31_557_600,
}
TIME_UNITS = SECONDS_IN | {"months": SECONDS_IN["years"] / 12}
"""The seconds in each unit that a cell may have."""
_SPELLINGS = {
    "years": "y yr yrs year years",
    "months": "mo mos mon mons month months",
    "weeks": "w wk wks week weeks",
    "days": "d day days",
    "hours": "h hr hrs hour hours",
    "minutes": "min mins minute minutes",
    "seconds": "s sec secs second seconds",
    "milliseconds": "ms msec millisecond milliseconds",
}
TIME_UNIT_BY_SPELLING = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}

TWO_FIELDS = r"^-?\d+:[0-5]\d([.,]\d+)?$"
"""1:30, which may be hours and minutes, or minutes and seconds."""
THREE_FIELDS = r"^-?\d+:[0-5]\d:[0-5]\d([.,]\d+)?$"
_AMOUNT = r"\d+(?:\.\d+)?"
_RESPELLINGS = (
    # ISO 8601, in which M is months before the T. pandas misreads some of these, such as PT0.5H.
    (r"^(-?)p((?:\d+y)?\d+)m", r"\1p\2mo"),
    (r"^(-?)p([\d.ymowd]*)(?:t([\d.hms]+))?$", r"\1\2\3"),
    # As .NET writes days.
    (r"^(-?\d+)\.(\d\d:\d\d:\d\d)", r"\1 days \2"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"([a-z]),? (?:and )?", r"\1 "),
    *(
        (rf"(\d) ?(?:{words.replace(' ', '|')})($|[^a-z])", rf"\1 {unit} \2")
        for unit, words in _SPELLINGS.items()
    ),
    # In 2y 3m, the m is months.
    (r"years *(\d+) ?m($|[^a-z])", r"years \1 months \2"),
    (r"(\d) ?m($|[^a-z])", r"\1 minutes \2"),
)
_CALENDAR_UNITS = ("years", "months", "weeks")
"""pandas takes none of these."""
_GRAMMAR = (
    "^"
    + "".join(rf"(?:(?P<{unit}>{_AMOUNT}) {unit} *)?" for unit in _CALENDAR_UNITS)
    + rf"(?P<rest>-?(?:{_AMOUNT} (?:days|hours|minutes|seconds|milliseconds) *)*"
    + r"(?:\+?\d+:[0-5]\d:[0-5]\d(?:\.\d+)?)?)$"
)
"""pandas alone would read 1,5 h as 15 hours."""


def compound_seconds(texts: pa.Array) -> Floats:
    """Of texts in lower case, with NaN for one that is no duration. Two fields are minutes and seconds."""
    has_two_fields = matches(texts, TWO_FIELDS)
    minutes = pc.replace_substring_regex(texts, r"^(-?\d+):(.*)", r"\1 minutes \2 seconds")
    texts = pc.if_else(has_two_fields, pc.replace_substring(minutes, ",", "."), texts)
    for pattern, replacement in _RESPELLINGS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    fits = matches(texts, _GRAMMAR) & matches(texts, r"\d")
    parts = pc.extract_regex(texts.filter(fits), _GRAMMAR)

    total = pd.to_timedelta(_or_zero(parts.field("rest")).to_pylist(), errors="coerce").total_seconds()
    for unit in _CALENDAR_UNITS:
        total = total + TIME_UNITS[unit] * np.asarray(_or_zero(parts.field(unit)).cast(pa.float64()))
    seconds = np.full(len(texts), np.nan)
    seconds[fits] = total
    return seconds


def is_time_of_day(texts: pa.Array) -> Mask:
    return matches(texts, r"^([01]?\d|2[0-3]):\d\d(:\d\d)?([.,]\d+)?$")


def _or_zero(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), "0", texts)
