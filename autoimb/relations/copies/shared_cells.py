"""Finding the columns that are constant for each customer, in a table that does not name its customers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.relations.copies.cells import spread_out


@dataclass(frozen=True, kw_only=True)
class SharedCellPolicy:
    probed_rows: int = 64
    often_share: float = 0.6
    """How far from chance toward always a column must agree between rows and their likest partners."""
    partner_share: float = 0.8
    """A row has a true partner if the two agree in this share of such columns."""
    min_partnered_rows: float = 0.5
    """As a share of those that are probed."""
    constant_share: float = 0.97
    """A column is constant if it agrees between this share of the true partners."""
    min_room: float = 20.0
    """The columns must allow so many times more combinations than occur, or new rows will repeat them."""


def constant_columns(cells: Floats, policy: SharedCellPolicy) -> Ints:
    """The columns in which most rows equal some other row, far beyond chance. There may be none."""
    codes = np.array([pd.factorize(column, use_na_sentinel=False)[0] for column in cells.T])
    shares = np.array([np.bincount(column)[column] for column in codes]) / len(cells)
    probes = spread_out(np.arange(len(cells)), policy.probed_rows)
    surprise = np.zeros((len(probes), len(cells)), np.float32)
    for column, share in zip(codes, shares, strict=True):
        surprise -= (column[probes, None] == column) * np.log(share[probes, None], dtype=np.float32)
    # The row itself and its exact copies say nothing about which columns vary.
    surprise[surprise >= surprise.max(axis=1, keepdims=True)] = -1
    agrees = codes[:, probes] == codes[:, surprise.argmax(axis=1)]
    chance = shares.mean(axis=1) - 1 / len(cells)
    varies = codes.max(axis=1) > 0
    often = varies & (agrees.mean(axis=1) - chance >= policy.often_share * (1 - chance))
    if not often.any():
        return np.arange(0)
    partnered = agrees[often].mean(axis=0) >= policy.partner_share
    if partnered.mean() < policy.min_partnered_rows:
        return np.arange(0)
    return np.flatnonzero(varies & (agrees[:, partnered].mean(axis=1) >= policy.constant_share))


def are_traits(quantities: Floats, categories: Floats, combinations: int, policy: SharedCellPolicy) -> bool:
    """Whether rows that share these cells are one customer's, and not just of one kind."""
    kinds = [len(np.unique(column)) for column in categories.T]
    values = [np.unique(column) for column in quantities.T]
    if any(len(column) > 0.9 * combinations and np.any(column % 1 > 0) for column in values):
        return True
    return bool(np.log([*kinds, *map(len, values)]).sum() >= np.log(policy.min_room * combinations))
