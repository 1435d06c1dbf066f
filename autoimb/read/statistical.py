"""The files of Stata, SPSS and SAS."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.codebook import Variable
from autoimb.read.layout import Dialect
from autoimb.read.source import Source
from autoimb.read.table import Declared, Table, column_names
from autoimb.read.typed import cells_from, typed_table

PART_CELLS = 4_000_000
"""ReadStat may have to pass over all earlier rows to reach a part, so these are large."""
_STATA_PART_ROWS = 100_000
_CATALOG = "formats.sas7bcat"


@dataclass(frozen=True, kw_only=True)
class Package:
    name: str
    signature: bytes
    """A pattern for the first bytes of its files."""
    reader: str
    """The function of pyreadstat."""


_PACKAGES = (
    Package(name="Stata", signature=rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00", reader="read_dta"),
    Package(name="SPSS", signature=rb"\$FL[23]@", reader="read_sav"),
    Package(name="SPSS", signature=rb"(?s).{40}ASCII SPSS PORT FILE", reader="read_por"),
    Package(name="SAS", signature=rb"\x00{12}\xc2\xea\x81\x60", reader="read_sas7bdat"),
    Package(name="SAS", signature=rb"HEADER RECORD\*{7}LIB", reader="read_xport"),
)


def package_of(start: bytes) -> Package | None:
    return next((package for package in _PACKAGES if re.match(package.signature, start)), None)


def read_statistical(source: Source, package: Package, dialect: Dialect, *, whole: bool) -> Iterator[Table]:
    _, metadata = _read(source, package, dialect, metadataonly=True)
    if not metadata.column_names:
        raise InputError(f"{source.name} is empty; give a table with one row per case.")
    rows = _rows(source, metadata)
    limits.check_size(source.name, rows if whole else 0, metadata.number_columns)
    limits.check_unpacked(source.name, rows * _row_bytes(metadata), packed=source.size)

    labels = metadata.variable_value_labels or _catalog_labels(source, package, dialect, metadata)
    variables = [
        Variable(package=package.name, format=format_ or "", labels=labels.get(name, {}))
        for name, format_ in metadata.original_variable_types.items()
    ]
    names = column_names(metadata.column_names)
    declared: dict[str, Declared] = {
        name: "categorical"
        for name, variable in zip(names, variables, strict=True)
        if variable.names_categories
    }
    rows_read = 0
    for frame in _frames(source, package, dialect, metadata, whole=whole):
        pairs = zip(variables, frame.items(), strict=True)
        columns = [variable.decoded(cells_from(values)) for variable, (_, values) in pairs]
        yield replace(typed_table(source.name, package.name, names, columns, rows_read), declared=declared)
        rows_read += len(frame)


def count_rows(source: Source, package: Package, dialect: Dialect) -> int:
    return _rows(source, _read(source, package, dialect, metadataonly=True)[1])


def _rows(source: Source, metadata: Any) -> int:
    """Where the file does not say, they are estimated from its size."""
    assert source.path
    return int(metadata.number_rows or source.path.stat().st_size // _row_bytes(metadata))


def _row_bytes(metadata: Any) -> int:
    return sum(max(1, width) for width in metadata.variable_storage_width.values())


def _frames(
    source: Source, package: Package, dialect: Dialect, metadata: Any, *, whole: bool
) -> Iterator[pd.DataFrame]:
    """At least one. They hold the stored codes, with NaN for each kind of missing value."""
    rows = max(1, PART_CELLS // metadata.number_columns)
    if package.name == "Stata" and metadata.number_rows and not dialect.encoding:
        yield from _stata_frames(source, min(rows, _STATA_PART_ROWS))
        return
    if whole:
        rows = min(limits.MAX_ROWS, limits.MAX_CELLS // metadata.number_columns) + 1
    rows_read = 0
    while True:
        frame, _ = _read(
            source, package, dialect, disable_datetime_conversion=True, row_offset=rows_read, row_limit=rows
        )
        if len(frame) or not rows_read:
            yield frame
        rows_read += len(frame)
        if len(frame) < rows or rows_read == metadata.number_rows:
            return


def _stata_frames(source: Source, rows: int) -> Iterator[pd.DataFrame]:
    """pandas is several times as quick as ReadStat here, but does not tell which column has which labels."""
    try:
        with pd.read_stata(
            source.path, convert_dates=False, convert_categoricals=False, chunksize=rows
        ) as file:
            yield from file
    except (ValueError, KeyError) as error:
        raise _damaged(source, error) from None


def _catalog_labels(source: Source, package: Package, dialect: Dialect, metadata: Any) -> Mapping[str, Any]:
    """SAS keeps value labels in a file of their own, which lies beside the table."""
    assert source.path
    places = [source.path.with_suffix(".sas7bcat"), source.path.with_name(_CATALOG)]
    path = next((place for place in places if place.is_file()), None)
    if package.name != "SAS" or not path:
        return {}
    catalog_source = replace(source, name=path.name, path=path)
    _, catalog = _read(catalog_source, replace(package, reader="read_sas7bcat"), dialect)
    formats = metadata.original_variable_types.items()
    return {
        name: catalog.value_labels.get((format_ or "").rstrip("0123456789."), {}) for name, format_ in formats
    }


def _read(source: Source, package: Package, dialect: Dialect, **options: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    if dialect.encoding and package.reader != "read_por":
        options["encoding"] = dialect.encoding
    try:
        return getattr(pyreadstat, package.reader)(str(source.path), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise _damaged(source, error) from None


def _damaged(source: Source, error: Exception) -> InputError:
    return InputError(
        f"{source.name} is damaged, or its text has another encoding ({error}); "
        "export it again, or give --encoding."
    )
