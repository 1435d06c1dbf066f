"""Sources whose cells have types already: frames, arrays, sparse matrices and Parquet."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.layout import Dialect, Expected
from autoimb.read.numbers import decimal_mark, is_numeric
from autoimb.read.source import Source
from autoimb.read.sparse import pool_of, sparse_columns
from autoimb.read.table import FEW, Cells, Declared, Table, column_names, end_to_end

_BATCH_CELLS, _BATCH_ROWS = 1_000_000, 10_000
"""The second bounds what a few long values, stored once and repeated, can take before a limit is checked."""


def is_frame(data: Any) -> bool:
    """Whether its columns have names: a frame of any library, a dict of columns or a list of dicts."""
    records = isinstance(data, list | tuple) and data and isinstance(data[0], Mapping)
    structured = isinstance(data, np.ndarray) and data.dtype.names
    mapping = isinstance(data, Mapping) and not issparse(data)
    return bool(
        hasattr(data, "columns") or isinstance(data, pa.RecordBatchReader) or mapping or records or structured
    )


def table_from(data: Any, expected: Expected = Expected()) -> Table:
    """A frame, a sparse matrix, or anything that NumPy takes for a matrix. A Table is returned as it is."""
    if isinstance(data, Table):
        return data
    declared: dict[str, Declared] = {}
    if is_frame(data):
        data = as_pandas(data)
        named = list(data.columns) != list(range(data.shape[1]))
        names = column_names(str(name) if named else "" for name in data.columns)
        columns = [cells_from(column) for _, column in data.items()]
        kinds = zip(names, data.dtypes, strict=True)
        declared = {name: "categorical" for name, kind in kinds if _is_categorical(kind)}
    elif issparse(data := _matrix(data)) or pool_of(expected):
        found = sparse_columns(data, expected, "the data")
        named, names, columns = False, tuple(found), list(found.values())
    else:
        named, names, columns = False, column_names([""] * data.shape[1]), list(map(cells_from, data.T))
    lines = np.arange(1, data.shape[0] + 1)
    return with_decimal(Table(names, tuple(columns), lines, named=named, typed=True, declared=declared), None)


def as_pandas(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if hasattr(frame, "collect"):
        raise InputError("This frame is lazy, and holds no rows yet; pass frame.collect().")
    if hasattr(frame, "__arrow_c_stream__"):
        table = pa.table(frame)
        found = pa.table(list(map(_for_pandas, table.columns)), table.column_names).to_pandas()
        for place in rounded_columns(found):
            found.isetitem(place, table.column(place).to_pandas(integer_object_nulls=True))
        return found
    if hasattr(frame, "columns"):
        return pd.DataFrame({name: np.asarray(frame[name]) for name in frame.columns})
    one_row = isinstance(frame, Mapping) and all(np.ndim(value) == 0 for value in frame.values())
    given = [dict(frame)] if one_row else list(frame) if isinstance(frame, tuple) else frame
    try:
        found = pd.DataFrame(given)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"These are not the rows or the columns of one table ({error}).") from None
    if not isinstance(given, np.ndarray) and (rounded := rounded_columns(found)):
        found.isetitem(rounded, _as_objects(given).iloc[:, rounded])
    return found


def rounded_columns(frame: pd.DataFrame) -> list[int]:
    """Those that may have lost digits: beside a gap, pandas makes floats of integers, however long."""
    floats = (place for place, kind in enumerate(frame.dtypes) if kind == np.float64)
    return [place for place in floats if (np.abs(frame.iloc[:, place].to_numpy()) >= 2.0**53).any()]


def _as_objects(given: Any) -> pd.DataFrame:
    """A dict of columns or a list of dicts, with each value as the object that it was."""
    if isinstance(given, Mapping):
        given = {name: _listed(values) for name, values in given.items()}
    return pd.DataFrame(given, dtype=object)


def _listed(values: Any) -> Any:
    """A column of Arrow or Polars would reach pandas through NumPy, and so as floats."""
    if isinstance(values, pd.Series):
        return values
    if hasattr(values, "__arrow_c_stream__") or isinstance(values, pa.Array):
        return pa.chunked_array(values).to_pylist()
    return values


def _for_pandas(cells: Cells) -> Cells:
    """Polars' categories have indices without a sign and views for values, which pandas cannot take."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    return _simple(cells).combine_chunks().dictionary_encode()


def _is_categorical(kind: Any) -> bool:
    arrow = isinstance(kind, pd.ArrowDtype) and pa.types.is_dictionary(kind.pyarrow_dtype)
    return arrow or isinstance(kind, pd.CategoricalDtype)


