"""Numbers that are written with a unit, such as `12 kg`, `R$ 5` or `1h 30m`.

A column has one unit, which a model remembers. Units of time are converted to it, and any other is refused.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import SIGNS, is_missing, is_numeric, matches, read_numbers
from autoimb.read.spelling import shown
from autoimb.read.table import Table, distinct
from autoimb.schema.durations import (
    THREE_FIELDS,
    TIME_UNIT_BY_SPELLING,
    TIME_UNITS,
    TWO_FIELDS,
    compound_seconds,
    is_time_of_day,
)

NO_UNIT = "no unit"
_COMPOUND = "h:mm:ss"
"""And every other duration of several parts that says what they are."""
_SIXTIETHS = "m:ss"
_STOPWATCH = "[h:]m:ss"
_CLOCKS = {_COMPOUND: [_COMPOUND], _SIXTIETHS: [_SIXTIETHS], _STOPWATCH: [_COMPOUND, _SIXTIETHS]}
"""The units of columns that are read as seconds, and the forms that their cells may have."""

_QUANTITY = (
    r"^(?P<before>[-+−(]?)(?P<prefix>[A-Z]{0,3}\p{Sc}|[A-Z]{3}|R[spM]?\.?|[Kk]r\.?|Ł|) ?"
    r"(?P<number>(?:[<>]=?|[≤≥])? ?[-+−]?(?:\d(?:[\d.,'’ ]*\d)?|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r"(?P<space> ?)(?P<suffix>[^\d\s.,:()|+-][^\d,:()|+-]*(?:m[23])?|m[23]|)(?P<after>\)?)$"
)
_UNIT = re.compile(r"([^\W_]|[°%‰/. $¢-¥\u20a0-\u20bf]){0,15}")
"""Letters, and the signs of currencies and measures."""
_ATTACHED_UNITS = re.compile(
    r"[kcmµμn]?(g|m|l)[23²³]?|[kmgt]i?b|[kmg]?(hz|wh|bps)|kw|kv|lb|oz|ft|in|mi|mph|kph|rpm|cc|hp|kcal|psi|bar"
    r"|sqft|sqm|px|k|bn|kr|zł|.*[^a-z0-9. ].*",
    re.IGNORECASE,
)
"""Other letters right after a number make a code or a rank, such as 12A or 3rd."""
_MAGNITUDES = re.compile(r"(.*[^a-z])?(k|m|b|bn|mn|mio|thousand|million|billion|lakh|crore)", re.IGNORECASE)
"""Beside one of these, a bare number is not of the same size."""
_SAMPLE_CELLS = 1000


@dataclass(frozen=True, kw_only=True)
class Quantities:
    """The different texts of a column, each cut into a number and a unit."""

    texts: pa.Array
    rows: Ints
    """Each row's place among the texts."""
    numbers: pa.Array
    """As they are written."""
    units: Ints
    """Each text's place among the `unit_names`."""
    unit_names: list[str]
    """An empty one stands for a text that is missing or no quantity."""
    seconds: Floats
    """Of the durations that have several parts."""

    def having(self, *names: str) -> Mask:
        return np.isin(self.unit_names, names)[self.units]

    def counts(self) -> Counter[str]:
        """The rows of each unit. Zero is zero in all of them."""
        counted = ~self.having("") & ~self.bare_zeros()
        counts = np.bincount(self.units[self.rows[counted[self.rows]]], minlength=len(self.unit_names))
        return +Counter(dict(zip(self.unit_names, counts.tolist(), strict=True)))

    def bare_zeros(self) -> Mask:
        return matches(self.texts, r"^0([.,]0*)?$")


def may_have_units(column: Table) -> bool:
    """A quick look at the first cells, which spares columns of words and codes the full reading."""
    cells = column.columns[0]
    if cells.type != pa.string():
        return False
    texts = pc.unique(cells.filter(pc.not_equal(cells, "")).slice(0, _SAMPLE_CELLS))
    half = np.sum(~is_missing(texts)) / 2
    if matches(texts, r"\d").sum() <= half:
        return False
    found = quantities(replace(column, columns=(pa.chunked_array([texts]),)))
    return bool(np.sum(~found.having("")) > half)


def quantities(column: Table) -> Quantities:
    texts, rows = distinct(column.columns[0])
    texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, "[\u202f\xa0]", " "))
    parts = pc.extract_regex(texts, _QUANTITY)
    is_quantity = np.asarray(parts.is_valid(), bool)
    numbers = pc.binary_join_element_wise(*map(parts.field, ("before", "number", "after")), "")

    spellings = pc.binary_join_element_wise(*map(parts.field, ("prefix", "space", "suffix")), "|")
    spellings = spellings.dictionary_encode()
    names = [_unit_name(*spelling.split("|")) for spelling in spellings.dictionary.to_pylist()]
    units = np.array(names, object)[spellings.indices.to_numpy()]
    units[~is_quantity] = ""

    rest = (units == "") & matches(texts, r"(?i)^-?(pt?)?\d")
    seconds = np.full(len(texts), np.nan)
    if rest.any():
        seconds[rest] = compound_seconds(pc.utf8_lower(texts.filter(rest)))
        units[~np.isnan(seconds)] = _COMPOUND
        units[matches(texts, TWO_FIELDS)] = _SIXTIETHS
    encoded = pa.array(units, pa.string()).dictionary_encode()
    return Quantities(
        texts=texts,
        rows=rows,
        numbers=numbers,
        units=encoded.indices.to_numpy(),
        unit_names=encoded.dictionary.to_pylist(),
        seconds=seconds,
    )


