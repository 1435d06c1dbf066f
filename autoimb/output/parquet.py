"""Writing Parquet, with one type for each column however its parts differ."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet

from autoimb.read.casting import CommonType, converted
from autoimb.read.inferring import inferred, without_empty
from autoimb.read.spool import Spool
from autoimb.read.table import Cells, Table

_GROUP_BYTES = 2**25
"""Parts are gathered to about this size, since small row groups are slow to read."""


def write_parquet(file: IO[bytes], parts: Iterable[Table], keep_text: Collection[str] = ()) -> None:
    """The cells of a text file become numbers, truth values and dates where whole columns are.

    The last part may yet change a column's type, so the parts wait in a temporary file.
    """
    types: dict[str, CommonType] = defaultdict(CommonType)

    def typed(part: Table, column: int) -> Cells:
        cells = part.columns[column]
        if part.typed or cells.type != pa.string():
            return cells
        return without_empty(cells) if part.names[column] in keep_text else inferred(cells, part.decimal)

    def noted() -> Iterator[Table]:
        for part in parts:
            for column, name in enumerate(part.names):
                types[name].add(typed(part, column))
            yield part

    spooled = Spool(noted())
    schema = pa.schema({name: common.type() for name, common in types.items()})

    def in_schema(part: Table) -> pa.Table:
        columns = []
        for column, kind in enumerate(schema.types):
            # Where a column stays text, its cells stay as they were written.
            is_text = kind == part.columns[column].type == pa.string()
            cells = without_empty(part.columns[column]) if is_text else typed(part, column)
            columns.append(converted(cells, kind, "."))
        return pa.table(columns, schema=schema)

    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for group in _gathered(map(in_schema, spooled)):
            writer.write_table(group)


def _gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting = []
    size = 0
    for table in tables:
        waiting.append(table)
        size += table.nbytes
        if size >= _GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting = []
            size = 0
    if waiting:
        yield pa.concat_tables(waiting)
