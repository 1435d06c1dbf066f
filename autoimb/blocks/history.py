"""Each row's past, which the host has worked out over the whole log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from autoimb.arrays import Floats
from autoimb.history import wording
from autoimb.plugin.blocks import Block, Output, Training
from autoimb.schema.past import Signal
from autoimb.schema.rows import Rows


@dataclass(frozen=True)
class HistorySignals(Block):
    """What each entity's earlier rows were like, and how they turned out."""

    name = "history"
    source = "Le Borgne et al. 2022"
    stores = (Signal,)

    places: Sequence[int] = ()
    """Of the signals that vary in the training rows."""
    signals: Sequence[Signal] = ()
    time_column: str = ""

    def fit(self, rows: Rows, training: Training) -> Self:
        if rows.past is None:
            return self
        values = rows.past.values
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        # Two windows of a rate may have been rounded to the same span.
        places = {rows.past.signals[place]: place for place in np.flatnonzero(varies).tolist()}
        return replace(
            self, places=list(places.values()), signals=list(places), time_column=rows.past.time_column
        )

    def outputs(self) -> list[Output]:
        return [self._output(signal) for signal in self.signals]

    def transform(self, rows: Rows) -> Floats:
        if rows.past is None:
            return np.full((len(rows), len(self.places)), np.nan)
        return rows.past.values[:, self.places]

    def _output(self, signal: Signal) -> Output:
        sources = signal.columns or [self.time_column]
        # These kinds say the same in other words, as the windows of one kind do.
        kind = {
            "change": "ratio",
            "deviation": "ratio",
            "recent mean": "mean",
            "trend": "mean",
            "last label": "rate",
            "since positive": "rate",
        }.get(signal.kind, signal.kind)
        return Output(
            wording.name(signal),
            sources,
            # Counts and ages grow as a log does, and later rows should look like the newest.
            within_training=True,
            marks_gaps=signal.kind in ("since", "since positive", "recent mean"),
            spelling=partial(wording.value_text, signal),
            sentence=partial(wording.sentence, signal),
            topic=f"history: {kind} of {sources} as {signal.role}",
            use="history",
        )
