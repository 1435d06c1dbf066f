"""The search itself.

A fast, inexact step proposes candidates that surely include the nearest rows and all rows tied with them.
One formula then measures and ranks those, so the answer does not depend on how they were found.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from autoimb.arrays import Floats, Ints, Mask

Found = tuple[Floats, Ints]
"""Distances and row numbers, one line per query, ordered by distance and then by row number."""
_Candidates = Iterator[tuple[slice, Ints, Ints]]
"""Per block of queries: the block, and pairs of a position in it and a position in the pool."""

_BLOCK = 2**21
"""Distances held at once."""
_PIECE = 2**16
"""Numbers in a temporary array that should stay in the processor's cache."""


def search(X: Floats, k: int, of: Ints, among: Ints) -> Found:
    """`among` must be sorted, and hold k rows besides any row of `of`."""
    count = min(k + 1, len(among))
    # Copies would make the work quadratic: ask for one of them, and offer only as many as can be chosen.
    queries, pool = X[of], X[among]
    first, asked = np.unique(_copies(queries)[0], return_inverse=True)
    offered = _copies(pool)[1] < count
    distances, found = _nearest(queries[first], pool[offered], count)
    distances, found = distances[asked], among[offered][found][asked]
    return first_where(found != of[:, None], k, distances, found)


def first_where(allowed: Mask, k: int, distances: Floats, found: Ints) -> Found:
    """The first k allowed entries of each line, which must have that many."""
    chosen = allowed & (allowed.cumsum(axis=1) <= k)
    return distances[chosen].reshape(-1, k), found[chosen].reshape(-1, k)


def _copies(rows: Floats) -> tuple[Ints, Ints]:
    """For each row, an equal row that stands for it, and how many equal rows are known to precede it."""
    key = np.einsum("ij,j->i", rows, np.sin(np.arange(1, rows.shape[1] + 1)))
    order = np.argsort(key, kind="stable")
    alike = np.flatnonzero(key[order[1:]] == key[order[:-1]]) + 1
    position = np.arange(len(rows))
    start = position.copy()
    start[alike[(rows[order[alike]] == rows[order[alike - 1]]).all(axis=1)]] = 0
    start = np.maximum.accumulate(start)
    first, preceding = np.empty_like(order), np.empty_like(order)
    first[order], preceding[order] = order[start], position - start
    return first, preceding


def _nearest(queries: Floats, pool: Floats, count: int) -> Found:
    # Measured: the rows that a tree needs to beat brute force double with each column.
    by_tree = pool.shape[1] <= 8 and len(pool) >= max(1000, 100 * 2 ** pool.shape[1])
    distances, found = np.empty((len(queries), count)), np.empty((len(queries), count), dtype=np.intp)
    for block, query, candidate in (_tree if by_tree else _products)(queries, pool, count):
        distances[block], found[block] = _rank(queries[block], pool, query, candidate, count)
    return distances, found


def _rank(queries: Floats, pool: Floats, query: Ints, candidate: Ints, count: int) -> Found:
    query, candidate = np.divmod(np.sort(query * len(pool) + candidate), len(pool))
    squared = np.empty(len(query))
    for piece in _slices(len(query), _PIECE // pool.shape[1]):
        difference = pool.take(candidate[piece], axis=0)
        difference -= queries.take(query[piece], axis=0)
        squared[piece] = np.einsum("ij,ij->i", difference, difference)
    sizes = np.bincount(query)
    table = np.full((len(queries), sizes.max()), np.inf)
    table[np.arange(sizes.max()) < sizes[:, None]] = distances = np.sqrt(squared)
    best = table.argsort(axis=1, kind="stable")[:, :count] + (sizes.cumsum() - sizes)[:, None]
    return distances[best], candidate[best]


def _tree(queries: Floats, pool: Floats, count: int) -> _Candidates:
    from scipy.spatial import KDTree

    tree = KDTree(pool, leafsize=32, balanced_tree=False)
    for block in _slices(len(queries), 2048):
        distances, found = tree.query(queries[block], count + 1)
        radius = distances[:, -2] * (1 + 1e-9)
        tied = distances[:, -1] <= radius
        balls = tree.query_ball_point(queries[block][tied], radius[tied])
        query = np.r_[np.flatnonzero(~tied).repeat(count), np.flatnonzero(tied).repeat([*map(len, balls)])]
        yield block, query, np.r_[found[~tied, :-1].ravel(), np.fromiter(chain(*balls), dtype=np.intp)]


def _products(queries: Floats, pool: Floats, count: int) -> _Candidates:
    """Brute force by single-precision matrix products, with a margin for their rounding.

    Selecting among all distances would cost more than computing them. So the pool is dealt into groups,
    and the count-th least of the groups' minima bounds the count-th least distance.
    """
    depth = max(1, int(np.sqrt(len(pool) / count) / 2))
    groups = -(-len(pool) // depth)
    left, right, norms = _factors(queries, pool, depth * groups)
    rounding = (pool.shape[1] + 8) * np.finfo(np.float32).eps
    for block in _slices(len(queries), max(_BLOCK // len(pool), 16)):
        rough = (left[block] @ right).reshape(-1, depth, groups)
        least = rough.min(axis=1)
        bound = np.partition(least, count - 1, axis=1)[:, count - 1]
        # The error grows with (|q| + |p|)², and a row p within the bound has |p| ≤ |q| + its distance.
        bound = bound + rounding * (8 * norms[block] + 2 * np.abs(bound + norms[block])) + 1e-35
        query, group = np.divmod(np.flatnonzero(least <= bound[:, None]), groups)
        pair, layer = np.divmod(np.flatnonzero(rough[query, :, group] <= bound[query, None]), depth)
        yield block, query[pair], layer * groups + group[pair]


def _factors(queries: Floats, pool: Floats, width: int) -> tuple[Floats, Floats, Floats]:
    """Two matrices whose product is |p|² − 2 q·p, and each |q|², in a frame that suits single precision."""
    sample = np.sort(pool[:: len(pool) // 32 + 1], axis=0)
    queries, pool = queries - sample[len(sample) // 2], pool - sample[len(sample) // 2]
    scale = max(np.abs(queries).max(), np.abs(pool).max()) or 1.0
    queries /= scale
    pool /= scale
    left = np.ones((len(queries), pool.shape[1] + 1), dtype=np.float32)
    left[:, :-1] = -2 * queries
    right = np.zeros((pool.shape[1] + 1, width), dtype=np.float32)
    right[:-1, : len(pool)] = pool.T
    right[-1, : len(pool)] = np.einsum("ij,ij->i", pool, pool)
    right[-1, len(pool) :] = 1e30
    return left, right, np.einsum("ij,ij->i", queries, queries).astype(np.float32)


def _slices(length: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, length, step))
