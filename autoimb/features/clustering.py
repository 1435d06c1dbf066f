"""Whether rows that share a value also share a risk. It decides what a fold treats as a code."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.forward import periods
from autoimb.folds.relation import Relation

SURE = 3.0
"""Standard deviations from chance, as are the next two."""
_STRONG, _SURE_PAIR = 15.0, 5.0
_LEVELS, _MANY_LEVELS = 12, 30
"""With fewer different numbers, trees and curves tell them all apart anyway."""
_PAIRED_COLUMNS, _TESTED_PAIRS = 10, 3
"""More pairs did worse on the benchmark's tables, on other outer folds than it reports."""
_RETURNING = 0.15
"""The share of rows whose value must have come up two periods earlier."""
_BENDS, _GLANCE = 32, 4000
"""Of the curve through a number's rates; and the rows that show whether its values repeat at all."""


@dataclass(frozen=True)
class Clustering:
    """Of one fold's training rows. A level is a value's number, counted from 0."""

    rare: Floats
    """1 for a row that is not of the largest class, and else 0."""
    units: Ints | None
    """Two rows of one unit would agree in every column, so they prove nothing."""
    in_time: bool = False
    """The units are periods, in their order."""

    @classmethod
    def of(cls, y: Ints, relation: Relation) -> Self:
        """In time order, a value counts only by how far its risk carries over from one period to another."""
        rare = (y != np.bincount(y).argmax()) * 1.0
        if relation.time is not None:
            return cls(rare, periods(relation.time, y), in_time=True)
        return cls(rare, relation.units if relation.units.max() + 1 < len(y) else None)

    def between(self, marked: Mask) -> float:
        """How far the risk of the marked rows lies from that of the others, in standard deviations."""
        spread = np.sqrt(len(marked) * marked.var() * self.rare.var())
        return float(abs(marked @ (self.rare - self.rare.mean())) / (spread + 1))

    def among(self, level: Ints, expected: Floats | None = None) -> float:
        """How far rows of one level stray from their expected rates together, in standard deviations."""
        expected = np.full(len(level), self.rare.mean()) if expected is None else expected
        within = None if self.units is None else joint(level, self.units)

        def over_pairs(values: Floats) -> float:
            own = values if within is None else np.bincount(within, values)
            return float(np.square(np.bincount(level, values)).sum() - own @ own)

        variance = 2 * max(over_pairs(expected * (1 - expected)), 0)
        return float(over_pairs(self.rare - expected) / np.sqrt(variance + 1))

    def is_code(self, values: Floats) -> bool:
        """Whether equal numbers share a risk that their order does not explain."""
        sample = values[:: 1 + len(values) // _GLANCE]
        if not _LEVELS < len(np.unique(sample)) < 0.98 * len(sample):
            return False
        level = np.unique(values, return_inverse=True)[1]
        return self._comes_back(level) and self.beyond_order(level) > SURE

    def beyond_order(self, level: Ints) -> float:
        """Like `among`, for what a smooth curve along the rising levels leaves unexplained."""
        # Gaps, zeros and other very common values are told apart well enough as numbers.
        common = np.bincount(level)[level] > 0.2 * len(level)
        return self.among(level, np.where(common, self.rare, self._trend(level)))

    def pairs(self, levels: dict[int, Ints]) -> list[list[int]]:
        """Those of the most telling columns whose combinations tell more than the two columns do."""
        alone = {i: self.among(level) for i, level in levels.items()}
        leading = sorted((i for i in alone if alone[i] > SURE), key=lambda i: -alone[i])[:_PAIRED_COLUMNS]
        sure, tested = [], {}
        for a, b in combinations(leading, 2):
            both, sizes = joint(levels[a], levels[b]), (levels[a].max(), levels[b].max())
            if both.max() <= 1.2 * max(sizes):
                continue
            # With many levels, the two columns' own effects would take up what their pair has to show.
            if min(sizes) >= _MANY_LEVELS and alone[b] > _STRONG:
                sure.append([a, b])
            else:
                tested[a, b] = self.among(both, self._added_up(levels[a], levels[b]))
        best = sorted(tested, key=lambda pair: -tested[pair])[:_TESTED_PAIRS]
        return sure + [list(pair) for pair in best if tested[pair] > _SURE_PAIR]

    def _comes_back(self, level: Ints) -> bool:
        """In time order, a value that only stays a while, as a rolling mean does, is no use to later rows."""
        if not self.in_time:
            return True
        period = pd.Series(self.units)
        return bool(np.mean(period - period.groupby(level).transform("min") >= 2) > _RETURNING)

    def _trend(self, level: Ints) -> Floats:
        """Each row's rate by a smooth curve over the rising levels."""
        sizes, hits = np.bincount(level), np.bincount(level, self.rare)
        # Half by rows and half by levels, so that a long thin tail gets bends too.
        place = ((sizes.cumsum() - sizes / 2) / len(level) + np.arange(len(sizes)) / len(sizes)) / 2
        part = np.cumsum(np.diff((place * min(_BENDS, len(sizes) // 3)).astype(int), prepend=-1) > 0) - 1
        rows = np.bincount(part, sizes)
        return np.interp(place, np.bincount(part, sizes * place) / rows, np.bincount(part, hits) / rows)[
            level
        ]

    def _added_up(self, *levels: Ints) -> Floats:
        """Each row's rate if the effects of its levels add up. A small level hardly follows its own rows."""
        odds = np.full(len(self.rare), logit(self.rare.mean()))
        for level in levels:
            p = expit(odds)
            step = np.bincount(level, self.rare - p) / (np.bincount(level, p * (1 - p)) + 3)
            odds += np.clip(step, -2, 2)[level]
        return np.asarray(expit(odds))


def joint(first: Ints, second: Ints) -> Ints:
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])
