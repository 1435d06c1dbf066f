"""Resampling a frame that has text, dates or gaps, into a frame of the same types."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from autoimb.arrays import Ints
from autoimb.plugin.calls import Params
from autoimb.plugin.kinds import Sampler
from autoimb.read.numbers import is_numeric, read_numbers
from autoimb.read.table import Cells, Table
from autoimb.read.typed import is_frame, table_from
from autoimb.resampling.decode import as_cells
from autoimb.resampling.rows import NewRows, Resampled
from autoimb.resampling.table import Resampling
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles


def resample_frame(
    X: Any, frame: pd.DataFrame, y: Ints, method: Sampler, params: Params, seed: int
) -> tuple[Resampled, pd.DataFrame]:
    """As `autoimb resample` does it. `frame` is X in pandas. It also gives the new rows, in X's columns."""
    table, roles = table_from(X), Roles(y, scored=False, fewest=1)
    dataset = make_dataset(table, roles, plain_array=not is_frame(X))
    resampling = Resampling(dataset, method, params, seed)
    new, kept = resampling.done.new, np.zeros(len(y), bool)
    kept[dataset.places] = resampling.done.kept
    copied = np.where(new.copied < 0, -1, dataset.places[new.copied])
    done = Resampled(kept, NewRows(new.X, np.array(dataset.labels.classes)[new.y], copied))
    if np.all(copied >= 0):
        return done, frame.iloc[copied]
    made = pd.concat(_columns(frame, table, resampling.made(table)), axis=1)
    return done, made.set_axis(frame.columns, axis=1)


def _columns(frame: pd.DataFrame, table: Table, made: dict[str, Cells]) -> Iterator[pd.Series]:
    """A cell that the table has too is taken from there, with its type."""
    for (_, own), name, cells in zip(frame.items(), table.names, table.columns, strict=True):
        same = (
            pc.index_in(made[name], value_set=as_cells(table, name).combine_chunks()).fill_null(-1).to_numpy()
        )
        found = own.reset_index(drop=True).reindex(same).reset_index(drop=True)
        fresh = (same < 0) & (made[name].to_numpy() != "")
        if fresh.any() and is_numeric(cells):
            found = pd.Series(read_numbers(made[name], table.decimal)[0])
            found = found.astype(own.dtype) if own.hasnans or not found.hasnans else found
        elif fresh.any():
            found = found.astype(object).mask(fresh, made[name].to_numpy())
        yield found
