"""The CSV parser: Arrow's, which takes rows of one width at a time."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from autoimb.arrays import Ints
from autoimb.read import limits
from autoimb.read.table import Cells, holding

ONE_COLUMN = "\x1f"
"""The separator of a file that has none."""
_QUOTED_CELL = r'"(?:[^"]++|"")*+"?'
_HIDDEN_QUOTE = "\x1e"
_WIDEST_GUESS = 1000
"""The separators in a line may be quoted, and each column that Arrow looks for in vain has a cost."""

Row = list[str]


@dataclass(frozen=True)
class SameWidthRows:
    columns: list[Cells]
    lines: Ints
    """The line on which each row starts."""


@dataclass(frozen=True)
class _ParsedRows:
    """Rows of one width, whose lines are not yet known."""

    columns: list[Cells]
    positions: Ints
    """Among the rows of all widths, from 0."""


def parse(text: str, sep: str, width: int = 1, first_line: int = 1) -> tuple[list[SameWidthRows], str]:
    """The rows in whole lines of text, and the text of the last row if it leaves a quote open.

    It is quickest if most rows have `width` cells. An empty line is no row.
    """
    if not text.endswith("\n"):
        text += "\n"
    # The added line reveals an open quote, which takes it into the row above. Either way, the last row
    # that Arrow finds is not one to keep.
    plain, sep = _for_arrow(text + sep.join(["end"] * width) + "\n", sep)
    data = plain.encode()
    parsed = _parse_by_width(data, sep, width)

    nonempty_lines = _nonempty_lines(data)
    heights = _row_heights(parsed, len(nonempty_lines))
    starts = nonempty_lines[np.cumsum(heights) - heights]

    groups = []
    last_row = len(heights) - 1
    for rows in parsed:
        kept = rows.positions[rows.positions < last_row]
        if len(kept):
            columns = [cells.slice(0, len(kept)) for cells in rows.columns]
            groups.append(SameWidthRows(columns, first_line + starts[kept]))
    if heights[last_row] == 1:
        return groups, ""
    return groups, text.split("\n", starts[last_row])[-1]


def rows_of(text: str, sep: str) -> list[tuple[int, Row]]:
    """The rows of a short text, each with its line."""
    last_line = text.rstrip("\n").rpartition("\n")[2]
    groups, _ = parse(text, sep, width=min(last_line.count(sep) + 1, _WIDEST_GUESS))
    rows: list[tuple[int, Row]] = []
    for group in groups:
        columns = [cells.to_pylist() for cells in group.columns]
        rows += zip(group.lines.tolist(), map(list, zip(*columns, strict=True)), strict=True)
    return sorted(rows)


def with_empty_cells(text: str) -> str:
    """In a table of one column, an empty line outside quotes stands for an empty cell."""

    def replacement(found: re.Match[str]) -> str:
        return found[0] if found["quoted"] else '""\n'

    return re.sub(rf"(?m)^ *(?:(?P<quoted>{_QUOTED_CELL})|\n)", replacement, text)


def _parse_by_width(data: bytes, sep: str, usual_width: int) -> list[_ParsedRows]:
    """One pass reads the rows of the usual width. The others are read again, a width at a time."""
    usual_columns, rejected = _read_width(data, sep, usual_width)
    others = []
    for width, rows in rejected.items():
        text = "".join(row.text + "\n" for row in rows)
        columns, _ = _read_width(text.encode(), sep, width)
        others.append(_ParsedRows(columns, np.array([row.number - 1 for row in rows])))
    taken = [position for rows in others for position in rows.positions]
    usual_positions = np.delete(np.arange(len(usual_columns[0]) + len(taken)), taken)
    return [_ParsedRows(usual_columns, usual_positions), *others]


def _read_width(data: bytes, sep: str, width: int) -> tuple[list[Cells], dict[int, list[Any]]]:
    """The columns of the rows that have this width, and Arrow's records of the other rows, by width."""
    limits.check_size("The table", columns=width)
    rejected: dict[int, list[Any]] = defaultdict(list)

    def set_aside(row: Any) -> str:
        rejected[row.actual_columns].append(row)
        return "skip"

    names = list(map(str, range(width)))
    table = pa.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pa.csv.ParseOptions(delimiter=sep, newlines_in_values=True, invalid_row_handler=set_aside),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return list(table.columns), rejected


def _nonempty_lines(data: bytes) -> Ints:
    """Their numbers, from 0."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    lengths = np.diff(ends, prepend=-1) - 1
    return np.flatnonzero(lengths > 0)


def _row_heights(parsed: list[_ParsedRows], nonempty_lines: int) -> Ints:
    """How many of the lines that are not empty each row takes: one, unless a quoted cell breaks the line."""
    heights = np.ones(sum(len(rows.positions) for rows in parsed), int)
    if len(heights) >= nonempty_lines:
        return heights
    for rows in parsed:
        for cells in rows.columns:
            if holding(cells, "\n").any():
                heights[rows.positions] += pc.count_substring_regex(cells, "\n+").to_numpy()
    return heights


def _for_arrow(text: str, sep: str) -> tuple[str, str]:
    """The text and its separator, with one ASCII character between cells and no space before a quote."""
    # A search for one character is far quicker than one for two, so it comes first.
    has_quotes = '"' in text
    if not has_quotes and " " in text and " \n" in text:
        # Arrow would hand each line of spaces to Python, as a row of another width.
        text = re.sub(r"(?m)^ +$", "", text)
    has_padded_quotes = has_quotes and ' "' in text
    if sep.isascii() and sep != " " and not has_padded_quotes:
        return text, sep

    new_sep = sep if sep.isascii() else ONE_COLUMN
    gap = r"[ \t]" if sep == " " else re.escape(sep)
    # The split drops the padding, and puts the quoted cells at the odd positions.
    pieces = re.split(rf"(?m)(?:^|(?<={gap})) *+({_QUOTED_CELL})", text)
    # All the rest is rewritten in one go, with a single quote standing in for each quoted cell.
    outside = '"'.join(piece.replace('"', _HIDDEN_QUOTE) for piece in pieces[::2])
    outside = outside.replace(sep, new_sep)
    if sep == " ":
        outside = re.sub(r"[ \t]+", " ", outside)
        outside = re.sub(r"(?m)^ | $", "", outside)
    pieces[::2] = [piece.replace(_HIDDEN_QUOTE, '"') for piece in outside.split('"')]
    return "".join(pieces), new_sep
