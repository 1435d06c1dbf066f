"""The user's weights, as the folds train and validate with them."""

import numpy as np

from autoimb.arrays import Floats, Ints, within_class
from autoimb.errors import InputError
from autoimb.schema.dataset import Dataset
from autoimb.schema.labels import MIN_CLASS_ROWS

_LEAST_SHARE = 1e-12
"""Of the total weight. The probabilities of a lighter class would all be the least that a model gives."""
_MOST_OF_CLASS = 0.99
_MOST_TILT = 20.0
"""How many times as heavy as the lightest class's rows another class's may be in training."""


def validation_weights(dataset: Dataset) -> Floats:
    """The weights' unit must not matter, and calibration counts the rows of the rarest class."""
    y = dataset.y
    given = dataset.rows.weight
    totals = np.bincount(y, given)
    if totals.min() < _LEAST_SHARE * totals.sum():
        raise InputError(
            f"The weights leave class {dataset.labels.texts[int(totals.argmin())]!r} less than "
            f"{_LEAST_SHARE:g} of their total, which is too little to give it a probability; check the "
            f"largest weight, that of row {dataset.places[given.argmax()] + 1:,}."
        )
    share = given / totals[y]
    share[np.bincount(y)[y] < MIN_CLASS_ROWS] = 0
    if share.max() > _MOST_OF_CLASS:
        raise InputError(
            f"Row {dataset.places[share.argmax()] + 1:,} has over {_MOST_OF_CLASS:.0%} of its class's "
            "weight, so the other rows of that class would count for nothing; check its weight."
        )
    return np.asarray(given / given[y == np.bincount(y).argmin()].mean())


def training_weights(y: Ints, given: Floats) -> Floats | None:
    """With a mean of 1, since a penalty counts all rows. None if they are all equal.

    Against a penalty, a class with next to no weight teaches nothing. How the classes weigh against each
    other mostly shifts the scores, and calibration, which has the full weights, does the rest of that.
    """
    if not np.ptp(given):
        return None
    means = np.bincount(y, given) / np.bincount(y)
    if means.max() > _MOST_TILT * means.min():
        given = within_class(y, given) * np.minimum(means / means.min(), _MOST_TILT)[y]
    return np.asarray(given / given.mean())
