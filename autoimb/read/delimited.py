"""Text files, read a block at a time: delimited tables, ARFF and KEEL."""

import gzip
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import chardet
import numpy as np
import pyarrow.compute as pc

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.blocks import blank_table, from_blocks
from autoimb.read.csv import ONE_COLUMN, parse, rows_of
from autoimb.read.layout import Dialect, Expected, Layout, find_layout, find_separator
from autoimb.read.spelling import BLANK, shown
from autoimb.read.table import Table

BLOCK = 2**23
"""Characters read at a time."""
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp932", "cp949", "gb18030")
"""Among more code pages, a table of figures has its España taken for Baltic and its £ for Thai."""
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
            yield from read_stream(stream, path.name, replace(dialect, encoding=encoding), expected)
    except UnicodeError:
        raise InputError(f"{path.name} is not {encoding} text; name its encoding with --encoding.") from None


def _encoding(path: Path) -> str:
    with open_bytes(path) as file:
        blocks = islice(iter(lambda: file.read(2**20) + file.readline(2**20), b""), 1024)
        sample = next((block for block in blocks if not block.isascii()), b"")
    found = chardet.detect(sample, max_bytes=2**21, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(f"{path.name} is not text; name its --encoding, or save it as CSV, xlsx or Parquet.")
    return found.lower().removesuffix("-sig")


def read_stream(stream: IO[str], name: str, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    text = _block(stream, name).removeprefix("\ufeff")
    if re.match(r"(\s*%.*\n)*+\s*@(relation|attribute)\s", text, re.IGNORECASE):
        blank, skip, quote = _arff_head(text, name)
    else:
        (blank, skip), quote = _delimited_head(text, name, dialect, expected), '"'
    blank = replace(blank, encoding=dialect.encoding, detected=f"{blank.detected}, {dialect.encoding}")
    text, line, decimal = "".join(text.split("\n", skip)[skip:]), skip + 1, dialect.decimal
    while True:
        text = re.sub(r"(?m)^%.*", "", text) if quote == "'" else text
        blocks, unclosed = parse(text, str(blank.sep), quote, len(blank.names), line)
        table = from_blocks(blank, blocks, decimal)
        if quote == "'":
            # ARFF takes either kind of quote.
            columns = (pc.replace_substring_regex(c, r'^ *"(.*)"$', r"\1") for c in table.columns)
            table = replace(table, columns=tuple(columns))
        line, decimal = line + text.count("\n") - unclosed.count("\n"), table.decimal
        more = _block(stream, name)
        if unclosed and (not more or len(unclosed) > limits.MAX_LINE_LENGTH):
            line += not text.endswith("\n")
            raise InputError(f"A quote on line {line} of {name} is never closed; close or remove it.")
        yield table
        if not more:
            return
        text = unclosed + more


def _block(stream: IO[str], name: str) -> str:
    text = stream.read(BLOCK)
    rest = stream.readline(limits.MAX_LINE_LENGTH)
    if len(text) - text.rfind("\n") + len(rest) > limits.MAX_LINE_LENGTH:
        raise InputError(f"A line of {name} is past the limit of {limits.MAX_LINE_LENGTH:,} characters.")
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
    rows = [(line, row) for line, row in rows_of("".join(lines), sep) if "".join(row).strip(BLANK)]
    if not rows:
        opened = "has a quote that is never closed" if text.strip(BLANK + sep + '"') else "is empty"
        raise InputError(f"{name} {opened}; give a table with one row per case.")
    layout = find_layout([row for _, row in rows], dialect.header, expected)
    line, row = rows[layout.titles]
    skip = line + "".join(row).count("\n") if layout.named else line - 1
    word = {char: word for word, char in _SEPARATORS.items()}.get(sep, repr(sep))
    blank = blank_table(name, layout, "one column" if sep == ONE_COLUMN else f"{word}-separated")
    return replace(blank, sep=sep), skip


def _refuse_other_formats(lines: Sequence[str], name: str) -> None:
    start = "".join(lines[:3]).lstrip()
    if re.match(r'(?i)[\[{\s]*\{\s*"|<(\?xml|!doctype|html|table)|```', start):
        raise InputError(f"{name} starts with {shown(start[:12])}, as JSON or markup does; save it as CSV.")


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
