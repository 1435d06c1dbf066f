"""Text files, read a block at a time."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import IO

import chardet
import numpy as np
import pyarrow.compute as pc

from autoimb.errors import InputError
from autoimb.read import arff, libsvm, limits
from autoimb.read.blocks import blank_table, from_blocks
from autoimb.read.csv import ONE_COLUMN, parse, rows_of, with_empty_cells
from autoimb.read.layout import Dialect, Expected, find_layout, find_separator
from autoimb.read.quoting import Quoting
from autoimb.read.source import Source
from autoimb.read.spelling import BLANK, shown
from autoimb.read.table import Table

BLOCK = 2**23
"""Characters read at a time."""
_DETECTED = 2**24
_GUESSED = ("windows-", "koi8", "cp874", "tis")
"""Code pages of one byte per letter."""
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}


def read_text(source: Source, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    encoding = dialect.encoding or _encoding(source, expected.encoding)
    try:
        with io.TextIOWrapper(source.file, encoding) as stream:
            parts = read_stream(stream, source.name, replace(dialect, encoding=encoding), expected)
            yield from parts if dialect.encoding or encoding.startswith("utf") else map(_with_sample, parts)
    except UnicodeError:
        raise InputError(
            f"{source.name} is not {encoding} text; name its encoding with --encoding."
        ) from None


def _encoding(source: Source, usual: str | None) -> str:
    """A few new rows cannot tell one code page from another, so they have the training table's."""
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(source.start(_DETECTED), encoding_era=era, max_bytes=_DETECTED)["encoding"]
    if found is None:
        raise InputError(
            f"{source.name} is not text; name its --encoding, or save it as CSV, xlsx or Parquet."
        )
    found = found.lower().removesuffix("-sig").replace("ascii", "utf-8")
    return usual if usual and found.startswith(_GUESSED) and not usual.lower().startswith("utf") else found


def _with_sample(table: Table) -> Table:
    """Only a reader can tell whether a code page was guessed right."""
    odd = (cells.filter(pc.invert(pc.string_is_ascii(cells)))[:1].to_pylist() for cells in table.columns)
    word = next((text for text in chain(table.names, chain.from_iterable(odd)) if not text.isascii()), None)
    note = Quoting.of(
        stored=f"The file was read as {table.encoding}, which is a guess; --encoding names another.",
        quoted=f"As {table.encoding}, the file has {shown(word)}. If that is misspelt, give --encoding.",
    )
    return replace(table, notes=(note,)) if word else table


def read_stream(stream: IO[str], name: str, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    text = _block(stream, name).removeprefix("\ufeff")
    if libsvm.begins(text):
        yield libsvm.read(text + stream.read(), name, expected)
        return
    head = arff.Head.of(text, name)
    blank, skip = (head.blank, head.lines) if head else _delimited_head(text, name, dialect, expected)
    blank = replace(blank, encoding=dialect.encoding, detected=f"{blank.detected}, {dialect.encoding}")
    text, line, decimal = "".join(text.split("\n", skip)[skip:]), skip + 1, dialect.decimal or blank.decimal
    if head and arff.is_sparse(text):
        yield replace(head, blank=blank).sparse(text + stream.read(), expected)
        return
    empty = 0
    while True:
        if dialect.keep_empty_rows and len(blank.names) == 1:
            text = with_empty_cells(text)
        blocks, unclosed = parse(arff.as_csv(text) if head else text, str(blank.sep), len(blank.names), line)
        table = from_blocks(blank, blocks, decimal, dialect.keep_empty_rows)
        lines = text.count("\n") - unclosed.count("\n")
        line, decimal, empty = line + lines, table.decimal, 0 if len(table) else empty + lines
        if empty > limits.MAX_BLANK_LINES:
            raise InputError(f"{name} is past the limit of {limits.MAX_BLANK_LINES:,} blank lines in a row.")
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
    limits.check_line(name, len(text) - text.rfind("\n") + len(rest))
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
    if dialect.keep_empty_rows and not (layout.named or layout.titles or hint):
        skip = 0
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
