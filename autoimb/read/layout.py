"""Where the table is in a file's first rows: the titles above it, and its header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from autoimb.read.csv import Row
from autoimb.read.numbers import MISSING
from autoimb.read.spelling import folded

TARGET_NAMES = ("target", "label", "class", "y")
HEAD_ROWS = 200
"""So many rows are examined for the layout."""
_MAX_TITLES = 30
_MAX_FIGURE_LENGTH = 100
_FIGURES_PER_WORD = 4
"""A column with so many figures for each word is one of figures. A short column needs fewer."""
_FIGURE = re.compile(r"'?[-+−(]?[$€£]?[.,]?\d[-\d.,:/'\s]*(e[-+]?\d+)?\s?[%)€]?'?|true|false")
"""A cell that is unlikely to be a name: a number, a date, a time or a truth value."""
_BARE_NUMBER = re.compile(r"-?[0-9][0-9.]*")
"""Most figures are, and need no folding."""
_PHRASE_WORDS = 3
_NOT_IN_A_NAME = re.compile(r"[@/.。，]|\d\d|\S{25}")


@dataclass(frozen=True, kw_only=True)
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

    def known_names(self, rows: Sequence[Row]) -> list[int]:
        """How many of the training table's names each of the first rows holds, up to one that has all."""
        names = set(map(folded, self.names))
        if not names:
            return []
        counts = []
        for row in rows[:_MAX_TITLES]:
            counts.append(len(names & set(map(folded, row))))
            if counts[-1] == len(names):
                break
        return counts


@dataclass(frozen=True)
class Layout:
    header: Row
    """One cell per column, all empty if the file has no header."""
    titles: int
    """The number of rows above the table."""
    named: bool


def find_layout(rows: Sequence[Row], header: bool | None, expected: Expected) -> Layout:
    """`rows` are the first rows that are not blank. `header` is what the user said, if anything."""
    width = usual_width(rows)
    top = _row_of_known_names(rows, expected)
    is_settled = top is not None and header is not False
    figure_columns = [] if is_settled else _figure_columns(rows, width)
    if top is None:
        top = _header_candidate(rows, width, figure_columns)
        named = _is_header(rows[top], rows[top + 1 :], figure_columns, expected)
    else:
        named = True
    if header is not None:
        named = header

    if named:
        names = _padded_header(rows[top], rows[top + 1 :], width)
    else:
        # Without a header, the rows above the candidate may be data too.
        top = next((i for i in range(top) if _is_data(rows[i], width, figure_columns)), top)
        names = [""] * len(rows[top])

    # Empty columns at the end come from trailing separators, unless a model expects just so many columns,
    # with or without its label.
    matched_by_position = not named and len(names) in (len(expected.names), len(expected.names) - 1)
    if not matched_by_position:
        names = names[: max(map(_used_width, rows[top:]))]
    return Layout(names, titles=top, named=named)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. Titles and comments have few, so narrow rows count for less."""
    counts = Counter(map(len, rows))

    def support(width: int) -> tuple[int, int]:
        weight = min(width - 1, 2)
        return counts[width] * weight, width

    return max(counts, key=support, default=0)


def _used_width(row: Row) -> int:
    """Up to the last cell that is filled."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def _count_filled(row: Row) -> int:
    return len(list(filter(str.strip, row)))


def _count_distinct(row: Row) -> int:
    return len(set(row) - {""})


def _is_figure(cell: str) -> bool:
    if len(cell) >= _MAX_FIGURE_LENGTH:
        return False
    return bool(_BARE_NUMBER.fullmatch(cell) or _FIGURE.fullmatch(folded(cell)))


def _is_word(cell: str) -> bool:
    return not _is_figure(cell) and cell.strip().lower() not in MISSING


def _words_in(row: Row, columns: Sequence[int]) -> list[str]:
    return [row[i] for i in columns if i < len(row) and _is_word(row[i])]


