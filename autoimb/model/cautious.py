"""The part of a model that answers for an entity which it has never seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from autoimb.arrays import Ints, Mask
from autoimb.features.codes import keys_of
from autoimb.schema.rows import Rows
from autoimb.scoring.decision import Decision
from autoimb.search.fitting import FoldModel


@dataclass(frozen=True)
class Cautious:
    """It does without the entity's column, and was chosen and calibrated on entities that were held out."""

    column: int
    """A place in `Rows.columns`."""
    known: Ints
    """The training table's entities, as rising hashes."""
    folds: list[list[FoldModel]]
    decision: Decision
    """Only its calibration and weights count. A model has one threshold."""

    @classmethod
    def of(cls, column: int, rows: Rows, folds: list[list[FoldModel]], decision: Decision) -> Self:
        return cls(column, np.sort(pd.unique(keys_of([column], rows.columns))), folds, decision)

    def strangers(self, rows: Rows) -> Mask:
        keys = keys_of([self.column], rows.columns)
        return np.asarray(self.known.take(self.known.searchsorted(keys), mode="clip") != keys)


def answering(parts: list[Cautious], rows: Rows) -> Ints:
    """Per row, the first of the parts to which it is a stranger, or -1."""
    found = np.full(len(rows), -1)
    for number, part in reversed(list(enumerate(parts))):
        found[part.strangers(rows)] = number
    return found
