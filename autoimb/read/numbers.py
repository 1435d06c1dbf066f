"""Cells to numbers."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.read.spelling import TRUTH, UNKNOWN
from autoimb.read.table import Cells, as_text, distinct

_SHEET_ERRORS = ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
_INFINITE = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")]
MISSING = frozenset([*UNKNOWN, *_SHEET_ERRORS, *_INFINITE, "none", "nat", "n.a.", ".", "-", "--", "–", "—"])
"""What stands for a missing cell among numbers or dates, in lower case."""

_EITHER = r"^[^\d.,\pL]*[1-9]\d{0,2}[.,]\d{3}[^\d.,\pL]*$"
"""1,234 is a number under both marks, and not the same one."""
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
    values = _plain(cells, decimal or ".")
    if values is None:
        texts, rows = distinct(cells)
        values, bad = _spelt_out(texts, decimal or ".")
        values, bad = values[rows], bad[rows]
    else:
        bad = np.zeros(len(values), bool)
    # Adding zero gives -0.0 and 0.0 the same bytes.
    return np.where(np.isfinite(values), values + 0.0, np.nan), bad


def decimal_mark(text: pa.Array) -> str | None:
    """The mark that most of the telling cells use."""
    text = text.filter(pc.match_substring_regex(text, "[.,]"))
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


def _plain(cells: Cells, decimal: str) -> Floats | None:
    """The quick way, for a column of bare numbers and gaps."""
    if is_numeric(cells):
        # Through text, a decimal gives the float that a CSV file would.
        cells = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
        return cells.cast(pa.float64(), safe=False).to_numpy()
    text = as_text(cells)
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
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
    return values, ~good & ~is_missing(text)


def _bare(text: pa.Array) -> pa.Array:
    """Without currency and percent signs, and with any minus sign in front."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    for pattern, replacement in (
        (r"^'(.*)'$", r"\1"),
        (r" ?[$€£¥₹%\x00] ?", ""),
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
