"""Short forms of `Input`, for one file or one text."""

import io
from collections.abc import Iterator
from pathlib import Path

from autoimb.read.delimited import read_stream
from autoimb.read.inputs import Input, for_model
from autoimb.read.layout import Dialect, Expected
from autoimb.read.table import Table


def read_table(path: str | Path, dialect: Dialect = Dialect(), expected: Expected = Expected()) -> Table:
    return Input.of(path, dialect=dialect).table(expected)


def read_parts(source: str | Path | io.StringIO, dialect: Dialect, expected: Expected) -> Iterator[Table]:
    if isinstance(source, io.StringIO):
        return for_model(read_stream(source, "the request", dialect, expected), dialect, expected)
    return Input.of(source, dialect=dialect).parts(expected)
