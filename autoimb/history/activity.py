"""What an entity's earlier rows were like: how many and how recent, their numbers, and their categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats, Ints, hash_pair
from autoimb.history.events import NO_KEY, NO_TIME, Events
from autoimb.history.layers import Layer, look_back
from autoimb.history.ledger import Ledger, Lookback
from autoimb.history.reading import EventReader
from autoimb.schema.past import Signal, SignalKind

FEW_ROWS = 3
SEVERAL_ROWS = 8
"""The last so many rows of an entity give its recent mean, and its trend. Simultaneous rows go together."""
STEPS_PER_SPREAD = 2**12
_MOST_STEPS = 2**20
"""A past value counts as at most 256 spreads from the centre, so that sums of squares fit in 64 bits."""
_LEAST_DEVIATION = 0.1
"""In spreads. It is added to an entity's own, which may be 0."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Activity:
    key: int
    """The entity's place in `Events.keys`."""
    role: int
    """The place in which earlier events have its ID. That is the `key`, unless the ID has two roles."""
    windows: Ints
    """Rising, in ticks. The last is all that is remembered."""
    numbers: Ints
    """Places in `Events.numbers`. The next three fields are about these."""
    centres: Floats
    spreads: Floats
    are_amounts: Ints
    """Places among the `numbers` of those that are never negative, and are compared by their ratio."""
    categories: Ints
    """Places in `Events.keys` of the columns in which the entity may have habits."""

    def signals(self, reader: EventReader) -> list[Signal]:
        """In the order of `values`."""
        entity = reader.key_columns[self.key]
        role = None if self.role == self.key else reader.key_columns[self.role]
        windows = [*map(reader.clock.words, self.windows[:-1].tolist()), None]
        numbers = [reader.number_columns[place] for place in self.numbers]

        def of_numbers(kind: SignalKind, window: str | None = None) -> list[Signal]:
            return [Signal(kind, entity, name, window) for name in numbers]

        return [
            Signal("since", entity, unit=reader.clock.length_unit, role=role),
            *(Signal("rows", entity, window=window, role=role) for window in windows),
            *(Signal("familiarity", entity, reader.key_columns[place]) for place in self.categories),
            *of_numbers("change"),
            *of_numbers("deviation"),
            *(Signal("ratio", entity, numbers[place]) for place in self.are_amounts),
            *of_numbers("recent mean"),
            *of_numbers("mean", windows[self._mean_window]),
            *of_numbers("mean"),
            *of_numbers("trend"),
        ]

    def values(self, layers: Sequence[Layer], events: Events, tick: float) -> list[Floats]:
        """Arrays of signals by events."""
        past = look_back(layers, self._rows, events.keys[:, self.key], events.times)
        starts = events.times - self.windows[:, None]
        counts = past.counts(starts)
        latest = past.latest(SEVERAL_ROWS if len(self.numbers) else 1, starts[-1])
        found = [np.where(latest[:1] == NO_TIME, np.nan, (events.times - latest[:1]) * tick), counts]
        if len(self.categories):
            alike = look_back(layers, self._habits, self._pair_keys(events), events.times)
            found.append(_ratio(alike.counts(starts[-1:, None])[0], counts[-1]))
        if len(self.numbers):
            found += self._of_numbers(past, events, starts, latest)
        return found

    def _of_numbers(self, past: Lookback, events: Events, starts: Ints, latest: Ints) -> list[Floats]:
        last_rows = np.maximum(latest[[0, FEW_ROWS - 1, SEVERAL_ROWS - 1]], starts[-1])
        stretches = np.concatenate([last_rows, starts[[self._mean_window, -1]]])
        sums = past.sums(stretches, 3 * len(self.numbers))
        filled, totals, squares = np.split(sums, 3, axis=-1)

        mean_steps = _ratio(totals, filled)
        step = self.spreads / STEPS_PER_SPREAD
        last, few, several, in_window, usual = self.centres + mean_steps * step
        variance = np.maximum(_ratio(squares[-1], filled[-1]) - mean_steps[-1] ** 2, 0)
        deviation = np.sqrt(variance) * step + _LEAST_DEVIATION * self.spreads

        now = events.numbers[:, self.numbers]
        amounts = self.are_amounts
        # An average of under one step may be a rounded 0.
        usual_amounts = np.where(usual > step, usual, 0)[:, amounts]
        by_event = [
            now - last,
            (now - usual) / deviation,
            _ratio(now[:, amounts], usual_amounts),
            few,
            in_window,
            usual,
            several - usual,
        ]
        return [values.T for values in by_event]

    @property
    def _mean_window(self) -> int:
        """The longest but for all that is remembered."""
        return len(self.windows) - 2

    def _rows(self, layer: Layer) -> Ledger | None:
        events = layer.rows
        amounts = self._amounts(events) if len(self.numbers) else None
        return Ledger.of(events.keys[:, self.role], events.times, amounts)

    def _amounts(self, events: Events) -> Ints:
        """Per number: whether it is filled, its distance from the centre in whole steps, and that squared."""
        scaled = (events.numbers[:, self.numbers] - self.centres) * (STEPS_PER_SPREAD / self.spreads)
        is_filled = ~np.isnan(scaled)
        steps = np.rint(np.where(is_filled, scaled, 0).clip(-_MOST_STEPS, _MOST_STEPS)).astype(np.int64)
        return np.hstack([is_filled, steps, steps * steps])

    def _habits(self, layer: Layer) -> Ledger | None:
        return Ledger.of(self._pair_keys(layer.rows), layer.rows.times)

    def _pair_keys(self, events: Events) -> Ints:
        """Categories by events. An empty category is a value like another."""
        entity = events.keys[:, self.key]
        categories = (events.keys[:, self.categories] + self.categories).T
        pairs = hash_pair(entity.view(np.uint64), categories.astype(np.uint64)).view(np.int64)
        return np.where(entity == NO_KEY, NO_KEY, pairs)


def _ratio(above: Floats | Ints, below: Floats | Ints) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(above / np.where(below > 0, below, np.nan))
