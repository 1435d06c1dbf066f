"""Boundary mixed resampling, its parts, and the two controls of its paper."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from autoimb.arrays import Floats, Ints, Mask
from autoimb.methods import rows as steps
from autoimb.methods.rows import Rows, between, by_class, shortfall, spread, surplus, with_minority, without
from autoimb.methods.smote import near_seeds, on_segments
from autoimb.nearest import neighbors
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Method, Sampler
from autoimb.plugin.space import RATIO, Float, Int, Space

_HOU = "Hou, Liu and Pu, Classification of imbalanced data by boundary mixed resampling"


def boundary_factor(distances: Floats, near: Ints) -> Floats:
    """|k_od − 1|, where k_od is a row's k-distance over the mean k-distance of it and its k nearest."""
    own = distances[:, -1]
    around = (own + own[near].sum(axis=1)) / (near.shape[1] + 1)
    return np.abs(np.divide(own, around, out=np.ones(len(own)), where=around > 0) - 1)


def automatic_sigma(distances: Floats) -> float:
    """The mean k-distance over the greatest."""
    own = distances[:, -1]
    return float(own.mean() / own.max()) if own.any() else 1.0


def boundary(X: Floats, k: int, sigma: float | str) -> Mask:
    """The rows whose boundary factor exceeds `sigma`, which is a number or "auto"."""
    return _beyond(*neighbors(X, k), sigma)


def random_smote(X: Floats, y: Ints, rng: Generator, *, k: int, ratio: float) -> Rows:
    """Adds rows in the triangles of a minority row and two of its minority neighbours."""
    seeds = spread(rng, by_class(y)[0], shortfall(y, ratio))
    return with_minority(X, y, _in_triangles(X, y, rng, seeds, k))


def np_smote(X: Floats, y: Ints, rng: Generator, *, k: int, ratio: float, reach: float) -> Rows:
    """Adds rows on the way from a minority row toward a majority row among its neighbours."""
    minority = by_class(y)[0]
    near = near_seeds(X, minority, k)
    drawn = spread(rng, np.flatnonzero(_unsafe(y, near)), shortfall(y, ratio))
    return with_minority(X, y, _toward_majority(X, y, rng, minority[drawn], near[drawn], reach))


def distance_under(X: Floats, y: Ints, rng: Generator, *, ratio: float) -> Rows:
    """Removes the majority rows farthest from the minority's centroid."""
    return without(X, y, _farthest(X, y, by_class(y)[1], surplus(y, ratio)))


def bmrm(X: Floats, y: Ints, rng: Generator, *, k: int, np_share: float, reach: float, **split: Any) -> Rows:
    """Grows the minority on the boundary, and cuts the majority away from it."""
    distances, near = neighbors(X, k)
    seeds, interior, cut = _split(distances, near, y, rng, **split)
    outward = _unsafe(y, near[seeds]) & (rng.random(len(seeds)) < np_share)
    return with_minority(
        *without(X, y, _farthest(X, y, interior, cut)),
        _in_triangles(X, y, rng, seeds[~outward], k),
        _toward_majority(X, y, rng, seeds[outward], near[seeds[outward]], reach),
    )


def ru_smote(X: Floats, y: Ints, rng: Generator, *, k: int, **split: Any) -> Rows:
    """BMRM's split, with plain SMOTE on the boundary and random removal away from it."""
    seeds, interior, cut = _split(*neighbors(X, k), y, rng, **split)
    kept = without(X, y, rng.choice(interior, cut, replace=False))
    return with_minority(*kept, on_segments(X, rng, seeds, k, among=y == 1))


def osed(X: Floats, y: Ints, rng: Generator, *, ratio: float) -> Rows:
    """Thins the dense parts of the majority by dropping one row of each closest pair."""
    kept, left = y == 0, surplus(y, ratio)
    gap, partner = np.zeros(len(y)), np.zeros(len(y), dtype=int)
    stale = kept.copy()
    while left:
        distances, near = neighbors(X, 1, of=stale, among=kept)
        gap[stale], partner[stale] = distances[:, 0], near[:, 0]
        # Copies all pair with the earliest of them, so the later ones go first and it stays.
        rows = np.flatnonzero(kept)[::-1]
        dropped = _thin(rows[gap[rows].argsort(kind="stable")], partner)[:left]
        kept[dropped] = False
        left -= len(dropped)
        stale = kept & ~kept[partner]
    return without(X, y, (y == 0) & ~kept)


