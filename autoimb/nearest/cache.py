"""The public function, and the cache behind it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from autoimb.arrays import Floats, Ints, Mask
from autoimb.nearest.exact import Found, first_where, search

_WHOLE_TABLE_K = 20
"""Searching the whole table is dear, so it is done once, deep enough for any k that the built-ins try."""

_active: ContextVar["NeighborCache | None"] = ContextVar("neighbor_cache", default=None)


def neighbors(X: ArrayLike, k: int, *, of: ArrayLike | None = None, among: ArrayLike | None = None) -> Found:
    """The k nearest rows by Euclidean distance: distances and row numbers of X, one line per row of `of`.

    `of` says whose neighbours to find and `among` which rows may be neighbours. Each is a mask or row
    numbers, and all rows by default. A row is never its own neighbour, k shrinks to the rows that exist,
    and of rows at equal distance the earlier comes first.
    """
    table = np.asarray(X, dtype=float)
    if table.ndim != 2 or not table.shape[1] or not np.isfinite(table).all():
        raise ValueError("X must be a table of finite numbers with at least one column")
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    rows = _rows(of, len(table))
    pool = np.zeros(len(table), dtype=bool)
    pool[_rows(among, len(table))] = True
    k = min(k, int(pool.sum()) - int(pool[rows].any()))
    if not k or not len(rows):
        return np.empty((len(rows), k)), np.empty((len(rows), k), dtype=np.intp)
    cache = _active.get()
    return cache.find(table, k, rows, pool) if cache else search(table, k, rows, np.flatnonzero(pool))


def _rows(selection: ArrayLike | None, n: int) -> Ints:
    if selection is None:
        return np.arange(n)
    selection = np.asarray(selection)
    return np.arange(n)[selection] if selection.size else np.arange(0)


@dataclass(frozen=True)
class _Graph:
    """The neighbours, within one pool, of the rows asked for so far."""

    line: Ints
    """For each row of the table, its line in the other two arrays, or -1."""
    distances: Floats
    found: Ints

    @property
    def k(self) -> int:
        return self.found.shape[1]

    def read(self, rows: Ints, k: int) -> Found:
        lines = self.line[rows]
        return self.distances[lines, :k], self.found[lines, :k]

    def extended(self, rows: Ints, distances: Floats, found: Ints) -> "_Graph":
        line = self.line.copy()
        line[rows] = len(self.found) + np.arange(len(rows))
        return _Graph(line, np.vstack([self.distances, distances]), np.vstack([self.found, found]))


class NeighborCache:
    """Holds the neighbour graphs of one matrix, which must not change. It never alters an answer."""

    def __init__(self, X: Floats, max_bytes: int = 32 * 2**20) -> None:
        self._X = np.asarray(X, dtype=float)
        self._max_bytes = max_bytes
        self._graphs: dict[bytes, _Graph] = {}  # by pool, least recently used first
        self._whole = np.packbits(np.ones(len(X), dtype=bool)).tobytes()

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for graph in self._graphs.values() for array in vars(graph).values())

    @contextmanager
    def active(self) -> Iterator[None]:
        """Inside this block, `neighbors` uses the cache."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def find(self, X: Floats, k: int, rows: Ints, pool: Mask) -> Found:
        n = len(self._X)
        if np.array_equal(X[:n], self._X):
            if len(X) == n:
                return self._stored(k, rows, pool)
            if pool.all() and k < n and (rows < n).any():
                return self._grown(X, k, rows)
        return search(X, k, rows, np.flatnonzero(pool))

    def _stored(self, k: int, rows: Ints, pool: Mask) -> Found:
        key, size = np.packbits(pool).tobytes(), int(pool.sum())
        if k == size:  # A graph this deep would have no line for the pool's own rows.
            return search(self._X, k, rows, np.flatnonzero(pool))
        graph = self._graphs.pop(key, None)
        if graph is None or graph.k < k:
            depth = min(max(k, _WHOLE_TABLE_K), size - 1) if key == self._whole else k
            graph = _Graph(np.full(len(pool), -1, np.int32), np.empty((0, depth)), np.empty((0, depth), int))
        missing = rows[graph.line[rows] < 0]
        if len(missing) and key != self._whole:
            graph = self._filled_from_whole(graph, missing, pool)
            missing = rows[graph.line[rows] < 0]
        if len(missing):
            graph = graph.extended(missing, *search(self._X, graph.k, missing, np.flatnonzero(pool)))
        self._graphs[key] = graph
        while self.nbytes > self._max_bytes:
            del self._graphs[next(iter(self._graphs))]
        return graph.read(rows, k)

    def _filled_from_whole(self, graph: _Graph, rows: Ints, pool: Mask) -> _Graph:
        """Adds the rows that have enough of the pool among their neighbours in the whole table."""
        whole = self._graphs.pop(self._whole, None)
        if whole is None:
            return graph
        self._graphs[self._whole] = whole
        rows = rows[whole.line[rows] >= 0]
        distances, found = whole.read(rows, whole.k)
        allowed = pool[found]
        enough = allowed.sum(axis=1) >= graph.k
        nearest = first_where(allowed[enough], graph.k, distances[enough], found[enough])
        return graph.extended(rows[enough], *nearest)

    def _grown(self, X: Floats, k: int, rows: Ints) -> Found:
        """For our matrix with rows appended: an old row needs a search among the new rows only."""
        n = len(self._X)
        old = rows < n
        stored = self._stored(k, rows[old], np.ones(n, dtype=bool))
        added = search(X, min(k, len(X) - n), rows[old], np.arange(n, len(X)))
        both_distances, both_found = np.hstack([stored[0], added[0]]), np.hstack([stored[1], added[1]])
        best = both_distances.argsort(axis=1, kind="stable")[:, :k]
        distances, found = np.empty((len(rows), k)), np.empty((len(rows), k), dtype=np.intp)
        distances[old] = np.take_along_axis(both_distances, best, axis=1)
        found[old] = np.take_along_axis(both_found, best, axis=1)
        if not old.all():
            distances[~old], found[~old] = search(X, k, rows[~old], np.arange(len(X)))
        return distances, found
