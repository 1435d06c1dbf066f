"""Encoded new rows back into the cells of the user's table."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints
from autoimb.data.dataset import Dataset
from autoimb.data.encode import Encoder
from autoimb.data.spelling import label_key
from autoimb.data.table import Cells, Table, as_text
from autoimb.data.write import text_cells
from autoimb.nearest import neighbors
from autoimb.resampling.rows import NewRows

_UNITS = re.compile(r"([$€£¥₹] ?)?\d[\d.,' ]*?( ?[$€£¥₹%])?")
_MOST_DECIMALS = 10


def as_cells(table: Table, name: str) -> Cells:
    """A column as the text that is written for it."""
    cells: Any = table.columns[table.names.index(name)]
    return text_cells(cells.to_numpy(), table) if pa.types.is_floating(cells.type) else as_text(cells)


def decode(
    table: Table, dataset: Dataset, encoder: Encoder, X: Floats, new: NewRows, rng: np.random.Generator
) -> dict[str, Cells]:
    """The new rows' cells by column name. `table` has the dataset's rows, and X is their encoding."""
    schema, features = dataset.schema, dataset.features
    numbers = unscaled(encoder, new.X)
    cells = {}
    for i, name in enumerate(schema.numeric):
        own, real = as_cells(table, name), features.numbers[:, i]
        # Dates, and columns such as True/False, have a spelling that only their own cells can give.
        if name in schema.dates or len(np.unique(real[~np.isnan(real)])) <= 2:
            cells[name] = _closest(own, real, numbers[:, i])
        else:
            cells[name] = _written(own, real, numbers[:, i], table.decimal)
    start = len(schema.numeric) + len(encoder.indicated)
    for name, codes, hot in zip(schema.categorical, features.codes.T, encoder.categories, strict=True):
        donors = _category_donors(new.X[:, start : start + len(hot)], new.y, hot, codes, dataset.y, rng)
        cells[name] = as_cells(table, name).take(donors)
        start += len(hot)
    cells[dataset.target] = _labels(as_cells(table, dataset.target), dataset, X, new)

    copies, sources = new.copied >= 0, np.maximum(new.copied, 0)
    cells = {name: pc.if_else(copies, as_cells(table, name).take(sources), c) for name, c in cells.items()}
    for name, reason in dataset.dropped.items():
        filler = as_cells(table, name)[0].as_py() if reason == "constant" else ""
        cells[name] = pa.chunked_array([[filler] * len(new)], pa.string())
    return cells


def unscaled(encoder: Encoder, X: Floats) -> Floats:
    """The numeric columns in their own units. A cell is missing if its indicator is nearer 1 than 0."""
    width = len(encoder.center)
    numbers = X[:, :width] * encoder.spread + encoder.center
    missing = X[:, width : width + len(encoder.indicated)] > 0.5
    numbers[:, encoder.indicated] = np.where(missing, np.nan, numbers[:, encoder.indicated])
    return numbers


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
    texts = [
        "" if np.isnan(value) else before + format(value, form).replace(".", decimal or ".") + after
        for value in values.tolist()
    ]
    return pa.chunked_array([texts], pa.string())


def _category_donors(
    votes: Floats, new_y: Ints, hot: Ints, codes: Ints, y: Ints, rng: np.random.Generator
) -> Ints:
    """For each new row, a real row that has the category with the most votes."""
    present, first = np.unique(codes, return_index=True)
    donors = first[np.searchsorted(present, hot)][votes.argmax(axis=1)]
    rare = ~np.isin(codes, hot)
    if rare.any():
        # The rare categories share the all-zero code, so one is drawn from those of the row's class.
        chose_rare = 1 - votes.sum(axis=1) > votes.max(axis=1)
        for c in np.unique(new_y[chose_rare]):
            pool = np.flatnonzero(rare & (y == c) if rare[y == c].any() else rare)
            rows = chose_rare & (new_y == c)
            donors[rows] = rng.choice(pool, rows.sum())
    return donors


def _labels(own: Cells, dataset: Dataset, X: Floats, new: NewRows) -> Cells:
    """The class's label or, where --positive merged several, that of the nearest row of the class."""
    labels = np.empty(len(new), dtype=object)
    for c in np.unique(new.y):
        members, rows = np.flatnonzero(dataset.y == c), new.y == c
        if len({label_key(text) for text in pc.unique(own.take(members)).to_pylist()}) == 1:
            labels[rows] = str(dataset.classes[c])
        else:
            both = np.vstack([X[members], new.X[rows]])
            is_real = np.arange(len(both)) < len(members)
            labels[rows] = own.take(
                members[neighbors(both, 1, of=~is_real, among=is_real)[1][:, 0]]
            ).to_pylist()
    return pa.chunked_array([labels], pa.string())
