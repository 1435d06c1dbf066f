"""What a model keeps of its log, and the one function that gives any rows their past."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autoimb.arrays import Floats, slices
from autoimb.history.activity import Activity
from autoimb.history.events import Events
from autoimb.history.holes import Holes
from autoimb.history.layers import Layer
from autoimb.history.outcomes import Outcomes
from autoimb.history.reading import EventReader
from autoimb.schema.past import Past, Signal
from autoimb.threads import mapped

_VALUES_AT_ONCE = 4_000_000
"""Many events at once lie close together in a ledger, which makes searching it quick."""
_LARGEST_VALUE = 1e38
"""A past holds its values in single precision."""


@dataclass(frozen=True, kw_only=True, eq=False)
class History:
    reader: EventReader
    activities: Sequence[Activity]
    """One for each entity, and one more for each other role that its IDs have."""
    outcomes: Outcomes | None
    """None unless the delay of the labels is known."""
    holes: Holes
    events: Events
    """Of the training log."""

    @property
    def entities(self) -> list[str]:
        return list(dict.fromkeys(self.reader.key_columns[activity.key] for activity in self.activities))

    @cached_property
    def signals(self) -> list[Signal]:
        return [signal for family in self._families for signal in family.signals(self.reader)]

    @cached_property
    def digest(self) -> str:
        """The same for two histories only if each could use the other's events."""
        reader = self.reader
        clock = reader.clock
        # Stores are found by it, so what goes in must not change.
        layout = [
            reader.salt,
            reader.key_columns,
            reader.key_kinds,
            reader.number_columns,
            clock.column,
            clock.start,
            clock.tick,
        ]
        return hashlib.sha256(json.dumps([layout, reader.classes]).encode()).hexdigest()[:32]

    def past(self, layers: Sequence[Layer], events: Events) -> Past:
        """Each event sees the strictly earlier events of the `layers`, and their labels once they are due."""
        values = np.empty((len(events), len(self.signals)), np.float32)
        in_time = events.times.argsort(kind="stable")

        def fill(some: slice) -> None:
            values[in_time[some]] = self._values(layers, events[in_time[some]]).T

        # The first slice makes the ledgers, which the threads then share.
        pieces = slices(len(events), _VALUES_AT_ONCE // len(self.signals))
        list(map(fill, pieces[:1]))
        list(mapped(fill, pieces[1:]))
        return Past(self.signals, values, self.holes.coverage(layers, events), self.reader.clock.column)

    @property
    def _families(self) -> list[Activity | Outcomes]:
        return [*self.activities, self.outcomes] if self.outcomes else list(self.activities)

    def _values(self, layers: Sequence[Layer], events: Events) -> Floats:
        tick = self.reader.clock.tick
        pieces = [piece for family in self._families for piece in family.values(layers, events, tick)]
        return np.asarray(np.concatenate(pieces).clip(-_LARGEST_VALUE, _LARGEST_VALUE))
