"""Bootstrap draws of the validation rows."""

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.folds.stratified import strata
from autoimb.folds.validation import Validation
from autoimb.search.policy import SelectionPolicy

_WORK = 5e5
"""The draws times the scores of one trial. Within the policy's range, it sets the number of draws."""
_ATTEMPTS_PER_DRAW = 50


def draws(rows: Validation, rng: np.random.Generator, policy: SelectionPolicy = SelectionPolicy()) -> Floats:
    """Draws by rows: how often each row is drawn. Each draw takes some rows of every class and leaves some.

    Whole units are drawn, or in time order whole periods, since those differ by more than their rows do.
    """
    units = rows.units if rows.period is None else rows.period
    n_classes = rows.y.max() + 1
    in_class = np.eye(n_classes, dtype=np.float32)[rows.y]
    n_scores = len(rows.y) if n_classes == 2 else len(rows.y) * n_classes
    wanted = int(np.clip(_WORK / n_scores, policy.min_draws, policy.max_draws))

    stratum = strata(rows.y, units)
    sizes = np.bincount(stratum)
    # A unit alone in its stratum could never be left out, so it joins the largest.
    stratum[sizes[stratum] == 1] = sizes.argmax()
    units_by_stratum = [np.flatnonzero(stratum == each) for each in np.unique(stratum)]

    found: list[Floats] = []
    for _ in range(_ATTEMPTS_PER_DRAW * wanted):
        drawn = np.concatenate([_draw(members, rng) for members in units_by_stratum])
        counts = np.bincount(drawn, minlength=len(stratum))[units].astype(np.float32)
        drawn_per_class = counts @ in_class
        left_per_class = (counts == 0) @ in_class
        if drawn_per_class.all() and left_per_class.all():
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
