"""Columns that nearly give the label away, and so were probably filled in after the outcome."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from autoimb.arrays import Floats, Ints, Mask
from autoimb.read.table import FEW
from autoimb.schema.rows import Rows

_PURITY = 0.98  # Set by hand, to allow for a few mistyped labels.
_CHANCE = 1e-6
"""A sign counts only if rows drawn at random would all be of the class less often than this."""
_LEAST_HITS = 10
_RECALL = 0.5
_LIKELIHOOD_RATIO = 50
"""A mark that so much of a class has, and so many times as often as other rows, need not be pure: a few
false alarms among many other rows outnumber the mistakes that purity allows a rare class."""

Giveaway = tuple[int, int, int, int]
"""A column's index, a class, the rows that the column marks, and those of them that are of the class."""


def giveaways(rows: Rows, y: Ints) -> Iterator[Giveaway]:
    """Among `rows.columns` and then the texts. Of a text, only whether it is filled in can tell."""
    classes = {code: y == code for code in range(1, y.max() + 1)}
    for index, column in enumerate([*rows.columns, *(rows.texts != "").astype(int).T]):
        values = column.copy()
        signs = _number_signs if values.dtype.kind == "f" else _category_signs
        found = ((code, marked) for code, own in classes.items() for marked in signs(values, own))
        for code, marked in found:
            yield index, code, int(marked.sum()), int(np.sum(marked & classes[code]))
            break


def _is_pure(marked: Mask, own: Mask) -> bool:
    hits = np.count_nonzero(marked & own)
    size = np.count_nonzero(own)
    share = size / len(own)
    # Honest signs often settle a part of a common class, but seldom of a rare one.
    enough = (0.05 if share <= 0.2 else 0.5) * size
    return bool(hits >= max(enough, _PURITY * np.count_nonzero(marked)) and share**hits < _CHANCE)


def _follows_class(marked: Mask, own: Mask) -> bool:
    """Whether most of the class has the mark, and hardly any other row."""
    hits = np.count_nonzero(marked & own)
    size = np.count_nonzero(own)
    if hits < max(_LEAST_HITS, _RECALL * size):
        return False
    false_alarms = np.count_nonzero(marked) - hits
    if hits / size < _LIKELIHOOD_RATIO * (false_alarms + 1) / (len(own) - size + 1):
        return False
    return bool(bdtrc(hits - 1, hits + false_alarms, size / len(own)) < _CHANCE)


def _telling(marks: list[Mask], own: Mask) -> Iterator[Mask]:
    return (marked for marked in marks if _is_pure(marked, own) or _follows_class(marked, own))


def _number_signs(values: Floats, own: Mask) -> Iterator[Mask]:
    missing = np.isnan(values)
    yield from _telling([missing, ~missing], own)
    inside = values[own & ~missing]
    outside = values[~own & ~missing]
    if len(inside) and len(outside):
        yield from _telling([(values != np.median(outside[:1001])) & ~missing], own)
        # A threshold must be pure and catch nearly the whole class: honest measurements come close to that.
        if len(inside) > own.sum() / 2:
            low, high = np.quantile(inside, [1 - _PURITY, _PURITY], method="nearest")
            yield from (marked for marked in (values >= low, values <= high) if _is_pure(marked, own))


def _category_signs(codes: Ints, own: Mask) -> Iterator[Mask]:
    counts = np.bincount(codes)
    hits = np.bincount(codes, weights=own)
    beyond_chance = own.mean() ** hits < 1e-3 / len(counts)
    # Of many codes that raise the risk, some are pure by luck. So these are judged together.
    purity = _PURITY if len(counts) <= FEW else 0.5
    if _is_pure(marked := (beyond_chance & (hits >= purity * counts))[codes], own):
        yield marked
    yield from _telling([codes != np.argmax(counts - hits)], own)
    if _follows_class(marked := codes == np.argmax(hits), own):
        yield marked
