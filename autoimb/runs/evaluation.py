"""The record of a model's check on labelled rows."""

from dataclasses import dataclass
from typing import Literal

from autoimb.runs.records import Interval

Verdict = Literal["as expected", "higher", "lower"]
RANKING = ("roc_auc", "pr_auc")
"""The measures that no threshold has a part in."""


@dataclass(frozen=True)
class Measured:
    name: str
    """Of the table, or of a segment."""
    rows: int
    class_counts: dict[str, int]
    measured: dict[str, Interval]
    """Without the measures that these rows leave undefined."""
    verdicts: dict[str, Verdict]
    """Without the measures that these rows cannot judge."""
    agrees: bool
    """Nothing in the verdicts on the decisive measures and on the ranking speaks against the run."""

    @property
    def rare(self) -> int:
        """The rows that are not of the first class."""
        return sum(list(self.class_counts.values())[1:])


@dataclass(frozen=True)
class Evaluation(Measured):
    expected: dict[str, Interval]
    decisive: list[str]
    """The objective, and the rates at the threshold."""
    training_rows: bool
    """The model learnt from every one of the rows, so they were measured instead of being left out."""
    threshold: float | dict[str, float] | None
    confusion: list[list[int]]
    left_out: dict[str, int]
    by: str | None
    segments: list[Measured]
    drift: list[str]
    notes: list[str]
