"""The record of a model's check on labelled rows."""

from dataclasses import dataclass
from typing import Literal

from autoimb.runs.records import Interval
from autoimb.scoring.audit import Audit
from autoimb.scoring.reliability import CalibrationPoint, DecisionPoint

Verdict = Literal["as expected", "higher", "lower"]
Miscalibration = Literal["too high", "too low", "too extreme", "too moderate"]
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
    miscalibration: list[Miscalibration]
    """What is clearly wrong with the probabilities, whatever the run expected."""
    calibration_curve: list[CalibrationPoint]
    decision_curve: list[DecisionPoint]

    @property
    def rare(self) -> int:
        """The rows that are not of the first class."""
        return sum(list(self.class_counts.values())[1:])


@dataclass(frozen=True, kw_only=True)
class Quartiles:
    lower: float
    median: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class FirstAlarms:
    """Numbers of entities. Those from `alarmed` to `positive_from_start` are among the `positive` ones."""

    positive: int
    alarmed: int
    """With an alarm on any row."""
    caught: int
    """With an alarm on a positive row."""
    in_time: int
    """With an alarm on the first positive row."""
    early: int
    """With alarms on that row and on the one before it."""
    lapsed: int
    """With an alarm that had stopped by the first positive row."""
    positive_from_start: int
    lead: Quartiles | None
    """Of the caught: the time from the alarm to the first positive row. It is negative for a late alarm."""
    lead_to_last: Quartiles | None
    """Likewise to the last positive row."""
    negative: int
    false_alarms: int
    """The `negative` ones with an alarm."""


@dataclass(frozen=True, kw_only=True)
class Period:
    """Numbers of entities, without those that were found before."""

    start: str | float
    entities: int
    positive: int
    reviewed: int
    found: int


@dataclass(frozen=True, kw_only=True)
class Review:
    """Its counts are sums over the periods."""

    period: float
    top: int | None
    """None if the flagged entities are reviewed."""
    again: bool
    """Whether an entity stays in once it is found."""
    reviewed: int
    positive: int
    found: int
    found_before: int
    """Positive periods that are left out, since their entity had been found."""
    precision: Interval | None
    recall: Interval | None
    periods: list[Period]
    """Those that have rows."""


@dataclass(frozen=True, kw_only=True)
class ByEntity:
    column: str
    time: str
    unit: str | None
    """Of all lengths of time here. None for a column of plain numbers, whose own units they have."""
    unplaced: int
    """The measured rows that lack the entity or the time."""
    first_alarms: FirstAlarms
    review: Review | None


@dataclass(frozen=True)
class Evaluation(Measured):
    expected: dict[str, Interval]
    without_history: int
    """The rows that the cautious part answered for want of history. `expected` allows for them."""
    decisive: list[str]
    """The objective, and the rates at the threshold."""
    training_rows: bool
    """The model learnt from every one of the rows, so they were measured instead of being left out."""
    threshold: float | dict[str, float] | None
    confusion: list[list[int]]
    left_out: dict[str, int]
    by: str | None
    segments: list[Measured]
    by_entity: ByEntity | None
    audit: list[Audit]
    drift: list[str]
    psi: dict[str, float]
    """By column, the largest first. It is empty for a model without a profile."""
    bound_to_move: list[str]
    """Dates, counters and groups, whose PSI is no sign of trouble."""
    notes: list[str]
