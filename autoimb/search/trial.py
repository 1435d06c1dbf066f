"""A finished trial, and what a list of them says."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from autoimb.arrays import Floats
from autoimb.fitting.strategy import Strategy

_STRIKES_TO_DROP = 3
_STRIKES_PER_STOP = 2
"""An error is one strike. One that cost a worker its process counts more."""

State = Literal["complete", "pruned", "failed"]


@dataclass(frozen=True, kw_only=True)
class ContenderPolicy:
    """The trials that a blend is chosen from. A wider choice did no better on the benchmark's tables."""

    total: int = 18
    per_family: int = 3
    very_best: int = 6
    """So many get in by their score alone. For the other places the families take turns."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    number: int
    strategy: Strategy
    stage: int
    """Its place in `Plan.stages`, or `PROBE`. Above 0, it is a finalist that ran again."""
    state: State
    seconds: float
    finished: float
    provider: str
    version: str
    code: str
    """A hash of what computed it."""
    resamples: bool
    """False for no method, a weighting, or a sampler that changed nothing."""
    before: list[int]
    after: list[int]
    unchanged: bool
    train_rows: int
    microseconds: float = 0.0
    """About how long the models that would be saved of it take to score a row."""
    favourite: bool = False
    """One of the portfolio's first strategies, which are known to be good together."""
    score: float | None = None
    """The search's objective. That of a pruned trial is from its first folds."""
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    culprit: str | None = None
    stopped: bool = False
    scores: Floats | None = field(default=None, repr=False)
    """The out-of-fold scores of the validation rows. A pruned trial has those of its early folds."""
    stale: bool = False
    """Other code computed it, so it is only a hint for the search."""
    models: dict[int, bytes] = field(default_factory=dict, repr=False)
    """By fold, pickled. They are held only while the trial may still win, and spare fitting it again."""
    features: dict[int, bytes] = field(default_factory=dict, repr=False)
    """Likewise, of the folds that it was the first to use."""

    @property
    def family(self) -> str:
        """Trials of one family make much the same mistakes."""
        return self.strategy.names[-1]


OnTrial = Callable[[Trial], None]


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that can win, best first. Of equals, the earlier one leads."""
    complete = (trial for trial in trials if trial.state == "complete" and not trial.stale)
    return sorted(complete, key=lambda trial: (-(trial.score or 0.0), trial.number))


def leaders(
    best_first: Iterable[Trial], by: Callable[[Trial], Hashable] = lambda trial: trial.family
) -> list[Trial]:
    """The first of each family, or of whatever else they are grouped `by`."""
    first: dict[Hashable, Trial] = {}
    for trial in best_first:
        first.setdefault(by(trial), trial)
    return list(first.values())


def current(best_first: Sequence[Trial]) -> list[Trial]:
    """Without the trials that ran again at a later stage."""
    last_stage: dict[str, int] = {}
    for trial in best_first:
        if trial.stage > 0:
            key = trial.strategy.key
            last_stage[key] = max(trial.stage, last_stage.get(key, 0))
    # Keys take time to make, and most of a search has nothing to look up.
    if not last_stage:
        return list(best_first)
    return [trial for trial in best_first if trial.stage >= last_stage.get(trial.strategy.key, 0)]


def first_run(trial: Trial, trials: Iterable[Trial]) -> Trial:
    """The same strategy at the earliest stage at which it ran."""
    same = [other for other in ranked(trials) if other.strategy == trial.strategy]
    return min(same, key=lambda other: other.stage, default=trial)


def contenders(
    best_first: Sequence[Trial], blend: bool, policy: ContenderPolicy = ContenderPolicy()
) -> list[Trial]:
    """What the saved model may be made of: the very best, the favourites, and some of each family."""
    if not blend:
        return list(best_first[:1])
    taken: Counter[str] = Counter()
    rank_in_family = {}
    for trial in best_first:
        family = trial.family
        if taken[family] < policy.per_family:
            rank_in_family[trial] = taken[family]
            taken[family] += 1
    very_best = list(rank_in_family)[: policy.very_best]
    favourites = [trial for trial in best_first if trial.favourite]
    families_in_turn = sorted(rank_in_family, key=lambda trial: rank_in_family[trial])
    return list(dict.fromkeys([*very_best, *favourites, *families_in_turn]))[: policy.total]


def dropped(trials: Iterable[Trial]) -> dict[str, str]:
    """The methods and classifiers that kept failing with no success in between, and why."""
    strikes: Counter[str] = Counter()
    reasons = {}
    for trial in trials:
        if trial.stale:
            continue
        if not trial.error:
            for name in trial.strategy.names:
                strikes[name] = 0
        elif trial.culprit:
            strikes[trial.culprit] += _STRIKES_PER_STOP if trial.stopped else 1
            if strikes[trial.culprit] >= _STRIKES_TO_DROP:
                reasons[trial.culprit] = f"dropped after it kept failing: {trial.error}"
    return reasons


def never_worked(trials: Sequence[Trial]) -> dict[str, str]:
    """Optuna learns to avoid what fails, often before it has failed enough to be dropped."""
    worked = {name for trial in trials if not trial.error for name in trial.strategy.names}
    reasons = {}
    for trial in trials:
        if trial.culprit and trial.culprit not in worked and not trial.stale:
            reasons[trial.culprit] = f"all its trials failed: {trial.error}"
    return reasons
