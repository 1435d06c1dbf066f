"""The values that change what a run predicts, apart from the user's settings. A benchmark can vary them."""

from dataclasses import dataclass, field

from autoimb.features.featurizer import FeaturePolicy
from autoimb.folds.policy import ForwardPolicy, SplitPolicy
from autoimb.folds.sizes import SizePolicy
from autoimb.relations.policy import RelationPolicy
from autoimb.scoring.blending import BlendPolicy
from autoimb.search.trial import ContenderPolicy


@dataclass(frozen=True, kw_only=True)
class SearchPolicy:
    """What is tried. All were set by hand."""

    trials_before_control: int = 4
    """So many strategies bring nearly all that the portfolio does. Then one runs without its resampling."""
    max_member_cost: float = 5
    """An ensemble fits its classifier many times over, so it is given the cheap ones if there are any."""
    startup_trials: int = 5
    """Random draws before TPE takes over a study, so that it does not settle around the defaults. This is
    half of Optuna's default, since each study sees only some of the trials."""
    max_draws: int = 50
    """If so many draws in a row give strategies that were tried before, nothing is left to try."""
    max_cheap_draws: int = 4
    """The first so many draws of every other trial take the classifier that has had the least time."""


@dataclass(frozen=True, kw_only=True)
class PruningPolicy:
    leaders: int = 3
    """A trial is compared with the median of so many of the best. Set by hand."""
    enough_rare_rows: int = 25
    """A trial is judged once its folds have validated so many rows of the rarest class, and at the latest
    after half of its folds. Set by hand."""
    min_rare_rows: int = 3
    """With fewer in those folds, nothing is pruned."""
    margin: float = 0.06
    """Over the square root of that count. Set by hand: trials that differ on one in 16 of n positives have
    G-means whose difference has a standard error near 0.12/√n, and losing a near-tie costs little."""


@dataclass(frozen=True, kw_only=True)
class SchedulePolicy:
    """How a time limit is spent."""

    min_candidates: int = 7
    """Tried before the finalists may claim the time left. The portfolio's first bring more than rows do."""
    min_candidate_share: float = 0.35
    """Likewise, the least share of the time that goes to candidates."""
    finalist_margin: float = 1.2
    """The finalists claim so many times what they need, to allow for the candidate that is still running."""
    slowdown: float = 1.3
    """More rows take more than their share of time, since boosting runs longer on them."""
    cautious_share: float = 0.1
    """The share of the time limit that the cautious parts may take."""
    all_rounder_families: int = 2
    """Beside the winner, a variant tries the best of so many families: those that the search tried first."""


@dataclass(frozen=True, kw_only=True)
class SelectionPolicy:
    """What is saved, and the draws on which that choice is made again."""

    contenders: ContenderPolicy = field(default_factory=ContenderPolicy)
    blend: BlendPolicy = field(default_factory=BlendPolicy)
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


@dataclass(frozen=True, kw_only=True)
class AnchoringPolicy:
    quantiles: tuple[float, float] = (0.6, 0.95)
    """Where the scores are made to agree. Chosen on earlier cuts of the benchmark's logs than it reports."""
    slack: float = 0.1
    """Standard deviations that are added to both spreads, since tied scores may have none."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Its `repr` goes into each trial's code hash, so a run that resumes under another is scored again."""

    sizes: SizePolicy = field(default_factory=SizePolicy)
    splits: SplitPolicy = field(default_factory=SplitPolicy)
    forward: ForwardPolicy = field(default_factory=ForwardPolicy)
    relations: RelationPolicy = field(default_factory=RelationPolicy)
    features: FeaturePolicy = field(default_factory=FeaturePolicy)
    search: SearchPolicy = field(default_factory=SearchPolicy)
    pruning: PruningPolicy = field(default_factory=PruningPolicy)
    schedule: SchedulePolicy = field(default_factory=SchedulePolicy)
    selection: SelectionPolicy = field(default_factory=SelectionPolicy)
    selection_with_history: SelectionPolicy = SelectionPolicy(
        contenders=ContenderPolicy(total=5, per_family=5), blend=BlendPolicy(evenness=100.0)
    )
    """It takes the place of `selection`. A few periods cannot tell many weights apart: on earlier cuts of the
    benchmark's logs, the five best trials in nearly equal shares gained 0.005 in G-mean and in ROC AUC."""
    anchoring: AnchoringPolicy = field(default_factory=AnchoringPolicy)
