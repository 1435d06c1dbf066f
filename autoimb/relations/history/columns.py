"""Which columns are entities, and which others their history is about.

Only rows before the first fold's origin have a say, so that no validated label takes part in the choice.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.features.association import Association, joint_levels
from autoimb.read.table import Table
from autoimb.relations.entities import settles
from autoimb.relations.history.policy import HistoryPolicy
from autoimb.relations.history.roles import share_ids
from autoimb.schema.naming import names_an_entity
from autoimb.schema.rows import Rows
from autoimb.schema.times import rank_correlation

_PERIODS = 12
_COMPARED_COLUMNS = 30


@dataclass(frozen=True, kw_only=True)
class EarlyRows:
    """In the order of time."""

    cells: Table
    rows: Rows
    """Without the columns that history must not use."""
    others: dict[str, Ints]
    """The levels of the columns that are no features, and that may be entities."""
    measures: list[str]
    """Numbers that the user declared as such, and so no entities."""
    time: Floats
    rare: Floats
    policy: HistoryPolicy
    _levels: dict[str, Ints] = field(default_factory=dict)

    def levels(self, name: str) -> Ints:
        """Numbered from 0, and for a number in rising order."""
        if name not in self._levels:
            values = self.others[name] if name in self.others else self.rows.column(name)
            self._levels[name] = np.unique(values, return_inverse=True)[1]
        return self._levels[name]

    def entities(self) -> list[str]:
        """Those named like one first, then categories before numbers, and then the finest."""
        names = self.rows.names
        whole = [name for name in names.numbers if not np.any(self.rows.column(name) % 1 > 0)]
        candidates = [*self.others, *names.categories, *(name for name in whole if name not in self.measures)]
        levels = {name: self.levels(name) for name in candidates}
        candidates.sort(key=lambda name: (not names_an_entity(name), name in whole, -levels[name].max()))

        kept: list[str] = []
        for name in candidates:
            if len(kept) == self.policy.max_entities:
                break
            own = levels[name]
            if any(settles(levels[other], own, self.policy.redundant_share) for other in kept):
                continue
            # Beside another entity, a few values that only differ in their risk are a category.
            is_category = kept and own.max() < self.policy.many_values and not self.has_own_course(name)
            if self._comes_back(name, own) and not is_category and self._has_identity(name, own):
                kept.append(name)
        return kept

    def numbers(self, entity: str, entities: list[str], count: int) -> list[str]:
        """The most telling ones that vary within the entity, and yet follow from its last row in part."""
        before, after = _consecutive(self.levels(entity))
        found: list[str] = []
        for name in self._by_telling:
            values = self.rows.column(name)
            if len(found) == count:
                break
            varies = np.any(np.abs(values[after] - values[before]) > 0)
            carries_over = rank_correlation(values[before], values[after]) > self.policy.min_carry_over
            if name not in entities and varies and carries_over:
                found.append(name)
        return found

    def habits(self, entity: str, entities: list[str]) -> list[str]:
        """The other entities and the most telling categories, where the entity does not settle them."""
        own = self.levels(entity)
        share = self.policy.redundant_share
        others = [name for name in dict.fromkeys([*entities, *self.categories]) if name != entity]
        return [name for name in others if not settles(own, self.levels(name), share)][: self.policy.habits]

    def two_roles(self, entities: list[str]) -> tuple[str, str] | None:
        """The first two entities that have the same IDs."""
        cells = {name: self.cells.only(name) for name in entities}
        for first, second in combinations(entities, 2):
            if share_ids(cells[first], cells[second], self.policy):
                return first, second
        return None

    def pairs(self, entities: list[str], columns: list[str]) -> list[tuple[str, str]]:
        """Of an entity and a later one of the `columns`, whose pairs of values have a risk of their own."""
        z_scores = {
            (first, second): self._association.z_score_of_interaction(self.levels(first), self.levels(second))
            for first, second in combinations(columns, 2)
            if first in entities and self._are_crossed(first, second)
        }
        telling = [pair for pair in z_scores if z_scores[pair] > self.policy.min_z]
        return sorted(telling, key=lambda pair: -z_scores[pair])[: self.policy.rated_pairs]

    def _are_crossed(self, first: str, second: str) -> bool:
        ones = self.levels(first)
        others = self.levels(second)
        share = self.policy.redundant_share
        return not settles(ones, others, share) and not settles(others, ones, share)

    @cached_property
    def categories(self) -> list[str]:
        """Those whose values have a risk of their own, if only for a while. The most telling come first."""
        period = np.arange(len(self.time)) * _PERIODS // len(self.time)
        usual = (np.bincount(period, self.rare) / np.bincount(period).clip(1))[period]
        z_scores = {}
        for name in self.rows.names.categories:
            levels = self.levels(name)
            for_a_while = self._association.z_score(joint_levels(levels, period), usual)
            z_scores[name] = max(for_a_while, self._association.z_score(levels, usual))
        telling = [name for name in z_scores if z_scores[name] > self.policy.min_z]
        return sorted(telling, key=lambda name: -z_scores[name])

    def has_own_course(self, name: str) -> bool:
        """Whether a value's earlier rows could tell something without their labels.

        Otherwise all that they show is which value it is, and the column itself says that.
        """
        levels = self.levels(name)
        by_chance = self.policy.min_z / np.sqrt(len(levels))
        persists = self._persistence(name, levels) > max(self.policy.min_persistence, by_chance)
        return names_an_entity(name) or persists or self._comes_in_bursts(name, levels)

    def usual_gap(self, name: str) -> float:
        """The median time between two rows of one value that are not simultaneous. NaN without such."""
        return self._median_gap(*_consecutive(self.levels(name)))

    def _comes_back(self, name: str, levels: Ints) -> bool:
        """Whether it has many values that return later, and is no part of the calendar."""
        named = names_an_entity(name)
        shares = np.bincount(levels) / len(levels)
        if 1 / (shares @ shares) < self.policy.min_values / (2 if named else 1):
            return False
        _, first_rows = np.unique(levels, return_index=True)
        if np.mean(self.time > self.time[first_rows][levels]) < self.policy.min_returning:
            return False
        is_new_moment = np.diff(self.time) > 0
        return named or bool(np.mean(np.diff(levels)[is_new_moment] == 0) < self.policy.max_running_on)

    def _has_identity(self, name: str, levels: Ints) -> bool:
        """Whether its rows, or else their labels, show that the rows of a value belong together."""
        if self.has_own_course(name):
            return True
        z_score = self._association.z_score(levels)
        if name in self.rows.names.numbers:
            needed = max(self.policy.min_number_z, self.policy.min_unordered_share * z_score)
            return self._association.z_score_beyond_trend(levels) > needed
        return z_score > self.policy.min_z

    def _comes_in_bursts(self, name: str, levels: Ints) -> bool:
        own = self.usual_gap(name)
        by_chance = self._median_gap(*_consecutive(np.random.default_rng(0).permutation(levels)))
        # A measurement that drifts has bursts too, but then its neighbouring values come even sooner.
        drifts = name in self.rows.names.numbers and self._median_gap(*_neighbours(levels)) <= own
        return own < self.policy.burst_gap * by_chance and not drifts

    def _median_gap(self, before: Ints, after: Ints) -> float:
        gaps = self.time[after] - self.time[before]
        return float(np.median(gaps[gaps > 0])) if gaps.any() else np.nan

    def _persistence(self, name: str, levels: Ints) -> float:
        """Neighbouring values of a measurement have rows that are alike too, and those of an ID do not."""
        own_before, own_after = _consecutive(levels)
        before, after = _neighbours(levels)
        if not len(before):
            return 0.0

        savings = []
        for other, values in self._comparable.items():
            own = np.abs(values[own_after] - values[own_before])
            neighbouring = np.abs(values[after] - values[before])
            if other in self.rows.names.categories:
                own = own > 0
                neighbouring = neighbouring > 0
            if other != name and neighbouring.any():
                savings.append(1 - own.mean() / neighbouring.mean())
        return float(np.mean(savings)) if savings else 0.0

    @cached_property
    def _comparable(self) -> dict[str, Floats]:
        """Some numbers as ranks, and some categories."""
        names = self.rows.names
        chosen = [*names.numbers[:_COMPARED_COLUMNS], *names.categories[:_COMPARED_COLUMNS]]
        return {name: pd.Series(self.rows.column(name)).rank(na_option="top").to_numpy() for name in chosen}

    @cached_property
    def _by_telling(self) -> list[str]:
        """The numbers, by their rank correlation with the label in a sample with both classes alike."""
        sample = np.concatenate([rows[:: 1 + len(rows) // 1000] for rows in self._rows_by_class])
        correlations = {
            name: abs(rank_correlation(self.rows.column(name)[sample], self.rare[sample]))
            for name in self.rows.names.numbers
        }
        return sorted(correlations, key=lambda name: -correlations[name])

    @property
    def _rows_by_class(self) -> list[Ints]:
        return [np.flatnonzero(self.rare == label) for label in (0, 1)]

    @cached_property
    def _association(self) -> Association:
        """Simultaneous rows cannot see each other, so it does not count that they agree."""
        return Association(self.rare, units=pd.factorize(self.time)[0])


def _neighbours(levels: Ints) -> tuple[Ints, Ints]:
    """Pairs of a row and the next one of its own or the neighbouring level, where it is the latter."""
    before, after = _consecutive(levels // 2)
    differ = levels[before] != levels[after]
    return before[differ], after[differ]


def _consecutive(levels: Ints) -> tuple[Ints, Ints]:
    """Pairs of a row and the next one of its level."""
    order = np.argsort(levels, kind="stable")
    is_pair = levels[order[1:]] == levels[order[:-1]]
    return order[:-1][is_pair], order[1:][is_pair]
