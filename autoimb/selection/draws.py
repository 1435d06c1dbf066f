"""Bootstrap draws of the validation rows."""

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.folds.dealing import strata
from autoimb.folds.sample import Validation

_DRAWS = (30, 100)
_WORK = 5e5
"""Draws times scores. Many rows need fewer draws, as they vary little."""


def draws(rows: Validation, rng: np.random.Generator) -> Floats:
    """Draws by rows: how often each row is drawn. Every class is on both sides.

    Whole units are drawn, or in time order whole periods, since those differ by more than their rows do.
    """
    units = rows.units if rows.period is None else rows.period
    classes = np.eye(rows.y.max() + 1, dtype=np.float32)[rows.y]
    wanted = int(np.clip(_WORK / (len(classes) if rows.y.max() == 1 else classes.size), *_DRAWS))
    stratum = strata(rows.y, units)
    sizes = np.bincount(stratum)
    # A unit alone in its stratum could never be left out.
    stratum[sizes[stratum] == 1] = sizes.argmax()
    groups = [np.flatnonzero(stratum == c) for c in np.unique(stratum)]
    found: list[Floats] = []
    for _ in range(50 * wanted):
        drawn = np.concatenate([_draw(group, rng) for group in groups])
        counts = np.bincount(drawn, minlength=len(stratum))[units].astype(np.float32)
        if (counts @ classes).all() and ((counts == 0) @ classes).all():
            found.append(counts)
        if len(found) == wanted:
            break
    return np.array(found)


def _draw(units: Ints, rng: np.random.Generator) -> Ints:
    """With replacement, and leaving at least one out."""
    while True:
        picks = rng.integers(len(units), size=len(units))
        if np.bincount(picks).max() > 1:
            return units[picks]
