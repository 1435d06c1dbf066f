"""Bootstrap draws of the validation rows."""

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.folds.sample import Validation
from autoimb.folds.split import strata

_DRAWS = (30, 100)
_WORK = 5e5
"""Draws times scores. Many rows need fewer draws, as they vary little."""


def draws(rows: Validation, rng: np.random.Generator) -> Floats:
    """Draws by rows: how often each row is drawn. Whole units are drawn, and every class is on both sides."""
    classes = np.eye(rows.y.max() + 1, dtype=np.float32)[rows.y]
    wanted = int(np.clip(_WORK / (len(classes) if rows.y.max() == 1 else classes.size), *_DRAWS))
    stratum = strata(rows.y, rows.units)
    sizes = np.bincount(stratum)
    # A unit alone in its stratum could never be left out.
    stratum[sizes[stratum] == 1] = sizes.argmax()
    groups = [np.flatnonzero(stratum == c) for c in np.unique(stratum)]
    found: list[Floats] = []
    for _ in range(50 * wanted):
        drawn = np.concatenate([_draw(units, rng) for units in groups])
        counts = np.bincount(drawn, minlength=len(stratum))[rows.units].astype(np.float32)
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
