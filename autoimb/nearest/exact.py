"""The search itself.

A fast, inexact step proposes candidates that surely include the nearest rows and all rows tied with them.
One formula then measures and ranks those, so the answer does not depend on how they were found.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, slices
from autoimb.nearest.candidates import CandidateFinder, Pairs, by_all_distances, by_kd_tree
from autoimb.nearest.products import in_large_pool, in_small_pool
from autoimb.threads import mapped

ON_PROGRESS = ContextVar[Callable[[int, int], None]]("on_progress", default=lambda done, total: None)
"""Is told how many of a search's rows have their neighbours."""

_FEW_QUERIES = 4
_LARGE_POOL = 10_000
_PAIRS_WORTH_THREADS = 10**7
_CACHED_NUMBERS = 2**16
"""The size of a temporary array that should stay in the processor's cache."""


class Found(NamedTuple):
    """The neighbours of some rows: one line for each, ordered by distance and then by row number."""

    distances: Floats
    rows: Ints

    @classmethod
    def empty(cls, n_lines: int, k: int) -> "Found":
        return cls(np.empty((n_lines, k)), np.empty((n_lines, k), dtype=np.intp))


def search(X: Floats, k: int, of: Ints, among: Ints) -> Found:
    """`among` must be sorted, and hold k rows besides any row of `of`."""
    # One more than k, since a row may find itself.
    count = min(k + 1, len(among))

    # Copies would make the work quadratic. So the pool keeps only as many copies of a row as can be
    # chosen, and equal queries are asked once.
    pool = X[among]
    _, earlier_copies = _copies(pool)
    offered = earlier_copies < count
    queries = X[of]
    first_copy, _ = _copies(queries)
    asked, line = np.unique(first_copy, return_inverse=True)

    distances, positions = nearest(queries[asked], pool[offered], count)
    found = Found(distances[line], among[offered][positions][line])
    return first_where(found.rows != of[:, None], k, found)


def first_where(allowed: Mask, k: int, found: Found) -> Found:
    """The first k allowed entries of each line, which must have that many."""
    chosen = allowed & (allowed.cumsum(axis=1) <= k)
    return Found(found.distances[chosen].reshape(-1, k), found.rows[chosen].reshape(-1, k))


def nearest(queries: Floats, pool: Floats, count: int) -> Found:
    """Positions in the pool, which has `count` rows or more, and few copies of any."""
    finder = _quickest_finder(queries, pool, count)
    distances, positions = Found.empty(len(queries), count)

    def fill(block: slice) -> int:
        distances[block], positions[block] = _rank(queries[block], pool, finder.pairs(block), count)
        return min(block.stop, len(queries))

    blocks = slices(len(queries), finder.block_size)
    use_threads = len(queries) * len(pool) > _PAIRS_WORTH_THREADS
    progress = mapped(fill, blocks, threaded=use_threads)
    on_progress = ON_PROGRESS.get()
    for done in progress:
        on_progress(done, len(queries))
    return Found(distances, positions)


def _quickest_finder(queries: Floats, pool: Floats, count: int) -> CandidateFinder:
    n_rows, n_columns = pool.shape
    if len(queries) <= _FEW_QUERIES:
        return by_all_distances(queries, pool, count)
    # Measured: the rows that a tree needs to beat brute force double with each column.
    if n_columns <= 8 and n_rows >= max(1000, 100 * 2**n_columns):
        return by_kd_tree(queries, pool, count)
    if n_rows > _LARGE_POOL:
        return in_large_pool(queries, pool, count)
    return in_small_pool(queries, pool, count)


def _rank(queries: Floats, pool: Floats, pairs: Pairs, count: int) -> Found:
    """Each query's `count` nearest candidates."""
    query, candidate = pairs
    # Sorted by query and then by candidate, so that the stable sort below gives a tie to the earlier row.
    query, candidate = np.divmod(np.sort(query * len(pool) + candidate), len(pool))
    distances = _distances(queries, pool, query, candidate)

    # One line for each query, padded on the right.
    sizes = np.bincount(query)
    table = np.full((len(queries), sizes.max()), np.inf)
    table[np.arange(sizes.max()) < sizes[:, None]] = distances
    first_pair = sizes.cumsum() - sizes
    best = first_pair[:, None] + table.argsort(axis=1, kind="stable")[:, :count]
    return Found(distances[best], candidate[best])


def _distances(queries: Floats, pool: Floats, query: Ints, candidate: Ints) -> Floats:
    squared = np.empty(len(query))
    for part in slices(len(query), _CACHED_NUMBERS // pool.shape[1]):
        difference = pool.take(candidate[part], axis=0)
        difference -= queries.take(query[part], axis=0)
        squared[part] = np.einsum("ij,ij->i", difference, difference)
    return np.sqrt(squared)


def _copies(rows: Floats) -> tuple[Ints, Ints]:
    """For each row, its first copy, and how many copies are known to come before it.

    A copy may be missed, which costs only time.
    """
    # Sorting by an arbitrary mix of the columns puts equal rows next to each other.
    key = np.einsum("ij,j->i", rows, np.sin(np.arange(1, rows.shape[1] + 1)))
    order = np.argsort(key, kind="stable")
    same_key = np.flatnonzero(key[order[1:]] == key[order[:-1]]) + 1
    same_row = (rows[order[same_key]] == rows[order[same_key - 1]]).all(axis=1)

    # In that order, where each row's run of copies starts.
    position = np.arange(len(rows))
    run_start = position.copy()
    run_start[same_key[same_row]] = 0
    run_start = np.maximum.accumulate(run_start)

    first_copy = np.empty_like(order)
    first_copy[order] = order[run_start]
    earlier_copies = np.empty_like(order)
    earlier_copies[order] = position - run_start
    return first_copy, earlier_copies
