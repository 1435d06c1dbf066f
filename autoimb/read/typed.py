"""Sources whose cells have types already: frames, arrays, sparse matrices, and the values of typed files."""

import contextlib
import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from autoimb.errors import InputError
from autoimb.read.casting import EXACT_INTEGERS
from autoimb.read.layout import Expected
from autoimb.read.numbers import decimal_mark, is_numeric
from autoimb.read.sparse import pool_of, sparse_columns
from autoimb.read.table import FEW, Cells, Table, chunks_of, column_names, end_to_end

_MARK_SAMPLE_ROWS = 5000
_BATCH_CELLS = 1_000_000
_MIN_BATCH_ROWS = 100
_MAX_BATCH_ROWS = 10_000
"""Bounds the memory that long values, stored once and repeated, can take before a limit is checked."""
_ARROW_TYPES = {
    frozenset([str]): pa.string(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([bool]): pa.bool_(),
    frozenset([date]): pa.date32(),
    frozenset([datetime]): None,
    frozenset([timedelta]): None,
    frozenset([Decimal]): None,
}
"""By the types of a column's Python values. With None, Arrow finds the zone or the precision."""


def is_frame(data: Any) -> bool:
    """Whether its columns have names: a frame of any library, a dict of columns or a list of dicts."""
    if hasattr(data, "columns") or isinstance(data, pa.RecordBatchReader):
        return True
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    if isinstance(data, np.ndarray):
        return bool(data.dtype.names)
    # One of SciPy's sparse formats is a dict.
    return isinstance(data, Mapping) and not issparse(data)


def table_from(data: Any, expected: Expected = Expected()) -> Table:
    """A frame, a sparse matrix, or anything that NumPy takes for a matrix. A Table is returned as it is."""
    if isinstance(data, Table):
        return data
    table = _from_frame(as_pandas(data)) if is_frame(data) else _from_matrix(_as_matrix(data), expected)
    return with_decimal(table, None)


def _from_frame(frame: pd.DataFrame) -> Table:
    named = list(frame.columns) != list(range(frame.shape[1]))
    names = column_names(str(name) if named else "" for name in frame.columns)
    dtypes = zip(names, frame.dtypes, strict=True)
    return Table(
        names=names,
        columns=tuple(cells_from(column) for _, column in frame.items()),
        lines=np.arange(1, len(frame) + 1),
        named=named,
        typed=True,
        declared={name: "categorical" for name, dtype in dtypes if _is_categorical(dtype)},
    )


def _from_matrix(matrix: Any, expected: Expected) -> Table:
    rows, width = matrix.shape
    if issparse(matrix) or pool_of(expected):
        by_name = sparse_columns(matrix, expected, "the data")
        names = tuple(by_name)
        columns = tuple(by_name.values())
    else:
        names = column_names([""] * width)
        columns = tuple(map(cells_from, matrix.T))
    return Table(names=names, columns=columns, lines=np.arange(1, rows + 1), named=False, typed=True)


def _as_matrix(data: Any) -> Any:
    if issparse(data):
        matrix = data
    elif isinstance(data, list | tuple):
        # Otherwise one text among the cells would turn all numbers into text.
        matrix = np.asarray(data, object)
    else:
        matrix = np.asarray(data)
    if matrix.ndim != 2:
        raise InputError(f"Expected rows and columns, got {matrix.ndim} dimension(s). Reshape your data.")
    return matrix


def as_pandas(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if hasattr(frame, "collect"):
        raise InputError("This frame is lazy, and holds no rows yet; pass frame.collect().")
    if hasattr(frame, "__arrow_c_stream__"):
        return _arrow_as_pandas(_as_arrow(frame))
    if hasattr(frame, "columns"):
        return pd.DataFrame({name: np.asarray(frame[name]) for name in frame.columns})
    return _records_as_pandas(frame)


def _as_arrow(frame: Any) -> pa.Table:
    try:
        return pa.table(frame)
    except pa.ArrowException:
        # Polars has types that Arrow lacks, such as integers of 128 bits.
        return pa.table({name: _column_as_arrow(frame[name]) for name in frame.columns})


def _column_as_arrow(column: Any) -> Cells:
    try:
        return pa.chunked_array(column)
    except pa.ArrowException:
        return cells_of_objects(column.to_list())


def _arrow_as_pandas(table: pa.Table) -> pd.DataFrame:
    columns = [_for_pandas(cells) for cells in table.columns]
    frame = pa.table(columns, table.column_names).to_pandas(date_as_object=False)
    for position, cells in enumerate(columns):
        # Beside a gap, pandas makes floats of integers, however long.
        is_float = pa.types.is_integer(cells.type) and cells.null_count
        if is_float and (frame.iloc[:, position].abs() >= EXACT_INTEGERS).any():
            frame.isetitem(position, cells.to_pandas(integer_object_nulls=True))
    return frame


def _records_as_pandas(given: Any) -> pd.DataFrame:
    """From a dict for one row, a dict of columns, a sequence of dicts or a structured array."""
    if isinstance(given, Mapping) and all(np.ndim(value) == 0 for value in given.values()):
        given = [dict(given)]
    elif isinstance(given, tuple):
        given = list(given)
    try:
        frame = pd.DataFrame(given)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"These are not the rows or the columns of one table ({error}).") from None
    if isinstance(given, np.ndarray):
        return frame
    if rounded := rounded_columns(frame):
        frame.isetitem(rounded, _as_objects(given).iloc[:, rounded])
    return frame


def rounded_columns(frame: pd.DataFrame) -> list[int]:
    """Those that may have lost digits: beside a gap, pandas makes floats of integers, however long."""
    found = []
    for position, dtype in enumerate(frame.dtypes):
        if dtype == np.float64:
            sizes = np.abs(frame.iloc[:, position].to_numpy())
            if (sizes >= EXACT_INTEGERS).any():
                found.append(position)
    return found


def _as_objects(given: Any) -> pd.DataFrame:
    """A dict of columns or a list of dicts, with each value as the object that it was."""
    if isinstance(given, Mapping):
        given = {name: _without_arrow(values) for name, values in given.items()}
    return pd.DataFrame(given, dtype=object)


def _without_arrow(values: Any) -> Any:
    """A column of Arrow or Polars would reach pandas through NumPy, and so as floats."""
    if isinstance(values, pd.Series):
        return values
    if hasattr(values, "__arrow_c_stream__") or isinstance(values, pa.Array):
        return _column_as_arrow(values).to_pylist()
    return values


def _for_pandas(cells: Cells) -> Cells:
    """Polars' categories have indices without a sign and views for values, which pandas cannot take.

    Its lists may hold those too.
    """
    if pa.types.is_nested(cells.type):
        return simple_cells(cells)
    if not pa.types.is_dictionary(cells.type):
        return cells
    return simple_cells(cells).combine_chunks().dictionary_encode()


def _is_categorical(dtype: Any) -> bool:
    if isinstance(dtype, pd.ArrowDtype):
        return bool(pa.types.is_dictionary(dtype.pyarrow_dtype))
    return isinstance(dtype, pd.CategoricalDtype)


def cells_from(values: Any) -> Cells:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if dtype is not None and values.dtype.kind == "c":
        raise InputError("Complex data not supported; give the real and imaginary parts as two columns.")
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
        cells = pa.array(values, from_pandas=True)
        if not _is_period_or_interval(cells.type):
            return simple_cells(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]))
    texts = [None if gap else cell_text(value) for value, gap in zip(values, pd.isna(values), strict=True)]
    return pa.chunked_array([texts], pa.string())


