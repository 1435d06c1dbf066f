"""A file's rows with a model's predictions beside them, a part at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import numpy as np

from autoimb.drift.watch import Watch
from autoimb.model.model import Model, Scored
from autoimb.output.csv import with_columns, write_parts
from autoimb.read.files import read_parts
from autoimb.read.layout import Dialect
from autoimb.read.numbers import decimal_mark
from autoimb.read.table import Table, end_to_end, joined
from autoimb.threads import mapped


@dataclass
class Predictions:
    model: Model
    watch: Watch
    top: int | None = None
    """Only so many rows are written, the most urgent first."""
    reasons: int = 0
    detected: str = ""
    """How the source was read."""
    labels: Counter[str] = field(default_factory=Counter)
    """How often each was predicted, in all of the source."""

    def write(self, source: Path, file: IO[bytes], dialect: Dialect) -> None:
        self.model = replace(self.model, classes=self.model.labels)
        parts = read_parts(source, dialect, self.model.schema.expected())
        scored = map(self._noted, mapped(self.model.scored, parts))
        write_parts(file, map(self._beside, self._most_urgent(scored) if self.top else scored))

    def _noted(self, scored: Scored) -> Scored:
        self.detected = scored.table.detected
        self.labels += Counter(
            dict(zip(self.model.labels, np.bincount(scored.classes).tolist(), strict=False))
        )
        self.watch.add(scored.rows, scored.classes)
        return scored

    def _most_urgent(self, parts: Iterable[Scored]) -> Iterator[Scored]:
        """It holds no more than those rows and one part. Of equals, the earlier row leads."""
        tables, urgency = list[Table](), np.empty(0)
        for part in parts:
            urgency = np.r_[urgency, self.model.urgency(part)]
            best = np.argsort(-urgency, kind="stable")[: self.top]
            tables, urgency = [joined([*tables, part.table]).take(best)], urgency[best]
        yield self.model.scored(tables[0])

    def _beside(self, scored: Scored) -> Table:
        part, schema = scored.table, self.model.schema
        if part.sep not in (None, ",") and not part.decimal_named:
            # Codes such as 1.10 must not decide the mark that the probabilities are written with.
            numeric = set(schema.numeric)
            numbers = end_to_end(part.columns[i] for i, name in enumerate(part.names) if name in numeric)
            part = replace(part, decimal=decimal_mark(numbers) or schema.decimal)
        return with_columns(part, dict(self.model.frame(scored, self.reasons).items()))
