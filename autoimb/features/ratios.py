"""Ratios of columns that nearly agree. A tree needs many splits to see that one has outrun the other."""

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, thinned

_ROWS, _COLUMNS, _TRIED = 2000, 100, 200
"""Rows per class, columns and pairs that are looked at. They bound the time only."""
_ALIKE, _GAIN, _MOST = 0.7, 2.0, 20
"""A pair's least rank correlation, its least gain in `_telling`, and how many pairs are kept."""
_CONTINUOUS = 30


def ratio(a: Floats, b: Floats) -> Floats:
    """From -1 to 1. For positive numbers it rises with a / b."""
    size = np.abs(a) / 2 + np.abs(b) / 2
    return np.asarray((a / 2 - b / 2) / np.where(size == 0, 1, size))


def telling_ratios(numbers: Floats, rare: Floats) -> list[list[int]]:
    """The pairs of columns whose ratio tells more than either of them does."""
    rows, _ = thinned(rare.astype(int), np.ones(len(rare)), _ROWS)
    X, y = numbers[rows], rare[rows]
    varied = np.flatnonzero((np.diff(np.sort(X, axis=0), axis=0) > 0).sum(axis=0) > _CONTINUOUS)[:_COLUMNS]
    if len(varied) < 2:
        return []
    X = X[:, varied]
    likeness = np.triu(np.corrcoef(pd.DataFrame(X).rank(pct=True).fillna(0.5).to_numpy().T), 1)
    pairs = [divmod(int(i), len(varied)) for i in np.argsort(-likeness, axis=None)[:_TRIED]]
    pairs = [pair for pair in pairs if likeness[pair] > _ALIKE]
    alone = {i: _telling(X[:, i], y) for i in set().union(*pairs)}
    gains = {(a, b): _telling(ratio(X[:, a], X[:, b]), y) - max(alone[a], alone[b]) for a, b in pairs}
    best = sorted(gains, key=lambda pair: -gains[pair])[:_MOST]
    return [varied[list(pair)].tolist() for pair in best if gains[pair] > _GAIN]


def _telling(values: Floats, y: Floats) -> float:
    """The root of chi-squared between the label and the values' deciles."""
    cuts = np.sort(values)[len(y) * np.arange(1, 10) // 10]
    level = cuts.searchsorted(values) + cuts.searchsorted(values, "right")
    excess = np.bincount(level, y - y.mean())
    return float(np.sqrt(np.sum(excess**2 / np.maximum(np.bincount(level), 1)) / y.var()))
