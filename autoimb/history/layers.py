"""The events that rows look back on: many whose ledgers are kept, and a few fresh ones on top."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from autoimb.arrays import Ints
from autoimb.history.events import NO_LABEL, Events
from autoimb.history.ledger import Ledger, Lookback


@dataclass(frozen=True, eq=False)
class Layer:
    rows: Events
    """By rising id."""
    labelled: Events
    """The events whose labels this layer adds. Their rows may be in a layer below."""
    _ledgers: dict[object, Ledger | None] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Events) -> "Layer":
        events = events.distinct()
        return cls(events, events[events.labels != NO_LABEL])

    @cached_property
    def row_times(self) -> Ints:
        """Rising."""
        return np.sort(self.rows.times)

    @cached_property
    def label_times(self) -> Ints:
        return np.sort(self.labelled.times)

    def ledger(self, make: "MakeLedger") -> Ledger | None:
        """Each is made when it is first needed."""
        if make not in self._ledgers:
            self._ledgers[make] = make(self)
        return self._ledgers[make]

    def topped_with(self, events: Events) -> list["Layer"]:
        """Layers that hold this one's events and the given ones, each once."""
        if not len(events):
            return [self]
        events = events.distinct()
        is_known, earlier_labels = self.rows.recall(events.ids)
        relabelled = (events.labels != NO_LABEL) & (events.labels != earlier_labels)
        if np.any(earlier_labels[relabelled] != NO_LABEL):
            # A layer can add a label, but it cannot take one back.
            return [Layer.of(Events.joined([self.rows, events]))]
        return [self, Layer(events[~is_known], events[relabelled])]


MakeLedger = Callable[[Layer], Ledger | None]


def look_back(layers: Sequence[Layer], make: MakeLedger, keys: Ints, until: Ints) -> Lookback:
    return Lookback([layer.ledger(make) for layer in layers], keys, until)
