"""The user's weights, as the folds train and validate with them."""

import numpy as np

from autoimb.arrays import Floats, Ints, relative_to_class_mean
from autoimb.errors import InputError
from autoimb.schema.dataset import Dataset
from autoimb.schema.labels import MIN_CLASS_ROWS

_MIN_CLASS_SHARE = 1e-12
"""Of the total weight. The probabilities of a lighter class would all be the least that a model gives."""
_MAX_ROW_SHARE = 0.99
"""Of the weight of its class."""


def validation_weights(dataset: Dataset) -> Floats:
    """With a mean of 1 in the rarest class: calibration counts its rows, and the unit must not matter."""
    y = dataset.y
    given = dataset.rows.weight
    totals = np.bincount(y, given)
    if totals.min() < _MIN_CLASS_SHARE * totals.sum():
        raise InputError(
            f"The weights leave class {dataset.labels.texts[int(totals.argmin())]!r} less than "
            f"{_MIN_CLASS_SHARE:g} of their total, which is too little to give it a probability; check the "
            f"largest weight, that of row {dataset.places[given.argmax()] + 1:,}."
        )
    share = given / totals[y]
    share[np.bincount(y)[y] < MIN_CLASS_ROWS] = 0
    if share.max() > _MAX_ROW_SHARE:
        raise InputError(
            f"Row {dataset.places[share.argmax()] + 1:,} has over {_MAX_ROW_SHARE:.0%} of its class's "
            "weight, so the other rows of that class would count for nothing; check its weight."
        )
    return np.asarray(given / given[y == np.bincount(y).argmin()].mean())


def training_weights(y: Ints, given: Floats, max_class_ratio: float) -> Floats | None:
    """With a mean of 1, since a penalty counts all rows. None if they are all equal.

    A penalised model learns nothing from a class with next to no weight, so the ratio between the classes
    is capped. That ratio mostly shifts the scores, and calibration, with the full weights, makes up for it.
    """
    if not np.ptp(given):
        return None
    means = np.bincount(y, given) / np.bincount(y)
    if means.max() > max_class_ratio * means.min():
        given = relative_to_class_mean(y, given) * np.minimum(means / means.min(), max_class_ratio)[y]
    return np.asarray(given / given.mean())
