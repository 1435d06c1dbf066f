"""How the earlier rows of an entity, of a category and of the whole log turned out, as far as is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.history.events import NO_TIME, Events
from autoimb.history.layers import Layer, look_back
from autoimb.history.ledger import Ledger
from autoimb.history.reading import EventReader
from autoimb.schema.past import Signal

WHOLE_LOG = -1
"""In place of a key column. It is also the key that all events share."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcomes:
    scopes: Ints
    """Places in `Events.keys`, or WHOLE_LOG."""
    windows: Ints
    """Windows by scopes, in ticks before the newest label that can be known. The last is all remembered."""
    delay: int
    usual_rate: float
    prior_rows: float
    """A rate is drawn toward the usual one as if by so many more rows."""

    def signals(self, reader: EventReader) -> list[Signal]:
        """In the order of `values`."""
        scopes = [None if place == WHOLE_LOG else reader.key_columns[place] for place in self.scopes]
        signals = []
        for widths in self.windows[:-1].tolist():
            for scope, width in zip(scopes, widths, strict=True):
                signals.append(Signal("rate", scope, window=reader.clock.words(width)))
        signals += [Signal("rate", scope) for scope in scopes]
        signals += [Signal("last label", scope) for scope in scopes]
        signals += [Signal("since positive", scope, unit=reader.clock.length_unit) for scope in scopes]
        return signals

    def values(self, layers: Sequence[Layer], events: Events, tick: float) -> list[Floats]:
        """Arrays of signals by events. A rate is a multiple of the usual one."""
        keys = self._keys(events)
        until = known_until(events.times, self.delay)
        starts = until - self.windows[:, :, None]
        labelled = look_back(layers, self._labelled, keys, until)
        positive = look_back(layers, self._positive, keys, until)

        hits = positive.counts(starts) + self.prior_rows * self.usual_rate
        rates = hits / (labelled.counts(starts) + self.prior_rows)
        (last_labelled,) = labelled.latest(1, starts[-1])
        (last_positive,) = positive.latest(1, starts[-1])
        return [
            rates.reshape(-1, len(events)) / self.usual_rate,
            np.where(last_labelled == NO_TIME, np.nan, last_positive == last_labelled),
            np.where(last_positive == NO_TIME, np.nan, (events.times - last_positive) * tick),
        ]

    def _keys(self, events: Events) -> Ints:
        """Scopes by events."""
        return np.where(self.scopes == WHOLE_LOG, WHOLE_LOG, events.keys[:, self.scopes]).T

    def _labelled(self, layer: Layer) -> Ledger | None:
        return Ledger.of(self._keys(layer.labelled), layer.labelled.times)

    def _positive(self, layer: Layer) -> Ledger | None:
        positives = layer.labelled[layer.labelled.labels == 1]
        return Ledger.of(self._keys(positives), positives.times)


def known_until(times: Ints, delay: int) -> Ints:
    """A row may use the labels from before this: those at least the delay older, and never its own."""
    return times - max(delay - 1, 0)
