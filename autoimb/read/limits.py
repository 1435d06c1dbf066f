"""The largest input that is read."""

from autoimb.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
MAX_CELL_LENGTH = 100_000
MAX_LINE_LENGTH = 10_000_000
MAX_WORKBOOK_BYTES = 2**30
"""Of an xlsx file, once unpacked."""


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns and the limit is {MAX_COLUMNS:,}; keep fewer.")
    if rows > MAX_ROWS:
        raise InputError(f"{name} is past the limit of {MAX_ROWS:,} rows; use a sample of them.")
    if rows * columns > MAX_CELLS:
        raise InputError(f"{name} is past the limit of {MAX_CELLS:,} cells; keep fewer rows or columns.")
