"""Tables for the terminal."""

from collections.abc import Iterator

from rich.cells import cell_len

from autoimb.read.spelling import printable


def aligned(lines: list[list[str]], left: int = 1) -> Iterator[str]:
    """So many columns are set to the left, and the others to the right."""
    lines = [list(map(printable, line)) for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            cell + gap if i < left else gap + cell
            for i, (cell, gap) in enumerate(zip(line, gaps, strict=True))
        )
        yield f"  {'  '.join(cells)}".rstrip()
