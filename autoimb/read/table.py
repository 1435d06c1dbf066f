"""Cells as they were read, before any column has a type."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Ints, Mask
from autoimb.errors import InputError
from autoimb.read.spelling import UNKNOWN, folded, listed, shown, tidy

Cells: TypeAlias = pa.ChunkedArray
"""One column: text from a text file, or the numbers, truth values or times of a typed source."""
Declared = Literal["number", "string", "categorical"]
FEW = 20
"""Up to this many different values may be the levels of a scale."""
_MARGIN_CELLS = 3
"""A column without a name is a margin if it has fewer filled cells."""
_MARGIN_VALUES_EXAMINED = 200


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """One of the files of a table that has several. The table's `lines` count on through all of them."""

    name: str
    unit: str
    lines_before: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Table:
    names: tuple[str, ...]
    """Distinct and never empty."""
    columns: tuple[Cells, ...]
    lines: Ints
    """Where each row stands in its source, from 1."""
    name: str = "the data"
    detected: str = ""
    """How the source is written, in words for the user."""
    named: bool = True
    """False when the source has no names, so that columns are known by position."""
    sep: str | None = None
    """None unless the source is a text file."""
    decimal: str | None = None
    """None when nothing in the cells tells."""
    decimal_named: bool = False
    """The user named the decimal mark."""
    encoding: str | None = None
    typed: bool = False
    """The source gave each column a type, so text is not a number that was written out."""
    declared: Mapping[str, Declared] = field(default_factory=dict)
    """By name, what the source says of a column beyond the type of its cells."""
    outputs: tuple[str, ...] = ()
    """The columns that the format takes for labels."""
    missing: tuple[str, ...] = ()
    """What the user says stands for an empty cell."""
    notes: tuple[str, ...] = ()
    stretches: tuple[Stretch, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: int) -> Cells:
        return as_text(self.columns[column])

    def take(self, rows: Ints) -> Self:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        columns = tuple(cells.take(rows) for cells in self.columns)
        return replace(self, columns=columns, lines=self.lines[rows])

    def select(self, columns: Sequence[int]) -> Self:
        names = tuple(self.names[i] for i in columns)
        return replace(self, names=names, columns=tuple(self.columns[i] for i in columns))

    def only(self, column: str | int) -> Self:
        """A table of the one column that `find` gives."""
        return self.select([self.find(column)])

    def is_margin(self, column: int) -> bool:
        """Whether it has no name, unlike the others, and nothing but a note or two."""
        if not (self.named and re.fullmatch(r"column_\d+", self.names[column])):
            return False
        texts, counts = pc.value_counts(self.text(column))[:_MARGIN_VALUES_EXAMINED].flatten()
        pairs = zip(texts.to_pylist(), counts.to_pylist(), strict=True)
        filled = sum(count for text, count in pairs if folded(text) not in UNKNOWN)
        return filled < min(_MARGIN_CELLS, len(self) / 2)

    @property
    def unit(self) -> str:
        """What `lines` counts."""
        return "line" if self.sep else "row"

    def place(self, row: int) -> str:
        line = self.lines[row]
        for stretch in reversed(self.stretches):
            if line > stretch.lines_before:
                return f"{stretch.unit} {line - stretch.lines_before} of {stretch.name}"
        return f"{self.unit} {line}"

    def cite(self, column: int, row: int) -> str:
        """The start of a sentence about one cell."""
        value = as_text(self.columns[column].slice(row, 1))[0].as_py()
        return f"Column {shown(self.names[column])} has {shown(value)} on {self.place(row)}"

    def lookup(self, name: str | None) -> str | None:
        """The table's own spelling of a name, if it has that column."""
        if not name:
            return None
        return next((own for own in self.names if folded(own) == folded(name)), None)

    def find(self, column: str | int) -> int:
        """The index of a column given by name or by 1-based position. A name wins over a position."""
        text = str(column) if column in self.names else tidy(str(column))
        if text in self.names:
            return self.names.index(text)
        alike = [i for i, name in enumerate(self.names) if folded(name) == folded(text)]
        if len(alike) == 1:
            return alike[0]
        if re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        near = difflib.get_close_matches(text, self.names, n=3) or self.names
        raise InputError(
            f"There is no column {shown(text)} in {self.name}; give a position from 1 to "
            f"{len(self.names)} or a name such as {listed(map(shown, near))}."
        )


def as_text(cells: Cells) -> Cells:
    """With an empty string for a missing cell."""
    if pa.types.is_boolean(cells.type):
        cells = pc.if_else(cells, "True", "False")
    elif pa.types.is_timestamp(cells.type):
        # A time of midnight and a fraction of zeros say nothing.
        cells = pc.replace_substring_regex(cells.cast(pa.string()), r"( 00:00:00(\.0+)?|\.0+)$", "")
    if cells.type != pa.string():
        cells = cells.cast(pa.string())
    return cells.fill_null("") if cells.null_count else cells


def distinct(cells: Cells) -> tuple[pa.Array, Ints]:
    """The different texts in order of first appearance, and each row's index among them."""
    found = as_text(cells).dictionary_encode().combine_chunks()
    return found.dictionary, found.indices.to_numpy()


def column_names(header: Iterable[str]) -> tuple[str, ...]:
    """A file and the DataFrame that pandas reads from it get the same names."""
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        stem = re.sub(r"^Unnamed: \d+$", "", tidy(cell)) or f"column_{position}"
        name = stem
        while name in names:
            repeats[stem] = repeats.get(stem, 0) + 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return tuple(names)


def joined(parts: Sequence[Table]) -> Table:
    """The rows of all parts, described as the last part is."""
    if len(parts) == 1:
        return parts[0]
    columns = []
    for pieces in zip(*(part.columns for part in parts), strict=True):
        columns.append(pa.chunked_array(chunks_of(pieces), pieces[0].type))
    return replace(
        parts[-1],
        columns=tuple(columns),
        lines=np.concatenate([part.lines for part in parts]),
        notes=max((part.notes for part in parts), key=len),
    )


def chunks_of(columns: Iterable[Cells]) -> list[pa.Array]:
    return [chunk for column in columns for chunk in column.chunks]


def end_to_end(columns: Iterable[Cells]) -> Cells:
    """Text columns as one chunk, since Arrow compiles a pattern anew for every chunk."""
    chunks = chunks_of(columns)
    if len(chunks) == 1:
        return pa.chunked_array(chunks)
    return pa.table([pa.chunked_array(chunks, pa.string())], ["text"]).combine_chunks()[0]


def bytes_of(text: pa.Array) -> tuple[Ints, Ints]:
    """A view of the cells' bytes, and where each cell starts, with the end last."""
    _, offsets, data = text.buffers()
    if len(text):
        # A slice shares the buffers of the whole array, in which each offset takes four bytes.
        starts = np.frombuffer(offsets, np.int32, count=len(text) + 1, offset=4 * text.offset)
    else:
        starts = np.zeros(1, int)
    all_bytes = np.frombuffer(data or b"", np.uint8)
    return all_bytes[starts[0] : starts[-1]], starts - starts[0]


def holding(text: Cells, characters: str) -> Mask:
    """The cells that hold a byte of these characters. Where few do, it is far quicker than a pattern."""
    masks = [np.zeros(0, bool)]
    for chunk in text.chunks:
        data, starts = bytes_of(chunk)
        mask = np.zeros(len(chunk), bool)
        for byte in characters.encode():
            hits = np.flatnonzero(data == byte)
            mask[starts.searchsorted(hits, "right") - 1] = True
        masks.append(mask)
    return np.concatenate(masks)
