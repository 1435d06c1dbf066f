"""The search itself.

A fast, inexact step proposes candidates that surely include the nearest rows and all rows tied with them.
One formula then measures and ranks those, so the answer does not depend on how they were found.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from itertools import chain
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.threads import mapped

Found = tuple[Floats, Ints]
"""Distances and row numbers, one line per query, ordered by distance and then by row number."""
_Candidates = tuple[int, Callable[[slice], tuple[Ints, Ints]]]
"""The queries in a block, and what gives pairs of a position in a block and a position in the pool."""

ON_PROGRESS = ContextVar[Callable[[int, int], None]]("on_progress", default=lambda done, total: None)
"""Is told how many of a search's rows have their neighbours."""

_BLOCK = 2**21
"""Distances held at once."""
_LARGE, _TILE, _THREADED = 10_000, 2**17, 10**7
"""The rows of a large pool; the distances to it held at once; and the pairs that are worth threads."""
_FEW = 4
_PIECE = 2**16
"""Numbers in a temporary array that should stay in the processor's cache."""


def search(X: Floats, k: int, of: Ints, among: Ints) -> Found:
    """`among` must be sorted, and hold k rows besides any row of `of`."""
    count = min(k + 1, len(among))
    # Copies would make the work quadratic: ask for one of them, and offer only as many as can be chosen.
    queries, pool = X[of], X[among]
    first, asked = np.unique(_copies(queries)[0], return_inverse=True)
    offered = _copies(pool)[1] < count
    distances, found = nearest(queries[first], pool[offered], count)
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


def nearest(queries: Floats, pool: Floats, count: int) -> Found:
    """Positions in the pool, which has `count` rows or more, and few copies of any."""
    # Measured: the rows that a tree needs to beat brute force double with each column.
    by_tree = pool.shape[1] <= 8 and len(pool) >= max(1000, 100 * 2 ** pool.shape[1])
    distances, found = np.empty((len(queries), count)), np.empty((len(queries), count), dtype=np.intp)
    step, candidates = (_one_by_one if len(queries) <= _FEW else _tree if by_tree else _products)(
        queries, pool, count
    )

    def fill(block: slice) -> int:
        distances[block], found[block] = _rank(queries[block], pool, *candidates(block), count)
        return min(block.stop, len(queries))

    for done in (mapped if len(queries) * len(pool) > _THREADED else map)(fill, _slices(len(queries), step)):
        ON_PROGRESS.get()(done, len(queries))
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


def _one_by_one(queries: Floats, pool: Floats, count: int) -> _Candidates:
    """For so few queries that preparing the pool would cost more than searching it."""
    from scipy.spatial.distance import cdist

    def candidates(block: slice) -> Any:
        squared = cdist(queries[block], pool, "sqeuclidean")
        return np.nonzero(squared <= np.partition(squared, count - 1)[:, [count - 1]] * (1 + 1e-9))

    return _FEW, candidates


def _tree(queries: Floats, pool: Floats, count: int) -> _Candidates:
    from scipy.spatial import KDTree

    tree = KDTree(pool, leafsize=32, balanced_tree=False)

    def candidates(block: slice) -> tuple[Ints, Ints]:
        distances, found = tree.query(queries[block], count + 1)
        radius = distances[:, -2] * (1 + 1e-9)
        tied = distances[:, -1] <= radius
        balls = tree.query_ball_point(queries[block][tied], radius[tied])
        query = np.r_[np.flatnonzero(~tied).repeat(count), np.flatnonzero(tied).repeat([*map(len, balls)])]
        return query, np.r_[found[~tied, :-1].ravel(), np.fromiter(chain(*balls), dtype=np.intp)]

    return 2048, candidates


def _products(queries: Floats, pool: Floats, count: int) -> _Candidates:
    """Brute force by single-precision matrix products, with a margin for their rounding.

    Selecting among all distances would cost more than computing them. So the pool is dealt into groups,
    and the count-th least of the groups' minima bounds the count-th least distance.
    """
    depth = max(1, int(np.sqrt(len(pool) / count) / 2))
    groups = -(-len(pool) // depth)
    left, right, norms = _factors(queries, pool, depth * groups)
    rounding = (pool.shape[1] + 8) * np.finfo(np.float32).eps
    # The distances to a large pool would leave the cache, so those of the few near groups are computed again.
    again = len(pool) > _LARGE
    cube: Any = right.reshape(-1, depth, groups)
    layers, members = (cube.transpose(order).copy() if again else cube for order in ((1, 0, 2), (2, 1, 0)))

    def candidates(block: slice) -> tuple[Ints, Ints]:
        own = left[block]
        if again:
            least, layer = own @ layers[0], np.empty((len(own), groups), np.float32)
            for each in layers[1:]:
                np.minimum(least, np.matmul(own, each, out=layer), out=least)
        else:
            least = (rough := (own @ right).reshape(-1, depth, groups)).min(axis=1)
        bound = np.partition(least, count - 1, axis=1)[:, count - 1]
        # The error grows with (|q| + |p|)², and a row p within the bound has |p| ≤ |q| + its distance.
        bound = bound + rounding * (8 * norms[block] + 2 * np.abs(bound + norms[block])) + 1e-35
        query, group = np.divmod(np.flatnonzero(least <= bound[:, None]), groups)
        if again:
            pieces = _slices(len(query), 4 * _PIECE // members[0].size)
            near = np.concatenate([members[group[p]] @ own[query[p], :, None] for p in pieces])[..., 0]
        else:
            near = rough[query, :, group]
        pair, place = np.divmod(np.flatnonzero(near <= bound[query, None]), depth)
        return query[pair], place * groups + group[pair]

    return max(_TILE // groups, 64) if again else _BLOCK // len(pool), candidates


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
