"""A file or an object in memory to a Table."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from autoimb.data import limits
from autoimb.data.delimited import read_text
from autoimb.data.layout import Dialect, Expected
from autoimb.data.numbers import first_ambiguous, read_numbers
from autoimb.data.spelling import shown
from autoimb.data.table import Table, joined
from autoimb.data.typed import read_parquet, read_workbook, table_from
from autoimb.errors import InputError

__all__ = ["Dialect", "Table", "read_parts", "read_table", "table_from"]

_DETECT = Dialect()


def read_table(path: str | Path, dialect: Dialect = _DETECT) -> Table:
    parts, rows = [], 0
    for part in _parts(Path(path), dialect, Expected(), whole=True):
        parts.append(part)
        rows += len(part)
        limits.check_size(part.name, rows, len(part.names))
    table = joined(parts)
    if table.sep and not table.decimal:
        _refuse_ambiguous_numbers(table)
    return _described(table)


def read_parts(path: str | Path, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    """A file of any length for a trained model, in at least one part, each of bounded size."""
    for part in _parts(Path(path), dialect, expected, whole=False):
        # In a comma-separated file a point is the decimal mark, whatever the training file used.
        usual = "." if part.sep == "," else expected.decimal if part.sep else None
        if part.sep and not (part.decimal or usual):
            _refuse_ambiguous_numbers(part)
        yield _described(replace(part, decimal=part.decimal or usual))


def _described(table: Table) -> Table:
    return replace(table, detected=table.detected + ", decimal comma" * (table.decimal == ","))


def _parts(path: Path, dialect: Dialect, expected: Expected, whole: bool) -> Iterator[Table]:
    _check(dialect)
    try:
        kind = _signature(path)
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


def _signature(path: Path) -> bytes:
    if not path.exists():
        raise InputError(f"There is no file {path}; check the path.")
    if not path.is_file():
        raise InputError(
            f"{path} is {'a folder' if path.is_dir() else 'a pipe or device'}; give a saved file."
        )
    with path.open("rb") as file:
        return file.read(4)


def _check(dialect: Dialect) -> None:
    if dialect.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {shown(dialect.decimal)}.")
    try:
        io.TextIOWrapper(io.BytesIO(), dialect.encoding or "utf-8")
    except LookupError:
        raise InputError(
            f"There is no encoding {shown(dialect.encoding)}; use a name such as utf-8, cp1251 or shift_jis."
        ) from None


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