def _unit_name(prefix: str, space: str, suffix: str) -> str:
    """The same for `5 Lbs.` and `5lb`, or for `USD 5` and `5 USD`. Empty if the letters are no unit."""
    suffix = suffix.strip(". ")
    if not _UNIT.fullmatch(suffix) or (prefix.isalpha() and len(prefix) == 3 and not _is_currency(prefix)):
        return ""
    if not prefix and suffix != "S" and suffix.lower() in TIME_UNIT_BY_SPELLING:
        # 12D is a seat or a flat.
        is_code = not space and len(suffix) == 1 and suffix.isupper()
        return "" if is_code else TIME_UNIT_BY_SPELLING[suffix.lower()]
    if suffix and not space and not _ATTACHED_UNITS.fullmatch(_singular(suffix)):
        return suffix if _is_currency(suffix) else ""
    if not _is_currency(suffix):
        suffix = _singular(suffix)
        # Only the case of an m tells milli from mega.
        kept = 1 if suffix[:1] == "M" and len(suffix) <= 3 else 0
        suffix = suffix[:kept] + suffix[kept:].lower()
    # The byte of £ is Ł in the Polish code page.
    return f"{prefix.rstrip('.').replace('Ł', '£')} {suffix}".strip() or NO_UNIT


def _singular(word: str) -> str:
    is_plural = len(word) > 2 and word.isalpha() and not word.lower().endswith(("bps", "ss"))
    return re.sub(r"(?i)(?<=ch|sh)es$|s$", "", word) if is_plural else word


def _is_currency(code: str) -> bool:
    if not re.fullmatch("[A-Z]{3}", code):
        return False
    from babel.numbers import is_currency

    return is_currency(code)


def is_sign(unit: str) -> bool:
    """Whether numbers are read with it as they stand, as $12 and 12% are."""
    return len(unit) == 1 and unit in SIGNS


def is_clock(unit: str) -> bool:
    return unit in _CLOCKS


def common_unit(found: Quantities) -> str | None:
    """The unit that all quantities can be read in. None if they mix units that cannot be converted."""
    counts = found.counts()
    by_count = [name for name, _ in counts.most_common()]
    if _SIXTIETHS in counts and _COMPOUND in counts:
        three_fields = found.texts.filter(matches(found.texts, THREE_FIELDS))
        # A spreadsheet turns 25:10 into 25:10:00, and then the 10:29 beside it is hours and minutes.
        return None if matches(three_fields, ":00$").all() or len(counts) > 2 else _STOPWATCH
    # A lone m is metres, and beside other times it is minutes.
    candidates = ["minutes"] if "m" in counts and counts.keys() & {"hours", "seconds"} else by_count
    for unit in [_COMPOUND] if _COMPOUND in counts else candidates:
        if counts.keys() <= set(_readable_in(unit)):
            return unit
    return None


def are_times_of_day(found: Quantities) -> bool:
    return bool(is_time_of_day(found.texts.filter(~found.having(""))).all())


def _readable_in(unit: str) -> list[str]:
    """The units that a cell may have in a column of this unit."""
    if unit == _SIXTIETHS:
        return [unit]
    if unit in _CLOCKS:
        return [*_CLOCKS[unit], *TIME_UNITS, "m"]
    if unit in TIME_UNITS:
        minutes = ["m"] if TIME_UNITS[unit] <= TIME_UNITS["hours"] else []
        return [_COMPOUND, *TIME_UNITS, *minutes]
    return [unit] if _MAGNITUDES.fullmatch(unit) else [unit, NO_UNIT]


def without_unit(column: Table, unit: str) -> Table:
    """With bare numbers in that unit. A cell that is no quantity stays as it is, for the caller to refuse."""
    readable = _readable_in(unit)
    # A frame's durations have become seconds.
    takes_typed = NO_UNIT in readable or (column.typed and unit in (_COMPOUND, _STOPWATCH, "seconds"))
    if is_numeric(column.columns[0]) and takes_typed:
        return column
    found = quantities(column)
    foreign = (~found.having("", *readable) & ~found.bare_zeros())[found.rows]
    if foreign.any():
        raise InputError(
            f"{column.cite(0, int(foreign.argmax()))}, but in training its unit was {shown(unit)}; "
            "write the value in that unit, and with it."
        )
    is_time = unit in _CLOCKS or unit in TIME_UNITS
    numbers = _times_in(unit, found, column.decimal) if is_time else found.numbers
    bare = pc.coalesce(pc.if_else(found.having(""), None, numbers), found.texts)
    return replace(column, columns=(pa.chunked_array([bare.take(found.rows)]),))


def _times_in(unit: str, found: Quantities, decimal: str | None) -> pa.Array:
    """As text, with an exponent where converted, so that no reading of the decimal mark can change them."""
    values, _ = read_numbers(pa.chunked_array([found.numbers]), decimal)
    seconds_in = TIME_UNITS | {"m": TIME_UNITS["minutes"]}
    factors = np.array([seconds_in.get(name, np.nan) for name in found.unit_names])[found.units]
    converted = np.fmax(values * factors, found.seconds) / TIME_UNITS.get(unit, 1)
    # Millionths are whole numbers, which need no mark.
    millionths = pa.array(np.rint(converted * 1e6), from_pandas=True).cast(pa.int64(), safe=False)
    written = pc.binary_join_element_wise(millionths.cast(pa.string()), "e-6", "")
    return pc.if_else(found.having(unit) & (unit in TIME_UNITS), found.numbers, written)
