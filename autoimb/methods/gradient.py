"""Gradient boosting that finds its own number of rounds."""

from functools import cache
from math import ceil

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.methods.boosters import BoosterSettings, HistogramBooster, LightGBMBooster
from autoimb.scorers.fitted import Trees


def fit_boosting(
    X: Floats,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    rounds: int,
    rate: float,
    leaves: int,
    min_leaf: int,
    columns: float,
    penalty: float,
    splits: str,
    stopping: tuple[Mask, Mask] | None = None,
    directions: Ints | None = None,
    scout_rate: float = 0.2,
    patience: int = 10,
    hold_out_every: int = 5,
    stretch: float = 1.4,
    min_distance: float = 2.0,
    min_leaf_divisor: int = 10,
    min_columns: int = 3,
    bins: int = 63,
    binned_rows: int = 4000,
) -> Trees:
    """A scout takes long steps on most of the given rows, until the others stop gaining.

    The model then goes as far in short steps, on all the given rows. None of them is a validation row.

    - `stopping` has the rows that the scout trains on, and those that it stops on. Without it, one row in
      `hold_out_every` is held out.
    - `scout_rate` and `patience` are set by hand, so that the scout costs a fraction of the model.
    - A distance is a learning rate times a number of rounds. Short steps on more rows can go further, so
      the model goes `stretch` times the scout's distance, and at least `min_distance`.
    - `min_leaf` is at most the number of rows over `min_leaf_divisor`, so that a small table can be split.
    - `BoosterSettings` describes the rest.
    """
    settings = BoosterSettings(
        leaves=leaves,
        min_leaf=min(min_leaf, max(1, len(y) // min_leaf_divisor)),
        columns=columns,
        min_columns=min_columns,
        penalty=penalty,
        random_splits=splits == "random",
        bins=bins,
        binned_rows=binned_rows,
        patience=patience,
        directions=directions,
        seed=int(rng.integers(2**31)),
    )
    booster_type = LightGBMBooster if has_lightgbm() else HistogramBooster
    booster = booster_type(X, y, weight, settings)

    if stopping is None:
        held_out = _held_out(X, y, rng, hold_out_every)
        stopping = (~held_out, held_out)
    train, stop_on = stopping
    scout_rate = max(rate, scout_rate)
    scout_rounds = 0
    if _has_both_classes(y[train]) and _has_both_classes(y[stop_on]):
        max_rounds = ceil(rounds * rate / scout_rate)
        scout_rounds = booster.best_rounds(train, stop_on, rate=scout_rate, max_rounds=max_rounds)

    distance = max(min_distance, stretch * scout_rounds * scout_rate)
    return booster.fit(rate=rate, rounds=min(rounds, ceil(distance / rate)))


@cache
def has_lightgbm() -> bool:
    """It needs the system's OpenMP library, which a bare machine lacks."""
    try:
        import lightgbm  # noqa: F401
    except OSError:
        return False
    return True


def _held_out(X: Floats, y: Ints, rng: Rng, every: int) -> Mask:
    """One in `every` distinct rows of each class. Copies stay together, or they would never stop gaining."""
    # A random projection shuffles the rows, and gives copies the same key.
    key = np.einsum("ij,j->i", X, rng.normal(size=X.shape[1]))
    held_out = np.zeros(len(y), bool)
    for label in (0, 1):
        _, rank = np.unique(key[y == label], return_inverse=True)
        held_out[y == label] = rank % every == every - 1
    return held_out


def _has_both_classes(y: Ints) -> bool:
    return len(np.unique(y)) == 2
