"""Encoded new rows back into the cells of the user's table."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints
from autoimb.features.columns import Columns
from autoimb.features.features import Features
from autoimb.output.csv import written
from autoimb.read.spelling import label_key
from autoimb.read.table import Cells, Table
from autoimb.resampling.rows import NewRows
from autoimb.schema.dataset import Dataset
from autoimb.threads import mapped

_UNITS = re.compile(r"([$€£¥₹] ?)?\d[\d.,' ]*?( ?[$€£¥₹%])?")
_THREADED = 10_000
"""New rows."""
_MOST_DECIMALS, _MOST_PADDED = 9, 6
"""Past the second, Arrow would write a padded zero as 0E-7."""


def as_cells(table: Table, name: str) -> Cells:
    """A column as the text that is written for it."""
    return written(table.columns[table.names.index(name)], table.decimal)


def decode(
    table: Table, dataset: Dataset, features: Features, made: Columns, new: NewRows, donors: Ints
) -> dict[str, Cells]:
    """The new rows' cells by column name. `table` has the dataset's rows, and `donors` are among those.

    Measurements and categories are the sampler's. Codes, dates and texts all come from the donor.
    """
    schema, rows = dataset.schema, dataset.rows
    names = [*schema.described, *schema.texts, *filter(None, [schema.target])]
    cells = {name: as_cells(table, name).take(donors) for name in names}
    own = dict(cells)
    coded = {name for output in features.outputs if output.kind == "encoding" for name in output.sources}
    sampled = {
        output.name: values
        for output, values in zip(features.outputs, made.flat().T, strict=True)
        if output.is_column
    }

    def measured(i: int) -> Cells:
        name = schema.numeric[i]
        real = rows.column(name).copy()
        wanted = sampled[name]
        # A column such as True/False has a spelling that only its own cells can give.
        if not np.any((real > np.nanmin(real)) & (real < np.nanmax(real))):
            return _closest(as_cells(table, name), real, wanted)
        return own[name] if name in coded else _spelt(as_cells(table, name), real, wanted, table.decimal)

    each = (mapped if len(new) > _THREADED else map)(measured, range(len(schema.numeric)))
    cells |= zip(schema.numeric, each, strict=True)
    for name in sampled.keys() & schema.categorical:
        first_with_code = np.unique(rows.column(name), return_index=True)[1]
        cells[name] = as_cells(table, name).take(first_with_code[sampled[name].astype(int)])
    if schema.target:
        cells[schema.target] = _labels(as_cells(table, schema.target), dataset, new, donors)

    cells = {name: pc.if_else(new.copied >= 0, own[name], cells[name]) for name in names}
    for name, reason in dataset.dropped.items():
        filler = as_cells(table, name)[0].as_py() if reason == "constant" else ""
        cells[name] = pa.chunked_array([[filler] * len(new)], pa.string())
    return cells


def _closest(own: Cells, real: Floats, wanted: Floats) -> Cells:
    present = np.flatnonzero(~np.isnan(real))
    levels, first = np.unique(real[present], return_index=True)
    nearest = present[first][np.searchsorted((levels[1:] + levels[:-1]) / 2, wanted)]
    return pc.if_else(np.isnan(wanted), "", own.take(nearest))


def _spelt(own: Cells, real: Floats, wanted: Floats, decimal: str | None) -> Cells:
    """Within the column's range, to its number of decimals, and with its currency or percent sign."""
    present = real[~np.isnan(real)]
    places = next((p for p in range(_MOST_DECIMALS + 1) if np.array_equal(present.round(p), present)), None)
    values = np.clip(wanted, present.min(), present.max())
    units = _UNITS.fullmatch(own[int(np.nanargmax(real))].as_py().strip().replace("-", ""))
    before, after = units.groups("") if units else ("", "")
    numbers = pa.array(values if places is None else values.round(places) + 0.0, from_pandas=True)
    if places is not None and places <= _MOST_PADDED and np.abs(present).max() < 1e15:
        numbers = numbers.cast(pa.decimal128(38, places), safe=False)
    digits = pc.replace_substring(numbers.cast(pa.string()), ".", decimal or ".")
    return pa.chunked_array([pc.binary_join_element_wise(before, digits, after, "").fill_null("")])


def _labels(own: Cells, dataset: Dataset, new: NewRows, donors: Ints) -> Cells:
    """The class's label or, where --positive merged several, that of the donor."""
    labels = own.take(donors)
    for c in np.unique(new.y):
        if len({label_key(text) for text in pc.unique(own.filter(dataset.y == c)).to_pylist()}) == 1:
            labels = pc.if_else(new.y == c, dataset.labels.texts[c], labels)
    return labels
