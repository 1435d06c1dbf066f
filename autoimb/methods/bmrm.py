"""Boundary mixed resampling, its parts, and the two controls of its paper."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.methods.rows import (
    CACHED_ROWS,
    MINORITY_K,
    LabelledRows,
    between,
    by_class,
    shortfall,
    spread,
    surplus,
    with_minority,
    without,
)
from autoimb.methods.smote import on_segments, seed_neighbours
from autoimb.nearest import neighbors
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Method, Sampler
from autoimb.plugin.space import RATIO, Float, Int, Space

_HOU = "Hou, Liu and Pu, Classification of imbalanced data by boundary mixed resampling"


def boundary_factor(distances: Floats, near: Ints) -> Floats:
    """|k_od − 1|, where k_od is a row's k-distance over the mean k-distance of it and its k nearest."""
    k_distance = distances[:, -1]
    local_mean = (k_distance + k_distance[near].sum(axis=1)) / (near.shape[1] + 1)
    k_od = np.divide(k_distance, local_mean, out=np.ones(len(near)), where=local_mean > 0)
    return np.abs(k_od - 1)


def automatic_sigma(distances: Floats) -> float:
    """The mean k-distance over the greatest."""
    k_distance = distances[:, -1]
    return float(k_distance.mean() / k_distance.max()) if k_distance.any() else 1.0


def boundary(X: Floats, k: int, sigma: float | str) -> Mask:
    """The rows whose boundary factor exceeds `sigma`, which is a number or "auto"."""
    distances, near = neighbors(X, k)
    return _on_boundary(distances, near, sigma)


def random_smote(X: Floats, y: Ints, rng: Rng, *, k: int, ratio: float) -> LabelledRows:
    """Adds rows in the triangles of a minority row and two of its minority neighbours."""
    minority, _ = by_class(y)
    seeds = spread(rng, minority, shortfall(y, ratio))
    return with_minority(X, y, _in_triangles(X, y, rng, seeds, k))


def np_smote(X: Floats, y: Ints, rng: Rng, *, k: int, ratio: float, reach: float) -> LabelledRows:
    """Adds rows on the way from a minority row toward a majority row among its neighbours."""
    minority, _ = by_class(y)
    near = seed_neighbours(X, minority, k)
    drawn = spread(rng, np.flatnonzero(_unsafe(y, near)), shortfall(y, ratio))
    return with_minority(X, y, _toward_majority(X, y, rng, minority[drawn], near[drawn], reach))


def distance_under(X: Floats, y: Ints, rng: Rng, *, ratio: float) -> LabelledRows:
    """Removes the majority rows farthest from the minority's centroid."""
    _, majority = by_class(y)
    return without(X, y, _farthest(X, y, majority, surplus(y, ratio)))


def bmrm(
    X: Floats,
    y: Ints,
    rng: Rng,
    *,
    k: int,
    sigma: float | str,
    over: float,
    under: float,
    np_share: float,
    reach: float,
) -> LabelledRows:
    """Grows the minority on the boundary, and cuts the majority away from it."""
    distances, near = neighbors(X, k)
    parts = _balance_parts(y, rng, _on_boundary(distances, near, sigma), over=over, under=under)

    seeds = parts.seeds
    by_np_smote = _unsafe(y, near[seeds]) & (rng.random(len(seeds)) < np_share)
    np_seeds = seeds[by_np_smote]
    in_triangles = _in_triangles(X, y, rng, seeds[~by_np_smote], k)
    toward_majority = _toward_majority(X, y, rng, np_seeds, near[np_seeds], reach)

    X_kept, y_kept = without(X, y, _farthest(X, y, parts.removable, parts.n_removed))
    return with_minority(X_kept, y_kept, in_triangles, toward_majority)


def ru_smote(
    X: Floats, y: Ints, rng: Rng, *, k: int, sigma: float | str, over: float, under: float
) -> LabelledRows:
    """BMRM's split, with plain SMOTE on the boundary and random removal away from it."""
    parts = _balance_parts(y, rng, boundary(X, k, sigma), over=over, under=under)
    X_kept, y_kept = without(X, y, rng.choice(parts.removable, parts.n_removed, replace=False))
    return with_minority(X_kept, y_kept, on_segments(X, rng, parts.seeds, k, among=y == 1))


def osed(X: Floats, y: Ints, rng: Rng, *, ratio: float) -> LabelledRows:
    """Thins the dense parts of the majority by dropping one row of each closest pair."""
    kept = y == 0
    partner = np.zeros(len(y), dtype=int)
    distance = np.zeros(len(y))
    needs_partner = kept.copy()
    to_drop = surplus(y, ratio)
    while to_drop:
        found = neighbors(X, 1, of=needs_partner, among=kept)
        partner[needs_partner] = found.rows[:, 0]
        distance[needs_partner] = found.distances[:, 0]
        # Copies all pair with the earliest of them, so the later ones go first and it stays.
        latest_first = np.flatnonzero(kept)[::-1]
        closest_first = latest_first[distance[latest_first].argsort(kind="stable")]
        dropped = _one_of_each_pair(closest_first, partner)[:to_drop]
        kept[dropped] = False
        to_drop -= len(dropped)
        needs_partner = kept & ~kept[partner]
    return without(X, y, (y == 0) & ~kept)


