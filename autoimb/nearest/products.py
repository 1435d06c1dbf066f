"""Candidates by brute force: single-precision matrix products, with a margin for their rounding.

For a query q and a row p, the product is |p|² − 2 q·p. That is their squared distance less |q|², so it
ranks a query's rows as the distance does.

Selecting the least of all products would cost more than computing them. So the pool is divided into groups,
row i going to group i % n_groups, and each group's least product is taken. The `count`-th least of those
bounds the `count`-th least product, and only the groups within that bound are looked into.
"""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, slices
from autoimb.nearest.candidates import CandidateFinder, Pairs

_HELD_PRODUCTS = 2**20
"""With a small pool, so many are held at once."""

# Measured: a block of queries is multiplied quickest with a layer of so many rows, and the products of so
# many layers stay in the processor's cache.
_BLOCK_QUERIES = 128
_LAYER_ROWS = 256
_TILE_LAYERS = 4

_GATHERED_NUMBERS = 2**18
"""Of the rows of near groups, so many numbers are copied at once."""
_MANY_GROUPS_FROM = 100_000
"""Measured: above so many rows times neighbours, more and smaller groups are quicker."""
_FAR = 1e30
"""The product of any query with a row of padding."""


def in_small_pool(queries: Floats, pool: Floats, count: int) -> CandidateFinder:
    """Holds all the products of a block of queries."""
    factors = _Factors.of(queries, pool)
    group_size = max(1, int(np.sqrt(len(pool) / count) / 2))
    n_groups = ceil(len(pool) / group_size)
    right = _padded(factors.pool, group_size * n_groups).T.copy()

    def pairs(block: slice) -> Pairs:
        products = (factors.queries[block] @ right).reshape(-1, group_size, n_groups)
        least = products.min(axis=1)
        bound = factors.bound(block, least, count)
        query, group = _nonzero(least <= bound[:, None])
        near_group, member = _nonzero(products[query, :, group] <= bound[query, None])
        return query[near_group], member * n_groups + group[near_group]

    return CandidateFinder(_HELD_PRODUCTS // len(pool), pairs)


def in_large_pool(queries: Floats, pool: Floats, count: int) -> CandidateFinder:
    """Keeps only each group's least product, and computes those of the few near groups again.

    All the products would not stay in the processor's cache. So the pool is cut into tiles, each of a few
    layers of rows, and multiplied a tile at a time.
    """
    factors = _Factors.of(queries, pool)
    width = factors.pool.shape[1]
    layer_rows = max(_LAYER_ROWS, 4 * count)
    padded = _padded(factors.pool, _TILE_LAYERS * layer_rows)
    tiles = padded.reshape(-1, _TILE_LAYERS, layer_rows, width).mT.copy()

    # More groups take longer to select among, but each takes less time to compute again.
    many_groups = len(pool) * count > _MANY_GROUPS_FROM
    n_groups = _TILE_LAYERS * layer_rows if many_groups else layer_rows
    groups = padded.reshape(-1, n_groups, width).swapaxes(0, 1).copy()

    def pairs(block: slice) -> Pairs:
        left = factors.queries[block]
        by_layer = _least_products(left, tiles)
        least = np.hstack(list(by_layer)) if many_groups else by_layer.min(axis=0)
        bound = factors.bound(block, least, count)
        query, group = _nonzero(least <= bound[:, None])

        parts = slices(len(query), _GATHERED_NUMBERS // groups[0].size)
        products = np.concatenate([groups[group[part]] @ left[query[part], :, None] for part in parts])
        near_group, member = _nonzero(products[..., 0] <= bound[query, None])
        return query[near_group], member * n_groups + group[near_group]

    return CandidateFinder(_BLOCK_QUERIES, pairs)


@dataclass(frozen=True)
class _Factors:
    """The two sides of the product, centred and scaled to suit single precision."""

    queries: Floats
    """(−2q, 1) for each query."""
    pool: Floats
    """(p, |p|²) for each row."""
    query_norms: Floats
    """|q|² for each query."""

    @classmethod
    def of(cls, queries: Floats, pool: Floats) -> Self:
        sample = np.sort(pool[:: len(pool) // 32 + 1], axis=0)
        median = sample[len(sample) // 2]
        queries = queries - median
        pool = pool - median
        scale = max(queries.max(), -queries.min(), pool.max(), -pool.min()) or 1.0
        queries /= scale
        pool /= scale

        left = np.ones((len(queries), pool.shape[1] + 1), np.float32)
        np.multiply(queries, -2, out=left[:, :-1], casting="same_kind")
        right = np.empty((len(pool), pool.shape[1] + 1), np.float32)
        right[:, :-1] = pool
        right[:, -1] = np.einsum("ij,ij->i", pool, pool)
        return cls(left, right, np.einsum("ij,ij->i", queries, queries).astype(np.float32))

    def bound(self, block: slice, least: Floats, count: int) -> Floats:
        """Per query, a product that its `count` nearest rows cannot exceed, given each group's least."""
        bound = np.partition(least, count - 1, axis=1)[:, count - 1]
        norms = self.query_norms[block]
        n_columns = self.pool.shape[1] - 1
        # The error grows with (|q| + |p|)², and a row p within the bound has |p| ≤ |q| + its distance.
        relative_error = (n_columns + 8) * np.finfo(np.float32).eps
        margin = relative_error * (8 * norms + 2 * np.abs(bound + norms))
        underflow = 1e-35
        return np.asarray(bound + margin + underflow)


def _least_products(left: Floats, tiles: Floats) -> Floats:
    """layer × query × row of the layer: the least product at that place in any tile."""
    least = left @ tiles[0]
    products = np.empty_like(least)
    for tile in tiles[1:]:
        np.matmul(left, tile, out=products)
        np.minimum(least, products, out=least)
    return least


def _padded(pool: Floats, multiple: int) -> Floats:
    """With far rows added, up to a multiple of so many."""
    padding = np.zeros((-len(pool) % multiple, pool.shape[1]), np.float32)
    padding[:, -1] = _FAR
    return np.vstack([pool, padding])


def _nonzero(table: Mask) -> tuple[Ints, Ints]:
    """Like `np.nonzero`, which is several times slower on two dimensions."""
    return np.divmod(np.flatnonzero(table), table.shape[1])
