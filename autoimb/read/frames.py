"""Any source of the command line as a DataFrame."""

from collections.abc import Sequence
from functools import partial
from os import PathLike

import pandas as pd
import pyarrow as pa

from autoimb.read.inferring import inferred, without_empty
from autoimb.read.inputs import Input
from autoimb.read.layout import Dialect
from autoimb.read.table import Cells, Table
from autoimb.read.typed import as_pandas
from autoimb.threads import mapped

_FEW_ROWS = 10_000
"""So few get their types without threads."""


def read_frame(
    source: str | PathLike[str] | Sequence[str | PathLike[str]],
    query: str | None = None,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """A file, a folder, a list of those, `-` for standard input, or the rows of `query` at a database URL.

    It is read as the commands read it, and the keywords are their options.
    """
    places = [source] if isinstance(source, str | PathLike) else source
    dialect = Dialect(sep=sep, decimal=decimal, encoding=encoding, header=header, sheet=sheet)
    table = Input.of(*places, query=query, dialect=dialect).table()
    columns = list(mapped(partial(_typed, table), range(len(table.names)), len(table) > _FEW_ROWS))
    frame = as_pandas(pa.table(columns, table.names))
    return frame if table.named else frame.set_axis(range(len(columns)), axis=1)


def _typed(table: Table, column: int) -> Cells:
    cells = table.columns[column]
    declared = table.declared.get(table.names[column])
    if declared == "categorical":
        return cells.dictionary_encode()
    if cells.type != pa.string() or (table.typed and declared != "number"):
        return cells
    return without_empty(cells) if declared == "string" else inferred(cells, table.decimal)
