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

_PARQUET = b"PAR1"
_XLS = b"\xd0\xcf\x11\xe0"
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError, pa.ArrowInvalid)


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
        decimal = _decimal_of_part(part, expected)
        if part.sep and not decimal:
            _refuse_ambiguous_numbers(part)
        yield _described(replace(part, decimal=decimal), dialect)


def _decimal_of_part(part: Table, expected: Expected) -> str | None:
    if part.decimal or not part.sep:
        return part.decimal
    return "." if part.sep == "," else expected.decimal


def _described(table: Table, dialect: Dialect) -> Table:
    detected = table.detected
    if table.decimal == ",":
        detected += ", decimal comma"
    missing = tuple(dialect.missing or ())
    return replace(table, detected=detected, decimal_named=bool(dialect.decimal), missing=missing)


def _parts(path: Path, dialect: Dialect, expected: Expected, *, whole: bool) -> Iterator[Table]:
    """`whole` says that the caller keeps all parts. Only then is there a limit on their rows."""
    _check_dialect(dialect)
    try:
        with opened(path) as source:
            rows_kept = 0
            for part in _read_by_format(source, dialect, expected, whole=whole):
                if whole:
                    rows_kept += len(part)
                limits.check_size(part.name, rows_kept, len(part.names))
                yield part
    except MemoryError:
        raise InputError(
            f"{path.name} does not fit in the memory that is free; use a sample of it."
        ) from None
    except (OSError, *_DAMAGE) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {cause}; check the file.") from None
        raise InputError(f"{path.name} is damaged or cut short ({error}); export it again.") from None


def _read_by_format(source: Source, dialect: Dialect, expected: Expected, *, whole: bool) -> Iterator[Table]:
    signature = source.start(4)
    if signature == _PARQUET:
        yield from read_parquet(source.unpacked(), dialect, whole=whole)
    elif signature in (_XLS, ZIP):
        from autoimb.read.workbook import read_workbook

        yield read_workbook(source.unpacked(), dialect, expected)
    elif whole:
        yield from _read_measured_text(source, dialect, expected)
    else:
        source.check_unpacked_size()
        yield from read_text(source, dialect, expected)


def _read_measured_text(source: Source, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    """A file that is past a limit is refused before its rows have filled the memory."""
    lines, size = source.measure()
    # The header is one of the lines.
    rows = lines - 1
    limits.check_size(source.name, rows)
    for part in read_text(source, dialect, expected):
        width = len(part.names)
        # A cell takes a byte or more, which bounds the rows where many lines are blank.
        limits.check_size(source.name, min(rows, size // width), width)
        yield part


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
