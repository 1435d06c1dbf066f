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

_AMBIGUOUS = r"^[^\d.,\pL]*[1-9]\d{0,2}[.,]\d{3}[^\d.,\pL]*$"
"""1,234 is a number under both marks, and not the same one."""
BOUND = r"^\s*([<>]=?|[≤≥])\s*"
"""The start of a value beyond what could be measured, such as <0.5."""
SIGNS = "$€£¥₹%"
"""The units that may stand before or after any number."""
OTHER_MARK = {".": ",", ",": "."}
_BARE_AMBIGUOUS = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_FRACTION_WITH_POINT = r"^-?(\d+\.(\d\d?|\d{4,})|(0\d*|\d{4,})\.\d{3})$"
"""A bare number that is none under a decimal comma."""
_GLANCE_CELLS = 500
_UNANIMOUS_VOTES = 40
"""So many random cells for one mark, and none against, leave no real chance that most need the other."""
_MARK_SAMPLE_CELLS = 20_000
_MAX_NUMBER_BYTES = 50
"""A longer cell has no say in the decimal mark."""
_TRIAL_CELLS = 200

# Patterns and their replacements, which leave a bare number when they are applied in this order.
_CLEANING_STEPS = (
    # Single quotes around the cell.
    (r"^'(.*)'$", r"\1"),
    (BOUND + r"([^\s=])", r"\2"),
    # The byte of £ is Ł in the Polish code page, and a table of figures cannot tell which is meant.
    (rf" ?[{SIGNS}ł\x00] ?", ""),
    ("[−–]", "-"),
    ("’", "'"),
    # Accountants write (12) or 12- for -12.
    (r"^(?:\((.+)\)|(.+)-)$", r"-\1\2"),
)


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
    values = plain_numbers(cells, decimal)
    if values is not None:
        return values, np.zeros(len(values), bool)
    return formatted_numbers(cells, decimal)


def formatted_numbers(cells: Cells, decimal: str | None) -> tuple[Floats, Mask]:
    """The slow way, which knows signs, units and thousands."""
    texts, codes = distinct(cells)
    # The patterns are slow, and two letters in a row rule out all but a truth value.
    possible = ~matches(texts, "[A-Za-z]{2}") | matches(texts, r"(?i)^\W*(true|false)\W*$")
    values = np.full(len(texts), np.nan)
    is_number = np.zeros(len(texts), bool)
    values[possible], is_number[possible] = _parse(texts.filter(possible), decimal or ".")
    bad = ~is_number & ~is_missing(texts)
    return _finite(values)[codes], bad[codes]


def plain_numbers(cells: Cells, decimal: str | None) -> Floats | None:
    """The quick way. None unless all cells are bare numbers or gaps."""
    values = _cast(cells, decimal or ".")
    return None if values is None else _finite(values)


def decimal_mark(text: Cells) -> str | None:
    """The mark that most cells use, of those that can be read only one way. None if there are none."""
    if len(text) > 2 * _GLANCE_CELLS:
        points, commas = _votes(_sample(text, _GLANCE_CELLS))
        if max(points, commas) >= _UNANIMOUS_VOTES and not min(points, commas):
            return _winner(points, commas)
    # Among very many cells, a sample that settles it is enough.
    if len(text) > 2 * _MARK_SAMPLE_CELLS and (mark := _winner(*_votes(_sample(text, _MARK_SAMPLE_CELLS)))):
        return mark
    return _winner(*_votes(text))


def _sample(text: Cells, size: int) -> Cells:
    return text.take(np.sort(np.random.default_rng(0).integers(len(text), size=size)))


def _votes(text: Cells) -> tuple[int, int]:
    """How many cells need a point, and how many a comma."""
    is_short = pc.binary_length(text).to_numpy() < _MAX_NUMBER_BYTES
    marked = end_to_end([text.filter(holding(text, ".,") & is_short)])
    # Arrow takes longer to compile the other patterns than to read a small file.
    is_fraction = matches(marked, _FRACTION_WITH_POINT)
    others = marked.filter(~is_fraction & ~matches(marked, _BARE_AMBIGUOUS))
    if not len(others):
        return int(is_fraction.sum()), 0
    need_point, need_comma = needing_mark(others.filter(~matches(others, _AMBIGUOUS)), ".,")
    return int(is_fraction.sum() + need_point.sum()), int(need_comma.sum())


