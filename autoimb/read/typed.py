"""Sources whose cells have types already: DataFrames, arrays, Parquet and xlsx."""

import contextlib
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.blocks import blank_table, from_blocks
from autoimb.read.csv import Block, Row
from autoimb.read.layout import Dialect, Expected, filled, find_layout
from autoimb.read.numbers import decimal_mark, is_numeric
from autoimb.read.table import Cells, Table, column_names, end_to_end

_BATCH_CELLS = 1_000_000

Lines = Iterator[tuple[int, Row]]


def is_frame(data: Any) -> bool:
    """Whether its columns have names: a frame of any library, a dict of columns or a list of dicts."""
    records = isinstance(data, list) and data and isinstance(data[0], Mapping)
    structured = isinstance(data, np.ndarray) and data.dtype.names
    return bool(hasattr(data, "columns") or type(data) is dict or records or structured)


def table_from(data: Any) -> Table:
    """A frame, or anything that NumPy takes for a matrix. A Table is returned as it is."""
    if isinstance(data, Table):
        return data
    if is_frame(data):
        data = as_pandas(data)
        named = list(data.columns) != list(range(data.shape[1]))
        header = [str(name) if named else "" for name in data.columns]
        columns = [cells_from(column) for _, column in data.items()]
    else:
        data = _matrix(data)
        named, header, columns = False, [""] * data.shape[1], [cells_from(column) for column in data.T]
    table = Table(column_names(header), tuple(columns), np.arange(1, len(data) + 1), named=named, typed=True)
    return _with_decimal(table, None)


def as_pandas(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame).to_pandas()
    if hasattr(frame, "columns"):
        return pd.DataFrame({name: np.asarray(frame[name]) for name in frame.columns})
    one_row = isinstance(frame, dict) and all(np.ndim(value) == 0 for value in frame.values())
    return pd.DataFrame([frame] if one_row else frame)


def cells_from(values: Any) -> Cells:
    if getattr(values, "dtype", None) is not None and values.dtype.kind == "c":
        raise InputError("Complex data not supported; give the real and imaginary parts as two columns.")
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
        cells = pa.array(values, from_pandas=True)
        # pandas spells its periods and intervals better than Arrow does.
        if "extension<pandas" not in str(cells.type):
            return _simple(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]))
    texts = [None if gap else _cell_text(value) for value, gap in zip(values, pd.isna(values), strict=True)]
    return pa.chunked_array([texts], pa.string())


def read_parquet(path: Path, dialect: Dialect, whole: bool) -> Iterator[Table]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        schema = file.schema_arrow
        limits.check_size(path.name, file.metadata.num_rows if whole else 0, len(schema))
        # pandas stores a DataFrame's unnamed index under this name.
        kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
        names = column_names(schema.names[i] for i in kept)
        batches = file.iter_batches(max(100, _BATCH_CELLS // max(1, len(schema))), use_threads=False)
        done, decimal = 0, dialect.decimal
        for batch in batches if file.metadata.num_rows else [pa.RecordBatch.from_pylist([], schema)]:
            columns = tuple(_simple(pa.chunked_array([batch.column(i)])) for i in kept)
            lines = np.arange(done + 1, done + len(batch) + 1)
            table = _with_decimal(Table(names, columns, lines, path.name, "Parquet", typed=True), decimal)
            done, decimal = done + len(batch), table.decimal
            yield table


def read_workbook(path: Path, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    """The first visible sheet that holds a table."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{path.name} is a zip archive but not xlsx; unpack it, or save it as CSV.")
        if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise InputError(f"{path.name} is past the limit of 1 GiB unpacked; save it as CSV or Parquet.")
    with path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book.worksheets:
            rows = _sheet_rows(sheet, path.name, dialect.decimal)
            head = list(islice(rows, 200))
            tabular = any(filled(row) > 1 or len(book.worksheets) == 1 for _, row in head)
            if sheet.sheet_state == "visible" and tabular:
                yield from _sheet_tables(path.name, sheet.title, chain(head, rows), dialect, expected)
                return
    raise InputError(f"{path.name} is empty; give a table with one row per case.")


def _sheet_tables(name: str, tab: str, rest: Lines, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    head = list(islice(rest, 200))
    width = max(len(row) for _, row in head)
    margin = min(next(i for i, cell in enumerate(row) if cell.strip()) for _, row in head)
    rows = ((n, (row + [""] * (width - len(row)))[margin:]) for n, row in chain(head, rest))
    head = list(islice(rows, len(head)))
    layout = find_layout([row for _, row in head], dialect.header, expected)
    blank = blank_table(name, layout, f"xlsx, sheet {tab!r}")
    batch, decimal = head[layout.titles + layout.named :], dialect.decimal
    while True:
        cells = zip_longest(*(row for _, row in batch), fillvalue="")
        block = Block([pa.chunked_array([c], pa.string()) for c in cells], np.array([n for n, _ in batch]))
        table = from_blocks(blank, [block], decimal)
        decimal = table.decimal
        yield table
        if not (batch := list(islice(rows, max(1, _BATCH_CELLS // 10 // width)))):
            return


def _sheet_rows(sheet: Any, name: str, decimal: str | None) -> Lines:
    # Some programs record a wrong size for the sheet.
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        limits.check_size(name, number, 1)
        if filled(row := [_cell_text(value, decimal) for value in values]):
            yield number, row


def _cell_text(value: Any, decimal: str | None = None) -> str:
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        # A fourth decimal keeps 1.234 from passing for a thousand.
        return (text + "0" * (text[-4:-3] == ".")).replace(".", decimal or ".")
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def _matrix(data: Any) -> Any:
    if hasattr(data, "toarray"):
        raise InputError("A sparse matrix is not supported; pass X.toarray().")
    matrix = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if matrix.ndim != 2:
        raise InputError(f"Expected rows and columns, got {matrix.ndim} dimension(s). Reshape your data.")
    return matrix


def _simple(cells: Cells) -> Cells:
    """As numbers, truth values, times or text."""
    kind = cells.type
    if "extension<pandas" in str(kind):
        return cells_from(cells.to_pandas())
    if pa.types.is_dictionary(kind):
        return _simple(pa.chunked_array([c.dictionary_decode() for c in cells.chunks], kind.value_type))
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


def _with_decimal(table: Table, decimal: str | None) -> Table:
    text = [column.slice(0, 5000) for column in table.columns if column.type == pa.string() and not decimal]
    return replace(table, decimal=decimal_mark(end_to_end(text).drop_null()) if text else decimal)
