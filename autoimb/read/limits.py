"""The largest input that is read."""

import pyarrow as pa
import pyarrow.compute as pc

from autoimb.errors import InputError
from autoimb.read.spelling import shown
from autoimb.read.table import Table

MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
MAX_CELL_LENGTH = 100_000
MAX_LINE_LENGTH = 10_000_000
MAX_BLANK_LINES = 2_000_000
"""In a row. A whole empty sheet, saved as CSV, has half as many."""
MAX_UNPACKED_BYTES = 2**30
MAX_PACKING_RATIO = 100
"""Beyond MAX_UNPACKED_BYTES, a file may unpack to only so many times its size. Tables seldom reach 20."""
MAX_JSON_BYTES = 2**28
"""Of JSON that must be parsed in one go, which takes about ten times as much memory."""


def check_size(name: str, rows: int = 0, columns: int = 0) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns and the limit is {MAX_COLUMNS:,}; keep fewer.")
    if rows > MAX_ROWS:
        raise InputError(f"{name} is past the limit of {MAX_ROWS:,} rows; use a sample of them.")
    if rows * columns > MAX_CELLS:
        raise InputError(f"{name} is past the limit of {MAX_CELLS:,} cells; keep fewer rows or columns.")


def check_unpacked(name: str, unpacked: int, packed: int = 0) -> None:
    most = max(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * packed)
    if unpacked > most:
        raise InputError(
            f"{name} is past the limit of {most / 2**30:.3g} GiB unpacked; if it really is a table that "
            "large, give it as a plain CSV file."
        )


def check_line(name: str, length: int) -> None:
    if length > MAX_LINE_LENGTH:
        raise InputError(f"A line of {name} is past the limit of {MAX_LINE_LENGTH:,} characters.")


def check_blank_lines(name: str, count: int) -> None:
    if count > MAX_BLANK_LINES:
        raise InputError(f"{name} is past the limit of {MAX_BLANK_LINES:,} blank lines in a row.")


def check_json_value(name: str, length: int) -> None:
    if length > MAX_JSON_BYTES:
        raise InputError(
            f"One JSON value in {name} is past the limit of {MAX_JSON_BYTES // 2**20} MiB; "
            "save the table as JSON Lines, or as a list of objects."
        )


def check_cells(table: Table, column: int) -> None:
    cells = table.columns[column]
    # Bytes are quicker to count than characters, and never fewer.
    if cells.type != pa.string() or (pc.max(pc.binary_length(cells)).as_py() or 0) <= MAX_CELL_LENGTH:
        return
    row = pc.index(pc.greater(pc.utf8_length(cells), MAX_CELL_LENGTH), True).as_py()
    if row >= 0:
        raise InputError(
            f"The cell of {shown(table.names[column])} on {table.place(row)} of {table.name} is past the "
            f"limit of {MAX_CELL_LENGTH:,} characters; shorten it, or leave the column out of the table."
        )
