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
from autoimb.read.table import Cells

ONE_COLUMN = "\x1f"
"""The separator of a file that has none."""
_QUOTED = {'"': r'"(?:[^"]++|"")*+"?', "'": r"'(?:[^'\\]++|\\.)*+'?"}

Row = list[str]


@dataclass(frozen=True)
class Block:
    """Rows that have the same number of cells."""

    columns: list[Cells]
    lines: Ints


def parse(text: str, sep: str, quote: str = '"', width: int = 1, line: int = 1) -> tuple[list[Block], str]:
    """The rows of whole lines of text, which start at `line`, and the text of a last row with an open quote.

    It is quickest if most rows have `width` cells.
    """
    text += "\n" * (not text.endswith("\n"))
    others: dict[int, list[Any]] = defaultdict(list)
    # One more line, which is the last row unless an open quote swallows it.
    plain, sep = _plain(text + "end\n", sep, quote)
    groups = {width: _arrow(plain, sep, quote, width, others)}
    places: dict[int, Ints] = {size: np.array([r.number - 1 for r in rows]) for size, rows in others.items()}
    heights = np.ones(len(groups[width][0]) + sum(map(len, places.values())), int)
    places[width] = np.delete(np.arange(len(heights)), [i for place in places.values() for i in place])
    for size, rows in list(others.items()):
        groups[size] = _arrow("".join(row.text + "\n" for row in rows), sep, quote, size, others)
    if len(heights) < plain.count("\n"):
        for size, columns in groups.items():
            heights[places[size]] += sum(pc.count_substring(cells, "\n").to_numpy() for cells in columns)
    starts, blocks = line + np.cumsum(heights) - heights, []
    for size, columns in groups.items():
        if count := int(np.sum(places[size] < len(heights) - 1)):
            blocks.append(Block([cells[:count] for cells in columns], starts[places[size][:count]]))
    return blocks, "" if heights[-1] == 1 else text.split("\n", starts[-1] - line)[-1]


def rows_of(text: str, sep: str) -> list[tuple[int, Row]]:
    """The rows of a short text, each with its line."""
    return sorted(
        (int(line), row)
        for block in parse(text, sep)[0]
        for line, *row in zip(block.lines, *(cells.to_pylist() for cells in block.columns), strict=True)
    )


def _plain(text: str, sep: str, quote: str) -> tuple[str, str]:
    """As Arrow takes it: with one ASCII character between two cells, and no space before a quoted one."""
    if sep.isascii() and sep != " " and not (quote in text and f" {quote}" in text):
        return text, sep
    gap, new = (r"[ \t]", " ") if sep == " " else (re.escape(sep), sep if sep.isascii() else ONE_COLUMN)
    pieces = re.split(rf"(?m)(?:^|(?<={gap})) *+({_QUOTED[quote]})", text)
    # Those at odd places are quoted cells.
    outside = '"'.join(piece.replace('"', "\x1e") for piece in pieces[::2]).replace(sep, new)
    if sep == " ":
        outside = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", outside))
    pieces[::2] = [piece.replace("\x1e", '"') for piece in outside.split('"')]
    return "".join(pieces), new


def _arrow(text: str, sep: str, quote: str, width: int, others: dict[int, list[Any]]) -> list[Cells]:
    """The rows of one width. The rest go into `others`, by their width."""

    def set_aside(row: Any) -> str:
        others[row.actual_columns].append(row)
        return "skip"

    limits.check_size("The table", 0, width)
    names, data = list(map(str, range(width))), text.encode()
    syntax = pa.csv.ParseOptions(delimiter=sep, quote_char=quote, escape_char=quote == "'" and "\\")
    syntax.newlines_in_values, syntax.ignore_empty_lines, syntax.invalid_row_handler = True, False, set_aside
    layout = pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
    types = pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
    return list(pa.csv.read_csv(pa.BufferReader(data), layout, syntax, types).columns)
