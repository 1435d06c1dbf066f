"""A log's rows as history keeps them: a time, hashes of the entities, a few numbers, and a label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, cumcount, hash_pair

NO_KEY = 0
"""The key of an empty cell. Rows that lack an entity share no past."""
NO_TIME = -(2**62)
"""Before every real time."""
NO_LABEL = -1


@dataclass(frozen=True, kw_only=True, eq=False)
class Events:
    ids: Ints
    """A hash of each row's cells, by which it is known when it comes again."""
    times: Ints
    """In the ticks of a `Clock`."""
    keys: Ints
    """Events by key columns."""
    numbers: Floats
    """Events by tracked numbers."""
    labels: Ints
    """1 for a row that is not of the largest class, 0 for one that is, or NO_LABEL."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def of_one_table(self) -> Self:
        """Those that have a time. Rows of one table that are equal in every cell are separate events."""
        timed = self[self.times != NO_TIME]
        if len(timed) < 2:
            return timed
        # Numbering twins by their labels gives the same events for any order of the table.
        by_label = np.argsort(-timed.labels, kind="stable")
        twin = np.empty(len(timed), np.uint64)
        twin[by_label] = cumcount(timed.ids[by_label])
        renamed = hash_pair(timed.ids.view(np.uint64), twin).view(np.int64)
        return replace(timed, ids=np.where(twin > 0, renamed, timed.ids))

    def distinct(self) -> Self:
        """Each event once, by rising id, with the last label that it was given."""
        if np.all(self.ids[1:] > self.ids[:-1]):
            return self
        order = np.lexsort([self.labels != NO_LABEL, self.ids])
        ids = self.ids[order]
        return self[order[np.append(ids[1:] != ids[:-1], True)]]

    def recall(self, ids: Ints) -> tuple[Mask, Ints]:
        """Per id, whether it is among these `distinct` events, and its label there."""
        if not len(self):
            return np.zeros(len(ids), bool), np.full(len(ids), NO_LABEL)
        places = np.minimum(self.ids.searchsorted(ids), len(self) - 1)
        is_known = self.ids[places] == ids
        return is_known, np.where(is_known, self.labels[places], NO_LABEL)

    def to_bytes(self) -> bytes:
        """Pieces of these can be put end to end."""
        records = np.empty(len(self), self._record_type)
        for name, values in vars(self).items():
            records[name] = values
        return records.tobytes()

    def from_bytes(self, data: bytes) -> Self:
        """Other events with the same columns as these."""
        records = np.frombuffer(data, self._record_type)
        return type(self)(**{name: records[name].copy() for name in vars(self)})

    @property
    def _record_type(self) -> Any:
        fields = vars(self).items()
        return np.dtype([(name, values.dtype.newbyteorder("<"), values.shape[1:]) for name, values in fields])
