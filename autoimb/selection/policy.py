"""The tunable values of the selection."""

from dataclasses import dataclass

from autoimb.scoring.blending import EVENNESS, KEPT_PER_STEP, MOST_MEMBERS


@dataclass(frozen=True, kw_only=True)
class SelectionPolicy:
    max_members: int = MOST_MEMBERS
    """The most trials in a blend."""
    evenness: float = EVENNESS
    """How hard a blend's weights are pulled toward each other."""
    kept_per_step: float = KEPT_PER_STEP
    """The share of the candidates that stay each time that a blend is cut down."""
    single_margin: float = 0.2
    """How far the best single trial must lead the blend to be saved in its place. It was picked on the very
    rows that compare the two, so a small lead is luck. The margin is divided by the square root of the
    rarest class's rows, or in time order of the periods."""

    known_weight: float = 4.0
    """In their shared threshold, known entities count so many times as much as new ones."""
    min_newcomer_gain: float = 0.02
    """The threshold moves only if the objective on new entities gains more than this."""
    newcomer_steps: int = 21
    """The thresholds that are tried, from the known entities' best to the new ones' best."""

    min_draws: int = 30
    """Bootstrap draws of a large table. Its measures vary little, so it needs fewer."""
    max_draws: int = 100
    """Bootstrap draws of a small table."""


DEFAULT_POLICY = SelectionPolicy()
