"""One file of any format to the parts of a Table. Its content decides the format."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from autoimb.errors import InputError
from autoimb.read import json, limits, statistical
from autoimb.read.delimited import read_text
from autoimb.read.layout import Dialect, Expected
from autoimb.read.source import ZIP, Source
from autoimb.read.table import Table

SQLITE = b"SQLite format 3\0"
_PARQUET = b"PAR1"
_XLS = b"\xd0\xcf\x11\xe0"
_SIGNATURE_BYTES = 4096
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError, pa.ArrowInvalid)


@contextmanager
def plain_errors(name: str) -> Iterator[None]:
    """Turns what can go wrong in reading into errors for the user."""
    try:
        yield
    except MemoryError:
        raise InputError(f"{name} does not fit in the memory that is free; use a sample of it.") from None
    except (OSError, *_DAMAGE) as error:
        if cause := getattr(error, "strerror", None):
            path = getattr(error, "filename", None) or name
            raise InputError(f"Cannot read {path}: {cause}; check the file.") from None
        raise InputError(f"{name} is damaged or cut short ({error}); export it again.") from None


def read_file(
    source: Source, query: str | None, dialect: Dialect, expected: Expected, *, whole: bool
) -> Iterator[Table]:
    """`whole` says that the caller keeps all parts. Only then is there a limit on their rows."""
    start = source.start(_SIGNATURE_BYTES)
    if start.startswith(SQLITE):
        from autoimb.read.address import Address
        from autoimb.read.database import read_query

        with source.on_disk() as copy:
            assert copy.path
            yield from read_query(Address.of_file(copy.path), query, source.name)
    elif query is not None:
        raise InputError(f"--query needs a database URL or an SQLite file, and {source.name} is neither.")
    elif start.startswith(_PARQUET):
        from autoimb.read.parquet import read_parquet

        with source.on_disk() as copy:
            yield from read_parquet(copy, whole=whole)
    elif start.startswith((_XLS, ZIP)):
        from autoimb.read.workbook import read_workbook

        with source.on_disk() as copy:
            yield read_workbook(copy, dialect, expected)
    elif package := statistical.package_of(start):
        with source.on_disk() as copy:
            yield from statistical.read_statistical(copy, package, dialect, whole=whole)
    elif json.is_json(start):
        yield from json.read_json(source, dialect, expected, whole=whole)
    elif whole:
        yield from _read_measured_text(source, dialect, expected)
    else:
        source.check_unpacked_size()
        yield from read_text(source, dialect, expected)


def count_rows(source: Source, query: str | None, dialect: Dialect) -> int:
    """Far more quickly than they are read, and in little memory. A workbook does not tell, and gives 0."""
    start = source.start(_SIGNATURE_BYTES)
    if start.startswith(SQLITE):
        from autoimb.read import address, database

        with source.on_disk() as copy:
            assert copy.path
            return database.count_rows(address.Address.of_file(copy.path), query, source.name)
    if start.startswith(_PARQUET):
        from autoimb.read import parquet

        with source.on_disk() as copy:
            return parquet.count_rows(copy)
    if start.startswith((_XLS, ZIP)):
        return 0
    if package := statistical.package_of(start):
        with source.on_disk() as copy:
            return statistical.count_rows(copy, package, dialect)
    if json.is_json(start):
        return json.count_rows(source, dialect)
    lines, _ = source.measure()
    return max(0, lines - 1)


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
