"""A strategy fitted to one set of training rows, for any number of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.data.encode import Encoder
from autoimb.metrics import one_against_rest
from autoimb.plugin.calls import score


@dataclass(frozen=True)
class Part:
    encoder: Encoder
    classifiers: list[Any]
    """One per score column."""
    signs: list[int]
    """-1 where the classifier learnt the rest against the class, because the rest was the minority."""

    def scores(self, X: Floats) -> Floats:
        """Rows by score columns, for encoded rows."""
        return np.column_stack(
            [sign * score(c, X) for c, sign in zip(self.classifiers, self.signs, strict=True)]
        )


def binary_problems(y: Ints, n_classes: int) -> list[tuple[Ints, int]]:
    """Per score column: labels in which 1 is the minority, as methods expect, and the sign that undoes it."""
    columns = one_against_rest(y, 1 if n_classes == 2 else n_classes).T
    return [(1 - labels, -1) if labels.mean() > 0.5 else (labels.copy(), 1) for labels in columns]
