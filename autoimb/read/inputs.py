"""A table as the user names it. Every command opens its rows through an `Input`."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa

from autoimb.errors import InputError
from autoimb.read import formats, limits
from autoimb.read.casting import stacked
from autoimb.read.layout import Dialect, Expected
from autoimb.read.numbers import first_ambiguous, read_numbers
from autoimb.read.places import STANDARD_INPUT, Database, Place, address_in, places_of
from autoimb.read.several import one_after_another
from autoimb.read.sparse import POOLED
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.read.typed import with_decimal

_UNCOUNTED_ROWS = 1_000_000
_UNCOUNTED_CELLS = 20_000_000
"""Past either of these, the rows still to come are counted before more of them are kept."""
_MARK_SAMPLE_PARTS = 4


@dataclass(frozen=True, kw_only=True)
class Input:
    words: tuple[str, ...] = field(repr=False)
    """Files, folders, `-` or database URLs, as they were typed. They may hold a password."""
    places: tuple[Place, ...]
    """They are found once, since a pipe can be opened only once."""
    query: str | None
    dialect: Dialect

    @classmethod
    def of(
        cls, *words: str | os.PathLike[str], query: str | None = None, dialect: Dialect = Dialect()
    ) -> Self:
        if not words:
            raise InputError("No table was given; name a file, a folder or a database.")
        _check_dialect(dialect)
        texts = tuple(os.fspath(word) for word in words)
        return cls(words=texts, places=tuple(places_of(texts)), query=query, dialect=dialect)

    @property
    def public_words(self) -> list[str]:
        """For a command that is shown or stored."""
        addresses = map(address_in, self.words)
        return [
            address.public if address else word for word, address in zip(self.words, addresses, strict=True)
        ]

    @cached_property
    def name(self) -> str:
        """For messages, records and the name of a run's folder."""
        first = self.words[0]
        is_path = not address_in(first) and Path(first).exists()
        name = Path(os.path.abspath(first)).name if is_path else self.places[0].name  # noqa: PTH100
        return name if len(self.words) == 1 else f"{name} and {len(self.words) - 1:,} more"

    @property
    def paths(self) -> list[Path]:
        """The files and folders that are read, which no output may replace or lie in."""
        files = [place.path for place in self.places if place.path]
        if STANDARD_INPUT in self.words:
            # The shell may have redirected a file.
            files.append(Path("/dev/stdin"))
        return files + [Path(word) for word in self.words if not address_in(word) and Path(word).is_dir()]

    @property
    def is_database(self) -> bool:
        """Whether it can take a query."""
        place = self.places[0]
        return isinstance(place, Database) or place.is_sqlite()

    def table(self, expected: Expected = Expected()) -> Table:
        """All rows at once, within the limits."""
        with formats.plain_errors(self.name):
            parts = list(self._parts(expected, whole=True))
            table = stacked(parts)
        if table.typed and not table.decimal:
            sample = parts[:: 1 + len(parts) // _MARK_SAMPLE_PARTS]
            marks = (with_decimal(part, self.dialect.decimal).decimal for part in sample)
            table = replace(table, decimal=next(filter(None, marks), None))
        return _described(table, self.dialect)

    def parts(self, expected: Expected, *, kept: bool = False) -> Iterator[Table]:
        """For a trained model: at least one, each of bounded size, and any number unless all are `kept`."""
        return for_model(self._parts(expected, whole=kept), self.dialect, expected)

    @cached_property
    def _stored_bytes(self) -> int:
        return sum(place.path.stat().st_size for place in self.places if place.path)

    def _parts(self, expected: Expected, *, whole: bool) -> Iterator[Table]:
        def read(place: Place, expected: Expected) -> Iterator[Table]:
            for part in place.parts(self.query, self.dialect, expected, whole=whole):
                _check_part(part)
                limits.check_unpacked(place.name, _text_bytes(part), packed=self._stored_bytes)
                yield part

        places = self.places
        parts = read(places[0], expected) if len(places) == 1 else one_after_another(places, read, expected)
        for part in self._within_limits(parts) if whole else parts:
            yield replace(part, name=self.name)

    def _within_limits(self, parts: Iterable[Table]) -> Iterator[Table]:
        """For parts that are all kept."""
        rows = 0
        text_bytes = 0
        is_counted = False
        for part in parts:
            width = len(part.names)
            rows += len(part)
            text_bytes += _text_bytes(part)
            limits.check_size(self.name, rows, width)
            limits.check_unpacked(self.name, text_bytes, packed=self._stored_bytes)
            # A lone text file was measured before its first part.
            is_counted |= bool(part.sep) and not part.stretches
            if not is_counted and (rows > _UNCOUNTED_ROWS or rows * width > _UNCOUNTED_CELLS):
                self._check_count(width)
                is_counted = True
            yield part

    def _check_count(self, width: int) -> None:
        rows = 0
        for place in self.places:
            rows += place.count_rows(self.query, self.dialect)
            limits.check_size(self.name, rows, width)


def for_model(parts: Iterable[Table], dialect: Dialect, expected: Expected) -> Iterator[Table]:
    """With the decimal mark that predictions are written in. The schema alone says how the cells are read."""
    typed_mark = dialect.decimal
    for part in parts:
        decimal = part.decimal
        if part.sep and not decimal:
            decimal = "." if part.sep == "," else expected.decimal
        elif part.typed and not decimal:
            typed_mark = with_decimal(part, typed_mark).decimal
            decimal = typed_mark
        yield _described(replace(part, decimal=decimal), dialect)


def _text_bytes(part: Table) -> int:
    """Of a typed source, which may store a long text once for many cells. Text files are measured."""
    if part.sep and not part.stretches:
        return 0
    return sum(cells.nbytes for cells in part.columns if cells.type == pa.string())


def _check_part(part: Table) -> None:
    limits.check_size(part.name, columns=len(part.names))
    # The readers of delimited text have checked their cells, and a pooled column is many cells in one.
    if not part.sep:
        for column, name in enumerate(part.names):
            if not POOLED.fullmatch(name):
                limits.check_cells(part, column)


def _described(table: Table, dialect: Dialect) -> Table:
    if table.sep and not table.decimal:
        _refuse_ambiguous_numbers(table)
    detected = table.detected
    if table.decimal == ",":
        detected += ", decimal comma"
    missing = tuple(dialect.missing or ())
    return replace(table, detected=detected, decimal_named=bool(dialect.decimal), missing=missing)


def _check_dialect(dialect: Dialect) -> None:
    if dialect.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {shown(dialect.decimal)}.")
    try:
        io.TextIOWrapper(io.BytesIO(), dialect.encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no encoding {shown(dialect.encoding)}; try utf-8 or cp1251.") from None


def _refuse_ambiguous_numbers(table: Table) -> None:
    """For a text file in which no cell settles the decimal mark."""
    if table.sep == ",":
        return
    # Semicolons go with either mark. With other separators, only a comma is in doubt.
    doubtful_marks = ".," if table.sep == ";" else ","
    for column, cells in enumerate(table.columns):
        row = first_ambiguous(cells, doubtful_marks)
        if row is None:
            continue
        _, not_numbers = read_numbers(cells, ".")
        if not_numbers.mean() < 0.5:
            raise InputError(
                f"{table.cite(column, row)}, which may hold a decimal mark or a thousands separator; "
                "name the decimal mark with --decimal . or --decimal ,"
            )
