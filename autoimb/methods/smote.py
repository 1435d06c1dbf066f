"""Oversamplers that put new minority rows between existing rows."""

from functools import partial

import numpy as np
from numpy.random import Generator

from autoimb.arrays import Floats, Ints, Mask
from autoimb.methods.rows import CACHED_ROWS, K, Rows, between, by_class, shortfall, spread, with_minority
from autoimb.nearest import neighbors
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Method, Sampler
from autoimb.plugin.space import RATIO, Float, Int, Space

_HAN = "Han, Wang and Mao 2005"


def smote(X: Floats, y: Ints, rng: Generator, *, k: int, ratio: float) -> Rows:
    """Adds rows on the segments between neighbouring minority rows."""
    seeds = spread(rng, by_class(y)[0], shortfall(y, ratio))
    return with_minority(X, y, on_segments(X, rng, seeds, k, among=y == 1))


def borderline_smote1(X: Floats, y: Ints, rng: Generator, *, k: int, m: int, ratio: float) -> Rows:
    """SMOTE from the minority rows whose neighbours are mostly, but not all, majority."""
    seeds = spread(rng, _danger(X, y, m), shortfall(y, ratio))
    return with_minority(X, y, on_segments(X, rng, seeds, k, among=y == 1))


def borderline_smote2(
    X: Floats, y: Ints, rng: Generator, *, k: int, m: int, ratio: float, alpha: float
) -> Rows:
    """Borderline-SMOTE that also goes up to halfway toward majority neighbours."""
    seeds = spread(rng, _danger(X, y, m), shortfall(y, ratio))
    inward, outward = np.split(seeds, [round(alpha * len(seeds))])
    within = on_segments(X, rng, inward, k, among=y == 1)
    return with_minority(X, y, within, on_segments(X, rng, outward, k, among=y == 0, reach=0.5))


def adasyn(X: Floats, y: Ints, rng: Generator, *, k: int, ratio: float) -> Rows:
    """SMOTE that seeds more rows where more of the neighbours are majority."""
    minority = by_class(y)[0]
    hardness = (y[neighbors(X, k, of=minority)[1]] == 0).sum(axis=1)
    # Rounding the running total, not each share, makes the counts add up to the shortfall.
    total = np.rint(hardness.cumsum() / max(1, hardness.sum()) * shortfall(y, ratio)).astype(int)
    seeds = minority.repeat(np.diff(total, prepend=0))
    return with_minority(X, y, on_segments(X, rng, seeds, k, among=y == 1))


def on_segments(X: Floats, rng: Generator, seeds: Ints, k: int, *, among: Mask, reach: float = 1.0) -> Floats:
    """For each seed, a row on the way to one of its k nearest."""
    near = near_seeds(X, seeds, k, among)
    ends = near[np.arange(len(seeds)), rng.integers(near.shape[1], size=len(seeds))]
    return between(X.take(seeds, axis=0), X.take(ends, axis=0), reach * rng.random(len(seeds)))


def near_seeds(X: Floats, seeds: Ints, k: int, among: Mask | None = None) -> Ints:
    """Each seed's k nearest. Seeds repeat, and one without any neighbour gets itself."""
    seeded = np.bincount(seeds, minlength=len(X)) > 0
    near = neighbors(X, k, of=seeded, among=among)[1]
    return near.take((seeded.cumsum() - 1)[seeds], axis=0) if near.size else seeds[:, None]


def _danger(X: Floats, y: Ints, m: int) -> Ints:
    minority = by_class(y)[0]
    share = (y[neighbors(X, m, of=minority)[1]] == 0).mean(axis=1)
    return minority[(share >= 0.5) & (share < 1)]


@hookimpl
def autoimb_methods() -> list[Method]:
    space: Space = {"k": K, "ratio": RATIO}
    borderline: Space = {"k": K, "m": Int(2, 20, default=10, below="n_rows"), "ratio": RATIO}
    alpha, cached = Float(0.0, 1.0, default=0.5), partial(Sampler, max_rows=CACHED_ROWS)
    return [
        Sampler("smote", smote, space, source="Chawla, Bowyer, Hall and Kegelmeyer 2002", cost=0.2),
        cached("borderline_smote1", borderline_smote1, borderline, source=_HAN, cost=0.2),
        cached("borderline_smote2", borderline_smote2, {**borderline, "alpha": alpha}, source=_HAN, cost=0.3),
        cached("adasyn", adasyn, space, source="He, Bai, Garcia and Li 2008", cost=0.2),
    ]
