"""A file of any kind to a Table."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.delimited import read_stream, read_text
from autoimb.read.layout import Dialect, Expected
from autoimb.read.numbers import first_ambiguous, read_numbers
from autoimb.read.spelling import shown
from autoimb.read.table import Table, joined
from autoimb.read.typed import read_parquet, read_workbook


def read_table(path: str | Path, dialect: Dialect = Dialect()) -> Table:
    parts, rows = [], 0
    for part in _parts(Path(path), dialect, Expected(), whole=True):
        parts.append(part)
        rows += len(part)
        limits.check_size(part.name, rows, len(part.names))
    table = joined(parts)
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
    return replace(table, detected=detected, decimal_named=bool(dialect.decimal))


def _parts(path: Path, dialect: Dialect, expected: Expected, whole: bool) -> Iterator[Table]:
    _check(dialect)
    try:
        if not path.exists():
            raise InputError(f"There is no file {path}; check the path.")
        if not path.is_file():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or device'}; give a file.")
        with path.open("rb") as file:
            kind = file.read(4)
        if kind == b"PAR1":
            yield from read_parquet(path, dialect, whole)
        elif kind == b"PK\x03\x04":
            yield from read_workbook(path, dialect, expected)
        elif kind == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path.name} is an old or encrypted Excel file; save it as xlsx or CSV.")
        else:
            yield from read_text(path, dialect, expected)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, ParseError, pa.ArrowInvalid) as error:
        raise InputError(f"{path.name} is damaged or cut short ({error}); export it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}; check the file.") from None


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
