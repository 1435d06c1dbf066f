"""Columns that nearly give the label away, and so were probably filled in after the outcome."""

from collections.abc import Iterator

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.schema.rows import Rows

_PURITY = 0.98  # Set by hand, to allow for a few mistyped labels.
_CHANCE = 1e-6
"""A sign counts only if rows drawn at random would all be of the class less often than this."""


def giveaways(rows: Rows, y: Ints) -> Iterator[tuple[int, int, int, int]]:
    """Per such column: its index, a class, the rows it marks, those of the class."""
    classes = [(code, y == code) for code in range(1, y.max() + 1)]
    for index, column in enumerate(rows.columns):
        values = column.copy()
        signs = _number_signs if values.dtype.kind == "f" else _category_signs
        found = ((c, rows, own) for c, own in classes for rows in signs(values, own) if _tells(rows, own))
        for code, marked, own in found:
            yield index, code, int(marked.sum()), int(np.sum(marked & own))
            break


def _tells(marked: Mask, own: Mask) -> bool:
    hits, size = np.count_nonzero(marked & own), np.count_nonzero(own)
    share = size / len(own)
    # Honest signs often settle a part of a common class, but seldom of a rare one.
    enough = (0.05 if share <= 0.2 else 0.5) * size
    return bool(hits >= max(enough, _PURITY * np.count_nonzero(marked)) and share**hits < _CHANCE)


def _number_signs(values: Floats, own: Mask) -> Iterator[Mask]:
    missing = np.isnan(values)
    yield missing
    yield ~missing
    inside, outside = values[own & ~missing], values[~own & ~missing]
    if len(inside) and len(outside):
        yield (values != np.median(outside[:1001])) & ~missing
        # A threshold must catch nearly the whole class: the far tail of an honest measurement is pure too.
        if len(inside) > own.sum() / 2:
            low, high = np.quantile(inside, [1 - _PURITY, _PURITY], method="nearest")
            yield values >= low
            yield values <= high


def _category_signs(codes: Ints, own: Mask) -> Iterator[Mask]:
    counts, hits = np.bincount(codes), np.bincount(codes, weights=own)
    pure = hits >= _PURITY * counts
    yield (pure & (own.mean() ** hits < 1e-3 / len(counts)))[codes]
    yield codes != np.argmax(counts - hits)
