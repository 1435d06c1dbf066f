"""The largest input that is read."""

from autoimb.errors import InputError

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
