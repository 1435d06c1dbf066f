"""Candidates for the nearest rows, and the two ways in which SciPy finds them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from autoimb.arrays import Floats, Ints

Pairs = tuple[Ints, Ints]
"""For each pair of a query and a candidate: the query's position in its block, and a position in the pool."""

_TIE = 1 + 1e-9
"""Distances within this factor of each other may be equal but for rounding."""


@dataclass(frozen=True)
class CandidateFinder:
    """A query's candidates surely include its `count` nearest rows, and all rows tied with them."""

    block_size: int
    """How many queries to ask for at once."""
    pairs: Callable[[slice], Pairs]
    """Gives the candidates of a block of queries."""


def by_all_distances(queries: Floats, pool: Floats, count: int) -> CandidateFinder:
    """For so few queries that preparing the pool would cost more than searching it."""
    from scipy.spatial.distance import cdist

    def pairs(block: slice) -> Pairs:
        squared = cdist(queries[block], pool, "sqeuclidean")
        bound = np.partition(squared, count - 1)[:, [count - 1]]
        query, candidate = np.nonzero(squared <= bound * _TIE)
        return query, candidate

    return CandidateFinder(len(queries), pairs)


def by_kd_tree(queries: Floats, pool: Floats, count: int) -> CandidateFinder:
    """For many rows with few columns."""
    from scipy.spatial import KDTree

    tree = KDTree(pool, leafsize=32, balanced_tree=False)

    def pairs(block: slice) -> Pairs:
        # One neighbour more than is wanted shows whether the last wanted one is tied with others.
        distances, near = tree.query(queries[block], count + 1)
        radius = distances[:, -2] * _TIE
        tied = distances[:, -1] <= radius
        clear_query = np.flatnonzero(~tied).repeat(count)
        clear_candidate = near[~tied, :-1].ravel()

        balls = tree.query_ball_point(queries[block][tied], radius[tied])
        tied_query = np.flatnonzero(tied).repeat([len(ball) for ball in balls])
        tied_candidate = np.fromiter(chain.from_iterable(balls), dtype=np.intp)
        return np.r_[clear_query, tied_query], np.r_[clear_candidate, tied_candidate]

    return CandidateFinder(2048, pairs)
