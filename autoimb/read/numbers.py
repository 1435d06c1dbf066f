"""Cells to numbers."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.read.spelling import TRUTH, UNKNOWN
from autoimb.read.table import Cells, as_text, distinct, end_to_end, holding

_SHEET_ERRORS = ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
_INFINITE = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")]
_NO_DATE = ["nat", "0000-00-00", "0000-00-00 00:00:00"]
MISSING = frozenset(
    [*UNKNOWN, *_SHEET_ERRORS, *_INFINITE, *_NO_DATE, "none", "n.a.", ".", "-", "--", "–", "—"]
)
"""What stands for a missing cell among numbers or dates, in lower case."""

_EITHER = r"^[^\d.,\pL]*[1-9]\d{0,2}[.,]\d{3}[^\d.,\pL]*$"
"""1,234 is a number under both marks, and not the same one."""
BOUND = r"^\s*([<>]=?|[≤≥])\s*"
"""The start of a value beyond what could be measured, such as <0.5."""
_VOTERS = 20_000
OTHER_MARK = {".": ",", ",": "."}


def matches(text: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(text, pattern), dtype=bool)


def is_missing(text: pa.Array) -> Mask:
    bare = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    return np.asarray(pc.is_in(bare, value_set=pa.array(MISSING)), dtype=bool)


def is_numeric(cells: Cells) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal
    return any(test(cells.type) for test in tests)


def read_numbers(cells: Cells, decimal: str | None) -> tuple[Floats, Mask]:
    """The values, NaN where there is none, and which cells are neither a number nor missing."""
    if (values := plain_numbers(cells, decimal)) is not None:
        return values, np.zeros(len(values), bool)
    return spelt_numbers(cells, decimal)


def spelt_numbers(cells: Cells, decimal: str | None) -> tuple[Floats, Mask]:
    """The slow way, which knows signs, units and thousands."""
    texts, rows = distinct(cells)
    # The patterns are slow, and two letters in a row rule out all but a truth value.
    possible = ~matches(texts, "[A-Za-z]{2}") | matches(texts, r"(?i)^\W*(true|false)\W*$")
    values, good = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    values[possible], good[possible] = _spelt_out(texts.filter(possible), decimal or ".")
    return _finite(values)[rows], (~good & ~is_missing(texts))[rows]


def plain_numbers(cells: Cells, decimal: str | None) -> Floats | None:
    """The quick way. None unless all cells are bare numbers or gaps."""
    values = _cast(cells, decimal or ".")
    return None if values is None else _finite(values)


def decimal_mark(text: Cells) -> str | None:
    """The mark that most of the telling cells use. Among very many, a sample that tells is enough."""
    if len(text) > 2 * _VOTERS:
        sample = text.take(np.sort(np.random.default_rng(0).integers(len(text), size=_VOTERS)))
        if mark := decimal_mark(sample):
            return mark
    text = end_to_end([text.filter(holding(text, ".,") & (pc.binary_length(text).to_numpy() < 50))])
    if not len(text):
        return None
    point, comma = (found.sum() for found in telling(text.filter(~matches(text, _EITHER)), ".,"))
    return None if point == comma == 0 else "." if point >= comma else ","


def telling(text: pa.Array, marks: str) -> list[Mask]:
    """For each mark, the cells that are a number only if it is the decimal mark."""
    bare = _bare(text)
    fits = {mark: matches(bare, _grammar(mark)) for mark in ".,"}
    return [fits[mark] & ~fits[OTHER_MARK[mark]] for mark in marks]


def first_ambiguous(cells: Cells, marks: str) -> int | None:
    """The first row whose number hangs on whether one of `marks` is the decimal mark."""
    found = matches(cells, _EITHER.replace("[.,]", f"[{marks}]"))
    return int(found.argmax()) if found.any() else None


def _finite(values: Floats) -> Floats:
    # Adding zero gives -0.0 and 0.0 the same bytes.
    values = values + 0.0
    values[~np.isfinite(values)] = np.nan
    return values


def _cast(cells: Cells, decimal: str) -> Floats | None:
    if is_numeric(cells):
        # Through text, a decimal gives the float that a CSV file would.
        cells = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
        return cells.cast(pa.float64(), safe=False).to_numpy()
    text = as_text(cells)
    if decimal == ",":
        if holding(text, ".").any():
            return None
        text = pc.replace_substring(text, ",", ".")
    if not (filled := pc.binary_length(text).to_numpy() > 0).all():
        text = pc.if_else(filled, text, None)
    # A failing cast is slow, so the first cells are tried first.
    with contextlib.suppress(pa.ArrowInvalid):
        text.slice(0, 200).cast(pa.float64())
        return text.cast(pa.float64()).to_numpy()
    with contextlib.suppress(pa.ArrowInvalid):
        _without_gaps(text.slice(0, 200)).cast(pa.float64())
        return _without_gaps(text).cast(pa.float64()).to_numpy()
    return None


def _without_gaps(text: Cells) -> Cells:
    return pc.if_else(is_missing(text), None, pc.utf8_trim_whitespace(text))


def _spelt_out(text: pa.Array, decimal: str) -> tuple[Floats, Mask]:
    """The values, and which cells have one."""
    bare = _bare(text)
    values = np.full(len(text), np.nan)
    good = np.zeros(len(text), bool)
    # Beside a 1,234 the other mark would leave the column with two readings.
    marks = [decimal] if matches(bare, _EITHER).any() else [decimal, OTHER_MARK[decimal]]
    for mark in marks:
        fits = matches(bare, _grammar(mark)) & ~good
        digits = pc.replace_substring_regex(bare.filter(fits), f"[{OTHER_MARK[mark]} ']", "")
        values[fits] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
        good |= fits
    for word, digit in TRUTH.items():
        fits = np.asarray(pc.equal(bare, word), dtype=bool)
        values[fits] = float(digit)
        good |= fits
    return values, good


def _bare(text: pa.Array) -> pa.Array:
    """Without currency and percent signs, and with any minus sign in front."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    for pattern, replacement in (
        (r"^'(.*)'$", r"\1"),
        (BOUND + r"([^\s=])", r"\2"),
        # The byte of £ is Ł in the Polish code page, and a table of figures cannot tell which is meant.
        (r" ?[$€£ł¥₹%\x00] ?", ""),
        ("[−–]", "-"),
        ("’", "'"),
        (r"^(?:\((.+)\)|(.+)-)$", r"-\1\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _grammar(mark: str) -> str:
    other = OTHER_MARK[mark]
    grouped = rf"[1-9]\d{{0,2}}([{other} ']\d{{3}})+|[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}}"
    return rf"^[-+]?((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?$"