def cells_from(values: Any) -> Cells:
    if isinstance(getattr(values, "dtype", None), pd.SparseDtype):
        values = values.sparse.to_dense()
    if getattr(values, "dtype", None) is not None and values.dtype.kind == "c":
        raise InputError("Complex data not supported; give the real and imaginary parts as two columns.")
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
        cells = pa.array(values, from_pandas=True)
        # pandas spells its periods and intervals better than Arrow does.
        if "extension<pandas" not in str(cells.type):
            return _simple(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]))
    texts = [None if gap else cell_text(value) for value, gap in zip(values, pd.isna(values), strict=True)]
    return pa.chunked_array([texts], pa.string())


def read_parquet(source: Source, dialect: Dialect, whole: bool) -> Iterator[Table]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(source.file, buffer_size=2**16, pre_buffer=False) as file:
        schema, about = file.schema_arrow, file.metadata
        limits.check_size(source.name, about.num_rows * whole, len(schema))
        stored = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        limits.check_unpacked(source.name, stored, source.size)
        # pandas stores a DataFrame's unnamed index under this name.
        kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
        names = column_names(schema.names[i] for i in kept)
        declared = {name: kind for name, kind in zip(names, _declared(schema, kept), strict=True) if kind}
        blank = Table(names, (), np.empty(0, int), source.name, "Parquet", typed=True, declared=declared)
        size = int(np.clip(_BATCH_CELLS // max(1, len(schema)), 100, _BATCH_ROWS))
        done, unpacked, decimal = 0, 0, dialect.decimal
        batches = file.iter_batches(size, use_threads=False)
        for batch in batches if about.num_rows else [pa.RecordBatch.from_pylist([], schema)]:
            columns = tuple(_simple(pa.chunked_array([batch.column(i)])) for i in kept)
            unpacked = unpacked * whole + sum(cells.nbytes for cells in columns if cells.type == pa.string())
            limits.check_unpacked(source.name, unpacked, source.size)
            lines = np.arange(done + 1, done + len(batch) + 1)
            table = with_decimal(replace(blank, columns=columns, lines=lines), decimal)
            done, decimal = done + len(batch), table.decimal
            yield table


def _declared(schema: pa.Schema, columns: list[int]) -> Iterator[Declared | None]:
    """Parquet keeps categories of numbers only in pandas' own record."""
    of_pandas = {c["field_name"]: c["pandas_type"] for c in (schema.pandas_metadata or {}).get("columns", ())}
    for field in map(schema.field, columns):
        if pa.types.is_dictionary(field.type) or of_pandas.get(field.name) == "categorical":
            yield "categorical"
        else:
            yield "string" if "string" in str(field.type) else None


def cell_text(value: Any, decimal: str | None = None) -> str:
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        # A fourth decimal keeps 1.234 from passing for a thousand.
        return (text + "0" * (text[-4:-3] == ".")).replace(".", decimal or ".")
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def _matrix(data: Any) -> Any:
    matrix = data if issparse(data) else np.asarray(data, object if isinstance(data, list | tuple) else None)
    if matrix.ndim != 2:
        raise InputError(f"Expected rows and columns, got {matrix.ndim} dimension(s). Reshape your data.")
    return matrix


def _simple(cells: Cells) -> Cells:
    """As numbers, truth values, times or text."""
    kind = cells.type
    if "extension<pandas" in str(kind):
        return cells_from(cells.to_pandas())
    if pa.types.is_dictionary(kind):
        chunks = [_simple(pa.chunked_array([c.dictionary])).take(c.indices) for c in cells.chunks]
        plain = _simple(pa.chunked_array([], kind.value_type)).type
        return pa.chunked_array([chunk for each in chunks for chunk in each.chunks], plain)
    if pa.types.is_duration(kind):
        return pa.chunked_array([pa.array(cells.to_pandas().dt.total_seconds(), from_pandas=True)])
    if pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp(kind.unit, kind.tz and "UTC"))
    if is_numeric(cells) or pa.types.is_date(kind):
        return cells
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return pa.chunked_array([[None if v is None else str(v) for v in cells.to_pylist()]], pa.string())


def with_decimal(table: Table, decimal: str | None) -> Table:
    """Text has a say in the mark, unless its few values were declared to be text."""
    texts = {
        n: c.slice(0, 5000) for n, c in zip(table.names, table.columns, strict=True) if c.type == pa.string()
    }
    voters = [
        c for n, c in texts.items() if not decimal and (n not in table.declared or len(c.unique()) > FEW)
    ]
    return replace(table, decimal=decimal_mark(end_to_end(voters).drop_null()) if voters else decimal)
