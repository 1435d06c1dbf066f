"""Columns whose values name something: how common each value is, and how much the label leans within it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from autoimb.arrays import Floats, Ints, mixed, remembered
from autoimb.folds.inner import Inner

_PRIOR_ROWS = 20.0
"""A value's rate is drawn toward the table's as if by this many more rows. From 3 to 40 scored alike."""
COUNTED = 30
"""With more values than these, how common each is becomes a feature too."""


@dataclass(frozen=True, eq=False)
class Code:
    columns: list[int]
    """One column, or a pair whose combinations are the values."""
    keys: Ints
    """The training rows' values, as hashes."""
    counts: Ints
    """Per value, its training rows. Empty in time order, where a count says more of when a row came."""
    lifts: Floats
    """Per value and score column: its log-odds less the table's."""

    @classmethod
    def fit(
        cls, columns: list[int], sources: Sequence[Any], truth: Ints, inner: Inner, weight: Floats
    ) -> tuple[Self, Floats]:
        """Also gives each training row the lift that its value has in the rows that it sees."""
        level, keys = pd.factorize(keys_of(columns, sources))
        blocks = inner.sees.shape[1]
        cell = level * blocks + inner.block
        sums = [np.bincount(cell, each, len(keys) * blocks) for each in (weight, *(truth.T * weight))]
        by_block = np.stack(sums, axis=1, dtype=float).reshape(len(keys), blocks, -1)
        whole = by_block.sum(axis=1)
        lifts = _lifts(whole, whole.sum(axis=0)).astype(np.float32)
        code = cls(columns, keys, np.bincount(level).astype(np.int32), lifts)
        seen = inner.sees.astype(float) @ by_block
        return code, _lifts(seen[level, inner.view], seen.sum(axis=0)[inner.view])

    @property
    def is_counted(self) -> bool:
        return len(self.counts) > COUNTED

    def levels(self, sources: Sequence[Any]) -> Ints:
        """Each row's place among the keys, or -1."""
        return np.asarray(_index(self).get_indexer(keys_of(self.columns, sources)))


@remembered
def _index(code: Code) -> pd.Index:
    index = pd.Index(code.keys)
    # The first search builds its hash table, which two threads must not do at once.
    index.get_indexer(code.keys[:1])
    return index


def keys_of(columns: Sequence[int], sources: Sequence[Any]) -> Ints:
    values = (_canonical(sources[i]) for i in columns)
    start: Ints = np.ones(len(sources[columns[0]]), np.uint64)
    # Without its last bits a hash cannot be turned back into an ID.
    return reduce(mixed, (v.view(np.uint64) for v in values), start) >> np.uint64(16)


def _canonical(values: Any) -> Floats:
    """Equal bytes for all gaps, for both zeros, and for a fraction that two parsers round differently."""
    if values.dtype.kind != "f":
        return np.asarray(values, float)
    values = np.fmin(values + 0.0, np.finfo(float).max)
    fractions = values != np.floor(values)
    values[fractions] = values[fractions].astype(np.float32)
    return np.asarray(values)


def _lifts(totals: Floats, overall: Floats) -> Floats:
    """The last axis of each has the rows, and then their hits per score column."""
    rows = totals[..., :1]
    hits = totals[..., 1:]
    usual = (overall[..., 1:] + 0.5) / (overall[..., :1] + 1)
    # Rounded, so that a value without rows gets exactly 0, which scaling cannot blow up.
    return np.round(logit((hits + _PRIOR_ROWS * usual) / (rows + _PRIOR_ROWS)) - logit(usual), 9)
