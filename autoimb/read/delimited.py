"""Text files, read a part at a time."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO

import numpy as np

from autoimb.errors import InputError
from autoimb.read import arff, libsvm, limits
from autoimb.read.csv import parse, rows_of, with_empty_cells
from autoimb.read.encoding import detect_encoding, is_unicode, with_encoding_note
from autoimb.read.layout import HEAD_ROWS, Dialect, Expected, find_layout
from autoimb.read.ragged import blank_table, with_rows
from autoimb.read.separator import describe_separator, find_separator, given_separator
from autoimb.read.source import Source
from autoimb.read.spelling import BLANK, shown
from autoimb.read.table import Table

PART_LENGTH = 2**23
"""Characters read at a time."""
_MAX_HEAD_CHARACTERS = 300_000
_MIN_HEAD_LINES = 6
"""So many lines are examined for the layout, however long they are."""
_EXCEL_SEP_LINE = re.compile(r'(?i)"?sep=([^"\n])"?\s*')
_JSON = re.compile(r'((//|#).*\n)*[\[{\s]*\{\s*"')
_MARKUP = re.compile(r"(?i)<(\?xml|!doctype|html|table)|```")


def read_text(source: Source, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    encoding = dialect.encoding or detect_encoding(source, expected.encoding)
    is_guess = not dialect.encoding and not is_unicode(encoding)
    try:
        with io.TextIOWrapper(source.file, encoding) as stream:
            for part in read_stream(stream, source.name, replace(dialect, encoding=encoding), expected):
                yield with_encoding_note(part) if is_guess else part
    except UnicodeError:
        raise InputError(
            f"{source.name} is not {encoding} text; name its encoding with --encoding."
        ) from None


def read_stream(stream: IO[str], name: str, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    text = _next_lines(stream, name).removeprefix("\ufeff")
    if libsvm.begins(text):
        yield libsvm.read(text + stream.read(), name, expected)
        return

    declarations = arff.read_declarations(text, name)
    if declarations:
        blank = declarations.blank
        lines_above = declarations.line_count
    else:
        blank, lines_above = _read_head(text, name, dialect, expected)
    blank = replace(blank, encoding=dialect.encoding, detected=f"{blank.detected}, {dialect.encoding}")
    text = "".join(text.split("\n", lines_above)[lines_above:])

    if declarations and arff.is_sparse(text):
        yield arff.read_sparse(text + stream.read(), replace(declarations, blank=blank), expected)
    else:
        yield from _read_rows(text, stream, blank, dialect, line=lines_above + 1, is_arff=bool(declarations))


def _read_rows(
    text: str, stream: IO[str], blank: Table, dialect: Dialect, *, line: int, is_arff: bool
) -> Iterator[Table]:
    """The rows in `text`, which starts on `line`, and then those in the rest of the stream."""
    width = len(blank.names)
    decimal = dialect.decimal or blank.decimal
    last_row_line = line - 1
    while True:
        if dialect.keep_empty_rows and width == 1:
            text = with_empty_cells(text)
        csv_text = arff.as_csv(text) if is_arff else text
        groups, unclosed_row = parse(csv_text, str(blank.sep), width, first_line=line)
        part = with_rows(blank, groups, decimal=decimal, keep_empty_rows=dialect.keep_empty_rows)
        decimal = part.decimal

        line += text.count("\n") - unclosed_row.count("\n")
        steps = np.diff(part.lines, prepend=last_row_line, append=line)
        limits.check_blank_lines(blank.name, int(steps.max()) - 1)
        if len(part):
            last_row_line = int(part.lines[-1])

        more = _next_lines(stream, blank.name)
        if unclosed_row and (not more or len(unclosed_row) > limits.MAX_LINE_LENGTH):
            if not text.endswith("\n"):
                # The parser has added the missing line end to the unclosed row.
                line += 1
            raise InputError(f"A quote on line {line} of {blank.name} is never closed; close or remove it.")
        yield part
        if not more:
            return
        text = unclosed_row + more


def _next_lines(stream: IO[str], name: str) -> str:
    text = stream.read(PART_LENGTH)
    rest_of_line = stream.readline(limits.MAX_LINE_LENGTH)
    limits.check_line(name, len(text) - text.rfind("\n") + len(rest_of_line))
    return text + rest_of_line


def _read_head(text: str, name: str, dialect: Dialect, expected: Expected) -> tuple[Table, int]:
    """The table without rows, and the number of lines above its first row."""
    lines = _first_lines(text)
    _refuse_other_formats(lines, name)
    sep = given_separator(dialect.sep)
    sep_line = _EXCEL_SEP_LINE.fullmatch(lines[0])
    if sep_line:
        sep = sep or sep_line[1]
        lines[0] = "\n"
    sep = sep or find_separator(lines, expected)

    rows = [(line, row) for line, row in rows_of("".join(lines), sep) if "".join(row).strip(BLANK)]
    if not rows:
        fault = "has a quote that is never closed" if text.strip(BLANK + sep + '"') else "is empty"
        raise InputError(f"{name} {fault}; give a table with one row per case.")
    layout = find_layout([row for _, row in rows], dialect.header, expected)

    top_line, top_row = rows[layout.titles]
    if layout.named:
        lines_above = top_line + "".join(top_row).count("\n")
    elif dialect.keep_empty_rows and not layout.titles and not sep_line:
        # The empty rows at the very top count too.
        lines_above = 0
    else:
        lines_above = top_line - 1
    blank = blank_table(name, layout, describe_separator(sep))
    return replace(blank, sep=sep), lines_above


def _first_lines(text: str) -> list[str]:
    lines = [line + "\n" for line in text.split("\n", HEAD_ROWS)[:HEAD_ROWS]]
    ends = np.cumsum([len(line) for line in lines])
    fitting = int(ends.searchsorted(_MAX_HEAD_CHARACTERS))
    return lines[: max(_MIN_HEAD_LINES, fitting)]


def _refuse_other_formats(lines: Sequence[str], name: str) -> None:
    start = "".join(lines[:3]).lstrip()
    if _JSON.match(start):
        raise InputError(
            f"{name} starts with {shown(start[:12])} and looks like JSON, but is read as CSV; "
            "give well-formed JSON without comments, and in a request its content type."
        )
    if _MARKUP.match(start):
        raise InputError(f"{name} starts with {shown(start[:12])}, as markup does; save it as CSV.")
