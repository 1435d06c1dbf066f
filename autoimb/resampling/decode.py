"""Encoded new rows back into the cells of the user's table."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints
from autoimb.features.columns import Columns
from autoimb.features.features import Features
from autoimb.read.casting import written
from autoimb.read.spelling import label_key
from autoimb.read.table import Cells, Table
from autoimb.resampling.rows import NewRows
from autoimb.schema.dataset import Dataset
from autoimb.schema.units import is_sign
from autoimb.threads import mapped

_UNITS = re.compile(r"([$€£¥₹] ?)?\d[\d.,' ]*?( ?[$€£¥₹%])?")
_THREADED_ROWS = 10_000
"""With more new rows, each column is worth a thread."""
_MOST_DECIMALS = 9
_MOST_PADDED_DECIMALS = 6
"""With more, Arrow would write a padded zero as 0E-7."""
_LARGEST_PADDED = 1e15


def as_cells(table: Table, name: str) -> Cells:
    """A column as the text that is written for it."""
    return written(table.columns[table.names.index(name)], table.decimal)


def decode(
    table: Table, dataset: Dataset, features: Features, made: Columns, new: NewRows, donors: Ints
) -> dict[str, Cells]:
    """The new rows' cells by column name. `table` has the dataset's rows, and `donors` are among those.

    Measurements and categories are the sampler's. Codes, dates and texts all come from the donor.
    """
    schema = dataset.schema
    names = list(schema.names.all)
    if schema.target:
        names.append(schema.target)
    donated = {name: as_cells(table, name).take(donors) for name in names}
    sampled = _table_columns(features, made)
    codes = {name for output in features.outputs if output.kind == "encoding" for name in output.sources}
    with_units = {name for name, unit in schema.units if not is_sign(unit)}

    def number_cells(name: str) -> Cells:
        real = dataset.rows.column(name).copy()
        has_inner_values = np.any((real > np.nanmin(real)) & (real < np.nanmax(real)))
        if not has_inner_values or name in with_units:
            # A column such as True/False or 1h 30m has a spelling that only its own cells can give.
            return _closest_cells(as_cells(table, name), real, sampled[name])
        if name in codes:
            return donated[name]
        return _formatted(as_cells(table, name), real, sampled[name], table.decimal)

    if len(new) > _THREADED_ROWS:
        numbers = list(mapped(number_cells, schema.numeric))
    else:
        numbers = [number_cells(name) for name in schema.numeric]
    cells = donated | dict(zip(schema.numeric, numbers, strict=True))
    for name in sampled.keys() & schema.categorical:
        _, first_with_code = np.unique(dataset.rows.column(name), return_index=True)
        cells[name] = as_cells(table, name).take(first_with_code[sampled[name].astype(int)])
    if schema.target:
        cells[schema.target] = _labels(as_cells(table, schema.target), dataset, new, donors)

    # A copy is its own donor, and keeps the exact text of its cells.
    cells = {name: pc.if_else(new.is_copy, donated[name], cells[name]) for name in names}
    for name, reason in dataset.dropped.items():
        filler = as_cells(table, name)[0].as_py() if reason == "constant" else ""
        cells[name] = pa.chunked_array([[filler] * len(new)], pa.string())
    return cells


def _table_columns(features: Features, columns: Columns) -> dict[str, Floats]:
    """By name, the values of those outputs that are columns of the table."""
    by_output = zip(features.outputs, columns.flat().T, strict=True)
    return {output.name: values for output, values in by_output if output.is_column}


def _closest_cells(own: Cells, real: Floats, wanted: Floats) -> Cells:
    """For each wanted value, the column's own cell whose `real` value is nearest."""
    present = np.flatnonzero(~np.isnan(real))
    values, first = np.unique(real[present], return_index=True)
    midpoints = (values[1:] + values[:-1]) / 2
    nearest = present[first][np.searchsorted(midpoints, wanted)]
    return pc.if_else(np.isnan(wanted), "", own.take(nearest))


def _formatted(own: Cells, real: Floats, wanted: Floats, decimal: str | None) -> Cells:
    """Within the column's range, to its number of decimals, and with its currency or percent sign."""
    present = real[~np.isnan(real)]
    decimals = _decimals(present)
    values = np.clip(wanted, present.min(), present.max())
    if decimals is not None:
        # Adding zero turns -0.0 into 0.0.
        values = values.round(decimals) + 0.0
    numbers = pa.array(values, from_pandas=True)
    if decimals is not None and decimals <= _MOST_PADDED_DECIMALS and np.abs(present).max() < _LARGEST_PADDED:
        numbers = numbers.cast(pa.decimal128(38, decimals), safe=False)
    digits = pc.replace_substring(numbers.cast(pa.string()), ".", decimal or ".")
    prefix, suffix = _units(own[int(np.nanargmax(real))].as_py())
    return pa.chunked_array([pc.binary_join_element_wise(prefix, digits, suffix, "").fill_null("")])


def _decimals(values: Floats) -> int | None:
    """How many the values were rounded to, or None if they were not."""
    for decimals in range(_MOST_DECIMALS + 1):
        if np.array_equal(values.round(decimals), values):
            return decimals
    return None


def _units(cell: str) -> tuple[str, ...]:
    """The signs before and after the cell's number."""
    match = _UNITS.fullmatch(cell.strip().replace("-", ""))
    return match.groups("") if match else ("", "")


def _labels(own: Cells, dataset: Dataset, new: NewRows, donors: Ints) -> Cells:
    """The class's label or, where --positive merged several, that of the donor."""
    labels = own.take(donors)
    for c in np.unique(new.y):
        spellings = pc.unique(own.filter(dataset.y == c)).to_pylist()
        if len({label_key(text) for text in spellings}) == 1:
            labels = pc.if_else(new.y == c, dataset.labels.texts[c], labels)
    return labels
