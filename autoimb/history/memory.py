"""All that a live model has seen: its training log, and what it has been told since."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from autoimb.arrays import Ints, Mask
from autoimb.history.events import NO_LABEL, Events
from autoimb.history.history import History
from autoimb.history.layers import Layer

if TYPE_CHECKING:
    from autoimb.history.store import Store

STORE_VARIABLE = "AUTOIMB_HISTORY_STORE"
"""In the environment, the URL of a database that is used in place of the run folder's."""

_FEWEST_FRESH = 300
_FRESH_SHARE = 1 / 300
"""The ledgers of fresh events are made anew for each answer. More than these join the settled ones."""
_SLACK = 1.5
"""Events are kept so many times as long as a row looks back, so that a late file can still be replayed."""
_NEWEST_SHARE = 0.1
"""Their age counts from before this newest share of them, lest a wrong date make all others seem old."""
_GROWTH = 1.5
"""The store is written anew, without old and repeated events, when it holds so many times what it needs."""
_FEWEST_CONDENSED = 1000


class Memory:
    """It follows a store, which other processes may add to. Without one, it lasts as long as this object."""

    def __init__(self, history: History, place: Path | str | None = None) -> None:
        """`place` is an SQLite file, which need not exist yet, or a database URL."""
        self.history = history
        self.place = place
        self._lock = threading.RLock()
        self._store: Store | None = None
        self._version = 0
        self._stored_count = 0
        """The events in the store's batches, counting repeats."""
        self._needed_count = 0
        """Those that were left when it was last written anew."""
        self._settled: Layer | None = None
        self._fresh = history.events[:0]

    def __getstate__(self) -> dict[str, Any]:
        """A copy follows the same store. Without a store, it takes along what was remembered."""
        told = None if self.place else Events.joined([self._settled_layer().rows, self._fresh])
        return {"history": self.history, "place": self.place, "told": told}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Memory.__init__(self, state["history"], state["place"])
        if state["told"] is not None:
            self._settled = Layer.of(state["told"])

    def layers(self, more: Sequence[Events] = ()) -> list[Layer]:
        """What is remembered by now, with `more` events on top of it that are not."""
        with self._lock:
            self._follow_store()
            settled = self._settled_layer()
            fresh = self._fresh
        return settled.topped_with(Events.joined([fresh, *more]))

    def remember(self, events: Events) -> tuple[int, int]:
        """All or nothing. It gives how many rows and how many labels were new."""
        events = events.distinct()
        with self._lock:
            self._follow_store()
            is_known, known_labels = self._recall(events)
            has_new_label = (events.labels != NO_LABEL) & (events.labels != known_labels)
            news = events[~is_known | has_new_label]
            if len(news) and self.place:
                self._write(news)
            elif len(news):
                self._add(news)
        return int(np.sum(~is_known)), int(has_new_label.sum())

    def _recall(self, events: Events) -> tuple[Mask, Ints]:
        """Per event, whether it is remembered, and with which label."""
        is_settled, settled_labels = self._settled_layer().rows.recall(events.ids)
        is_fresh, fresh_labels = self._fresh.recall(events.ids)
        return is_settled | is_fresh, np.where(fresh_labels == NO_LABEL, settled_labels, fresh_labels)

    def _write(self, events: Events) -> None:
        store = self._opened_store()
        store.append(events.to_bytes())
        self._follow_store()
        if self._stored_count > max(_FEWEST_CONDENSED, _GROWTH * self._needed_count):
            store.rewrite(self._condensed)

    def _condensed(self, stored: bytes) -> bytes:
        told = self._fresh.from_bytes(stored).distinct()
        oldest = self._oldest_kept(Events.joined([self.history.events, told]))
        return told[told.times >= oldest].to_bytes()

    def _follow_store(self) -> None:
        if not self.place or (isinstance(self.place, Path) and not self.place.exists()):
            return
        batches = self._opened_store().since(self._version)
        self._version = batches.version
        if not batches.events:
            return
        events = self._fresh.from_bytes(batches.events)
        if batches.condensed_share is not None:
            self._stored_count = 0
            self._needed_count = round(batches.condensed_share * len(events))
        self._stored_count += len(events)
        self._add(events)

    def _add(self, events: Events) -> None:
        self._fresh = Events.joined([self._fresh, events]).distinct()
        settled = self._settled_layer().rows
        _, settled_labels = settled.recall(events.ids)
        corrects = (
            (settled_labels != NO_LABEL) & (events.labels != NO_LABEL) & (events.labels != settled_labels)
        )
        if corrects.any() or len(self._fresh) > max(_FEWEST_FRESH, _FRESH_SHARE * len(settled)):
            everything = Events.joined([settled, self._fresh])
            self._settled = Layer.of(everything[everything.times >= self._oldest_kept(everything)])
            self._fresh = self._fresh[:0]

    def _oldest_kept(self, events: Events) -> float:
        return float(np.quantile(events.times, 1 - _NEWEST_SHARE) - _SLACK * self.history.holes.reach)

    def _settled_layer(self) -> Layer:
        if self._settled is None:
            self._settled = Layer.of(self.history.events)
        return self._settled

    def _opened_store(self) -> "Store":
        # SQLAlchemy takes a while to import, and a model that has remembered nothing does not need it.
        from autoimb.history.store import Store

        assert self.place
        if self._store is None:
            self._store = Store(self.place, self.history.digest)
        return self._store
