"""Sparse matrices as columns, in memory that follows the cells that are not zero.

Where many columns are nearly all zeros, those are pooled into one column of text, such as `12:0.5 873:2`,
and a model reads its cells as it reads words.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.layout import Expected
from autoimb.read.table import Cells

POOLED = re.compile(r"sparse_columns_([01])_to_(\d+)")
_THIN = 0.01
"""A column is thin if it is filled in a smaller share of the rows."""
_MOST_THIN, _MOST_THIN_CELLS = 2000, 50_000_000
"""With more, the thin columns are pooled."""


def pool_of(expected: Expected) -> re.Match[str] | None:
    return next(filter(None, map(POOLED.fullmatch, expected.names)), None)


def numbering(expected: Expected) -> tuple[int, int]:
    """The number of the training table's first column, and how many there were, without the label."""
    if pool := pool_of(expected):
        return int(pool[1]), int(pool[2]) - int(pool[1]) + 1
    return int("column_0" not in expected.names), len(set(expected.names) - {expected.target})


def sparse_columns(
    matrix: Any, expected: Expected, source: str, names: Sequence[str] = (), first: int = 1
) -> dict[str, Cells]:
    """Without `names` they are numbered from `first`. A model gets the columns of its training table."""
    matrix, pool = csr_array(matrix, dtype=float, copy=True), pool_of(expected)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    rows, width = matrix.shape
    if pool and width != numbering(expected)[1]:
        raise InputError(f"The model expects {numbering(expected)[1]:,} columns, but {source} has {width:,}.")
    first = int(pool[1]) if pool else first
    dense = _dense(matrix, expected, names, first)
    limits.check_size(source, rows, width if dense is None else len(dense))
    dense = np.arange(width) if dense is None else dense
    own, row = np.isin(matrix.indices, dense), np.repeat(np.arange(rows), np.diff(matrix.indptr))
    cells = np.zeros((len(dense), rows))
    cells[dense.searchsorted(matrix.indices[own]), row[own]] = matrix.data[own]
    if not names and not pool and len(usual := [n for n in expected.names if n != expected.target]) == width:
        names = usual
    labels = (names[i] if names else f"column_{i + first}" for i in dense)
    found = {label: pa.chunked_array([column]) for label, column in zip(labels, cells, strict=True)}
    if len(dense) < width:
        texts = (
            pa.array(part).cast(pa.string()) for part in (matrix.indices[~own] + first, matrix.data[~own])
        )
        pooled = _by_row(pc.binary_join_element_wise(*texts, ":"), row[~own], rows)
        found[f"sparse_columns_{first}_to_{first + width - 1}"] = pooled
    return found


def as_words(pooled: Cells) -> Cells:
    """Two words per cell: one for its column, and one for that with its sign and its power of two."""
    lists = pc.utf8_split_whitespace(pooled.combine_chunks())
    pairs = pc.extract_regex(
        pc.list_flatten(lists), r"^(?P<column>\d+):(?P<value>-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)$"
    )
    row, pairs = pc.list_parent_indices(lists).filter(pairs.is_valid()).to_numpy(), pairs.drop_null()
    column, values = pairs.field("column"), pairs.field("value").cast(pa.float64()).to_numpy()
    size = pa.array(2 * (np.frexp(values)[1] + 1100) + (values < 0)).cast(pa.string())
    return _by_row(pc.binary_join_element_wise("c", column, " c", column, "v", size, ""), row, len(pooled))


def _dense(matrix: Any, expected: Expected, names: Sequence[str], first: int) -> Any:
    """The columns that stand by themselves, or None if all do."""
    if pool_of(expected):
        numbers = (int(name[7:]) - first for name in expected.names if re.fullmatch(r"column_\d+", name))
        return np.flatnonzero(np.isin(names, expected.names)) if names else np.fromiter(numbers, int)
    filled, counts = np.unique(matrix.indices, return_counts=True)
    dense = filled[counts >= max(2, _THIN * matrix.shape[0])]
    thin = matrix.shape[1] - len(dense)
    return (
        dense
        if not expected.names and (thin > _MOST_THIN or thin * matrix.shape[0] > _MOST_THIN_CELLS)
        else None
    )


def _by_row(words: pa.Array, row: Any, rows: int) -> Cells:
    lists = pa.ListArray.from_arrays(row.searchsorted(np.arange(rows + 1)).astype(np.int32), words)
    return pa.chunked_array([pc.binary_join(lists, " ")])
