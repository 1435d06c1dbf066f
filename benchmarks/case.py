"""A table whose truth is known, and what the kinds of such tables share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

FRESH = 10_000
"""New rows per class that a model is scored on. The truth is then known to within about 0.005."""


@dataclass(frozen=True, kw_only=True)
class Case:
    X: pd.DataFrame
    y: np.ndarray
    future: Callable[[], tuple[pd.DataFrame, np.ndarray]]
    """The rows that come next and their true labels, drawn anew by each call."""
    replays: int = 1
    """How many draws of the future the truth needs."""
    share: float | None = None
    """Of positives among new rows, unless `future` already has them at that share."""
    order_by: str | None = None
    unseen: str | None = None
    """A column whose values are all new in the future."""

    def truth(self, model):
        """What a fitted model delivers, by measure."""
        labels = []
        flags = []
        # One call for each draw, since the draws of a period are alternatives and no part of one history.
        for _ in range(self.replays):
            X, y = self.future()
            labels.append(y)
            flags.append(model.predict(X))
        y = np.concatenate(labels)
        flagged = np.concatenate(flags)
        sensitivity = flagged[y == 1].mean()
        false_alarms = flagged[y == 0].mean()
        share = y.mean() if self.share is None else self.share
        share_flagged = share * sensitivity + (1 - share) * false_alarms
        return {
            "g_mean": (sensitivity * (1 - false_alarms)) ** 0.5,
            "sensitivity": sensitivity,
            "specificity": 1 - false_alarms,
            "precision": share * sensitivity / share_flagged if share_flagged else 0.0,
        }

    def claim(self, model):
        """What a fitted model says of such rows: `value`, `low` and `high` by measure."""
        return model.result_["unseen"].get(self.unseen, model.estimate_)


def by_class(rows):
    """A future with as many rows of each class, from `rows(label, count)`."""

    def future():
        X = pd.concat([rows(0, FRESH), rows(1, FRESH)], ignore_index=True)
        return X, np.repeat([0, 1], FRESH)

    return future


def measurements(rng, apart=1.0):
    """Six columns. The minority is shifted in two, narrower in a third and bent in a fourth."""
    shift = apart * rng.uniform(0.7, 1.5)

    def rows(label, count):
        X = rng.normal(size=(count, 6))
        X[:, :2] += label * shift
        X[:, 2] *= 1 - 0.4 * label
        X[:, 3] += 0.5 * label * (X[:, 4] ** 2 - 1)
        return pd.DataFrame(X.round(4)).add_prefix("x")

    return rows
