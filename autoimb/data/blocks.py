"""Cutting a block of text, or a sheet's rows, into columns."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from autoimb.data import limits
from autoimb.data.layout import Layout, Row, filled, split
from autoimb.data.spelling import shown
from autoimb.data.table import Table, column_names
from autoimb.errors import InputError


def blank_table(name: str, layout: Layout, detected: str) -> Table:
    """The names and description that every block of a file shares."""
    limits.check_size(name, 0, len(layout.header))
    detected += ", header" if layout.named else ", no header"
    if layout.titles:
        detected += f", {layout.titles} title row{'s' * (layout.titles > 1)} skipped"
    return Table(column_names(layout.header), (), np.empty(0, int), name, detected, layout.named)


def from_rows(blank: Table, rows: Sequence[tuple[int, Row]]) -> Table:
    """`rows` come with their line numbers."""
    width = len(blank.names)
    for line, row in rows:
        if len(row) != width and (len(row) < width or filled(row[width:])):
            raise InputError(
                f"Line {line} of {blank.name}, which starts with {shown(row[0])}, has {len(row)} cells where "
                f"the table has {width} columns; mend or remove that line, or name the separator with --sep."
            )
    cells = pa.array([cell for _, row in rows for cell in row[:width]], pa.string())
    starts = np.arange(len(rows)) * width
    columns = tuple(pa.chunked_array([cells.take(starts + i)]) for i in range(width))
    return replace(blank, columns=columns, lines=np.array([line for line, _ in rows], int))


def from_text(blank: Table, text: str, line: int, quote: str, stream: IO[str]) -> tuple[Table, int]:
    """The rows that start in `text`, which starts at `line`, and the number of lines that they take."""
    return _regular(blank, text, line, quote) or _irregular(blank, text, line, quote, stream)


def _regular(blank: Table, text: str, line: int, quote: str) -> tuple[Table, int] | None:
    """Arrow's parser, for a block in which every line is one whole row."""
    sep = str(blank.sep)
    last = text[text.rfind("\n", 0, -1) + 1 :]
    if quote in text and (quote == "'" or f'{sep} "' in text or last.count(quote) % 2):
        return None
    if sep == " " or not sep.isascii() or (quote == "'" and '"' in text):
        return None
    data = text.encode()
    try:
        parsed = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=blank.names, use_threads=False, block_size=len(data) + 1),
            pa.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(blank.names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    count = data.count(b"\n") + (not text.endswith("\n"))
    if len(parsed) != count:
        return None
    table = replace(blank, columns=tuple(parsed.columns), lines=np.arange(line, line + count))
    return _without_blank_rows(table), count


def _without_blank_rows(table: Table) -> Table:
    blank = np.ones(len(table), bool)
    for column in table.columns:
        blank &= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() == 0
        if not blank.any():
            return table
    return table.take(np.flatnonzero(~blank))


def _irregular(blank: Table, text: str, line: int, quote: str, stream: IO[str]) -> tuple[Table, int]:
    """Python's parser, which knows the line of each row and follows a quoted cell past the block's end."""
    lines = io.StringIO(text).readlines()
    past_the_end = iter(["\n"])
    more = iter(lambda: stream.readline(limits.MAX_LINE_LENGTH), "")
    reader = split(chain(lines, more, past_the_end), str(blank.sep), quote)
    rows = list(numbered(reader, blank.name, line, len(lines)))
    if rows and next(past_the_end, None) is None:
        raise InputError(
            f"A quote on line {rows[-1][0]} of {blank.name} is never closed; close or remove it."
        )
    if quote == "'":
        rows = [(n, [re.sub(r'^"(.*)"$', r"\1", cell) for cell in row]) for n, row in rows]
    return from_rows(blank, rows), reader.line_num


def numbered(reader: Any, name: str, first: int, count: int) -> Iterator[tuple[int, Row]]:
    """The rows that start within `count` lines and are not blank, each with its line."""
    while (done := reader.line_num) < count:
        try:
            row = next(reader)
        except csv.Error:
            raise limits.long_cell(name, first + done) from None
        if any(cell.strip().strip("\x1a\0") for cell in row):
            yield first + done, row


def check_lengths(table: Table, cells: pa.ChunkedArray) -> None:
    if (pc.max(pc.binary_length(cells)).as_py() or 0) > limits.MAX_CELL_LENGTH:
        long = pc.utf8_length(cells).to_numpy() > limits.MAX_CELL_LENGTH
        if long.any():
            raise limits.long_cell(table.name, table.lines[long.argmax() % len(table)])
