"""A finished trial."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

from autoimb.arrays import Floats
from autoimb.model.strategy import Strategy


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    strategy: Strategy
    level: int
    state: Literal["complete", "pruned", "failed"]
    seconds: float
    finished: float
    provider: str
    version: str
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
    stopped: bool = False
    """The error cost a worker its process."""
    scores: Floats | None = field(default=None, repr=False)
    """Of a complete trial: the out-of-fold scores of the validation rows."""

    @property
    def family(self) -> str:
        """What a blend takes one of."""
        return self.strategy.classifier or self.strategy.method

    def to_json(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("strategy", "scores")}
        return {"number": self.number, **asdict(self.strategy), **own}

    @classmethod
    def from_json(cls, record: Mapping[str, Any], scores: Floats | None) -> Self:
        own = {f.name: record[f.name] for f in fields(cls) if f.name not in ("strategy", "scores")}
        return cls(strategy=Strategy.from_json(record), scores=scores, **own)


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The complete trials, best first. Of equals, the earlier one leads."""
    return sorted((t for t in trials if t.state == "complete"), key=lambda t: (-(t.score or 0.0), t.number))


def dropped(trials: Sequence[Trial]) -> dict[str, str]:
    """The methods and classifiers that failed three times running, or were stopped twice, and why."""
    worked = {name for t in trials if not t.error for name in (t.strategy.method, t.strategy.classifier)}
    strikes: dict[str | None, int] = {}
    reasons = {}
    for trial in trials:
        method, classifier = trial.strategy.method, trial.strategy.classifier
        if not trial.error:
            strikes |= {method: 0, classifier: 0}
            continue
        culprit = classifier if classifier and method in worked and classifier not in worked else method
        strikes[culprit] = strikes.get(culprit, 0) + (2 if trial.stopped else 1)
        if strikes[culprit] >= 3:
            reasons[culprit] = f"dropped after it kept failing: {trial.error}"
    return reasons
