"""ARFF and KEEL files, which declare their columns above the rows."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.blocks import blank_table
from autoimb.read.layout import Expected, Layout
from autoimb.read.numbers import read_numbers
from autoimb.read.sparse import sparse_columns
from autoimb.read.spelling import shown
from autoimb.read.table import Declared, Table

_QUOTED_OR_COMMENT = re.compile(r"""(?m)(?:^|(?<=[,{ \t]))(['"])((?:(?!\1)[^\\\n]|\\.)*+)\1|%.*""")
_CELL = r'("(?:[^"]|"")*"|[^,{}]+)'
_ATTRIBUTE = re.compile(r'(?im)^[ \t]*@attribute\s+("(?:[^"]|"")*"|[^\s{\[]+)[ \t]*(\{\s*' + _CELL + r"|\w*)")
_KINDS: dict[str, Declared] = {"numeric": "number", "real": "number", "integer": "number", "string": "string"}


@dataclass(frozen=True)
class Head:
    blank: Table
    lines: int
    first_values: list[str]
    """Per column. A sparse row that leaves out a category has this one."""

    @classmethod
    def of(cls, text: str, name: str) -> Self | None:
        """None if the text is of another format."""
        if not re.match(r"(\s*%.*\n)*+\s*@(relation|attribute)\s", text, re.IGNORECASE):
            return None
        start = re.search(r"(?im)^[ \t]*@data[ \t]*(%.*)?$", text)
        head = as_csv(text[: start.end()]) if start else ""
        if not (attributes := _ATTRIBUTE.findall(head)):
            raise InputError(f"{name} starts like ARFF but lacks @attribute lines or a @data line; add them.")
        names, types, first_values = zip(*attributes, strict=True)
        blank = blank_table(name, Layout(list(map(_unquoted, names)), 0, True), "ARFF")
        kinds = ("categorical" if kind.startswith("{") else _KINDS.get(kind.lower()) for kind in types)
        declared: dict[str, Declared] = {n: kind for n, kind in zip(blank.names, kinds, strict=True) if kind}
        named = re.findall(_CELL, "".join(re.findall(r"(?im)^[ \t]*@outputs?[ \t]+(.*)", head)))
        outputs = tuple(blank.names[blank.find(_unquoted(output))] for output in named)
        blank = replace(blank, sep=",", decimal=".", declared=declared, outputs=outputs)
        return cls(blank, head.count("\n") + 1, list(map(_unquoted, first_values)))

    def sparse(self, text: str, expected: Expected) -> Table:
        """From rows such as {0 1.5, 3 red}."""
        blank, numbered = self.blank, enumerate(as_csv(text).split("\n"), self.lines + 1)
        rows = {number: line.strip() for number, line in numbered if line.strip()}
        pairs = [re.findall(rf"[{{,]\s*(\d{{1,9}})\s+{_CELL}", line) for line in rows.values()]
        row, lines = np.repeat(np.arange(len(rows)), list(map(len, pairs))), np.array(list(rows))
        column = np.array([place for own in pairs for place, _ in own], int)
        cells = np.array([_unquoted(cell) for own in pairs for _, cell in own], object)
        for number in (number for number, line in rows.items() if line[0] + line[-1] != "{}"):
            raise InputError(f"Line {number} of {blank.name} is not in braces, as sparse rows are; mend it.")
        for at in np.flatnonzero(column >= len(blank.names)):
            raise InputError(f"Line {lines[row[at]]} of {blank.name} names no @attribute with {column[at]}.")
        numeric = np.array([blank.declared.get(name) == "number" for name in blank.names])
        own = np.flatnonzero(numeric[column])
        values, bad = read_numbers(pa.chunked_array([cells[own]], pa.string()), ".")
        for at in own[bad]:
            raise InputError(f"Line {lines[row[at]]} of {blank.name} has {shown(cells[at])} for a number.")
        places = row[own], numeric.cumsum()[column[own]] - 1
        names = [name for name, kept in zip(blank.names, numeric, strict=True) if kept]
        found = sparse_columns(
            csr_array((values, places), (len(rows), len(names))), expected, blank.name, names
        )
        limits.check_size(blank.name, len(rows), len(found) + int(np.sum(~numeric)))
        for i in np.flatnonzero(~numeric):
            texts = np.full(len(rows), self.first_values[i], object)
            texts[row[column == i]] = cells[column == i]
            found[blank.names[i]] = pa.chunked_array([texts], pa.string())
        order = (*(found.keys() - set(blank.names)), *(name for name in blank.names if name in found))
        return replace(blank, names=order, columns=tuple(map(found.get, order)), lines=lines)


def is_sparse(rows: str) -> bool:
    return bool(re.match(r"(\s*%.*\n)*+\s*\{", rows))


def as_csv(text: str) -> str:
    """Without comments, and with CSV's quotes in place of ARFF's two kinds and their backslashes."""

    def respelt(found: re.Match[str]) -> str:
        return '"' + re.sub(r"\\(\W)", r"\1", found[2]).replace('"', '""') + '"' if found[1] else ""

    return _QUOTED_OR_COMMENT.sub(respelt, text)


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell
