"""A file of any kind to a Table."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.delimited import read_stream, read_text
from autoimb.read.layout import Dialect, Expected
from autoimb.read.numbers import first_ambiguous, read_numbers
from autoimb.read.source import ZIP, Source, opened
from autoimb.read.spelling import shown
from autoimb.read.table import Table, joined
from autoimb.read.typed import read_parquet

_PARQUET, _XLS = b"PAR1", b"\xd0\xcf\x11\xe0"
_DAMAGE = EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError, pa.ArrowInvalid


def read_table(path: str | Path, dialect: Dialect = Dialect(), expected: Expected = Expected()) -> Table:
    table = joined(list(_parts(Path(path), dialect, expected, whole=True)))
    if table.sep and not table.decimal:
        _refuse_ambiguous_numbers(table)
    return _described(table, dialect)


def read_parts(source: str | Path | io.StringIO, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    """A file or a text of any length for a trained model, in at least one part, each of bounded size."""
    if isinstance(source, io.StringIO):
        parts = read_stream(source, "the request", dialect, expected)
    else:
        parts = _parts(Path(source), dialect, expected, whole=False)
    for part in parts:
        # Predictions are written with this mark. The schema alone says how the cells are read.
        decimal = part.decimal or ("." if part.sep == "," else expected.decimal if part.sep else None)
        if part.sep and not decimal:
            _refuse_ambiguous_numbers(part)
        yield _described(replace(part, decimal=decimal), dialect)


def _described(table: Table, dialect: Dialect) -> Table:
    detected = table.detected + ", decimal comma" * (table.decimal == ",")
    missing = tuple(dialect.missing or ())
    return replace(table, detected=detected, decimal_named=bool(dialect.decimal), missing=missing)


def _parts(path: Path, dialect: Dialect, expected: Expected, whole: bool) -> Iterator[Table]:
    _check(dialect)
    try:
        with opened(path) as source:
            rows = 0
            for part in _by_kind(source, dialect, expected, whole):
                limits.check_size(part.name, (rows := rows + len(part)) * whole, len(part.names))
                yield part
    except MemoryError:
        raise InputError(
            f"{path.name} does not fit in the memory that is free; use a sample of it."
        ) from None
    except (OSError, *_DAMAGE) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {cause}; check the file.") from None
        raise InputError(f"{path.name} is damaged or cut short ({error}); export it again.") from None


def _by_kind(source: Source, dialect: Dialect, expected: Expected, whole: bool) -> Iterator[Table]:
    kind = source.start(4)
    text = kind not in (_PARQUET, _XLS, ZIP)
    lines, size = source.extent() if source.packed or (whole and text) else (0, 0)
    if text:
        # The header is one of the lines.
        limits.check_size(source.name, (lines - 1) * whole, 1)
        for part in read_text(source, dialect, expected):
            # A cell takes a byte or more, which bounds the rows where many lines are blank.
            limits.check_size(source.name, min(lines - 1, size // len(part.names)) * whole, len(part.names))
            yield part
        return
    source = replace(source, file=io.BytesIO(source.file.read())) if source.packed else source
    if kind == _PARQUET:
        yield from read_parquet(source, dialect, whole)
    else:
        from autoimb.read.workbook import read_workbook

        yield read_workbook(source, dialect, expected)


def _check(dialect: Dialect) -> None:
    if dialect.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {shown(dialect.decimal)}.")
    try:
        io.TextIOWrapper(io.BytesIO(), dialect.encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no encoding {shown(dialect.encoding)}; try utf-8 or cp1251.") from None


def _refuse_ambiguous_numbers(table: Table) -> None:
    """Semicolons go with either mark. Elsewhere only a comma is in doubt, unless it separates the cells."""
    marks = {",": "", ";": ".,"}.get(str(table.sep), ",")
    for column, cells in enumerate(table.columns if marks else ()):
        row = first_ambiguous(cells, marks)
        if row is not None and read_numbers(cells, ".")[1].mean() < 0.5:
            raise InputError(
                f"{table.cite(column, row)}, which may hold a decimal mark or a thousands separator; "
                "name the decimal mark with --decimal . or --decimal ,"
            )
