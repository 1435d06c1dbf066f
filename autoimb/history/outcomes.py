"""How the earlier rows of an entity, a category, a pair and the whole log turned out, as far as is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.history.events import NO_KEY, NO_TIME, Events
from autoimb.history.layers import Layer, look_back
from autoimb.history.ledger import Ledger
from autoimb.history.reading import EventReader
from autoimb.schema.past import Signal

NO_COLUMN = -1
_FACTORS = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D])
"""They are odd, and keys are hashes already, so a sum of their products tells pairs apart."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcomes:
    scopes: Ints
    """Scopes by two places in `Events.keys`. One column has NO_COLUMN beside it, and the whole log twice."""
    roles: Ints
    """Likewise, where earlier events have those keys. That is the same, unless an ID has two roles."""
    windows: Ints
    """Windows by scopes, in ticks before the newest label that can be known. The last is all remembered."""
    delay: int
    usual_rate: float
    prior_rows: float
    """A rate is drawn toward the usual one as if by so many more rows."""

    def signals(self, reader: EventReader) -> list[Signal]:
        """In the order of `values`."""
        names = dict(enumerate(reader.key_columns))
        rates = [
            Signal(
                "rate",
                names.get(first),
                paired=names.get(second),
                role=None if role == first else names[role],
            )
            for (first, second), (role, _) in zip(self.scopes.tolist(), self.roles.tolist(), strict=True)
        ]
        signals = []
        for widths in self.windows.tolist():
            for rate, width, longest in zip(rates, widths, self.windows[-1], strict=True):
                signals.append(replace(rate, window=reader.clock.words(width) if width < longest else None))
        signals += [replace(rate, kind="last label") for rate in rates]
        signals += [replace(rate, kind="since positive", unit=reader.clock.length_unit) for rate in rates]
        return signals

    def values(self, layers: Sequence[Layer], events: Events, tick: float) -> list[Floats]:
        """Arrays of signals by events. A rate is a multiple of the usual one."""
        keys = _keys(events, self.scopes)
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

    def _labelled(self, layer: Layer) -> Ledger | None:
        return Ledger.of(_keys(layer.labelled, self.roles), layer.labelled.times)

    def _positive(self, layer: Layer) -> Ledger | None:
        positives = layer.labelled[layer.labelled.labels == 1]
        return Ledger.of(_keys(positives, self.roles), positives.times)


def _keys(events: Events, places: Ints) -> Ints:
    """Scopes by events. No two scopes have a key in common."""
    with_ones = np.vstack([events.keys.T, np.ones(len(events), np.int64)])
    first, second = with_ones[places.T]
    keys = first * _FACTORS[0] + second * _FACTORS[1] + np.arange(len(places))[:, None]
    return np.where((first == NO_KEY) | (second == NO_KEY), NO_KEY, keys)


def known_until(times: Ints, delay: int) -> Ints:
    """A row may use the labels from before this: those at least the delay older, and never its own."""
    return times - max(delay - 1, 0)
