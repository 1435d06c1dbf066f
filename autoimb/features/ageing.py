"""What would be different in later rows only because they are later."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.features.columns import Columns
from autoimb.folds.relation import Relation
from autoimb.plugin.blocks import Training
from autoimb.schema.rows import Rows
from autoimb.schema.times import rank_correlation


@dataclass(frozen=True, kw_only=True)
class AgeingPolicy:
    min_correlation: float = 0.9
    """The rank correlation with time from which a number is taken for a clock or a counter."""
    max_variance_within: float = 0.35
    """The share of the variance of time that lies within a passing category's values. Two values in turn
    leave 0.25."""
    newest_share: float = 0.2
    """The rows whose rules count as the present ones."""
    min_turn_z: float = 6.0
    """Standard errors. It is high because the rows of a log are not independent."""
    max_turn_cells: int = 2_000_000
    """That test takes a sample of a table with more numbers."""

    def clocks(self, rows: Rows, relation: Relation) -> set[str]:
        """The numbers and dates that rise or fall with time, and the categories that come and go with it."""
        if relation.any_time is None:
            return set()
        quantities = rows.names.numbers + rows.names.dates
        rising = [quantities[i] for i in self.rising(rows.quantities, relation)]
        passing = [rows.names.categories[i] for i in self._passing(rows.categories, relation.any_time)]
        return {*rising, *passing}

    def rising(self, numbers: Floats, relation: Relation) -> list[int]:
        """The columns that rise or fall with time."""
        time = relation.any_time
        if time is None:
            return []
        correlations = (rank_correlation(values, time) for values in numbers.T)
        return [i for i, correlation in enumerate(correlations) if abs(correlation) > self.min_correlation]

    def held_ranges(self, columns: Columns, rising: list[int], training: Training) -> Floats:
        """Two lines: the least and the most that each of the `rising` numbers is held to.

        Later rows all lie beyond such a column's end, so whatever a model learnt there would shift them all.
        It is held to one value, unless the rules change. Then later rows look like the newest ones.
        """
        values = columns.numbers[:, rising]
        time = training.relation.time
        if time is None or not (training.relation.forgets or self._has_turned(columns, rising, training)):
            return np.tile(np.nanmedian(values, axis=0), (2, 1))
        ranges = []
        for own in values.T:
            falls = rank_correlation(own, time) < 0
            shares = (self.newest_share, 1) if falls else (0, 1 - self.newest_share)
            ranges.append(np.nanquantile(own, shares))
        return np.column_stack(ranges)

    def _passing(self, categories: Ints, time: Floats) -> list[int]:
        """The columns whose values each belong to a stretch of time, as a season or a campaign does."""
        ranks = pd.Series(time).rank().to_numpy()
        found = []
        for column, codes in enumerate(categories.T):
            levels = pd.factorize(codes)[0]
            means = np.bincount(levels, ranks) / np.bincount(levels)
            within = ranks - means[levels]
            freedom = len(levels) - len(means)
            if within @ within < self.max_variance_within * ranks.var() * freedom:
                found.append(column)
        return found

    def _has_turned(self, columns: Columns, rising: list[int], training: Training) -> bool:
        """Whether another column that surely raised the risk now surely lowers it, or the other way round."""
        sample = np.arange(0, len(columns), 1 + columns.numbers.size // self.max_turn_cells)
        others = np.delete(columns[sample].flat(), columns.places("number")[rising], axis=1)
        time = np.asarray(training.relation.time)[sample]
        rare = training.rare[sample]
        newest = time > np.quantile(time, 1 - self.newest_share)
        before = _z_scores(others[~newest], rare[~newest])
        now = _z_scores(others[newest], rare[newest])
        both_sure = np.minimum(np.abs(before), np.abs(now)) > self.min_turn_z
        return bool(np.any(both_sure & (before * now < 0)))


def _z_scores(columns: Floats, rare: Floats) -> Floats:
    """Each column's correlation with the label, in standard errors."""
    if len(np.unique(rare)) < 2:
        return np.zeros(columns.shape[1])
    present = np.maximum(np.isfinite(columns).sum(axis=0), 1)
    centred = np.nan_to_num(columns - np.nansum(columns, axis=0) / present)
    spread = np.linalg.norm(centred, axis=0) * rare.std()
    return np.asarray((rare - rare.mean()) @ centred / np.maximum(spread, 1e-12))
