"""Columns that nearly give the label away, and so were probably filled in after the outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtrc

from autoimb.arrays import Floats, Ints, Mask
from autoimb.read.table import FEW
from autoimb.schema.rows import Rows

_MIN_PURITY = 0.98  # Set by hand, to allow for a few mistyped labels.
_MAX_CHANCE = 1e-6
"""A mark counts only if rows drawn at random would match the class so well less often than this."""
_MAX_RARE_SHARE = 0.2
# How much of a class a pure mark must cover. Honest signs often settle a part of a common class, but seldom
# of a rare one.
_MIN_RECALL_OF_RARE = 0.05
_MIN_RECALL_OF_COMMON = 0.5
# A mark that so much of a class has, and so many times as often as other rows, need not be pure: a few false
# alarms among many other rows outnumber the mistakes that purity allows a rare class.
_MIN_HITS = 10
_MIN_RECALL = 0.5
_MIN_LIKELIHOOD_RATIO = 50


@dataclass(frozen=True, kw_only=True)
class Giveaway:
    column: int
    """Its place in `rows.names.all`."""
    label: int
    """The class that it gives away."""
    marked: int
    """How many rows it marks."""
    hits: int
    """How many of those are of the class."""


def giveaways(rows: Rows, y: Ints) -> Iterator[Giveaway]:
    """At most one for each column. Of a text, only whether it is filled in can tell."""
    classes = {label: y == label for label in range(1, y.max() + 1)}
    filled_in = (rows.texts != "").astype(int)
    for column, view in enumerate([*rows.columns, *filled_in.T]):
        # The many passes are faster over a contiguous copy.
        values = view.copy()
        for label, in_class in classes.items():
            marked = next(_leaking_marks(values, in_class), None)
            if marked is not None:
                hits = int(np.sum(marked & in_class))
                yield Giveaway(column=column, label=label, marked=int(marked.sum()), hits=hits)
                break


def _leaking_marks(values: Any, in_class: Mask) -> Iterator[Mask]:
    """Sets of rows that the column singles out, and that give the class away."""
    if values.dtype.kind == "f":
        return _marks_of_numbers(values, in_class)
    return _marks_of_categories(values, in_class)


def _marks_of_numbers(values: Floats, in_class: Mask) -> Iterator[Mask]:
    missing = np.isnan(values)
    for marked in (missing, ~missing):
        if _gives_away(marked, in_class):
            yield marked
    inside = values[in_class & ~missing]
    outside = values[~in_class & ~missing]
    if not len(inside) or not len(outside):
        return
    # Such as a refund, which is 0 in all other rows.
    usual = np.median(outside[:1001])
    unusual = (values != usual) & ~missing
    if _gives_away(unusual, in_class):
        yield unusual
    # A threshold must be pure and catch nearly the whole class: honest measurements come close to that.
    if len(inside) > in_class.sum() / 2:
        low, high = np.quantile(inside, [1 - _MIN_PURITY, _MIN_PURITY], method="nearest")
        for marked in (values >= low, values <= high):
            if _is_pure(marked, in_class):
                yield marked


def _marks_of_categories(codes: Ints, in_class: Mask) -> Iterator[Mask]:
    counts = np.bincount(codes)
    hits = np.bincount(codes, weights=in_class)
    beyond_chance = in_class.mean() ** hits < 1e-3 / len(counts)
    # Of many codes that raise the risk, some are pure by luck. So these are judged together.
    purity = _MIN_PURITY if len(counts) <= FEW else 0.5
    is_risky = beyond_chance & (hits >= purity * counts)
    risky = is_risky[codes]
    if _is_pure(risky, in_class):
        yield risky
    unusual = codes != np.argmax(counts - hits)
    if _gives_away(unusual, in_class):
        yield unusual
    usual_in_class = codes == np.argmax(hits)
    if _follows_class(usual_in_class, in_class):
        yield usual_in_class


def _gives_away(marked: Mask, in_class: Mask) -> bool:
    return _is_pure(marked, in_class) or _follows_class(marked, in_class)


def _is_pure(marked: Mask, in_class: Mask) -> bool:
    """Whether nearly all marked rows are of the class, and they are enough of it to matter."""
    hits = np.count_nonzero(marked & in_class)
    size = np.count_nonzero(in_class)
    share = size / len(in_class)
    min_recall = _MIN_RECALL_OF_RARE if share <= _MAX_RARE_SHARE else _MIN_RECALL_OF_COMMON
    if hits < min_recall * size or hits < _MIN_PURITY * np.count_nonzero(marked):
        return False
    return bool(share**hits < _MAX_CHANCE)


def _follows_class(marked: Mask, in_class: Mask) -> bool:
    """Whether most of the class has the mark, and hardly any other row."""
    hits = np.count_nonzero(marked & in_class)
    size = np.count_nonzero(in_class)
    if hits < max(_MIN_HITS, _MIN_RECALL * size):
        return False
    false_alarms = np.count_nonzero(marked) - hits
    others = len(in_class) - size
    if hits / size < _MIN_LIKELIHOOD_RATIO * (false_alarms + 1) / (others + 1):
        return False
    chance = bdtrc(hits - 1, hits + false_alarms, size / len(in_class))
    return bool(chance < _MAX_CHANCE)
