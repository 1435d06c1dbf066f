"""The search itself.

A fast, inexact step proposes candidates that surely include the nearest rows and all rows tied with them.
One formula then measures and ranks those, so the answer does not depend on how they were found.
"""

from collections.abc import Callable
from contextvars import ContextVar
from itertools import chain
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, slices
from autoimb.nearest.products import (
    LARGE,
    Candidates,
    among_itself,
    in_large_pool,
    in_small_pool,
    pays_among_itself,
)
from autoimb.threads import mapped

Found = tuple[Floats, Ints]
"""Distances and row numbers, one line per query, ordered by distance and then by row number."""

ON_PROGRESS = ContextVar[Callable[[int, int], None]]("on_progress", default=lambda done, total: None)
"""Is told how many of a search's rows have their neighbours."""

_THREADED = 10**7
"""The pairs that are worth threads."""
_MOST = 0.75
"""Once this share of a large pool asks, it is quicker to answer all of it."""
_FEW = 4
_PIECE = 2**16
"""Numbers in a temporary array that should stay in the processor's cache."""


def search(X: Floats, k: int, of: Ints, among: Ints) -> Found:
    """`among` must be sorted, and hold k rows besides any row of `of`."""
    count = min(k + 1, len(among))
    # Copies would make the work quadratic: ask for one of them, and offer only as many as can be chosen.
    standing, preceding = _copies(pool := X[among])
    pool = pool[offered := preceding < count]
    if pays_among_itself(len(pool), count) and len(of) > _MOST * len(among) and np.isin(of, among).all():
        queries, asked = pool, (offered.cumsum() - 1)[standing[among.searchsorted(of)]]
    else:
        first, asked = np.unique(_copies(queries := X[of])[0], return_inverse=True)
        queries = queries[first]
    distances, found = nearest(queries, pool, count)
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
    distances, found = np.empty((len(queries), count)), np.empty((len(queries), count), dtype=np.intp)
    on_progress, furthest = ON_PROGRESS.get(), 0

    def tell(done: int) -> None:
        nonlocal furthest
        on_progress(furthest := max(furthest, done), len(queries))

    def fill(block: slice) -> int:
        query, candidate = candidates(block)
        distances[block], found[block] = _rank(queries[block], pool, query, candidate, count)
        return min(block.stop, len(queries))

    if len(queries) <= _FEW:
        step, candidates = _one_by_one(queries, pool, count)
    # Measured: the rows that a tree needs to beat brute force double with each column.
    elif pool.shape[1] <= 8 and len(pool) >= max(1000, 100 * 2 ** pool.shape[1]):
        step, candidates = _tree(queries, pool, count)
    elif queries is pool and pays_among_itself(len(pool), count) and (own := among_itself(pool, count, tell)):
        step, candidates = own
    else:
        step, candidates = (in_large_pool if len(pool) > LARGE else in_small_pool)(queries, pool, count)
    for done in (mapped if len(queries) * len(pool) > _THREADED else map)(fill, slices(len(queries), step)):
        tell(done)
    return distances, found


def _rank(queries: Floats, pool: Floats, query: Ints, candidate: Ints, count: int) -> Found:
    query, candidate = np.divmod(np.sort(query * len(pool) + candidate), len(pool))
    squared = np.empty(len(query))
    for piece in slices(len(query), _PIECE // pool.shape[1]):
        difference = pool.take(candidate[piece], axis=0)
        difference -= queries.take(query[piece], axis=0)
        squared[piece] = np.einsum("ij,ij->i", difference, difference)
    sizes = np.bincount(query)
    table = np.full((len(queries), sizes.max()), np.inf)
    table[np.arange(sizes.max()) < sizes[:, None]] = distances = np.sqrt(squared)
    best = table.argsort(axis=1, kind="stable")[:, :count] + (sizes.cumsum() - sizes)[:, None]
    return distances[best], candidate[best]


def _one_by_one(queries: Floats, pool: Floats, count: int) -> Candidates:
    """For so few queries that preparing the pool would cost more than searching it."""
    from scipy.spatial.distance import cdist

    def candidates(block: slice) -> Any:
        squared = cdist(queries[block], pool, "sqeuclidean")
        return np.nonzero(squared <= np.partition(squared, count - 1)[:, [count - 1]] * (1 + 1e-9))

    return _FEW, candidates


def _tree(queries: Floats, pool: Floats, count: int) -> Candidates:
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
