"""Encoded new rows back into the cells of the user's table."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, Rng
from autoimb.features.encoder import MAX_CATEGORIES, Encoder, commonest
from autoimb.nearest import neighbors
from autoimb.output.csv import text_cells
from autoimb.read.spelling import label_key
from autoimb.read.table import Cells, Table, as_text
from autoimb.resampling.rows import NewRows
from autoimb.schema.dataset import Dataset

_UNITS = re.compile(r"([$€£¥₹] ?)?\d[\d.,' ]*?( ?[$€£¥₹%])?")
_MOST_DECIMALS = 10


def as_cells(table: Table, name: str) -> Cells:
    """A column as the text that is written for it."""
    cells: Any = table.columns[table.names.index(name)]
    return text_cells(cells.to_numpy(), table) if pa.types.is_floating(cells.type) else as_text(cells)


def decode(
    table: Table, dataset: Dataset, encoder: Encoder, X: Floats, new: NewRows, rng: Rng
) -> dict[str, Cells]:
    """The new rows' cells by column name. `table` has the dataset's rows, and X is their encoding."""
    schema, made, cells = dataset.schema, encoder.decode(new.X, dataset.rows), {}
    for name, real, wanted in zip(schema.described, dataset.rows.columns, made.columns, strict=True):
        own = as_cells(table, name)
        if name in schema.categorical:
            cells[name] = own.take(_donors(real, wanted, dataset.y, new.y, rng))
        elif name in schema.dates or len(np.unique(real[~np.isnan(real)])) <= 2:
            # Dates, and columns such as True/False, have a spelling that only their own cells can give.
            cells[name] = _closest(own, real, wanted)
        else:
            cells[name] = _written(own, real, wanted, table.decimal)
    cells[dataset.target] = _labels(as_cells(table, dataset.target), dataset, X, new)

    copies, sources = new.copied >= 0, np.maximum(new.copied, 0)
    cells = {name: pc.if_else(copies, as_cells(table, name).take(sources), c) for name, c in cells.items()}
    for name, reason in dataset.dropped.items():
        filler = as_cells(table, name)[0].as_py() if reason == "constant" else ""
        cells[name] = pa.chunked_array([[filler] * len(new)], pa.string())
    return cells


def _closest(own: Cells, real: Floats, wanted: Floats) -> Cells:
    present = np.flatnonzero(~np.isnan(real))
    levels, first = np.unique(real[present], return_index=True)
    nearest = present[first][np.searchsorted((levels[1:] + levels[:-1]) / 2, wanted)]
    return pc.if_else(np.isnan(wanted), "", own.take(nearest))


def _written(own: Cells, real: Floats, wanted: Floats, decimal: str | None) -> Cells:
    """Within the column's range, to its number of decimals, and with its currency or percent sign."""
    present = real[~np.isnan(real)]
    places = next((p for p in range(_MOST_DECIMALS) if np.array_equal(present.round(p), present)), None)
    values = np.clip(wanted, present.min(), present.max())
    units = _UNITS.fullmatch(own[int(np.nanargmax(real))].as_py().strip().replace("-", ""))
    before, after = units.groups("") if units else ("", "")
    form = "z" if places is None else f"z.{places}f"
    digits = (format(value, form).replace(".", decimal or ".") for value in values.tolist())
    texts = ["" if text == "nan" else before + text + after for text in digits]
    return pa.chunked_array([texts], pa.string())


def _donors(codes: Ints, wanted: Ints, y: Ints, new_y: Ints, rng: Rng) -> Ints:
    """For each new row, a real row that has its category."""
    donors = np.unique(codes, return_index=True)[1][wanted]
    # The rare categories share one code, so one is drawn from those of the row's class.
    rare = ~np.isin(codes, commonest(codes, MAX_CATEGORIES))
    for c in np.unique(new_y[wanted < 0]):
        pool = np.flatnonzero(rare & (y == c) if rare[y == c].any() else rare)
        rows = (wanted < 0) & (new_y == c)
        donors[rows] = rng.choice(pool if len(pool) else len(codes), rows.sum())
    return donors


def _labels(own: Cells, dataset: Dataset, X: Floats, new: NewRows) -> Cells:
    """The class's label or, where --positive merged several, that of the nearest row of the class."""
    labels = np.empty(len(new), dtype=object)
    for c in np.unique(new.y):
        members, rows = np.flatnonzero(dataset.y == c), new.y == c
        if len({label_key(text) for text in pc.unique(own.take(members)).to_pylist()}) == 1:
            labels[rows] = dataset.labels.texts[c]
        else:
            both = np.vstack([X[members], new.X[rows]])
            is_real = np.arange(len(both)) < len(members)
            nearest = neighbors(both, 1, of=~is_real, among=is_real)[1][:, 0]
            labels[rows] = own.take(members[nearest]).to_pylist()
    return pa.chunked_array([labels], pa.string())
