"""One strategy as it was fitted to one fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autoimb.arrays import Floats
from autoimb.features.columns import Columns
from autoimb.features.encoder import Encoder
from autoimb.features.features import Features
from autoimb.plugin import calls
from autoimb.schema.rows import Rows
from autoimb.scorers.cost import nanoseconds

# In nanoseconds, as scorers/cost.py reckons them.
_PER_COLUMN = 2.0
_PER_QUANTILE_SCALING = 35.0


@dataclass(frozen=True, kw_only=True)
class FoldModel:
    features: Features
    """Shared with the other strategies of its fold."""
    encoder: Encoder
    classifiers: list[Any]
    """One per score column."""
    signs: list[int]
    """-1 where the classifier learnt the rest against the class, because the rest was the minority."""
    anchors: Floats | None = None
    """In time order, two lines: per score column, the score that counts as 0 and the step for 1."""

    @property
    def microseconds(self) -> float:
        """About how long it takes for a row, once that has its features."""
        scaling = _PER_COLUMN * self.encoder.width + _PER_QUANTILE_SCALING * len(self.encoder.knots)
        return (scaling + sum(map(nanoseconds, self.classifiers))) / 1000

    def matrix(self, columns: Columns) -> Any:
        return self.encoder.transform(columns)

    def matrix_scores(self, X: Any) -> Floats:
        """Rows by score columns."""
        pairs = zip(self.classifiers, self.signs, strict=True)
        scores = np.column_stack([sign * calls.score(classifier, X) for classifier, sign in pairs])
        if self.anchors is None:
            return scores
        zero, step = self.anchors
        return np.asarray((scores - zero) / step)


def fold_scores(models: Sequence[FoldModel], rows: Rows) -> list[Floats]:
    """Per model, rows by score columns. Shared features and dense matrices are worked out once."""
    columns = {features: features.transform(rows) for features in {model.features for model in models}}
    shared: dict[object, Floats] = {}
    scores = []
    for model in models:
        key = model.features, model.encoder.key
        X = shared[key] if key in shared else model.matrix(columns[model.features])
        if model.encoder.matrix == "dense":
            # As it was in the search, so no classifier can change it for the next.
            X.flags.writeable = False
            shared[key] = X
        scores.append(model.matrix_scores(X))
    return scores