def _thin(rows: Ints, partner: Ints) -> list[int]:
    """In order, the rows whose partner is still there at their turn."""
    dropped: dict[int, None] = {}
    for row, other in zip(rows.tolist(), partner[rows].tolist(), strict=True):
        if other not in dropped:
            dropped[row] = None
    return list(dropped)


def _beyond(distances: Floats, near: Ints, sigma: float | str) -> Mask:
    return boundary_factor(distances, near) > (
        automatic_sigma(distances) if sigma == "auto" else float(sigma)
    )


def _split(
    distances: Floats, near: Ints, y: Ints, rng: Generator, sigma: float | str, over: float, under: float
) -> tuple[Ints, Ints, int]:
    """The seeds of the new rows, the non-boundary majority, and how many of it to remove."""
    lead, edge = np.where(y == 0, 1, -1), _beyond(distances, near, sigma)
    seeds = spread(rng, np.flatnonzero(edge & (y == 1)), max(0, round(over * lead[edge].sum())))
    cut = min(round(under * lead[~edge].sum()), int(lead.sum()))
    return seeds, np.flatnonzero(~edge & (y == 0)), max(0, cut)


def _marked(X: Floats, y: Ints, *, k: int, sigma: float | str, **_: float) -> Mask:
    return boundary(X, k, sigma)


def _unsafe(y: Ints, near: Ints) -> Mask:
    return np.any(y[near] == 0, axis=1)


def _in_triangles(X: Floats, y: Ints, rng: Generator, seeds: Ints, k: int) -> Floats:
    near = near_seeds(X, seeds, k, y == 1)
    n, k = len(seeds), near.shape[1]
    a = rng.integers(k, size=n)
    b = (a + rng.integers(1, max(k, 2), size=n)) % k
    base = between(X[near[np.arange(n), a]], X[near[np.arange(n), b]], rng.random(n))
    return between(X[seeds], base, rng.random(n))


def _toward_majority(X: Floats, y: Ints, rng: Generator, seeds: Ints, near: Ints, reach: float) -> Floats:
    chosen = np.where(y[near] == 0, rng.random(near.shape), -1).argmax(axis=1)
    return between(X[seeds], X[near[np.arange(len(seeds)), chosen]], reach * rng.random(len(seeds)))


def _farthest(X: Floats, y: Ints, rows: Ints, n: int) -> Ints:
    offset = X[rows] - X[y == 1].mean(axis=0)
    return rows[np.argsort(-np.einsum("ij,ij->i", offset, offset), kind="stable")[:n]]


@hookimpl
def autoimb_methods() -> list[Method]:
    two_or_more = Int(2, 15, default=5, below="n_minority")
    reach = Float(0.05, 1.0, default=0.5)
    toward: Space = {"k": Int(1, 15, default=5, below="n_rows"), "ratio": RATIO, "reach": reach}
    split: Space = {
        "k": steps.K,
        "sigma": Float(0.01, 0.5, default="auto", log=True, also=("auto",), label="Boundary threshold, σ"),
        "over": Float(0.0, 1.0, default=1.0),
        "under": Float(0.0, 1.0, default=1.0),
    }
    mixed: Space = {**split, "np_share": Float(0.0, 1.0, default=0.5), "reach": reach}
    cached = partial(Sampler, source=_HOU, max_rows=steps.CACHED_ROWS)
    return [
        Sampler("random_smote", random_smote, {"k": two_or_more, "ratio": RATIO}, source=_HOU, cost=0.3),
        cached("np_smote", np_smote, toward, cost=0.3),
        Sampler("distance_under", distance_under, {"ratio": RATIO}, source=_HOU, cost=0.1),
        cached("bmrm", bmrm, mixed, cost=0.4, boundary=_marked),
        cached("ru_smote", ru_smote, split, cost=0.3, boundary=_marked),
        cached("osed", osed, {"ratio": RATIO}, cost=0.5),
    ]
