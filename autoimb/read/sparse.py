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

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.layout import Expected
from autoimb.read.table import Cells

POOLED = re.compile(r"sparse_columns_(?P<first>[01])_to_(?P<last>\d+)")
"""The name of the column that holds the pooled ones."""
_THIN_SHARE = 0.01
"""A column is thin if it is filled in a smaller share of the rows."""
# With more than either of these, the thin columns are pooled.
_MAX_THIN_COLUMNS = 2000
_MAX_THIN_CELLS = 50_000_000
_POOLED_CELL = r"^(?P<column>\d+):(?P<value>-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)$"
_EXPONENT_OFFSET = 1100
"""Makes the exponent of every float positive, since a minus sign would cut a word in two."""


def pool_of(expected: Expected) -> re.Match[str] | None:
    """The name of the training table's pooled column, if it had one."""
    for name in expected.names:
        if found := POOLED.fullmatch(name):
            return found
    return None


def training_numbering(expected: Expected) -> tuple[int, int]:
    """The number of the training table's first column, and how many there were, without the label."""
    if pool := pool_of(expected):
        first = int(pool["first"])
        return first, int(pool["last"]) - first + 1
    first = 0 if "column_0" in expected.names else 1
    return first, len(set(expected.names) - {expected.target})


def row_of_each_value(matrix: csr_array) -> Ints:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def sparse_columns(
    matrix: Any, expected: Expected, source: str, *, names: Sequence[str] = (), first: int = 1
) -> dict[str, Cells]:
    """Without `names` they are numbered from `first`. A model gets the columns of its training table."""
    matrix = csr_array(matrix, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    rows, width = matrix.shape

    dense = None
    if pool_of(expected):
        first, training_width = training_numbering(expected)
        if width != training_width:
            raise InputError(f"The model expects {training_width:,} columns, but {source} has {width:,}.")
        dense = _dense_in_training(expected, names, first)
    elif expected.names:
        training_names = [name for name in expected.names if name != expected.target]
        if not names and len(training_names) == width:
            names = training_names
    else:
        dense = _dense_if_pooling(matrix)
    # The check comes first, since even the positions of too many columns may not fit in memory.
    limits.check_size(source, rows, width if dense is None else len(dense))
    if dense is None:
        dense = np.arange(width)

    value_rows = row_of_each_value(matrix)
    in_dense = np.isin(matrix.indices, dense)
    values = np.zeros((len(dense), rows))
    values[dense.searchsorted(matrix.indices[in_dense]), value_rows[in_dense]] = matrix.data[in_dense]
    columns = {}
    for position, column in zip(dense, values, strict=True):
        name = names[position] if names else f"column_{position + first}"
        columns[name] = pa.chunked_array([column])

    if len(dense) < width:
        in_pool = ~in_dense
        pairs = pc.binary_join_element_wise(
            _as_strings(matrix.indices[in_pool] + first), _as_strings(matrix.data[in_pool]), ":"
        )
        pooled_name = f"sparse_columns_{first}_to_{first + width - 1}"
        columns[pooled_name] = _joined_by_row(pairs, value_rows[in_pool], rows)
    return columns


def as_words(pooled: Cells) -> Cells:
    """Two words per cell: one for its column, and one for that with its sign and its power of two."""
    lists = pc.utf8_split_whitespace(pooled.combine_chunks())
    pairs = pc.extract_regex(pc.list_flatten(lists), _POOLED_CELL)
    pair_rows = pc.list_parent_indices(lists).filter(pairs.is_valid()).to_numpy()
    pairs = pairs.drop_null()
    column = pairs.field("column")
    values = pairs.field("value").cast(pa.float64()).to_numpy()

    # One number tells both: it is even for a positive value, and odd for a negative one.
    _, exponents = np.frexp(values)
    sizes = 2 * (exponents + _EXPONENT_OFFSET)
    sizes[values < 0] += 1
    words = pc.binary_join_element_wise("c", column, " c", column, "v", _as_strings(sizes), "")
    return _joined_by_row(words, pair_rows, len(pooled))


def _dense_in_training(expected: Expected, names: Sequence[str], first: int) -> Ints:
    """The positions of the columns that the training table kept out of its pool."""
    if names:
        return np.flatnonzero(np.isin(names, expected.names))
    numbered = (re.fullmatch(r"column_(\d+)", name) for name in expected.names)
    return np.array([int(found[1]) - first for found in numbered if found], int)


def _dense_if_pooling(matrix: csr_array) -> Ints | None:
    """The positions of the columns that are not thin. None if the thin ones are too few to be pooled."""
    rows, width = matrix.shape
    filled, counts = np.unique(matrix.indices, return_counts=True)
    dense: Ints = filled[counts >= max(2, _THIN_SHARE * rows)]
    thin_count = width - len(dense)
    if thin_count > _MAX_THIN_COLUMNS or thin_count * rows > _MAX_THIN_CELLS:
        return dense
    return None


def _as_strings(numbers: Any) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def _joined_by_row(words: pa.Array, word_rows: Ints, rows: int) -> Cells:
    """One cell per row, with spaces between its words. `word_rows` must be sorted."""
    starts = word_rows.searchsorted(np.arange(rows + 1)).astype(np.int32)
    return pa.chunked_array([pc.binary_join(pa.ListArray.from_arrays(starts, words), " ")])
