"""The values that shape the splits. Those that depend on a table's size are in `sizes`."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True, kw_only=True)
class SplitPolicy:
    inner_folds: int = 5
    """Within a fold's training rows: for features that use the labels, and to hold one out for stopping."""
    max_conflicting_share: float = 0.2
    """Copies have one label. If this share of the minority equals mostly rows of another class, then rows
    are equal by chance. Set by hand."""
    max_class_weight_ratio: float = 20.0
    """How many times as heavy as the lightest class's rows another class's may be in training."""
    min_newcomer_share: float = 0.1
    """With this share of the validation rows from entities that their fold has not seen, the usual folds
    show how a model does on new entities."""
    min_rare_newcomers: int = 20
    """Those rows must also include so many of the rarest class."""


@dataclass(frozen=True, kw_only=True)
class ForwardPolicy:
    """For a table in time order. A fold's origin is the moment up to which it trains."""

    ahead: float = 1 / 3
    """A model is taken to be used for this share of the time that its table covers."""
    memory: float = 0.4
    """The share of the table that a model learns from where old rows mislead."""
    first_origin: float = 0.5
    """The share of the table that the first fold trains on."""
    held_out_origin: float = 0.6
    """The same for folds that hold out whole units, which all have one origin."""
    max_purged_share: float = 0.25
    """Of the first fold's training rows, those that may go because their group is also validated."""

    periods: int = 12
    """The stretches of time that the bootstrap draws."""
    min_periods: int = 3
    """It draws periods only if each class occurs in so many."""
    min_units_per_period: int = 3
    """And only with more units than these to a period. A few large groups differ more than periods do."""

    newest_share: float = 0.1
    """The rows that count as the newest. Some of them are withheld from the saved model, to anchor it."""
    min_newest_rows: int = 1500
    max_newest_share: float = 0.4
    min_ordinary_rows: int = 300
    """With fewer rows of the largest class among the newest, anchoring adds more noise than time does."""
    max_withheld_rows: int = 5000
    """More are not needed."""
    fading: float = 0.0
    """The logarithm of how much more densely they are taken at the end of that stretch than at its start."""

    def for_known_labels(self) -> Self:
        """Scores that follow the latest labels should rise in a bad month, and anchoring must not undo that.

        So the withheld rows then come from all the time, though more of them the newer it is. That was
        better than any one stretch on three earlier cuts of the benchmark's logs.
        """
        return replace(self, newest_share=1.0, max_newest_share=1.0, max_withheld_rows=2000, fading=5.0)

    @property
    def last_origin(self) -> float:
        """The share of the table that the last fold trains on. Looking `ahead`, it reaches the end."""
        return 1 / (1 + self.ahead)
