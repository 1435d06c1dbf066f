"""libsvm files: a label, and then index:value for each cell that is not zero."""

import io
import re

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from autoimb.errors import InputError
from autoimb.read.layout import Expected
from autoimb.read.sparse import numbering, sparse_columns
from autoimb.read.table import Table

_LABEL = "label"
_ROW = re.compile(r"\s*[-+]?[\d.]+(\s+qid:\d+)?((?:\s+\d+:[^\s:,;]+)*+)\s*")


def begins(text: str) -> bool:
    lines = (line.partition("#")[0] for line in text.split("\n", 20)[:20])
    rows = [_ROW.fullmatch(line) for line in lines if line.strip()]
    return all(rows) and any(row and row[2] for row in rows)


def read(text: str, name: str, expected: Expected) -> Table:
    """Indices count from 1, unless a 0 is among them or was in the training table."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} starts like a libsvm file but is not one ({error}); mend it.") from None
    first, width = numbering(expected) if expected.names else (int(X.indices.all()), 0)
    width = width or X.shape[1] - first
    if X.nnz and X.indices.min() < first:
        raise InputError(f"{name} counts its columns from 0, but the model's table counted from 1.")
    # An index that the model's table did not have is like an extra column.
    kept, row = X.indices < first + width, np.repeat(np.arange(len(y)), np.diff(X.indptr))
    matrix = csr_array((X.data[kept], (row[kept], X.indices[kept] - first)), (len(y), width))
    target = expected.target or _LABEL
    columns = {target: pa.chunked_array([y])} | sparse_columns(matrix, expected, name, first=first)
    cells, lines = tuple(columns.values()), np.arange(1, len(y) + 1)
    return Table(tuple(columns), cells, lines, name, "libsvm", decimal=".", outputs=(target,))
