"""Telling copied rows, which must share a fold, from separate cases that happen to be equal."""

from math import prod

import numpy as np
import pandas as pd

from autoimb.arrays import Ints, Mask, cumcount
from autoimb.folds.policy import SplitPolicy
from autoimb.read.table import FEW
from autoimb.schema.rows import Rows

_INSPECTED_ROWS = 5000
_MIN_DIFFERENT_ROWS = 50
_POSSIBLE_PER_DIFFERENT_ROW = 3


def originals(rows: Rows, y: Ints, policy: SplitPolicy = SplitPolicy()) -> Ints:
    """A number per row, in order of first appearance, that a row shares with its copies."""
    equal = rows.equal_rows()
    # The rows of a case are equal, and have the same label too.
    case = pd.factorize(equal * (y.max() + 1) + y)[0]
    occurrences = np.bincount(case)[case]
    turn = cumcount(case)
    by_chance = _equal_by_chance(rows, y, equal, case, policy)

    unit_size = occurrences.copy()
    for c in np.unique(y[by_chance]):
        # Even so, if each of many different rows occurs a multiple of n times, the rows were copied n times.
        counts = occurrences[(y == c) & (turn == 0)]
        unit_size[by_chance & (y == c)] = np.gcd.reduce(counts) if len(counts) >= FEW / 2 else 1
    return np.asarray(pd.factorize(case * len(y) + turn // unit_size)[0])


def _equal_by_chance(rows: Rows, y: Ints, equal: Ints, case: Ints, policy: SplitPolicy) -> Mask:
    """The rows whose equals are separate cases, and not copies."""
    case_sizes = np.bincount(case)
    occurrences = case_sizes[case]
    minority = y != np.bincount(y).argmax()
    agreeing = occurrences - 1
    conflicting = np.bincount(equal)[equal] - occurrences
    conflicting_share = np.mean((conflicting > agreeing)[minority])
    if conflicting_share >= policy.max_conflicting_share or not _varied(rows, int(equal.max()) + 1):
        return np.ones(len(y), bool)
    # A majority row that occurs far more often than others is a common case, which new rows will repeat.
    return np.asarray(~minority & (occurrences > FEW * np.median(case_sizes)))


def _varied(rows: Rows, different_rows: int) -> bool:
    """Whether the columns allow many more rows than the table has different ones."""
    sample = rows[:: max(1, len(rows) // _INSPECTED_ROWS)]
    values = [np.unique(column) for column in sample.columns]
    continuous = any(len(column) > FEW and np.any(column % 1 > 0) for column in values)
    worded = any(len(set(texts[:_INSPECTED_ROWS])) > FEW for texts in rows.texts.T)
    if continuous or worded:
        return True
    if different_rows <= _MIN_DIFFERENT_ROWS:
        return False
    return prod(len(column) for column in values) >= _POSSIBLE_PER_DIFFERENT_ROW * different_rows
