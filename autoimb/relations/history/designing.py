"""From a log's entities to its history: the windows, the tracked columns, and the events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from autoimb.arrays import Ints
from autoimb.history.activity import Activity
from autoimb.history.clock import Clock
from autoimb.history.events import NO_LABEL, Events
from autoimb.history.history import History
from autoimb.history.holes import Holes
from autoimb.history.layers import Layer
from autoimb.history.outcomes import NO_COLUMN, Outcomes
from autoimb.history.reading import EventReader
from autoimb.relations.entities import settles
from autoimb.relations.history.columns import EarlyRows
from autoimb.relations.history.policy import HistoryPolicy
from autoimb.schema.dataset import Dataset

_CHECKED_WINDOWS = 6


class _Scope(NamedTuple):
    """Its part of the fields of `Outcomes`."""

    places: tuple[int, ...]
    roles: tuple[int, ...]
    windows: list[int]


@dataclass(frozen=True, kw_only=True)
class Designer:
    dataset: Dataset
    early: EarlyRows
    entities: list[str]
    clock: Clock
    length: int
    """Of the log, in ticks."""
    delay: int
    policy: HistoryPolicy

    @cached_property
    def reader(self) -> EventReader:
        dataset = self.dataset
        habits = [name for own in self._habits.values() for name in own]
        numbers = [name for own in self._numbers.values() for name in own]
        # Labels that came beside the table may have the name of a feature.
        is_ambiguous = dataset.schema.target is None and dataset.target in dataset.schema.columns
        key_columns = list(dict.fromkeys([*self.rated_columns, *habits]))
        first_role, second_role = self.two_roles or ("", "")
        return EventReader(
            clock=self.clock,
            key_columns=key_columns,
            key_kinds=[first_role if name == second_role else name for name in key_columns],
            number_columns=list(dict.fromkeys(numbers)),
            target=None if is_ambiguous else dataset.target,
            classes=dataset.labels.members,
            ordinary_class=int(np.bincount(dataset.y).argmax()),
            salt=dataset.digest,
        )

    @cached_property
    def two_roles(self) -> tuple[str, str] | None:
        return self.early.two_roles(self.entities)

    @cached_property
    def rated_columns(self) -> list[str]:
        """The entities, and the most telling categories that are not another name for one of these."""
        kept = list(self.entities)
        for name in self.early.categories:
            if len(kept) == len(self.entities) + self.policy.rated_categories:
                break
            if not any(self._are_alike(name, other) for other in kept):
                kept.append(name)
        return kept

    def history(self, events: Events, *, with_labels: bool) -> tuple[History, Layer]:
        """With the layer of its own events, which the `reader` has read."""
        reader = self.reader
        if not with_labels:
            reader = replace(reader, classes=None)
            events = replace(events, labels=np.full(len(events), NO_LABEL, np.int8))
        layer = Layer.of(events.of_one_table())
        activities = [self._activity(entity) for entity in self.entities]
        activities += [self._activity_in_role(entity, role) for entity, role in self._other_roles]
        delay = self.delay if with_labels else 0
        shortest = min(activity.windows[0] for activity in activities)
        checked = np.unique(self._windows(shortest, _CHECKED_WINDOWS)[:-1])
        history = History(
            reader=reader,
            activities=activities,
            outcomes=self._outcomes() if with_labels else None,
            holes=Holes.of(layer, checked, delay, self._memory + delay, self.policy.holes),
            events=layer.rows,
        )
        return history, layer

    def _activity(self, entity: str) -> Activity:
        values = self.early.rows.take(self._numbers[entity])
        centres = np.nanmedian(values, axis=0)
        return Activity(
            key=self._place(entity),
            role=self._place(entity),
            windows=np.unique(self._windows(self._usual_gap(entity), self.policy.windows)),
            numbers=np.array([self.reader.number_columns.index(n) for n in self._numbers[entity]], int),
            centres=centres,
            spreads=np.nanmean(np.abs(values - centres), axis=0),
            are_amounts=np.flatnonzero([_is_amount(own) for own in values.T]),
            categories=np.array([self._place(name) for name in self._habits[entity]], int),
        )

    def _activity_in_role(self, entity: str, role: str) -> Activity:
        """Only how many rows there were, and how recent."""
        nothing = np.empty(0, int)
        return Activity(
            key=self._place(entity),
            role=self._place(role),
            windows=np.unique(self._windows(self._usual_gap(role), self.policy.windows)),
            numbers=nothing,
            centres=np.empty(0),
            spreads=np.empty(0),
            are_amounts=nothing,
            categories=nothing,
        )

    def _outcomes(self) -> Outcomes:
        early = self.early
        usual_rate = float(early.rare.mean())
        rare_gap = self.clock.ticks(float(np.ptp(early.time))) / early.rare.sum()
        whole_gap = self.clock.ticks(float(np.median(np.diff(np.unique(early.time)))))

        def windows(usual_gap: float, n_values: int) -> list[int]:
            """A rate needs some rows, but a large category need not wait for long to have them."""
            with_positives = self.policy.min_rate_positives * rare_gap * n_values
            shortest = min(with_positives, self._longest / 30)
            return self._windows(max(usual_gap, shortest), self.policy.rate_windows)

        def of_column(name: str, role: str) -> _Scope:
            widths = windows(self._usual_gap(role), early.levels(role).max() + 1)
            return _Scope((self._place(name), NO_COLUMN), (self._place(role), NO_COLUMN), widths)

        def of_pair(pair: Sequence[str], roles: Sequence[str]) -> _Scope:
            """A pair has too few rows for windows."""
            widths = [self._memory] * (self.policy.rate_windows + 1)
            return _Scope(tuple(map(self._place, pair)), tuple(map(self._place, roles)), widths)

        scopes = [of_column(name, name) for name in self.rated_columns]
        scopes.append(_Scope((NO_COLUMN, NO_COLUMN), (NO_COLUMN, NO_COLUMN), windows(whole_gap, 10)))
        scopes += [of_pair(pair, pair) for pair in early.pairs(self.entities, self.rated_columns)]
        scopes += [of_column(entity, role) for entity, role in self._other_roles]
        if self.two_roles:
            scopes.append(of_pair(self.two_roles, self.two_roles[::-1]))
        return Outcomes(
            scopes=np.array([scope.places for scope in scopes]),
            roles=np.array([scope.roles for scope in scopes]),
            windows=np.array([scope.windows for scope in scopes]).T,
            delay=self.delay,
            usual_rate=usual_rate,
            prior_rows=self.policy.prior_positives / usual_rate,
        )

    def _place(self, name: str) -> int:
        return self.reader.key_columns.index(name)

    @property
    def _other_roles(self) -> list[tuple[str, str]]:
        """Pairs of an entity and the other column that has its IDs."""
        return [self.two_roles, self.two_roles[::-1]] if self.two_roles else []

    def _windows(self, shortest: float, count: int) -> list[int]:
        """Round spans that are evenly spaced in the logarithm, and then all that is remembered."""
        widths = np.geomspace(np.clip(shortest, 1, max(self._longest / 4, 1)), self._longest, count)
        return [*(min(self.clock.rounded(width), self._memory - 1) for width in widths), self._memory]

    def _usual_gap(self, name: str) -> float:
        gap = self.early.usual_gap(name)
        return self._longest if np.isnan(gap) else self.clock.ticks(gap)

    def _are_alike(self, first: str, second: str) -> bool:
        ones: Ints = self.early.levels(first)
        others = self.early.levels(second)
        share = self.policy.redundant_share
        similar_count = ones.max() < 2 * others.max() + 2 and others.max() < 2 * ones.max() + 2
        return bool(similar_count and settles(ones, others, share) and settles(others, ones, share))

    @property
    def _memory(self) -> int:
        return round(self.policy.memory * self.length)

    @property
    def _longest(self) -> float:
        return self.policy.longest_window * self.length

    @cached_property
    def _numbers(self) -> dict[str, list[str]]:
        first, *others = self.entities
        counts = {first: self.policy.numbers} | dict.fromkeys(others, self.policy.further_numbers)
        return {
            entity: self.early.numbers(entity, self.entities, count if self._has_course(entity) else 0)
            for entity, count in counts.items()
        }

    def _has_course(self, entity: str) -> bool:
        """The means of another entity would only tell which one it is."""
        return entity == self.entities[0] or self.early.has_own_course(entity)

    @cached_property
    def _habits(self) -> dict[str, list[str]]:
        return {entity: self.early.habits(entity, self.entities) for entity in self.entities}


def _is_amount(values: Ints) -> bool:
    """Whether it varies by factors, as money does, and not a little around some level."""
    present = values[~np.isnan(values)]
    return bool(np.mean(present < 0) < 0.01 and present.std() > present.mean() / 2)
