"""Parquet files."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from autoimb.read import limits
from autoimb.read.source import Source
from autoimb.read.table import Declared, Table, column_names
from autoimb.read.typed import batch_rows, simple_cells


def read_parquet(source: Source, *, whole: bool) -> Iterator[Table]:
    """`whole` says that the caller keeps all parts, so that the limits apply to their sum."""
    with _opened(source) as file:
        schema = file.schema_arrow
        metadata = file.metadata
        limits.check_size(source.name, metadata.num_rows if whole else 0, len(schema))
        stored_bytes = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        limits.check_unpacked(source.name, stored_bytes, packed=source.size)

        # pandas stores a DataFrame's unnamed index under this name.
        kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
        blank = _blank_table(source.name, schema, kept)
        rows_read = 0
        for batch in _batches(file, schema):
            columns = tuple(simple_cells(pa.chunked_array([batch.column(i)])) for i in kept)
            yield replace(blank, columns=columns, lines=rows_read + np.arange(1, len(batch) + 1))
            rows_read += len(batch)


def count_rows(source: Source) -> int:
    with _opened(source) as file:
        return int(file.metadata.num_rows)


def _opened(source: Source) -> pyarrow.parquet.ParquetFile:
    # In nanoseconds, the 9999-12-31 of Spark's old timestamps would wrap around to 1816.
    options = {"buffer_size": 2**16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    try:
        return pyarrow.parquet.ParquetFile(source.path, **options)
    except pa.ArrowNotImplementedError:
        return pyarrow.parquet.ParquetFile(source.path, metadata=_without_arrow_types(source), **options)


def _without_arrow_types(source: Source) -> pyarrow.parquet.FileMetaData:
    """Polars may note a type that Arrow lacks, such as Int128, and Arrow has no option to ignore the note."""
    # A file ends in its footer, the footer's length and the signature, of four bytes each.
    source.file.seek(-8, os.SEEK_END)
    length = int.from_bytes(source.file.read(4), "little")
    source.file.seek(-8 - length, os.SEEK_END)
    footer = source.file.read().replace(b"ARROW:schema", b"other:schema")
    return pyarrow.parquet.read_metadata(pa.BufferReader(footer))


def _batches(file: pyarrow.parquet.ParquetFile, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """At least one, even of a file without rows."""
    if file.metadata.num_rows:
        yield from file.iter_batches(batch_rows(len(schema)), use_threads=False)
    else:
        yield pa.RecordBatch.from_pylist([], schema)


def _blank_table(source: str, schema: pa.Schema, columns: list[int]) -> Table:
    fields = [schema.field(i) for i in columns]
    names = column_names(field.name for field in fields)
    # Parquet keeps categories of numbers only in pandas' own record.
    pandas_columns = (schema.pandas_metadata or {}).get("columns", ())
    pandas_types = {column["field_name"]: column["pandas_type"] for column in pandas_columns}
    declared: dict[str, Declared] = {}
    for name, field in zip(names, fields, strict=True):
        if pa.types.is_dictionary(field.type) or pandas_types.get(field.name) == "categorical":
            declared[name] = "categorical"
        elif "string" in str(field.type):
            declared[name] = "string"
    return Table(
        names=names,
        columns=(),
        lines=np.empty(0, int),
        name=source,
        detected="Parquet",
        typed=True,
        declared=declared,
    )
