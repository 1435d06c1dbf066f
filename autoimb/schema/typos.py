"""The few cells of a training column of dates that were no date. A model holds them only as hashes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Ints, Mask
from autoimb.read.table import Table, distinct
from autoimb.schema.categories import hashed
from autoimb.schema.dates import read_dates


def typo_hashes(column: Table, typos: Mask) -> tuple[int, ...]:
    texts = pc.unique(column.text(0).filter(typos))
    return tuple(np.unique(_hashes(texts)).tolist())


def without_typos(column: Table, hashes: Sequence[int]) -> Table:
    """With those cells emptied. Any other that is no date stays, for the caller to refuse."""
    cells = column.columns[0]
    texts, rows = distinct(cells)
    is_typo = read_dates(pa.chunked_array([texts])).bad
    is_typo[is_typo] = np.isin(_hashes(texts.filter(is_typo)), hashes)
    return replace(column, columns=(pc.if_else(is_typo[rows], None, cells),))


def _hashes(texts: pa.Array) -> Ints:
    # A new table may spell the column's name otherwise, so that is no part of the hash.
    return hashed("", texts.to_pylist())[:, 1]
