"""The model that a run saves."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit, logit

from autoimb.arrays import Floats
from autoimb.errors import InputError
from autoimb.features.words import counted
from autoimb.read.typed import table_from
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.scoring.decision import Decision
from autoimb.search.fitting import FoldModel, fold_scores

_BLOCK = 20_000


@dataclass(frozen=True, repr=False)
class Model:
    """The folds' calibrated probabilities, `pooled`, and a threshold on the result."""

    schema: Schema
    classes: list[Any]
    """With two, the positive one is last."""
    labels: list[str]
    """The classes as the training table writes them."""
    folds: list[list[FoldModel]]
    """Per fold, a model for each member of the recipe."""
    decision: Decision

    def __repr__(self) -> str:
        return f"<autoimb model of {self.classes}>"

    @property
    def threshold(self) -> float | dict[Any, float]:
        """The probability from which a row is flagged. With more than two classes, one per class."""
        thresholds = self.decision.thresholds.tolist()
        return thresholds[0] if len(thresholds) == 1 else dict(zip(self.classes, thresholds, strict=True))

    def with_threshold(self, threshold: float) -> Self:
        if len(self.classes) > 2:
            raise InputError("A threshold needs a model of two classes; tune with --positive to get one.")
        if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
            raise InputError(f"The threshold is a probability, not {threshold!r}; give one from 0 to 1.")
        return replace(self, decision=replace(self.decision, thresholds=np.array([threshold])))

    def predict(self, data: Any, threshold: float | None = None) -> Any:
        """Like the other methods it takes a frame, an array or a table, whose columns the schema finds."""
        return self.predict_frame(data, threshold)["prediction"].to_numpy()

    def predict_proba(self, data: Any) -> Floats:
        """One column per class, in the order of `classes`."""
        return _per_class(self._probabilities(data))

    def predict_frame(self, data: Any, threshold: float | None = None) -> pd.DataFrame:
        """`prediction` and `probability`, or with more than two classes a `probability_<label>` for each."""
        decision = (self if threshold is None else self.with_threshold(threshold)).decision
        found = self._probabilities(data)
        index = data.index if isinstance(data, pd.DataFrame) else None
        if len(self.classes) == 2:
            frame = pd.DataFrame(found, index, ["probability"])
        else:
            frame = pd.DataFrame(_per_class(found), index, self.labels).add_prefix("probability_")
        frame.insert(0, "prediction", pd.Index(self.classes)[decision.classes(found)].to_numpy())
        return frame

    def by_fold(self, rows: Rows) -> Floats:
        """Probabilities, as folds by rows by score columns."""
        # The words are counted once for all folds.
        worded = any(member.features.coefficients is not None for member in self.folds[0])
        rows = counted(rows) if worded else rows
        blocks = [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]

        def of(members: list[FoldModel]) -> Floats:
            found = [self.decision.probabilities(fold_scores(members, block)) for block in blocks]
            return np.vstack([np.empty((0, len(self.decision.thresholds))), *found])

        threads = Parallel(-1 if len(rows) > _BLOCK / 4 else 1, require="sharedmem")
        return np.array(threads(map(delayed(of), self.folds)))

    def _probabilities(self, data: Any) -> Floats:
        return pooled(self.by_fold(self.schema.rows(table_from(data))))


def pooled(by_fold: Floats) -> Floats:
    """The mean of the log-odds.

    The threshold was tuned on one fold at a time. It is low for a rare class, so in a mean of probabilities
    one fold that is sure would outweigh all the others, and many more rows would be flagged.
    """
    return np.asarray(expit(logit(by_fold).mean(axis=0)))


def _per_class(probabilities: Floats) -> Floats:
    if probabilities.shape[1] == 1:
        return np.hstack([1 - probabilities, probabilities])
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))
