"""A finished trial, and what a list of them says."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from autoimb.arrays import Floats
from autoimb.fitting.strategy import Strategy

_PER_FAMILY, _CONTENDERS = 3, 18
"""The trials that a blend is chosen from. A wider choice did no better on the benchmark's tables."""


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    strategy: Strategy
    stage: int
    """Above 0, it ran again on more rows of a large table, or on repeated folds of a small one."""
    state: Literal["complete", "pruned", "failed"]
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
    score: float | None = None
    """The search's objective. That of a pruned trial is from its first folds."""
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    culprit: str | None = None
    stopped: bool = False
    scores: Floats | None = field(default=None, repr=False)
    """Of a complete trial: the out-of-fold scores of the validation rows."""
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


def leaders(best_first: Iterable[Trial], by: Callable[[Trial], Hashable] = lambda t: t.family) -> list[Trial]:
    first: dict[Hashable, Trial] = {}
    for trial in best_first:
        first.setdefault(by(trial), trial)
    return list(first.values())


def current(best_first: Sequence[Trial]) -> list[Trial]:
    """Without the trials that ran again at a higher level."""
    highest = {t.strategy.key: t.stage for t in sorted(best_first, key=lambda t: t.stage) if t.stage}
    return [t for t in best_first if not highest or t.stage >= highest.get(t.strategy.key, 0)]


def first_run(trial: Trial, trials: Iterable[Trial]) -> Trial:
    """The same strategy at the lowest level at which it ran."""
    same = (t for t in ranked(trials) if t.family == trial.family and t.strategy == trial.strategy)
    return min(same, key=lambda t: t.stage, default=trial)


def contenders(best_first: Sequence[Trial], blend: bool) -> list[Trial]:
    """The trials that the saved model may be made of: the very best, and then some of every family."""
    seen, turns = Counter[str](), {}
    for trial in best_first:
        if (turn := seen[trial.family]) < _PER_FAMILY:
            seen[trial.family], turns[trial] = turn + 1, turn
    leading = list(turns)[: _CONTENDERS // 3]
    return list(dict.fromkeys([*leading, *sorted(turns, key=turns.__getitem__)]))[
        : _CONTENDERS if blend else 1
    ]


def dropped(trials: Iterable[Trial]) -> dict[str, str]:
    """The methods and classifiers that caused three errors running, or two stops, and why."""
    strikes: dict[str, int] = {}
    reasons = {}
    for trial in (trial for trial in trials if not trial.stale):
        if not trial.error:
            strikes |= dict.fromkeys(trial.strategy.names, 0)
        elif name := trial.culprit:
            strikes[name] = strikes.get(name, 0) + (2 if trial.stopped else 1)
            if strikes[name] >= 3:
                reasons[name] = f"dropped after it kept failing: {trial.error}"
    return reasons


def never_worked(trials: Sequence[Trial]) -> dict[str, str]:
    """Optuna learns to avoid what fails, often before it has failed enough to be dropped."""
    worked = {name for trial in trials if not trial.error for name in trial.strategy.names}
    failed = (t for t in trials if t.culprit not in worked and not t.stale)
    return {t.culprit: f"all its trials failed: {t.error}" for t in failed if t.culprit}
