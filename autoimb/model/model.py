"""The model that a run saves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from autoimb.arrays import Floats
from autoimb.data.features import Features
from autoimb.data.read import table_from
from autoimb.data.schema import Schema
from autoimb.errors import InputError
from autoimb.model.decision import Decision
from autoimb.model.part import Part

_BLOCK = 20_000


@dataclass(frozen=True, repr=False)
class Model:
    """The mean calibrated probability of the winner's fold models, and a threshold on it.

    Its methods take a DataFrame, an array or a table, and find their columns by the training schema.
    """

    classes: list[Any]
    """With two, the positive one is last."""
    schema: Schema
    members: list[list[Part]]
    decision: Decision

    def __repr__(self) -> str:
        return f"<autoimb model of {self.classes}>"

    @property
    def threshold(self) -> float | dict[Any, float]:
        """The probability from which a row is flagged. With more than two classes, one per class."""
        thresholds = self.decision.thresholds.tolist()
        return thresholds[0] if len(thresholds) == 1 else dict(zip(self.classes, thresholds, strict=True))

    def predict(self, data: Any, threshold: float | None = None) -> Any:
        return self.predict_frame(data, threshold)["prediction"].to_numpy()

    def predict_proba(self, data: Any) -> Floats:
        """One column per class, in the order of `classes`."""
        return _probabilities(self.chances(self._features(data)))

    def predict_frame(self, data: Any, threshold: float | None = None) -> pd.DataFrame:
        """`prediction` and `probability`, or with more than two classes a `probability_<label>` for each."""
        decision = self.decision
        if threshold is not None:
            if len(self.classes) > 2:
                raise InputError("A threshold needs a model of two classes; tune with --positive to get one.")
            if not 0 <= threshold <= 1:
                raise InputError(f"The threshold is a probability, not {threshold}; give one from 0 to 1.")
            decision = decision.with_threshold(threshold)
        chances = self.chances(self._features(data))
        probabilities = _probabilities(chances).T
        if len(self.classes) == 2:
            columns = {"probability": probabilities[1]}
        else:
            columns = {f"probability_{c}": p for c, p in zip(self.classes, probabilities, strict=True)}
        labels = pd.Index(self.classes)[decision.classes(chances)]
        index = data.index if isinstance(data, pd.DataFrame) else None
        return pd.DataFrame({"prediction": labels.to_numpy(), **columns}, index=index)

    def chances(self, features: Features) -> Floats:
        """Rows by score columns. Each part is calibrated before averaging, as it was when validated."""
        total = np.zeros((len(features), len(self.decision.thresholds)))
        for start in range(0, len(features), _BLOCK):
            rows = slice(start, start + _BLOCK)
            for member, parts in enumerate(self.members):
                for part in parts:
                    scores = part.scores(part.encoder.transform(features[rows]))
                    total[rows] += self.decision.calibrated(member, scores) / len(parts)
        return total / len(self.members)

    def _features(self, data: Any) -> Features:
        return self.schema.features(table_from(data))


def _probabilities(chances: Floats) -> Floats:
    if chances.shape[1] == 1:
        return np.hstack([1 - chances, chances])
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
