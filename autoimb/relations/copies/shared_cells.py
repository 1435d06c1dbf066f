"""Finding the columns that are constant for each customer, in a table that does not name its customers."""

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.relations.copies.cells import spread_out

_PROBES = 64
_OFTEN = 0.6
"""How much of the way from chance to always a column must agree between rows and their likest partners."""
_ALWAYS = 0.97
_ROOM = 20
"""The columns must allow so many times more combinations than occur. Otherwise new rows will repeat them."""


def constant_columns(cells: Floats) -> Ints:
    """The columns in which most rows equal some other row, far beyond chance. There may be none."""
    codes = np.array([pd.factorize(column, use_na_sentinel=False)[0] for column in cells.T])
    shares = np.array([np.bincount(column)[column] for column in codes]) / len(cells)
    probes = spread_out(np.arange(len(cells)), _PROBES)
    surprise = np.zeros((len(probes), len(cells)), np.float32)
    for column, share in zip(codes, shares, strict=True):
        surprise -= (column[probes, None] == column) * np.log(share[probes, None], dtype=np.float32)
    # The row itself and its exact copies say nothing about which columns vary.
    surprise[surprise >= surprise.max(axis=1, keepdims=True)] = -1
    agrees = codes[:, probes] == codes[:, surprise.argmax(axis=1)]
    chance = shares.mean(axis=1) - 1 / len(cells)
    varies = codes.max(axis=1) > 0
    often = varies & (agrees.mean(axis=1) - chance >= _OFTEN * (1 - chance))
    if not often.any():
        return np.arange(0)
    partnered = agrees[often].mean(axis=0) >= 0.8
    if partnered.mean() < 0.5:
        return np.arange(0)
    return np.flatnonzero(varies & (agrees[:, partnered].mean(axis=1) >= _ALWAYS))


def are_traits(quantities: Floats, categories: Floats, combinations: int) -> bool:
    """Whether rows that share these cells are one customer's, and not just of one kind."""
    kinds = [len(np.unique(column)) for column in categories.T]
    values = [np.unique(column) for column in quantities.T]
    if any(len(column) > 0.9 * combinations and np.any(column % 1 > 0) for column in values):
        return True
    return bool(np.log([*kinds, *map(len, values)]).sum() >= np.log(_ROOM * combinations))
