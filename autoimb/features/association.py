"""Whether rows that share a value also share a risk. Values are numbered from 0, and called levels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.forward import periods
from autoimb.folds.relation import Relation

SURE = 3.0
"""The z-score from which an association is taken for real."""


@dataclass(frozen=True)
class Association:
    """Tests on one set of training rows. Each gives standard deviations from chance."""

    rare: Floats
    """1 for a row that is not of the largest class, and else 0."""
    units: Ints | None
    """Two rows of one unit would agree in every column, so they prove nothing."""
    in_time: bool = False
    """The units are periods, in their order."""

    @classmethod
    def of(cls, y: Ints, relation: Relation) -> Self:
        """In time order, a value counts only by how far its risk carries over from one period to another."""
        rare = np.asarray(y != np.bincount(y).argmax(), float)
        if relation.time is not None:
            return cls(rare, periods(relation.time, y, relation.forward), in_time=True)
        units_repeat = relation.units.max() + 1 < len(y)
        return cls(rare, relation.units if units_repeat else None)

    def z_score(self, levels: Ints, expected: Floats | None = None) -> float:
        """How far rows of one level stray together from their `expected` rates, or from the table's."""
        if expected is None:
            expected = np.full(len(levels), self.rare.mean())
        within_unit = None if self.units is None else joint_levels(levels, self.units)

        def over_pairs(values: Floats) -> float:
            """The sum of the products over all pairs of rows that share a level but not a unit."""
            by_unit = values if within_unit is None else np.bincount(within_unit, values)
            return float(np.square(np.bincount(levels, values)).sum() - by_unit @ by_unit)

        variance = 2 * max(over_pairs(expected * (1 - expected)), 0)
        return float(over_pairs(self.rare - expected) / np.sqrt(variance + 1))

    def z_score_of_mask(self, marked: Mask) -> float:
        """How far the risk of the marked rows lies from that of the others."""
        spread = np.sqrt(len(marked) * marked.var() * self.rare.var())
        return float(abs(marked @ (self.rare - self.rare.mean())) / (spread + 1))

    def z_score_beyond_trend(self, levels: Ints, *, common_share: float = 0.2, max_bends: int = 32) -> float:
        """For what a smooth curve along the rising levels leaves unexplained."""
        # Gaps, zeros and other very common values are told apart well enough as numbers.
        is_common = np.bincount(levels)[levels] > common_share * len(levels)
        return self.z_score(levels, np.where(is_common, self.rare, self._trend(levels, max_bends)))

    def z_score_of_interaction(self, first: Ints, second: Ints) -> float:
        """For what the pairs of two columns' levels tell beyond the sum of the columns' own effects."""
        return self.z_score(joint_levels(first, second), self._additive_rates(first, second))

    def _trend(self, levels: Ints, max_bends: int) -> Floats:
        """Each row's rate by a curve of straight pieces over the rising levels."""
        sizes = np.bincount(levels)
        hits = np.bincount(levels, self.rare)
        # A level's position goes half by rows and half by levels, so that a long thin tail gets bends too.
        by_rows = (sizes.cumsum() - sizes / 2) / len(levels)
        by_levels = np.arange(len(sizes)) / len(sizes)
        position = (by_rows + by_levels) / 2
        bends = min(max_bends, len(sizes) // 3)
        piece = np.unique((position * bends).astype(int), return_inverse=True)[1]
        rows = np.bincount(piece, sizes)
        centres = np.bincount(piece, sizes * position) / rows
        rates = np.bincount(piece, hits) / rows
        return np.interp(position, centres, rates)[levels]

    def _additive_rates(self, *columns: Ints) -> Floats:
        """Each row's rate if the effects of its levels add up, by one Newton step for each column."""
        log_odds = np.full(len(self.rare), logit(self.rare.mean()))
        for levels in columns:
            p = expit(log_odds)
            # The penalty of 3 keeps a small level from following its own rows.
            step = np.bincount(levels, self.rare - p) / (np.bincount(levels, p * (1 - p)) + 3)
            log_odds += np.clip(step, -2, 2)[levels]
        return np.asarray(expit(log_odds))


def joint_levels(first: Ints, second: Ints) -> Ints:
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])


def repeating_levels(values: Floats, more_than: int) -> Ints | None:
    """Of a numeric column with so many different values, of which some repeat: its levels in rising order."""
    glance = values[:: 1 + len(values) // 4000]
    if not more_than < len(pd.unique(glance)) < 0.98 * len(glance):
        return None
    return np.unique(values, return_inverse=True)[1]