def cells_of_objects(values: Sequence[Any], types: Set[type] | None = None) -> Cells:
    """Of what a JSON parser or a database gives. Mixed values and overlong integers become exact text."""
    filled_types = frozenset(types or map(type, values)) - {NoneType}
    if filled_types in _ARROW_TYPES:
        with contextlib.suppress(pa.ArrowInvalid, OverflowError):
            cells = pa.array(values, _ARROW_TYPES[filled_types], from_pandas=True)
            return simple_cells(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]))
    return pa.chunked_array([list(map(_object_text, values))], pa.string())


def _object_text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return cell_text(value)


def batch_rows(width: int) -> int:
    """How many rows of a typed source to read at a time."""
    return int(np.clip(_BATCH_CELLS // max(1, width), _MIN_BATCH_ROWS, _MAX_BATCH_ROWS))


def typed_table(
    name: str, detected: str, names: tuple[str, ...], columns: Sequence[Cells], rows_before: int
) -> Table:
    lines = rows_before + np.arange(1, len(columns[0]) + 1)
    return Table(names=names, columns=tuple(columns), lines=lines, name=name, detected=detected, typed=True)


def _is_period_or_interval(kind: pa.DataType) -> bool:
    """pandas spells these types of its own better than Arrow does."""
    return isinstance(kind, pa.BaseExtensionType) and kind.extension_name.startswith("pandas")


def cell_text(value: Any, decimal: str | None = None) -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value).removesuffix(" 00:00:00")
    text = repr(float(value)).removesuffix(".0")
    if text[-4:-3] == ".":
        # A fourth decimal keeps 1.234 from passing for a thousand.
        text += "0"
    return text.replace(".", decimal or ".")


def simple_cells(cells: Cells) -> Cells:
    """As numbers, truth values, times or text."""
    kind = cells.type
    if is_numeric(cells) or pa.types.is_date(kind):
        return cells
    if _is_period_or_interval(kind):
        return cells_from(cells.to_pandas())
    if pa.types.is_dictionary(kind):
        return _decoded(cells)
    if pa.types.is_duration(kind):
        seconds = cells.to_pandas().dt.total_seconds()
        return pa.chunked_array([pa.array(seconds, from_pandas=True)])
    if pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp(kind.unit, "UTC" if kind.tz else None))
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        texts = [None if value is None else str(value) for value in cells.to_pylist()]
        return pa.chunked_array([texts], pa.string())


def _decoded(categories: Cells) -> Cells:
    pieces = []
    for chunk in categories.chunks:
        values = simple_cells(pa.chunked_array([chunk.dictionary]))
        pieces.append(values.take(chunk.indices))
    # A column without chunks needs a type too.
    no_values = simple_cells(pa.chunked_array([], categories.type.value_type))
    return pa.chunked_array(chunks_of(pieces), no_values.type)


def with_decimal(table: Table, decimal: str | None) -> Table:
    """With the given mark, or else with the one that its text columns use."""
    if decimal:
        return replace(table, decimal=decimal)
    samples = []
    for name, cells in zip(table.names, table.columns, strict=True):
        if cells.type != pa.string():
            continue
        sample = cells.slice(0, _MARK_SAMPLE_ROWS)
        # A few values that were declared to be text are categories, even if they look like numbers.
        if name not in table.declared or len(sample.unique()) > FEW:
            samples.append(sample)
    if samples:
        decimal = decimal_mark(end_to_end(samples).drop_null())
    return replace(table, decimal=decimal)
