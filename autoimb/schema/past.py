"""What rows know of the earlier rows of their log. `autoimb.history` works it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask

SignalKind = Literal[
    "since",
    "rows",
    "change",
    "deviation",
    "ratio",
    "recent mean",
    "mean",
    "trend",
    "familiarity",
    "rate",
    "last label",
    "since positive",
]


class Coverage(IntEnum):
    """Whether a row's history is as full as it was in training."""

    COMPLETE = 0
    MISSING_ROWS = 1
    MISSING_LABELS = 2

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Signal:
    """What one column of a `Past` holds."""

    kind: SignalKind
    scope: str | None
    """The column whose value the earlier rows share. None for the whole log."""
    column: str | None = None
    """The number or category that it is about."""
    window: str | None = None
    """How far it looks back, in words. None for all that is remembered."""
    unit: str | None = None
    """Of a length of time: `seconds`, or the name of the time column if that holds plain numbers."""
    paired: str | None = None
    """A second column whose value the earlier rows share."""
    role: str | None = None
    """The column in which the earlier rows had the scope's value, if another. A pair is then swapped."""

    @property
    def columns(self) -> list[str]:
        """The table's columns that it is made from, apart from the time."""
        return list(dict.fromkeys(filter(None, [self.scope, self.column, self.paired, self.role])))


def entities_of(signals: Sequence[Signal]) -> set[str]:
    """The columns whose earlier rows are counted. Other scopes only have rates of labels."""
    return {signal.scope for signal in signals if signal.scope and signal.kind == "rows"}


@dataclass(frozen=True)
class Past:
    signals: Sequence[Signal]
    values: Floats
    """Rows by signals."""
    coverage: Ints
    """Per row, its `Coverage`."""
    time_column: str

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return replace(self, values=self.values[rows], coverage=self.coverage[rows])

    @property
    def columns(self) -> set[str]:
        """The table's columns that it is made from. They need not be features."""
        return {self.time_column, *(name for signal in self.signals for name in signal.columns)}

    @property
    def entities(self) -> set[str]:
        return entities_of(self.signals)

    @property
    def has_hole(self) -> Mask:
        return np.asarray(self.coverage != Coverage.COMPLETE)

    @property
    def has_labels(self) -> bool:
        return any(signal.kind == "rate" for signal in self.signals)
