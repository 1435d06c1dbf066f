"""The parts of a model that answer for an entity which it has never seen, and where history has a hole."""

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
    """It does without history, or else without an entity's column and was tried on held-out entities."""

    column: str | None
    """None in the part that answers where a row's history has a hole."""
    known: Ints
    """The training table's entities, as rising hashes."""
    folds: list[list[FoldModel]]
    decision: Decision
    """Only its calibration and weights count. A model has one threshold."""

    @classmethod
    def of(cls, column: str, rows: Rows, folds: list[list[FoldModel]], decision: Decision) -> Self:
        known = np.sort(pd.unique(keys_of([rows.column(column)])))
        return cls(column, known, folds, decision)

    @classmethod
    def for_holes(cls, folds: list[list[FoldModel]], decision: Decision) -> Self:
        return cls(None, np.empty(0, np.uint64), folds, decision)

    def takes(self, rows: Rows) -> Mask:
        if self.column is None:
            assert rows.past
            return rows.past.has_hole
        keys = keys_of([rows.column(self.column)])
        nearest = self.known.take(self.known.searchsorted(keys), mode="clip")
        return np.asarray(nearest != keys)


def answering(parts: list[Cautious], rows: Rows) -> Ints:
    """Per row, the first of the parts that takes it, or -1."""
    found = np.full(len(rows), -1)
    for number, part in reversed(list(enumerate(parts))):
        found[part.takes(rows)] = number
    return found
