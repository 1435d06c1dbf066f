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
_QUOTED = r'"(?:[^"]++|"")*+"?'

Row = list[str]


@dataclass(frozen=True)
class Block:
    """Rows that have the same number of cells."""

    columns: list[Cells]
    lines: Ints


def parse(text: str, sep: str, width: int = 1, line: int = 1) -> tuple[list[Block], str]:
    """The rows of whole lines of text, which start at `line`, and the text of a last row with an open quote.

    It is quickest if most rows have `width` cells. An empty line is no row.
    """
    text += "\n" * (not text.endswith("\n"))
    others: dict[int, list[Any]] = defaultdict(list)
    # One more line, which is the last row unless an open quote swallows it.
    plain, sep = _plain(text + "end\n", sep)
    groups = {width: _arrow(data := plain.encode(), sep, width, others)}
    filled = np.flatnonzero(
        np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1) > 1
    )
    places: dict[int, Ints] = {size: np.array([r.number - 1 for r in rows]) for size, rows in others.items()}
    heights = np.ones(len(groups[width][0]) + sum(map(len, places.values())), int)
    places[width] = np.delete(np.arange(len(heights)), [i for place in places.values() for i in place])
    for size, rows in list(others.items()):
        groups[size] = _arrow("".join(row.text + "\n" for row in rows).encode(), sep, size, others)
    for size, columns in groups.items() if len(heights) < len(filled) else ():
        for cells in (cells for cells in columns if holding(cells, "\n").any()):
            heights[places[size]] += pc.count_substring_regex(cells, "\n+").to_numpy()
    starts, blocks = line + filled[np.cumsum(heights) - heights], []
    for size, columns in groups.items():
        if count := int(np.sum(places[size] < len(heights) - 1)):
            blocks.append(Block([cells.slice(0, count) for cells in columns], starts[places[size][:count]]))
    return blocks, "" if heights[-1] == 1 else text.split("\n", starts[-1] - line)[-1]


def rows_of(text: str, sep: str) -> list[tuple[int, Row]]:
    """The rows of a short text, each with its line."""
    return sorted(
        (int(line), row)
        for block in parse(text, sep)[0]
        for line, *row in zip(block.lines, *(cells.to_pylist() for cells in block.columns), strict=True)
    )


def with_empty_cells(text: str) -> str:
    """In a table of one column, an empty line outside quotes stands for an empty cell."""
    return re.sub(rf"(?m)^ *(?:({_QUOTED})|\n)", lambda found: found[0] if found[1] else '""\n', text)


def _plain(text: str, sep: str) -> tuple[str, str]:
    """As Arrow takes it: with one ASCII character between two cells, and no space before a quoted one."""
    if '"' not in text and " " in text and " \n" in text:
        # Arrow would hand each such line to Python, as a row of another width.
        text = re.sub(r"(?m)^ +$", "", text)
    if sep.isascii() and sep != " " and not ('"' in text and ' "' in text):
        return text, sep
    gap, new = (r"[ \t]", " ") if sep == " " else (re.escape(sep), sep if sep.isascii() else ONE_COLUMN)
    pieces = re.split(rf"(?m)(?:^|(?<={gap})) *+({_QUOTED})", text)
    # Those at odd places are quoted cells.
    outside = '"'.join(piece.replace('"', "\x1e") for piece in pieces[::2]).replace(sep, new)
    if sep == " ":
        outside = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", outside))
    pieces[::2] = [piece.replace("\x1e", '"') for piece in outside.split('"')]
    return "".join(pieces), new


def _arrow(data: bytes, sep: str, width: int, others: dict[int, list[Any]]) -> list[Cells]:
    """The rows of one width. The rest go into `others`, by their width."""

    def set_aside(row: Any) -> str:
        others[row.actual_columns].append(row)
        return "skip"

    limits.check_size("The table", 0, width)
    names = list(map(str, range(width)))
    syntax = pa.csv.ParseOptions(delimiter=sep, newlines_in_values=True, invalid_row_handler=set_aside)
    layout = pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
    types = pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
    return list(pa.csv.read_csv(pa.BufferReader(data), layout, syntax, types).columns)
