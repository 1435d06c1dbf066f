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
"""Searching the whole table is slow, so it is done once, deep enough for any k that the built-ins try."""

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
    rows = _row_numbers(of, len(table))
    pool = np.zeros(len(table), dtype=bool)
    pool[_row_numbers(among, len(table))] = True
    available = int(pool.sum())
    if pool[rows].any():
        available -= 1  # A row is not its own neighbour.
    k = min(k, available)
    if not k or not len(rows):
        return Found.empty(len(rows), k)
    cache = _active.get()
    if cache is None:
        return search(table, k, rows, np.flatnonzero(pool))
    return cache.find(table, k, rows, pool)


def _row_numbers(selection: ArrayLike | None, n: int) -> Ints:
    if selection is None:
        return np.arange(n)
    selection = np.asarray(selection)
    return np.arange(n)[selection] if selection.size else np.arange(0)


@dataclass(frozen=True)
class _Graph:
    """The neighbours, within one pool, of the rows asked for so far."""

    line: Ints
    """For each row of the table, its line in `found`, or -1."""
    found: Found

    @classmethod
    def empty(cls, n_rows: int, k: int) -> "_Graph":
        return cls(np.full(n_rows, -1, np.int32), Found.empty(0, k))

    @property
    def k(self) -> int:
        return self.found.rows.shape[1]

    @property
    def nbytes(self) -> int:
        return self.line.nbytes + self.found.distances.nbytes + self.found.rows.nbytes

    def has(self, rows: Ints) -> Mask:
        return self.line[rows] >= 0

    def read(self, rows: Ints, k: int) -> Found:
        lines = self.line[rows]
        return Found(self.found.distances[lines, :k], self.found.rows[lines, :k])

    def extended(self, rows: Ints, new: Found) -> "_Graph":
        old = self.found
        line = self.line.copy()
        line[rows] = len(old.rows) + np.arange(len(rows))
        return _Graph(line, Found(np.vstack([old.distances, new.distances]), np.vstack([old.rows, new.rows])))


def _key(pool: Mask) -> bytes:
    return np.packbits(pool).tobytes()


class NeighborCache:
    """Holds the neighbour graphs of one matrix, which must not change. It never alters an answer."""

    def __init__(self, X: Floats, max_bytes: int = 32 * 2**20) -> None:
        self._X = np.asarray(X, dtype=float)
        self._max_bytes = max_bytes
        self._graphs: dict[bytes, _Graph] = {}  # by pool, least recently used first
        self._whole = _key(np.ones(len(X), dtype=bool))

    @property
    def nbytes(self) -> int:
        return sum(graph.nbytes for graph in self._graphs.values())

    @contextmanager
    def active(self) -> Iterator[None]:
        """Inside this block, `neighbors` uses the cache."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def find(self, X: Floats, k: int, rows: Ints, pool: Mask) -> Found:
        n_own = len(self._X)
        if np.array_equal(X[:n_own], self._X):
            if len(X) == n_own:
                return self._find_in_own(k, rows, pool)
            if pool.all() and k < n_own and (rows < n_own).any():
                return self._find_in_grown(X, k, rows)
        return search(X, k, rows, np.flatnonzero(pool))

    def _find_in_own(self, k: int, rows: Ints, pool: Mask) -> Found:
        among = np.flatnonzero(pool)
        if k == len(among):  # A graph this deep would have no line for the pool's own rows.
            return search(self._X, k, rows, among)
        key = _key(pool)
        is_whole = key == self._whole
        graph = self._graphs.pop(key, None)
        if graph is None or graph.k < k:
            depth = min(max(k, _WHOLE_TABLE_K), len(among) - 1) if is_whole else k
            graph = _Graph.empty(len(pool), depth)

        missing = rows[~graph.has(rows)]
        if len(missing) and not is_whole:
            graph = self._filled_from_whole(graph, missing, pool)
            missing = rows[~graph.has(rows)]
        if len(missing):
            graph = graph.extended(missing, search(self._X, graph.k, missing, among))
        self._keep(key, graph)
        return graph.read(rows, k)

    def _keep(self, key: bytes, graph: _Graph) -> None:
        self._graphs[key] = graph
        while self.nbytes > self._max_bytes:
            least_recently_used = next(iter(self._graphs))
            del self._graphs[least_recently_used]

    def _filled_from_whole(self, graph: _Graph, rows: Ints, pool: Mask) -> _Graph:
        """Adds the rows that have enough of the pool among their neighbours in the whole table."""
        whole = self._graphs.pop(self._whole, None)
        if whole is None:
            return graph
        self._graphs[self._whole] = whole  # It is now the most recently used.
        rows = rows[whole.has(rows)]
        distances, near = whole.read(rows, whole.k)
        in_pool = pool[near]
        enough = in_pool.sum(axis=1) >= graph.k
        found = first_where(in_pool[enough], graph.k, Found(distances[enough], near[enough]))
        return graph.extended(rows[enough], found)

    def _find_in_grown(self, X: Floats, k: int, rows: Ints) -> Found:
        """For our matrix with rows appended: an old row needs a search among the new rows only."""
        n_own = len(self._X)
        is_old = rows < n_own
        among_old = self._find_in_own(k, rows[is_old], np.ones(n_own, dtype=bool))
        among_new = search(X, min(k, len(X) - n_own), rows[is_old], np.arange(n_own, len(X)))
        distances, near = Found.empty(len(rows), k)
        distances[is_old], near[is_old] = _nearest_of_both(among_old, among_new, k)
        if not is_old.all():
            distances[~is_old], near[~is_old] = search(X, k, rows[~is_old], np.arange(len(X)))
        return Found(distances, near)


def _nearest_of_both(earlier: Found, later: Found, k: int) -> Found:
    """Of rows at equal distance, those of `earlier` come first."""
    distances = np.hstack([earlier.distances, later.distances])
    rows = np.hstack([earlier.rows, later.rows])
    best = distances.argsort(axis=1, kind="stable")[:, :k]
    return Found(np.take_along_axis(distances, best, axis=1), np.take_along_axis(rows, best, axis=1))
