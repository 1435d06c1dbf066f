"""Resampling a frame that has text, dates or gaps, into a frame of the same types."""

from dataclasses import replace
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
from autoimb.resampling.rows import Resampled
from autoimb.resampling.table import Resampling
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles


def resample_frame(
    X: Any, frame: pd.DataFrame, y: Ints, method: Sampler, params: Params, seed: int
) -> tuple[Resampled, pd.DataFrame]:
    """As `autoimb resample` does it. `frame` is X in pandas. It also gives the new rows, in X's columns."""
    table = table_from(X)
    dataset = make_dataset(table, Roles(y, scored=False, fewest=1), plain_array=not is_frame(X))
    resampling = Resampling(dataset, method, params, seed)

    # The dataset may lack some of the frame's rows, and numbers the classes in its own way.
    kept = np.zeros(len(y), bool)
    kept[dataset.places] = resampling.resampled.kept
    new = resampling.resampled.new.among(dataset.places)
    new = replace(new, y=np.array(dataset.labels.classes)[new.y])
    resampled = Resampled(kept, new)
    if new.is_copy.all():
        return resampled, frame.iloc[new.copied]

    made = resampling.new_cells(table)
    columns = []
    for place, name in enumerate(table.names):
        columns.append(_typed_like(frame.iloc[:, place], table, place, made[name]))
    return resampled, pd.concat(columns, axis=1).set_axis(frame.columns, axis=1)


def _typed_like(own: pd.Series, table: Table, place: int, made: Cells) -> pd.Series:
    """New cells of the table's column at `place`, in the type that it has as `own` in the frame."""
    # A cell that the table has too is taken from the frame, with its type. The others start as gaps.
    known_cells = as_cells(table, table.names[place]).combine_chunks()
    same_row = pc.index_in(made, value_set=known_cells).fill_null(-1).to_numpy()
    taken = own.reset_index(drop=True).reindex(same_row).reset_index(drop=True)
    texts = made.to_numpy()
    is_fresh = (same_row < 0) & (texts != "")
    if not is_fresh.any():
        return taken
    if not is_numeric(table.columns[place]):
        return taken.astype(object).mask(is_fresh, texts)
    numbers = pd.Series(read_numbers(made, table.decimal)[0])
    if numbers.hasnans and not own.hasnans:
        # The column's type may be unable to hold a gap.
        return numbers
    return numbers.astype(own.dtype)
