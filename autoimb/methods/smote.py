"""Oversamplers that put new minority rows between existing rows."""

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
    with_minority,
)
from autoimb.nearest import neighbors
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Method, Sampler
from autoimb.plugin.space import RATIO, Float, Int, Space

_HAN = "Han, Wang and Mao 2005"


def smote(X: Floats, y: Ints, rng: Rng, *, k: int, ratio: float) -> LabelledRows:
    """Adds rows on the segments between neighbouring minority rows."""
    minority, _ = by_class(y)
    seeds = spread(rng, minority, shortfall(y, ratio))
    return with_minority(X, y, on_segments(X, rng, seeds, k, among=y == 1))


def borderline_smote1(X: Floats, y: Ints, rng: Rng, *, k: int, m: int, ratio: float) -> LabelledRows:
    """SMOTE from the minority rows whose neighbours are mostly, but not all, majority."""
    seeds = spread(rng, _danger(X, y, m), shortfall(y, ratio))
    return with_minority(X, y, on_segments(X, rng, seeds, k, among=y == 1))


def borderline_smote2(
    X: Floats, y: Ints, rng: Rng, *, k: int, m: int, ratio: float, alpha: float, reach: float = 0.5
) -> LabelledRows:
    """Borderline-SMOTE that also goes up to halfway toward majority neighbours."""
    seeds = spread(rng, _danger(X, y, m), shortfall(y, ratio))
    inward, outward = np.split(seeds, [round(alpha * len(seeds))])
    toward_minority = on_segments(X, rng, inward, k, among=y == 1)
    toward_majority = on_segments(X, rng, outward, k, among=y == 0, reach=reach)
    return with_minority(X, y, toward_minority, toward_majority)


def adasyn(X: Floats, y: Ints, rng: Rng, *, k: int, ratio: float) -> LabelledRows:
    """SMOTE that seeds more rows where more of the neighbours are majority."""
    minority, _ = by_class(y)
    near = neighbors(X, k, of=minority).rows
    hardness = np.sum(y[near] == 0, axis=1)
    # Rounding the running total, not each share, makes the counts add up to the shortfall.
    running_share = hardness.cumsum() / max(1, hardness.sum())
    running_count = np.rint(running_share * shortfall(y, ratio)).astype(int)
    seeds = minority.repeat(np.diff(running_count, prepend=0))
    return with_minority(X, y, on_segments(X, rng, seeds, k, among=y == 1))


def on_segments(X: Floats, rng: Rng, seeds: Ints, k: int, *, among: Mask, reach: float = 1.0) -> Floats:
    """For each seed, a row up to `reach` of the way to one of its k nearest."""
    near = seed_neighbours(X, seeds, k, among)
    chosen = rng.integers(near.shape[1], size=len(seeds))
    partners = near[np.arange(len(seeds)), chosen]
    return between(X.take(seeds, axis=0), X.take(partners, axis=0), reach * rng.random(len(seeds)))


def seed_neighbours(X: Floats, seeds: Ints, k: int, among: Mask | None = None) -> Ints:
    """Each seed's k nearest. A seed without any neighbour gets itself."""
    # Seeds repeat, so each different one is looked up once.
    is_seed = np.bincount(seeds, minlength=len(X)) > 0
    near = neighbors(X, k, of=is_seed, among=among).rows
    if not near.size:
        return seeds[:, None]
    line_of_row = is_seed.cumsum() - 1
    return near.take(line_of_row[seeds], axis=0)


def _danger(X: Floats, y: Ints, m: int) -> Ints:
    """The minority rows of whose m nearest at least half, but not all, are majority."""
    minority, _ = by_class(y)
    near = neighbors(X, m, of=minority).rows
    majority_share = np.mean(y[near] == 0, axis=1)
    return minority[(majority_share >= 0.5) & (majority_share < 1)]


@hookimpl
def autoimb_methods() -> list[Method]:
    space: Space = {"k": MINORITY_K, "ratio": RATIO}
    borderline1: Space = {"k": MINORITY_K, "m": Int(2, 20, default=10, below="n_rows"), "ratio": RATIO}
    borderline2: Space = {**borderline1, "alpha": Float(0.0, 1.0, default=0.5)}
    cached = partial(Sampler, max_rows=CACHED_ROWS)
    return [
        Sampler("smote", smote, space, source="Chawla, Bowyer, Hall and Kegelmeyer 2002", cost=0.2),
        cached("borderline_smote1", borderline_smote1, borderline1, source=_HAN, cost=0.2),
        cached("borderline_smote2", borderline_smote2, borderline2, source=_HAN, cost=0.3),
        cached("adasyn", adasyn, space, source="He, Bai, Garcia and Li 2008", cost=0.2),
    ]
