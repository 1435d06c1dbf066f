"""The part of a model that answers for an entity which it has never seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from autoimb.arrays import Ints, Mask
from autoimb.features.keys import keys_of
from autoimb.fitting.fold_model import FoldModel
from autoimb.schema.rows import Rows
from autoimb.scoring.decision import Decision


@dataclass(frozen=True)
class Cautious:
    """It does without the entity's column, and was chosen and calibrated on entities that were held out."""

    column: str
    known: Ints
    """The training table's entities, as rising hashes."""
    folds: list[list[FoldModel]]
    decision: Decision
    """Only its calibration and weights count. A model has one threshold."""

    @classmethod
    def of(cls, column: str, rows: Rows, folds: list[list[FoldModel]], decision: Decision) -> Self:
        known = np.sort(pd.unique(keys_of([rows.column(column)])))
        return cls(column, known, folds, decision)

    def strangers(self, rows: Rows) -> Mask:
        keys = keys_of([rows.column(self.column)])
        nearest = self.known.take(self.known.searchsorted(keys), mode="clip")
        return np.asarray(nearest != keys)


def answering(parts: list[Cautious], rows: Rows) -> Ints:
    """Per row, the first of the parts to which it is a stranger, or -1."""
    found = np.full(len(rows), -1)
    for number, part in reversed(list(enumerate(parts))):
        found[part.strangers(rows)] = number
    return found