def _one_of_each_pair(rows: Ints, partner: Ints) -> list[int]:
    """Goes through the rows in order, and drops each whose partner has not been dropped."""
    dropped: dict[int, None] = {}  # A set that keeps its order.
    for row, other in zip(rows.tolist(), partner[rows].tolist(), strict=True):
        if other not in dropped:
            dropped[row] = None
    return list(dropped)


def _on_boundary(distances: Floats, near: Ints, sigma: float | str) -> Mask:
    threshold = automatic_sigma(distances) if sigma == "auto" else float(sigma)
    return boundary_factor(distances, near) > threshold


def _pictured_boundary(X: Floats, y: Ints, *, k: int, sigma: float | str, **_: float) -> Mask:
    """`boundary`, in the form that `Sampler.boundary` takes."""
    return boundary(X, k, sigma)


@dataclass(frozen=True, kw_only=True)
class _Balancing:
    """What it takes to balance the boundary and the rest, each by itself."""

    seeds: Ints
    """For each new row, the boundary minority row that it grows from."""
    removable: Ints
    """The majority rows away from the boundary."""
    n_removed: int


def _balance_parts(y: Ints, rng: Rng, on_boundary: Mask, *, over: float, under: float) -> _Balancing:
    """`over` and `under` are the shares of each part's gap between the classes that are closed."""
    n_added = round(over * _class_gap(y[on_boundary]))
    # The cut leaves at least as many majority rows as the minority had.
    n_removed = min(round(under * _class_gap(y[~on_boundary])), _class_gap(y))
    return _Balancing(
        seeds=spread(rng, np.flatnonzero(on_boundary & (y == 1)), n_added),
        removable=np.flatnonzero(~on_boundary & (y == 0)),
        n_removed=n_removed,
    )


def _class_gap(y: Ints) -> int:
    """By how many rows the majority leads, if it does."""
    return shortfall(y, ratio=1.0)


def _unsafe(y: Ints, near: Ints) -> Mask:
    """For each line of neighbours, whether it holds a majority row."""
    return np.any(y[near] == 0, axis=1)


def _in_triangles(X: Floats, y: Ints, rng: Rng, seeds: Ints, k: int) -> Floats:
    """For each seed, a row on the way to a random point between two of its minority neighbours."""
    near = seed_neighbours(X, seeds, k, among=y == 1)
    n_seeds = len(seeds)
    n_near = near.shape[1]
    first = rng.integers(n_near, size=n_seeds)
    # The offset makes the second another neighbour, unless there is only one.
    second = (first + rng.integers(1, max(n_near, 2), size=n_seeds)) % n_near
    each = np.arange(n_seeds)
    point = between(X[near[each, first]], X[near[each, second]], rng.random(n_seeds))
    return between(X[seeds], point, rng.random(n_seeds))


def _toward_majority(X: Floats, y: Ints, rng: Rng, seeds: Ints, near: Ints, reach: float) -> Floats:
    """For each seed, a row up to `reach` of the way to a random majority row among its neighbours."""
    chosen = np.where(y[near] == 0, rng.random(near.shape), -1).argmax(axis=1)
    partners = near[np.arange(len(seeds)), chosen]
    return between(X[seeds], X[partners], reach * rng.random(len(seeds)))


def _farthest(X: Floats, y: Ints, rows: Ints, n: int) -> Ints:
    """The n of `rows` that are farthest from the minority's centroid."""
    offset = X[rows] - X[y == 1].mean(axis=0)
    squared_distance = np.einsum("ij,ij->i", offset, offset)
    return rows[np.argsort(-squared_distance, kind="stable")[:n]]


@hookimpl
def autoimb_methods() -> list[Method]:
    two_or_more = Int(2, 15, default=5, below="n_minority")
    reach = Float(0.05, 1.0, default=0.5)
    np_space: Space = {"k": Int(1, 15, default=5, below="n_rows"), "ratio": RATIO, "reach": reach}
    split: Space = {
        "k": MINORITY_K,
        "sigma": Float(0.01, 0.5, default="auto", log=True, also=("auto",), label="Boundary threshold, σ"),
        "over": Float(0.0, 1.0, default=1.0),
        "under": Float(0.0, 1.0, default=1.0),
    }
    mixed: Space = {**split, "np_share": Float(0.0, 1.0, default=0.5), "reach": reach}
    cached = partial(Sampler, source=_HOU, max_rows=CACHED_ROWS)
    return [
        Sampler("random_smote", random_smote, {"k": two_or_more, "ratio": RATIO}, source=_HOU, cost=0.3),
        cached("np_smote", np_smote, np_space, cost=0.3),
        Sampler("distance_under", distance_under, {"ratio": RATIO}, source=_HOU, cost=0.1),
        cached("bmrm", bmrm, mixed, cost=0.4, boundary=_pictured_boundary),
        cached("ru_smote", ru_smote, split, cost=0.3, boundary=_pictured_boundary),
        cached("osed", osed, {"ratio": RATIO}, cost=0.5),
    ]
