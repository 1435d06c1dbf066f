"""libsvm files: a label, and then index:value for each cell that is not zero."""

import io
import re

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from autoimb.errors import InputError
from autoimb.read.layout import Expected
from autoimb.read.sparse import row_of_each_value, sparse_columns, training_numbering
from autoimb.read.table import Table

_LABEL = "label"
_ROW = re.compile(r"\s*[-+]?[\d.]+(\s+qid:\d+)?(?P<cells>(?:\s+\d+:[^\s:,;]+)*+)\s*")
_LINES_EXAMINED = 20


def begins(text: str) -> bool:
    """Whether the first lines are all rows of libsvm, and more than a column of labels."""
    first_lines = text.split("\n", _LINES_EXAMINED)[:_LINES_EXAMINED]
    without_comments = (line.partition("#")[0] for line in first_lines)
    rows = [_ROW.fullmatch(line) for line in without_comments if line.strip()]
    return all(rows) and any(row and row["cells"] for row in rows)


def read(text: str, name: str, expected: Expected) -> Table:
    """Indices count from 1, unless a 0 is among them or was in the training table."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} starts like a libsvm file but is not one ({error}); mend it.") from None

    if expected.names:
        first, width = training_numbering(expected)
    else:
        first = 0 if 0 in X.indices else 1
        width = 0
    width = width or X.shape[1] - first
    if X.nnz and X.indices.min() < first:
        raise InputError(f"{name} counts its columns from 0, but the model's table counted from 1.")

    # An index that the model's table did not have is like an extra column.
    kept = X.indices < first + width
    coordinates = (row_of_each_value(X)[kept], X.indices[kept] - first)
    matrix = csr_array((X.data[kept], coordinates), shape=(len(y), width))
    target = expected.target or _LABEL
    columns = {target: pa.chunked_array([y])} | sparse_columns(matrix, expected, name, first=first)
    return Table(
        names=tuple(columns),
        columns=tuple(columns.values()),
        lines=np.arange(1, len(y) + 1),
        name=name,
        detected="libsvm",
        decimal=".",
        outputs=(target,),
    )
