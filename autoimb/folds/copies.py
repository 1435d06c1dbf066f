"""Telling copied rows, which must share a fold, from separate cases that happen to be equal."""

from math import prod

import numpy as np
import pandas as pd

from autoimb.arrays import Ints, turns
from autoimb.read.table import FEW
from autoimb.schema.rows import Rows

_MIXED = 0.2  # Set by hand.
"""Copies have one label. If this share of the minority equals mostly rows of another class, it is chance."""


def originals(rows: Rows, y: Ints) -> Ints:
    """A number per row, in order of first appearance, that a row shares with its copies."""
    equal = rows.equal_rows()
    case = pd.factorize(equal * (y.max() + 1) + y)[0]
    alike, minority = np.bincount(case)[case], y != np.bincount(y).argmax()
    mixed = np.mean((np.bincount(equal)[equal] - alike > alike - 1)[minority])
    run = alike.copy()
    # A majority row that occurs far more often than others is a common case, which new rows will repeat.
    natural = ~minority & (alike > FEW * np.median(np.bincount(case)))
    natural |= mixed >= _MIXED or not _varied(rows, equal.max() + 1)
    for c in np.unique(y[natural]):
        # Even so, if each of many different rows occurs a multiple of n times, the rows were copied n times.
        counts = alike[(y == c) & (turns(case) == 0)]
        run[natural & (y == c)] = np.gcd.reduce(counts) if len(counts) >= FEW / 2 else 1
    return np.asarray(pd.factorize(case * len(y) + turns(case) // run)[0])


def _varied(rows: Rows, different: int) -> bool:
    """Whether the columns allow many more rows than the table has different ones."""
    values = [np.unique(column) for column in rows[:: max(1, len(rows) // 5000)].columns]
    continuous = any(len(column) > FEW and np.any(column % 1 > 0) for column in values)
    worded = any(len(set(texts[:5000])) > FEW for texts in rows.texts.T)
    return continuous or worded or (different > 50 and prod(map(len, values)) >= 3 * int(different))
