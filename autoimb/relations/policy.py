"""The thresholds by which a table's relation to new rows is judged. Each section serves one kind of test."""

from dataclasses import dataclass, field

from autoimb.relations.copies.near_copies import NearCopyPolicy
from autoimb.relations.copies.oversampling import OversamplingPolicy
from autoimb.relations.entities import EntityPolicy
from autoimb.relations.history.policy import HistoryPolicy
from autoimb.relations.late_labels import LateLabelPolicy
from autoimb.relations.probe import ProbePolicy
from autoimb.relations.recency import RecencyPolicy


@dataclass(frozen=True, kw_only=True)
class RelationPolicy:
    oversampling: OversamplingPolicy = field(default_factory=OversamplingPolicy)
    probe: ProbePolicy = field(default_factory=ProbePolicy)
    late_labels: LateLabelPolicy = field(default_factory=LateLabelPolicy)
    recency: RecencyPolicy = field(default_factory=RecencyPolicy)
    entities: EntityPolicy = field(default_factory=EntityPolicy)
    history: HistoryPolicy = field(default_factory=HistoryPolicy)
    near_copies: NearCopyPolicy = field(default_factory=NearCopyPolicy)

    max_times_tried: int = 2
    """Of the columns that could be the time of the rows."""
    max_inferred_delay: float = 0.05
    """As a share of the table's time. A longer one would starve the first folds."""
    overruling_delay: float = 0.25
    """A given delay under this share of an unfinished end keeps that end, since the user knows better."""
    min_group_z: float = 4.0
    """Standard deviations by which labels must cluster within a column before it is worth a probe."""
    min_owner_agreement: float = 0.6
    """How far a column's values and the sets of near copies must coincide for that column to name them."""
