"""A table's rows with a model's predictions beside them, a part at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import IO

import numpy as np

from autoimb.drift.watch import Watch
from autoimb.model.live import LogPart
from autoimb.model.model import Model, Scored
from autoimb.output.csv import with_columns, write_parts
from autoimb.read.casting import stacked
from autoimb.read.numbers import decimal_mark
from autoimb.read.table import Table, end_to_end
from autoimb.schema.joins import Matches, matches_of, unjoined
from autoimb.threads import mapped


@dataclass
class Predictions:
    model: Model
    watch: Watch
    top: int | None = None
    """Only so many rows are written, the most urgent first."""
    reasons: int = 0
    """How many to give for each row."""
    detected: str = ""
    """How the source was read."""
    labels: Counter[str] = field(default_factory=Counter)
    """How often each label was predicted, counting the rows that `top` leaves out."""
    coverage: Counter[int] = field(default_factory=Counter)
    """Likewise for each `Coverage` of the rows' history."""
    matches: list[Matches] = field(default_factory=list)
    """Likewise for each join."""

    def write_csv(self, parts: Iterable[Table | LogPart], file: IO[bytes]) -> None:
        """Its predictions are spelt as the training table's labels were."""
        self.model = replace(self.model, classes=self.model.labels)
        write_parts(file, self._predicted(parts))

    def write_parquet(self, parts: Iterable[Table | LogPart], file: IO[bytes]) -> None:
        from autoimb.output.parquet import write_parquet

        schema = self.model.schema
        write_parquet(file, self._predicted(parts), {*schema.categorical, *schema.texts, "prediction"})

    def _predicted(self, parts: Iterable[Table | LogPart]) -> Iterator[Table]:
        scored: Iterator[Scored] = map(self._record, mapped(self.model.scored, parts))
        if self.top:
            scored = self._most_urgent(scored)
        return map(self._with_predictions, scored)

    def _record(self, scored: Scored) -> Scored:
        """Counts a part's predictions and shows it to the drift watch, then passes it on."""
        self.detected = scored.table.detected
        counts = np.bincount(scored.classes).tolist()
        self.labels += Counter(dict(zip(self.model.labels, counts, strict=False)))
        self.coverage += scored.coverage
        pairs = zip_longest(self.matches, matches_of(scored.table), fillvalue=Matches())
        self.matches = [so_far + more for so_far, more in pairs]
        self.watch.add(scored.rows, scored.classes)
        return scored

    def _most_urgent(self, parts: Iterable[Scored]) -> Iterator[Scored]:
        """The `top` rows, found with only those and one part in memory. Of equals, the earlier row leads."""
        leaders: list[Table] = []
        urgency = np.empty(0)
        for part in parts:
            candidates = stacked([*leaders, part.table])
            urgency = np.r_[urgency, self.model.urgency(part)]
            best = np.argsort(-urgency, kind="stable")[: self.top]
            leaders = [candidates.take(best)]
            urgency = urgency[best]
        yield self.model.scored(leaders[0])

    def _with_predictions(self, scored: Scored) -> Table:
        part = unjoined(scored.table)
        if part.sep not in (None, ",") and not part.decimal_named:
            part = replace(part, decimal=self._decimal_mark(part))
        predictions = self.model.frame(scored, self.reasons)
        return with_columns(part, dict(predictions.items()))

    def _decimal_mark(self, part: Table) -> str | None:
        """From the numeric columns alone, so that a code such as 1.10 does not decide it."""
        schema = self.model.schema
        numeric = set(schema.numeric)
        numbers = end_to_end(part.columns[i] for i, name in enumerate(part.names) if name in numeric)
        return decimal_mark(numbers) or schema.decimal
