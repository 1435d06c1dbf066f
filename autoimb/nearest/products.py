"""Candidates by brute force: single-precision matrix products, with a margin for their rounding.

Selecting among all distances would cost more than computing them. So the pool is dealt into groups, and the
count-th least of the groups' minima bounds the count-th least distance.
"""

from collections.abc import Callable, Iterator

import numpy as np

from autoimb.arrays import Floats, Ints, slices
from autoimb.threads import mapped

Candidates = tuple[int, Callable[[slice], tuple[Ints, Ints]]]
"""The queries in a block, and what gives pairs of a position in a block and a position in the pool."""

LARGE = 10_000
"""Rows in a pool."""
_HELD = 2**20
"""Distances to a small pool that are held at once."""
_QUERIES, _GROUPS, _LAYERS = 128, 256, 4
"""Measured: products of this shape are the quickest, and so many of them stay in the processor's cache."""
_MEMBERS = 2**18
"""Numbers that are gathered at once."""
_FOLDED = 100_000
"""Measured: up to so many rows times neighbours, the layers are better taken as one."""
_PER_PAIR = 400
"""Measured: a candidate costs as much as so many products."""
_FAR = 1e30


def in_small_pool(queries: Floats, pool: Floats, count: int) -> Candidates:
    depth = max(1, int(np.sqrt(len(pool) / count) / 2))
    groups = -(-len(pool) // depth)
    left, right, norms = _factors(queries, pool)
    right = _padded(right, depth * groups).T.copy()

    def candidates(block: slice) -> tuple[Ints, Ints]:
        least = (rough := (left[block] @ right).reshape(-1, depth, groups)).min(axis=1)
        bound = _bound(least, count, norms[block], pool.shape[1])
        query, group = np.divmod(np.flatnonzero(least <= bound[:, None]), groups)
        pair, place = np.divmod(np.flatnonzero(rough[query, :, group] <= bound[query, None]), depth)
        return query[pair], place * groups + group[pair]

    return _HELD // len(pool), candidates


def in_large_pool(queries: Floats, pool: Floats, count: int) -> Candidates:
    """The distances would leave the cache, so those of the few near groups are computed again."""
    left, right, norms = _factors(queries, pool)
    tiles = _tiles(right, count)
    # More groups take longer to select among, and fewer to compute again.
    layers = _LAYERS if len(pool) * count > _FOLDED else 1
    groups, depth = layers * tiles.shape[-1], len(tiles) * _LAYERS // layers
    members = tiles.reshape(depth, layers, *tiles.shape[2:]).transpose(1, 3, 0, 2).reshape(groups, depth, -1)

    def candidates(block: slice) -> tuple[Ints, Ints]:
        least = _least(own := left[block], tiles)
        least = np.hstack(list(least)) if layers > 1 else least.min(axis=0)
        bound = _bound(least, count, norms[block], pool.shape[1])
        query, group = np.divmod(np.flatnonzero(least <= bound[:, None]), groups)
        pieces = slices(len(query), _MEMBERS // members[0].size)
        near = np.concatenate([members[group[p]] @ own[query[p], :, None] for p in pieces])[..., 0]
        pair, place = np.divmod(np.flatnonzero(near <= bound[query, None]), depth)
        return query[pair], place * groups + group[pair]

    return _QUERIES, candidates


def pays_among_itself(rows: int, count: int) -> bool:
    return rows > max(LARGE, 9 * _PER_PAIR * count)


def among_itself(pool: Floats, count: int, tell: Callable[[int], None]) -> Candidates | None:
    """For the pool's own rows, with about half the products. None if the ties would fill the memory.

    A sample bounds each row's reach. A row is then compared only with those that reach less far, which finds
    every pair that matters to either of the two. `tell` hears how many rows' worth of the work is done.
    """
    left, right, norms = _factors(pool, pool)
    rows, step = len(pool), round(np.sqrt(len(pool) / count / _PER_PAIR))
    sample, blocks, first_part = _tiles(right[::step], count), slices(rows, _QUERIES), 2 / (2 + step)

    def bound(block: slice) -> Floats:
        return _bound(_least(left[block], sample).min(axis=0), count, norms[block], pool.shape[1])

    reach = norms.astype(float)
    for block, found in zip(blocks, mapped(bound, blocks), strict=True):
        reach[block] += found
        tell(int(first_part * block.stop))
    order = np.argsort(reach)
    left, norms, reach, tiles = left[order], norms[order], reach[order], _tiles(right[order], 1)

    def pairs(block: slice) -> Ints:
        """Each as one number."""
        needed = tiles[: -(-block.stop // (_LAYERS * _GROUPS))]
        row, other, rough = _within(left[block], needed, (reach[block] - norms[block]).astype(np.float32))
        row += block.start
        forth, back = other <= row, (other < row) & (rough + norms[row] <= reach[other])
        row, other = order[row], order[other]
        return np.concatenate([row[forth] * rows + other[forth], other[back] * rows + row[back]])

    every, filled = np.empty(3 * step * count * rows, int), 0
    for block, some in zip(blocks, mapped(pairs, blocks), strict=True):
        if filled + len(some) > len(every):
            return None
        every[filled : (filled := filled + len(some))] = some
        tell(int(first_part * rows + (1 - first_part) * block.start**2 / rows))
    # Small numbers are sorted by radix, which takes a fraction of the time.
    size = max(2 * _QUERIES, -(-rows // 2**16))
    home = (every[:filled] // (size * rows)).astype(np.uint16)
    by_block = np.split(every[home.argsort(kind="stable")], np.bincount(home).cumsum()[:-1])
    return size, lambda block: np.divmod(by_block[block.start // size] - block.start * rows, rows)


def _least(left: Floats, tiles: Floats) -> Floats:
    """Layers by queries by groups: the least product in any of the tiles."""
    least = left @ tiles[0]
    for rough in _products(left, tiles[1:]):
        np.minimum(least, rough, out=least)
    return least


def _within(left: Floats, tiles: Floats, bound: Floats) -> tuple[Ints, Ints, Floats]:
    """The query, the row and the product of each pair that is within the query's bound."""
    limits, places, values = bound.repeat(_GROUPS), [], []
    for i, rough in enumerate(_products(left, tiles)):
        near = (rough.reshape(_LAYERS, -1) <= limits).ravel().nonzero()[0]
        places.append(near + i * rough.size)
        values.append(rough.take(near))
    line, group = np.divmod(np.concatenate(places), _GROUPS)
    layer, query = np.divmod(line, len(left))
    return query, layer * _GROUPS + group, np.concatenate(values)


def _products(left: Floats, tiles: Floats) -> Iterator[Floats]:
    """Layers by queries by groups. Each overwrites the last."""
    rough = np.empty((_LAYERS, len(left), tiles.shape[-1]), np.float32)
    return (np.matmul(left, tile, out=rough) for tile in tiles)


def _tiles(right: Floats, count: int) -> Floats:
    """Tiles by layers by columns by groups."""
    groups = max(_GROUPS, 4 * count)
    return _padded(right, _LAYERS * groups).reshape(-1, _LAYERS, groups, right.shape[1]).mT.copy()


def _padded(right: Floats, multiple: int) -> Floats:
    far = np.zeros((-len(right) % multiple, right.shape[1]), np.float32)
    far[:, -1] = _FAR
    return np.vstack([right, far])


def _bound(least: Floats, count: int, norms: Floats, columns: int) -> Floats:
    bound = np.partition(least, count - 1, axis=1)[:, count - 1]
    # The error grows with (|q| + |p|)², and a row p within the bound has |p| ≤ |q| + its distance.
    rounding = (columns + 8) * np.finfo(np.float32).eps
    return np.asarray(bound + rounding * (8 * norms + 2 * np.abs(bound + norms)) + 1e-35)


def _factors(queries: Floats, pool: Floats) -> tuple[Floats, Floats, Floats]:
    """Rows whose product is |p|² − 2 q·p, and each |q|², in a frame that suits single precision."""
    sample = np.sort(pool[:: len(pool) // 32 + 1], axis=0)
    queries, pool = queries - sample[len(sample) // 2], pool - sample[len(sample) // 2]
    scale = max(queries.max(), -queries.min(), pool.max(), -pool.min()) or 1.0
    queries /= scale
    pool /= scale
    left, right = (np.ones((len(rows), pool.shape[1] + 1), np.float32) for rows in (queries, pool))
    np.multiply(queries, -2, out=left[:, :-1], casting="same_kind")
    right[:, :-1], right[:, -1] = pool, np.einsum("ij,ij->i", pool, pool)
    return left, right, np.einsum("ij,ij->i", queries, queries).astype(np.float32)
