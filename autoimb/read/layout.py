"""Where the table is in a file's first lines: the separator, the titles above it and the header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from autoimb.read.csv import ONE_COLUMN, Row, rows_of
from autoimb.read.numbers import MISSING
from autoimb.read.spelling import folded

TARGET_NAMES = ("target", "label", "class", "y")
_MAX_TITLES = 30
_FIGURE = re.compile(r"'?[-+−(]?[$€£]?[.,]?\d[-\d.,:/'\s]*(e[-+]?\d+)?\s?[%)€]?'?|true|false")


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None means: detect it."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    """More spellings of an empty cell."""
    keep_empty_rows: bool = False
    """Whether a row of empty cells counts. In a spreadsheet's export it is only padding."""


@dataclass(frozen=True)
class Expected:
    """What a model's training table says about a new file."""

    names: tuple[str, ...] = ()
    named: bool = True
    decimal: str | None = None
    target: str | None = None
    encoding: str | None = None

    def known(self, rows: Sequence[Row]) -> list[int]:
        """How many of the training table's names each of the first rows holds."""
        names = set(map(folded, self.names))
        return [len(names & set(map(folded, row))) for row in rows[:_MAX_TITLES]] if names else []


@dataclass(frozen=True)
class Layout:
    header: Row
    """One cell per column, all empty if the file has no header."""
    titles: int
    """The rows above the table."""
    named: bool


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_separator(lines: Sequence[str], expected: Expected) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    # In order of preference: commas and spaces also occur inside numbers and text.
    rows = {sep: [row for _, row in rows_of("".join(lines), sep)] for sep in "\t;|, "}
    fit = {sep: _regularity(rows[sep]) for sep in rows}
    known = {sep: max(expected.known(rows[sep]), default=0) for sep in rows}
    if max(known.values()) < 2 and any(expected.known([[lines[0]]])):
        return ONE_COLUMN
    best = max("\t;|,", key=lambda sep: (known[sep], fit[sep]))
    with_commas = (cell for row in rows[" "] for cell in row if "," in cell)
    commas_in_numbers = all(re.fullmatch(r"[-+]?[\d.]+,[\d.]+", cell) for cell in with_commas)
    rival = known[best] > known[" "] or (fit[best] > 0.3 and not (best == "," and commas_in_numbers))
    if fit[" "] >= max(fit[best], 0.5) and not rival:
        return " "
    return best if fit[best] else ","


def find_layout(rows: Sequence[Row], header: bool | None, expected: Expected) -> Layout:
    """`rows` are the first rows that are not blank."""
    width = _usual_width(rows)
    body = [row for row in rows[len(rows) // 3 :] if len(row) == width] or [[""] * width]
    figures = [i for i, column in enumerate(zip(*body, strict=True)) if _mostly_figures(column)]
    known = expected.known(rows)
    if known and max(known) > (len(expected.names) > 2):
        start, named = known.index(max(known)), True
    else:
        start = _header_row(rows, figures)
        if expected.names and not expected.named:
            named = bool(figures) and _words(rows[start], figures) == len(figures)
        else:
            named = _is_header(rows[start], rows[start + 1 :], figures)
    named = named if header is None else header
    if not named:
        start = next((i for i, row in enumerate(rows[:start]) if _is_data(row, width, figures)), start)
    names = _padded(rows[start], rows[start + 1 :], width) if named else [""] * len(rows[start])
    if named or len(names) not in (len(expected.names), len(expected.names) - 1):
        used = max(_used(row) for row in rows[start:])
        names = names[:used]
    return Layout(names, start, named)


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width] * min(width - 1, 2), width), default=0)


def _regularity(rows: Sequence[Row]) -> float:
    width = _usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0.0


def _used(row: Row) -> int:
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0)


def _is_figure(cell: str) -> bool:
    return len(cell) < 100 and bool(_FIGURE.fullmatch(folded(cell)))


def _is_word(cell: str) -> bool:
    return not _is_figure(cell) and cell.strip().lower() not in MISSING


def _mostly_figures(column: Sequence[str]) -> bool:
    figures = sum(map(_is_figure, column))
    return figures > 0 and figures >= min(4, len(column) / 2) * sum(map(_is_word, column))


def _words(row: Row, figures: Sequence[int]) -> int:
    """How many of the number columns hold a word in this row."""
    return sum(_is_word(row[i]) for i in figures if i < len(row))


def _is_data(row: Row, width: int, figures: Sequence[int]) -> bool:
    return len(row) == width and not _words(row, figures) and (filled(row) > 1 or any(map(_is_figure, row)))


def _header_row(rows: Sequence[Row], figures: Sequence[int]) -> int:
    """The first well-filled row, unless a fuller row of words follows it."""
    usual, width = median(map(filled, rows)), _usual_width(rows)
    start = next(
        i
        for i, row in enumerate(rows)
        if 2 * filled(row) + bool(figures) > usual
        and not (row[0].startswith("#") and len(row) != width and i < len(rows) // 2)
    )
    for i, row in enumerate(rows[:_MAX_TITLES]):
        wordy = 2 * _words(row, figures) > len(figures) if figures else len(row) == width > len(rows[start])
        if i > start and wordy and len(set(row) - {""}) > len(set(rows[start]) - {""}):
            start = i
    return start


def _is_header(row: Row, below: Sequence[Row], figures: Sequence[int]) -> bool:
    words = [row[i] for i in figures if i < len(row) and _is_word(row[i])]
    # A lone word with a digit in it, among numbers, is a typo in the first row of data.
    if words and (len(words) > 1 or len(figures) < 3 or not re.search(r"\d", words[0])):
        return True
    cells = [cell.strip() for cell in row]
    seen = [any(i < len(row) and row[i].strip() == cell for row in below) for i, cell in enumerate(cells)]
    if not figures:
        return 2 * sum(seen) <= len(cells)
    # What is left is a row of data, or names that are numbers: 0, 1, 2 or years or wavelengths.
    new_words = [cell for cell, old in zip(cells, seen, strict=True) if _is_word(cell) and not old]
    if any(word.lower() in TARGET_NAMES and len(word) > 1 for word in new_words):
        return True
    whole = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    steps = {b - a for a, b in pairwise(whole)}
    if not below or len(whole) < sum(map(_is_figure, cells)) or len(steps) != 1 or min(steps) < 1:
        return False
    counted = whole[:2] == [0, 1] and not seen[-1]
    return counted or (len(whole) > 3 and bool(new_words))


def _padded(header: Row, below: Sequence[Row], width: int) -> Row:
    if len(header) != width - 1 or not below:
        return header
    if all(_used(row) < width for row in below):
        return [*header, ""]
    # R writes no name above its row names.
    return ["", *header] if len({row[0] for row in below}) == len(below) > 2 else header
