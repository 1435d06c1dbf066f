"""Text files, read a block at a time: delimited tables, ARFF and KEEL."""

import gzip
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa

from autoimb.data import limits
from autoimb.data.blocks import blank_table, check_lengths, from_text, numbered
from autoimb.data.layout import (
    ONE_COLUMN,
    Dialect,
    Expected,
    Layout,
    find_layout,
    find_separator,
    split,
)
from autoimb.data.numbers import decimal_mark
from autoimb.data.spelling import shown
from autoimb.data.table import Table
from autoimb.errors import InputError

BLOCK = 2**23
"""Characters read at a time."""
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{\[]+))""", re.IGNORECASE)


def open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


def read_text(path: Path, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    encoding = dialect.encoding or _encoding(path)
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding) as stream:
            yield from _tables(stream, path.name, replace(dialect, encoding=encoding), expected)
    except UnicodeError:
        raise InputError(f"{path.name} is not {encoding} text; name its encoding with --encoding.") from None


def _encoding(path: Path) -> str:
    with open_bytes(path) as file:
        blocks = islice(iter(lambda: file.read(2**20) + file.readline(2**20), b""), 1024)
        sample = next((block for block in blocks if not block.isascii()), b"")
    # Whole code units, wherever the block ended.
    sample += b"\n" * (len(sample) % 2)
    # Tables of figures look like noise to the library: at its usual threshold it refuses them, and its
    # ranking puts code pages above valid UTF-8.
    matches = charset_normalizer.from_bytes(sample, threshold=1, cp_isolation=_ENCODINGS)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16, Windows-1252 or GBK; "
            "name its encoding with --encoding, or save it as CSV, xlsx or Parquet."
        )
    return match.encoding.replace("_", "-")


def _tables(stream: IO[str], name: str, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    text = _block(stream, name).removeprefix("\ufeff")
    if re.match(r"(\s*%.*\n)*+\s*@(relation|attribute)\s", text, re.IGNORECASE):
        blank, skip, quote = _arff_head(text, name)
    else:
        (blank, skip), quote = _delimited_head(text, name, dialect, expected), '"'
    blank = replace(blank, encoding=dialect.encoding, detected=f"{blank.detected}, {dialect.encoding}")
    text, line, decimal = "".join(text.split("\n", skip)[skip:]), skip + 1, dialect.decimal
    while True:
        if quote == "'":
            text = re.sub(r"(?m)^%.*", "", text)
        table, count = from_text(blank, text, line, quote, stream)
        cells = pa.chunked_array([chunk for column in table.columns for chunk in column.chunks], pa.string())
        check_lengths(table, cells)
        decimal = decimal or decimal_mark(cells)
        yield replace(table, decimal=decimal)
        line += count
        if not (text := _block(stream, name)):
            return


def _block(stream: IO[str], name: str) -> str:
    text = stream.read(BLOCK)
    rest = stream.readline(limits.MAX_LINE_LENGTH)
    if len(text) - text.rfind("\n") + len(rest) > limits.MAX_LINE_LENGTH:
        raise InputError(
            f"A line of {name} is past the limit of {limits.MAX_LINE_LENGTH:,} characters; shorten it."
        )
    return text + rest


def _delimited_head(text: str, name: str, dialect: Dialect, expected: Expected) -> tuple[Table, int]:
    """The table without rows, and the number of lines above its first row."""
    lines = [line + "\n" for line in text.split("\n", 200)[:200]]
    lines = lines[: max(6, int(np.searchsorted(np.cumsum([len(line) for line in lines]), 300_000)))]
    _refuse_other_formats(lines, name)
    sep = _given_separator(dialect.sep)
    if hint := re.fullmatch(r'"?sep=([^"\n])"?\s*', lines[0], re.IGNORECASE):
        sep, lines[0] = sep or hint[1], "\n"
    sep = sep or find_separator(lines, expected)
    reader = split(lines, sep)
    rows = list(numbered(reader, name, 1, len(lines)))
    if not rows:
        raise InputError(f"{name} is empty; give a table with one row per case.")
    limits.check_size(name, 0, max(len(row) for _, row in rows))
    layout = find_layout([row for _, row in rows], dialect.header, expected)
    line, row = rows[layout.titles]
    skip = line + "".join(row).count("\n") if layout.named else line - 1
    word = {char: word for word, char in _SEPARATORS.items()}.get(sep, repr(sep))
    return replace(
        blank_table(name, layout, "one column" if sep == ONE_COLUMN else f"{word}-separated"), sep=sep
    ), skip


def _refuse_other_formats(lines: Sequence[str], name: str) -> None:
    start = "".join(lines[:3]).lstrip()
    if re.match(r'(?i)[\[{\s]*\{\s*"|<(\?xml|!doctype|html|table)|```', start):
        raise InputError(
            f"{name} starts with {shown(start[:12])}, as JSON or markup does; save it as plain CSV."
        )
    if start[:200].count("\0") > len(start[:200]) / 4:
        raise InputError(f"{name} is full of zero bytes; if it is text, try --encoding utf-16-le.")


def _given_separator(sep: str | None) -> str | None:
    if sep is None:
        return None
    char = {**_SEPARATORS, "\\t": "\t", "spaces": " "}.get(sep.lower(), sep)
    if len(char) != 1 or char in '"\r\n':
        raise InputError(f"--sep takes one character, 'tab' or 'space', not {shown(sep)}.")
    return char


def _arff_head(text: str, name: str) -> tuple[Table, int, str]:
    start = re.search(r"(?im)^[ \t]*@data[ \t]*$", text)
    head, body = (text[: start.end()], text[start.end() :]) if start else ("", "")
    attributes = (_ATTRIBUTE.match(line.strip()) for line in head.split("\n"))
    names = ["".join(match.groups("")) for match in attributes if match]
    if not names:
        raise InputError(f"{name} starts like ARFF but lacks @attribute lines or a @data line; add them.")
    if body.lstrip().startswith("{"):
        raise InputError(f"{name} is sparse ARFF; save it as dense ARFF or CSV.")
    blank = replace(blank_table(name, Layout(names, 0, True), "ARFF"), sep=",")
    return blank, head.count("\n") + 1, "'"
