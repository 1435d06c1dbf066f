"""ARFF and KEEL files, which declare their columns above the rows."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from autoimb.arrays import Ints, Mask
from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.layout import Expected, Layout
from autoimb.read.numbers import read_numbers
from autoimb.read.ragged import blank_table
from autoimb.read.sparse import sparse_columns
from autoimb.read.spelling import shown
from autoimb.read.table import Cells, Declared, Table

_LEADING_COMMENTS = r"(\s*%.*\n)*+\s*"
_QUOTED_OR_COMMENT = re.compile(
    r"""
    (?:^|(?<=[,{ \t]))  # A quote opens only at the start of a cell.
    (?P<quote>['"]) (?P<content>(?:(?!(?P=quote))[^\\\n]|\\.)*+) (?P=quote)
    | %.*
    """,
    re.MULTILINE | re.VERBOSE,
)
_DATA_LINE = re.compile(r"(?im)^[ \t]*@data[ \t]*(%.*)?$")

# These patterns are for text that has been through `as_csv`.
_QUOTED = r'"(?:[^"]|"")*"'
_CELL = rf"{_QUOTED}|[^,{{}}]+"
_ATTRIBUTE = re.compile(
    rf"(?im)^[ \t]*@attribute\s+(?P<name>{_QUOTED}|[^\s{{\[]+)[ \t]*"
    rf"(?:\{{\s*(?P<first_category>{_CELL})|(?P<type>\w*))"
)
_OUTPUTS = re.compile(r"(?im)^[ \t]*@outputs?[ \t]+(.*)")
_INDEX_AND_CELL = re.compile(rf"[{{,]\s*(\d{{1,9}})\s+({_CELL})")

_TYPES: dict[str, Declared] = {"numeric": "number", "real": "number", "integer": "number", "string": "string"}


@dataclass(frozen=True)
class Declarations:
    """All that stands above the rows."""

    blank: Table
    line_count: int
    first_categories: list[str]
    """One per column. A sparse row that leaves out a category has this one."""


@dataclass(frozen=True)
class _SparseCells:
    """The cells that sparse rows spell out, with one entry per cell in each array."""

    rows: Ints
    columns: Ints
    texts: NDArray[Any]
    lines: Ints


def read_declarations(text: str, name: str) -> Declarations | None:
    """None if the text is of another format."""
    if not re.match(_LEADING_COMMENTS + r"@(relation|attribute)\s", text, re.IGNORECASE):
        return None
    data_line = _DATA_LINE.search(text)
    head = as_csv(text[: data_line.end()]) if data_line else ""
    attributes = list(_ATTRIBUTE.finditer(head))
    if not attributes:
        raise InputError(f"{name} starts like ARFF but lacks @attribute lines or a @data line; add them.")

    header = [_unquoted(attribute["name"]) for attribute in attributes]
    blank = blank_table(name, Layout(header, titles=0, named=True), "ARFF")
    declared: dict[str, Declared] = {}
    for column, attribute in zip(blank.names, attributes, strict=True):
        if attribute["first_category"]:
            declared[column] = "categorical"
        elif attribute["type"].lower() in _TYPES:
            declared[column] = _TYPES[attribute["type"].lower()]
    listed_outputs = re.findall(_CELL, "".join(_OUTPUTS.findall(head)))
    outputs = tuple(blank.names[blank.find(_unquoted(output))] for output in listed_outputs)
    return Declarations(
        blank=replace(blank, sep=",", decimal=".", declared=declared, outputs=outputs),
        line_count=head.count("\n") + 1,
        first_categories=[_unquoted(attribute["first_category"] or "") for attribute in attributes],
    )


def is_sparse(rows: str) -> bool:
    return bool(re.match(_LEADING_COMMENTS + r"\{", rows))


def read_sparse(text: str, declarations: Declarations, expected: Expected) -> Table:
    """From rows such as {0 1.5, 3 red}."""
    blank = declarations.blank
    rows = _rows_by_line(text, declarations)
    cells = _sparse_cells(rows, blank)
    numeric = np.array([blank.declared.get(name) == "number" for name in blank.names])
    columns = _numeric_columns(cells, numeric, len(rows), blank, expected)

    others = np.flatnonzero(~numeric)
    limits.check_size(blank.name, len(rows), len(columns) + len(others))
    for column in others:
        texts = np.full(len(rows), declarations.first_categories[column], object)
        given = cells.columns == column
        texts[cells.rows[given]] = cells.texts[given]
        columns[blank.names[column]] = pa.chunked_array([texts], pa.string())

    pooled = columns.keys() - set(blank.names)
    names = (*pooled, *(name for name in blank.names if name in columns))
    return replace(
        blank, names=names, columns=tuple(columns[name] for name in names), lines=np.array(list(rows))
    )


def as_csv(text: str) -> str:
    """Without comments, and with CSV's quotes in place of ARFF's two kinds and their backslashes."""

    def replacement(found: re.Match[str]) -> str:
        if not found["quote"]:
            return ""
        unescaped = re.sub(r"\\(\W)", r"\1", found["content"])
        return '"' + unescaped.replace('"', '""') + '"'

    return _QUOTED_OR_COMMENT.sub(replacement, text)


def _rows_by_line(text: str, declarations: Declarations) -> dict[int, str]:
    rows = {}
    for line, padded in enumerate(as_csv(text).split("\n"), declarations.line_count + 1):
        row = padded.strip()
        if not row:
            continue
        if not (row.startswith("{") and row.endswith("}")):
            raise InputError(
                f"Line {line} of {declarations.blank.name} is not in braces, as sparse rows are; mend it."
            )
        rows[line] = row
    return rows


def _sparse_cells(rows: dict[int, str], blank: Table) -> _SparseCells:
    pairs_by_row = [_INDEX_AND_CELL.findall(row) for row in rows.values()]
    counts = list(map(len, pairs_by_row))
    cells = _SparseCells(
        rows=np.repeat(np.arange(len(rows)), counts),
        columns=np.array([index for pairs in pairs_by_row for index, _ in pairs], int),
        texts=np.array([_unquoted(cell) for pairs in pairs_by_row for _, cell in pairs], object),
        lines=np.repeat(list(rows), counts),
    )
    undeclared = cells.columns >= len(blank.names)
    if undeclared.any():
        first = undeclared.argmax()
        raise InputError(
            f"Line {cells.lines[first]} of {blank.name} names no @attribute with {cells.columns[first]}."
        )
    return cells


def _numeric_columns(
    cells: _SparseCells, numeric: Mask, row_count: int, blank: Table, expected: Expected
) -> dict[str, Cells]:
    chosen = np.flatnonzero(numeric[cells.columns])
    values, bad = read_numbers(pa.chunked_array([cells.texts[chosen]], pa.string()), ".")
    if bad.any():
        first = chosen[bad.argmax()]
        raise InputError(
            f"Line {cells.lines[first]} of {blank.name} has {shown(cells.texts[first])} for a number."
        )
    names = [blank.names[column] for column in np.flatnonzero(numeric)]
    position_among_numeric = numeric.cumsum() - 1
    coordinates = (cells.rows[chosen], position_among_numeric[cells.columns[chosen]])
    matrix = csr_array((values, coordinates), shape=(row_count, len(names)))
    return sparse_columns(matrix, expected, blank.name, names=names)


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell
