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

    favourites: int = 4
    """The blend starts from so many of the portfolio's first strategies."""
    trials_before_control: int = 4
    """So many strategies bring nearly all that the portfolio does. Then one runs without its resampling."""
    max_member_cost: float = 5
    """An ensemble fits its classifier many times over, so it is given the cheap ones if there are any."""
    max_early_cost: float = 10
    """After the portfolio, a built-in classifier that costs more is left to Optuna."""
    early_trials: int = 80
    """Optuna draws nothing that costs more before so many trials. Most searches have settled by then."""
    startup_trials: int = 5
    """Random draws before TPE takes over a study, so that it does not settle around the defaults. This is
    half of Optuna's default, since each study sees only some of the trials."""
    max_draws: int = 50
    """If so many draws in a row give strategies that were tried before, nothing is left to try."""
    max_cheap_draws: int = 4
    """The first so many draws of every other trial take the classifier that has had the least time."""


@dataclass(frozen=True, kw_only=True)
class SurveyPolicy:
    """How parameters are varied, and when a search without a budget ends. All were set by hand."""

    swept_methods: int = 3
    grid: int = 5
    """The values across a parameter's range that are tried first."""
    refinements: int = 2
    """How often the gap between a good value and a worse one is halved."""
    standard_errors: float = 2.5
    """A difference within so many is noise. It is over 2, since the best of several was partly lucky."""
    negligible: float = 0.003
    """A difference this small matters to nobody, and another seed may reverse it."""
    patience: int = 8
    """The search ends after so many of Optuna's trials in a row that do not improve the blend."""
    least_gain: float = 0.06
    """What counts as an improvement, over the square root of the rarest class's rows."""


@dataclass(frozen=True, kw_only=True)
class PruningPolicy:
    leaders: int = 3
    """A trial is compared with the median of so many of the best. Set by hand."""
    enough_rare_rows: int = 40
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
    single_margin: float = 0.8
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
    survey: SurveyPolicy = field(default_factory=SurveyPolicy)
    pruning: PruningPolicy = field(default_factory=PruningPolicy)
    schedule: SchedulePolicy = field(default_factory=SchedulePolicy)
    selection: SelectionPolicy = field(default_factory=SelectionPolicy)
    selection_with_history: SelectionPolicy = SelectionPolicy(
        blend=BlendPolicy(evenness=100.0, head_start=8.0, entry_fee=15.0, price=1e-4)
    )
    """It takes the place of `selection`. The rows of a few periods say less than their number suggests, so
    it takes more to move the blend from its favourites. Chosen on earlier cuts of the benchmark's logs."""
    anchoring: AnchoringPolicy = field(default_factory=AnchoringPolicy)
