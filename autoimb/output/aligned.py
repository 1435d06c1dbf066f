"""Tables for the terminal."""

from collections.abc import Iterator

from rich.cells import cell_len

from autoimb.read.spelling import printable


def aligned(lines: list[list[str]], left: int = 1) -> Iterator[str]:
    """The first `left` columns are aligned left, and the others right."""
    lines = [list(map(printable, line)) for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for column, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if column < left else padding + cell)
        yield f"  {'  '.join(cells)}".rstrip()