def _winner(points: int, commas: int) -> str | None:
    if not points and not commas:
        return None
    return "." if points >= commas else ","


def needing_mark(text: pa.Array, marks: str) -> list[Mask]:
    """For each mark, the cells that are a number only if it is the decimal mark."""
    bare = _bare(text)
    fits = {mark: matches(bare, _number_pattern(mark)) for mark in ".,"}
    return [fits[mark] & ~fits[OTHER_MARK[mark]] for mark in marks]


def first_ambiguous(cells: Cells, marks: str) -> int | None:
    """The first row whose number hangs on whether one of `marks` is the decimal mark."""
    found = matches(cells, _AMBIGUOUS.replace("[.,]", f"[{marks}]"))
    return int(found.argmax()) if found.any() else None


def _finite(values: Floats) -> Floats:
    # Adding zero gives -0.0 and 0.0 the same bytes.
    values = values + 0.0
    values[~np.isfinite(values)] = np.nan
    return values


def _cast(cells: Cells, decimal: str) -> Floats | None:
    if is_numeric(cells):
        if pa.types.is_decimal(cells.type):
            # Through text, a decimal gives the float that a CSV file would.
            cells = cells.cast(pa.string())
        return cells.cast(pa.float64(), safe=False).to_numpy()
    text = as_text(cells)
    if decimal == ",":
        if holding(text, ".").any():
            return None
        text = pc.replace_substring(text, ",", ".")
    filled = pc.binary_length(text).to_numpy() > 0
    if not filled.all():
        text = pc.if_else(filled, text, None)
    # A failing cast is slow, so the first cells are tried first.
    first_cells = text.slice(0, _TRIAL_CELLS)
    with contextlib.suppress(pa.ArrowInvalid):
        first_cells.cast(pa.float64())
        return text.cast(pa.float64()).to_numpy()
    with contextlib.suppress(pa.ArrowInvalid):
        _gaps_as_nulls(first_cells).cast(pa.float64())
        return _gaps_as_nulls(text).cast(pa.float64()).to_numpy()
    return None


def _gaps_as_nulls(text: Cells) -> Cells:
    return pc.if_else(is_missing(text), None, pc.utf8_trim_whitespace(text))


def _parse(text: pa.Array, decimal: str) -> tuple[Floats, Mask]:
    """The values, and which cells have one."""
    bare = _bare(text)
    values = np.full(len(text), np.nan)
    is_number = np.zeros(len(text), bool)
    # Beside a 1,234 the other mark would leave the column with two readings.
    marks = [decimal] if matches(bare, _AMBIGUOUS).any() else [decimal, OTHER_MARK[decimal]]
    for mark in marks:
        fits = matches(bare, _number_pattern(mark)) & ~is_number
        digits = pc.replace_substring_regex(bare.filter(fits), f"[{OTHER_MARK[mark]} ']", "")
        values[fits] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
        is_number |= fits
    for word, digit in TRUTH.items():
        fits = np.asarray(pc.equal(bare, word), dtype=bool)
        values[fits] = float(digit)
        is_number |= fits
    return values, is_number


def _bare(text: pa.Array) -> pa.Array:
    """Without currency and percent signs, and with any minus sign in front."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    for pattern, replacement in _CLEANING_STEPS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _number_pattern(mark: str) -> str:
    """A bare number with this decimal mark."""
    other = OTHER_MARK[mark]
    in_thousands = rf"[1-9]\d{{0,2}}([{other} ']\d{{3}})+"  # 1,234,567
    in_lakhs = rf"[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}}"  # 12,34,567
    with_whole_part = rf"(\d+|{in_thousands}|{in_lakhs})([{mark}]\d*)?"
    only_fraction = rf"[{mark}]\d+"
    return rf"^[-+]?({with_whole_part}|{only_fraction})(e[-+]?\d+)?$"
