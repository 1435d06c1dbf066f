"""Cutting a table into cells of rows that lie together, so that looking for neighbours takes linear time."""

from collections.abc import Iterator

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.nearest import neighbors


def spread_out(items: Ints, most: int) -> Ints:
    """Up to so many of the items, drawn at random but always alike, in their order."""
    if len(items) <= most:
        return items
    return items[np.sort(np.random.default_rng(0).choice(len(items), most, replace=False))]


def one_cell(X: Floats, counted: Mask, most: int) -> Ints:
    """The rows of a box that holds at most so many of the counted rows. It reads only a few columns."""
    cell = np.arange(len(X))
    if np.count_nonzero(counted) <= most or not X.shape[1]:
        return cell
    sample = X[spread_out(cell, 500)]
    finest_first = np.argsort([-len(np.unique(column)) for column in sample.T], kind="stable")
    # Each cut parts some neighbours. Few cuts, which take a quarter each, part fewer than many halvings.
    for column in np.resize(finest_first[:8], 8):
        count = np.count_nonzero(counted[cell])
        if count <= most:
            break
        values = np.nan_to_num(X[cell, column])
        cell = cell[values <= np.quantile(values[counted[cell]], max(0.25, 0.95 * most / count))]
    return cell


def neighbours_by_cell(X: Floats, k: int, size: int, rng: Rng) -> Iterator[tuple[Ints, Floats, Ints]]:
    """Per cell of up to `size` rows: its rows, and the distances and row numbers of their neighbours in it.

    The cuts have random directions, so another call finds most of the neighbours that this one parts.
    """
    cells = [np.arange(len(X))]
    while cells:
        cell = cells.pop()
        if len(cell) <= size:
            distances, found = neighbors(X[cell], k)
            yield cell, distances, cell[found]
        else:
            first, second = X[rng.choice(cell, 2, replace=False)]
            cells += np.array_split(cell[np.argsort(X[cell] @ (first - second))], 2)
