"""All that a live model has seen: its training log, and what it has been told since."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from autoimb.arrays import Ints, Mask
from autoimb.errors import RunError
from autoimb.history.events import NO_LABEL, NO_TIME, Events
from autoimb.history.history import History
from autoimb.history.layers import Layer
from autoimb.history.retention import Retention
from autoimb.schema.past import Coverage, Past

if TYPE_CHECKING:
    from autoimb.history.store import Store

STORE_VARIABLE = "AUTOIMB_HISTORY_STORE"
"""In the environment, the URL of a database that is used in place of the run folder's."""

_FEWEST_FRESH = 300
_FRESH_SHARE = 1 / 300
"""The ledgers of fresh events are made anew for each answer. More than these join the settled ones."""
_GROWTH = 1.5
"""The store is written anew, without old and repeated events, when it holds so many times what it needs."""
_FEWEST_CONDENSED = 1000


@dataclass(frozen=True, kw_only=True)
class News:
    """Counts of the events that a memory was told."""

    rows: int
    labels: int
    too_old: int


class Memory:
    """It follows a store, which other processes may add to. Without one, it lasts as long as this object."""

    def __init__(self, history: History, place: Path | str | None = None) -> None:
        """`place` is an SQLite file, which need not exist yet, or a database URL."""
        self.history = history
        self.place = place
        self._lock = threading.RLock()
        self._start_over()

    def _start_over(self) -> None:
        self._store: Store | None = None
        self._inode: int | None = None
        """Of the SQLite file that the store has open."""
        self._version = 0
        self._stored_count = 0
        """The events in the store's batches, counting repeats."""
        self._needed_count = 0
        """Those that were left when it was last written anew."""
        self._settled: Layer | None = None
        self._fresh = self.history.events[:0]
        self._oldest_kept = NO_TIME

    def __getstate__(self) -> dict[str, Any]:
        """A pickle takes along what was remembered, and follows the same store if it can reach it."""
        return {"history": self.history, "place": _without_password(self.place), "held": self._held()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The password of its store comes from the environment."""
        place = state["place"]
        url = os.environ.get(STORE_VARIABLE)
        if url and isinstance(place, str) and _without_password(url) == place:
            place = url
        Memory.__init__(self, state["history"], place)
        self._settle(state["held"])

    def __deepcopy__(self, memo: dict[int, Any]) -> "Memory":
        """Unlike a pickle, it keeps the password."""
        copy = Memory(self.history, self.place)
        copy._settle(self._held())
        return copy

    def layers(self, more: Sequence[Events] = ()) -> list[Layer]:
        """What is remembered by now, with `more` events on top of it that are not."""
        with self._lock:
            self._follow_store()
            settled = self._settled_layer()
            fresh = self._fresh
        return settled.topped_with(Events.joined([fresh, *more]))

    def remember(self, events: Events) -> News:
        """All or nothing."""
        events = events.distinct()
        with self._lock:
            self._follow_store()
            oldest = self._oldest_kept
            if len(events) > self._most_fresh:
                # A long table may outdate its own first rows.
                oldest = self._retention.oldest_kept(Events.joined([self._held(), events]).distinct().times)
            recent = events[events.times >= oldest]
            is_known, known_labels = self._recall(recent)
            has_new_label = (recent.labels != NO_LABEL) & (recent.labels != known_labels)
            news = recent[~is_known | has_new_label]
            if len(news) and self.place:
                self._write(news)
            elif len(news):
                self._add(news)
        return News(
            rows=int(np.sum(~is_known)), labels=int(has_new_label.sum()), too_old=len(events) - len(recent)
        )

    def past(self, layers: Sequence[Layer], events: Events) -> Past:
        """As the history gives it from these `layers`, except that forgotten rows count as missing."""
        past = self.history.past(layers, events)
        if self._oldest_kept == NO_TIME:
            return past
        misses = self._retention.misses_forgotten(layers, events.times, self._oldest_kept)
        return replace(past, coverage=np.where(misses, np.int8(Coverage.MISSING_ROWS), past.coverage))

    def _held(self) -> Events:
        with self._lock:
            return Events.joined([self._settled_layer().rows, self._fresh])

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
        oldest = self._retention.oldest_kept(Events.joined([self.history.events, told]).distinct().times)
        return told[told.times >= oldest].to_bytes()

    def _follow_store(self) -> None:
        if not self.place or (isinstance(self.place, Path) and not self._follow_file(self.place)):
            return
        batches = self._opened_store().since(self._version)
        if batches.version < self._version:
            self._start_over()
            self._follow_store()
            return
        if batches.events:
            events = self._fresh.from_bytes(batches.events)
            self._add(events)
            if batches.condensed_share is not None:
                self._stored_count = 0
                self._needed_count = round(batches.condensed_share * len(events))
            self._stored_count += len(events)
        self._version = batches.version

    def _follow_file(self, file: Path) -> bool:
        """Whether it exists. An open connection would not notice that it was removed or replaced."""
        try:
            inode = file.stat().st_ino
        except FileNotFoundError:
            inode = None
        except OSError as error:
            raise RunError(f"Cannot use the history in {file}: {error.strerror}.") from None
        if self._inode not in (None, inode):
            self._start_over()
        self._inode = inode
        return inode is not None

    def _add(self, events: Events) -> None:
        events = events[events.times >= self._oldest_kept]
        self._fresh = Events.joined([self._fresh, events]).distinct()
        _, settled_labels = self._settled_layer().rows.recall(events.ids)
        corrects = (
            (settled_labels != NO_LABEL) & (events.labels != NO_LABEL) & (events.labels != settled_labels)
        )
        if corrects.any() or len(self._fresh) > self._most_fresh:
            self._settle(self._held())

    def _settle(self, everything: Events) -> None:
        everything = everything.distinct()
        self._oldest_kept = self._retention.oldest_kept(everything.times)
        self._settled = Layer.of(everything[everything.times >= self._oldest_kept])
        self._fresh = self._fresh[:0]

    @property
    def _most_fresh(self) -> float:
        return max(_FEWEST_FRESH, _FRESH_SHARE * len(self._settled_layer().rows))

    @cached_property
    def _retention(self) -> Retention:
        return Retention.of(self.history.events.times, self.history.holes.reach)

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


def _without_password(place: Path | str | None) -> Path | str | None:
    if not isinstance(place, str) or not place:
        return place
    from autoimb.history.database import without_password

    return without_password(place)