def _figure_columns(rows: Sequence[Row], width: int) -> list[int]:
    """Those that hold mostly figures. The first third of the rows is left out, since it may be titles."""
    body = [row for row in rows[len(rows) // 3 :] if len(row) == width]
    found = []
    for position, column in enumerate(zip(*body, strict=True)):
        others = [cell for cell in column if not _is_figure(cell)]
        figures = len(column) - len(others)
        figures_per_word = min(_FIGURES_PER_WORD, len(column) / 2)
        if figures and figures >= figures_per_word * sum(map(_is_word, others)):
            found.append(position)
    return found


def _is_data(row: Row, width: int, figure_columns: Sequence[int]) -> bool:
    if len(row) != width or _words_in(row, figure_columns):
        return False
    return _count_filled(row) > 1 or any(map(_is_figure, row))


def _row_of_known_names(rows: Sequence[Row], expected: Expected) -> int | None:
    """The row with most of a model's names. One name may be chance, unless the model has hardly more."""
    counts = expected.known_names(rows)
    needed = 2 if len(expected.names) > 2 else 1
    most = max(counts, default=0)
    return counts.index(most) if most >= needed else None


def _header_candidate(rows: Sequence[Row], width: int, figure_columns: Sequence[int]) -> int:
    """The first well-filled row, unless a fuller row of words follows it."""
    usually_filled = median(map(_count_filled, rows))
    # Figures will tell a title from the header below it, so with them a row that is half filled will do.
    half = (usually_filled - 1) / 2 if figure_columns else usually_filled / 2

    def is_comment(i: int) -> bool:
        return rows[i][0].startswith("#") and len(rows[i]) != width and i < len(rows) // 2

    first = next(i for i, row in enumerate(rows) if _count_filled(row) > half and not is_comment(i))
    best = first
    for i, row in enumerate(rows[first + 1 : _MAX_TITLES], first + 1):
        if figure_columns:
            may_be_names = len(_words_in(row, figure_columns)) > len(figure_columns) / 2
        else:
            may_be_names = len(row) == width and len(rows[best]) < width
        if may_be_names and _count_distinct(row) > _count_distinct(rows[best]):
            best = i
    return best


def _is_header(row: Row, below: Sequence[Row], figure_columns: Sequence[int], expected: Expected) -> bool:
    words = _words_in(row, figure_columns)
    if expected.names and not expected.named:
        # The training table had no header, so it takes a word above every column of figures.
        return bool(figure_columns) and len(words) == len(figure_columns)
    # A lone word with a digit in it, among numbers, is a typo in the first row of data.
    is_typo = len(words) == 1 and len(figure_columns) >= 3 and re.search(r"\d", words[0])
    if words and not is_typo:
        return True

    cells = [cell.strip() for cell in row]
    recurs = [_occurs_in_column(cell, column, below) for column, cell in enumerate(cells)]
    if not figure_columns:
        blends_in = [recurs[i] or _is_like_its_column(cell, i, below) for i, cell in enumerate(cells)]
        return sum(recurs) <= len(cells) / 2 and not (any(recurs) and all(blends_in))

    # What is left is a row of data, or names that are numbers: 0, 1, 2 or years or wavelengths.
    new_words = [cell for i, cell in enumerate(cells) if _is_word(cell) and not recurs[i]]
    # A single y may as well stand for yes.
    if any(word.lower() in TARGET_NAMES and len(word) > 1 for word in new_words):
        return True
    series = _rising_series(cells)
    if not below or not series:
        return False
    counts_from_zero = series[:2] == [0, 1] and not recurs[-1]
    return counts_from_zero or (len(series) > 3 and bool(new_words))


def _occurs_in_column(cell: str, column: int, rows: Sequence[Row]) -> bool:
    return any(column < len(row) and row[column].strip() == cell for row in rows)


def _is_like_its_column(cell: str, column: int, rows: Sequence[Row]) -> bool:
    """A message among messages, or an address among addresses. These never recur, and are no names."""
    below = [row[column] for row in rows if column < len(row) and row[column].strip()]
    if not below:
        return False
    usual_words = median(len(other.split()) for other in below)
    if usual_words >= _PHRASE_WORDS:
        return len(cell.split()) >= _PHRASE_WORDS or bool(re.search(r"[.!?。]", cell))
    return bool(_NOT_IN_A_NAME.search(cell) and median(bool(_NOT_IN_A_NAME.search(c)) for c in below))


def _rising_series(cells: Row) -> list[int]:
    """The row's figures if all are whole numbers that rise in equal steps, and else none."""
    numbers = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    if len(numbers) < sum(map(_is_figure, cells)):
        return []
    steps = {after - before for before, after in pairwise(numbers)}
    return numbers if len(steps) == 1 and min(steps) > 0 else []


def _padded_header(header: Row, below: Sequence[Row], width: int) -> Row:
    """A header that is one cell short gets an empty name, if the rows below show where."""
    if len(header) != width - 1 or not below:
        return header
    if all(_used_width(row) < width for row in below):
        return [*header, ""]
    # R writes no name above its row names, which all differ.
    if len(below) > 2 and len({row[0] for row in below}) == len(below):
        return ["", *header]
    return header
