"""The values that shape a log's history. All were set on earlier cuts of the benchmark's logs."""

from dataclasses import dataclass, field
from typing import Any

from autoimb.history.holes import HolePolicy

_BOOSTER: dict[str, Any] = {
    "rounds": 80,
    "rate": 0.15,
    "leaves": 8,
    "min_leaf": 40,
    "columns": 0.3,
    "penalty": 10.0,
    "splits": "random",
}
"""It is timid, or the many weak signals of a history would cost it more than they bring."""


@dataclass(frozen=True, kw_only=True)
class HistoryPolicy:
    # Which columns are entities.
    min_rows: int = 1000
    """A smaller table cannot show whether history helps."""
    max_entities: int = 3
    min_values: int = 16
    """If they are unequally common, as many as equally common ones would be. Half as many are enough for a
    column that is named like an entity."""
    min_returning: float = 0.1
    """The share of rows whose entity has an earlier row."""
    max_running_on: float = 0.5
    """A column that keeps its value from one moment to the next more often than this tells the time."""
    min_persistence: float = 0.1
    """How much more a row resembles its entity's last row than it does a neighbouring entity's."""
    burst_gap: float = 0.5
    """An entity's rows come in bursts if its usual gap is under this share of what chance gives."""
    min_z: float = 3.0
    min_number_z: float = 8.0
    """Standard deviations by which labels cluster within a category's values, and within a number's."""
    min_unordered_share: float = 0.5
    """Of a number's, this share must remain once its trend is taken out."""
    redundant_share: float = 0.95
    """A column is no further entity if an earlier one settles it in this share of the rows."""
    min_role_overlap: float = 0.2
    """From 0 to 1, how alike two entities' IDs must be to count as the same things in two roles."""
    max_role_mismatch: float = 0.7
    """What that overlap lacks, as a share of what it lacks if serial numbers are counted on by one."""
    examined_rows: int = 50_000
    """Or a third of the rows before the first fold's origin, if that is more."""

    # What is kept of them.
    memory: float = 1.0
    """How far a row looks back at all, as a share of the training log."""
    windows: int = 4
    longest_window: float = 1 / 8
    """As a share of the training log."""
    rate_windows: int = 3
    min_rate_positives: float = 0.5
    """The shortest window of a large category's rate usually holds so many positives."""
    prior_positives: float = 1.0
    """A rate is drawn toward the usual one as if by as many more rows as hold so many positives."""
    numbers: int = 8
    """The most telling ones are tracked for the first entity."""
    further_numbers: int = 3
    """And so many for each other entity."""
    min_carry_over: float = 0.1
    """A tracked number's rank correlation between an entity's consecutive rows."""
    habits: int = 3
    """The categories whose values are compared with an entity's earlier ones."""
    rated_categories: int = 4
    """Besides the entities, so many categories get the rates of their known labels."""
    rated_pairs: int = 2
    """And so many pairs of an entity and another of these columns, if they tell more than the two do."""
    many_values: int = 30
    """With more, a column that has such rates is itself no feature."""
    holes: HolePolicy = field(default_factory=HolePolicy)

    # Whether it is kept.
    booster: dict[str, Any] = field(default_factory=_BOOSTER.copy)
    min_auc_gain: float = 0.002
    min_gain_z: float = 1.5
    """Standard errors by which the booster's log-loss must fall."""
    min_told_gain_z: float = 0.0
    """The same if the user gave the delay of the labels, and so expects to keep a history."""
    min_shuffled_z: float = 2.0
    """Then it is also enough to beat shuffled histories by so many."""
    shuffles: int = 2
