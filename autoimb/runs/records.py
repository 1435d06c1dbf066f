"""The records that a run folder stores as JSON, in format 5.

A change to a record needs a new FORMAT and a migration. The manual says what the fields mean.
"""

import json
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from functools import cache
from typing import Any, Literal, Self, TypeVar

from pydantic import TypeAdapter

from autoimb.errors import InputError
from autoimb.fitting.strategy import Strategy
from autoimb.model.card import Card
from autoimb.runs.diagnostics import Diagnostics, Label
from autoimb.runs.migrations.records import migrate, migrated_trial
from autoimb.schema.joins import JoinRecord
from autoimb.scoring.audit import Audit
from autoimb.scoring.goal import Metric

FORMAT = 5

Options = dict[str, Label | list[Label] | None]
Provider = dict[Literal["provider", "version"], str]
Record = TypeVar("Record")


@dataclass(frozen=True)
class Data:
    name: str
    digest: str
    rows: int
    target: str
    positive: Label | None
    classes: list[Label]
    class_counts: dict[str, int]
    numeric: list[str]
    categorical: list[str]
    text: list[str]
    dropped: dict[str, str]
    left_out: dict[str, int]
    group: str | None
    groups: list[str]
    order_by: str | None
    notes: list[str]
    labels: list[list[str]]
    measures: list[str]
    weight: str | None
    miss_cost: str | None
    increasing: list[str]
    decreasing: list[str]
    joins: list[JoinRecord]


@dataclass(frozen=True)
class Charted:
    """A parameter that the report charts."""

    name: str
    label: str
    log: bool
    whole: bool


@dataclass(frozen=True)
class MetricRecord(Metric):
    label: str = ""

    @classmethod
    def record(cls, metric: Metric) -> Self:
        return replace(cls(**asdict(metric)), label=metric.title)


@dataclass(frozen=True)
class Refit:
    """The recipe that a run took over."""

    source: str
    """The id of the run that it came from."""
    strategies: list[Strategy]
    """The best single strategy comes first."""
    weights: list[float]
    threshold_metric: MetricRecord | None
    cautious: list[Strategy]
    """What the cautious parts are chosen from."""
    searched_share: float
    """Of this table's rows, those that the recipe was chosen on."""
    searched_auc: float
    """The ROC AUC that was expected of the recipe, corrected for that choice."""


@dataclass(frozen=True)
class Header:
    """run.json"""

    format: int
    id: str
    started: float
    command: str | None
    options: Options
    data: Data
    settings: Options
    versions: dict[str, str]
    providers: dict[str, Provider]
    blocks: dict[str, Provider]
    charted: list[Charted]
    refit: Refit | None


@dataclass(frozen=True, kw_only=True)
class TrialRecord(Strategy):
    """A line of trials.jsonl"""

    number: int
    level: int
    """The number of its stage."""
    state: Literal["complete", "pruned", "failed"]
    seconds: float
    finished: float
    provider: str
    version: str
    code: str
    resamples: bool
    before: list[int]
    after: list[int]
    unchanged: bool
    train_rows: int
    score: float | None
    metrics: dict[str, float | None]
    error: str | None
    culprit: str | None
    stopped: bool
    microseconds: float = 0.0
    favourite: bool = False


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Entry(Strategy):
    """A trial in a ranking. Its figures are the search's, and no estimates."""

    trial: int
    score: float
    metrics: dict[str, float]
    resamples: bool
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class GoodRange:
    """The values of a method's parameter that score as well as its best, with all else equal."""

    method: str
    parameter: str
    low: float | None
    high: float | None
    """Both are None if no number is as good as one of the `words`."""
    words: list[str]
    matters: bool
    """False if all values that were tried score alike."""
    tried: list[float | str]
    scores: list[float]


@dataclass(frozen=True, kw_only=True)
class Findings:
    """With these, the leaderboard has each method at its defaults, with one classifier on the same rows."""

    classifier: str | None
    train_rows: int
    rows: int
    rare_rows: int
    """Among the `rows`, which they were scored on."""
    behind: list[str]
    """The methods that scored worse than the best by more than noise."""
    untried: list[str]
    """Those whose turn had not come when the search ended."""
    ranges: list[GoodRange]


@dataclass(frozen=True, kw_only=True)
class Best(Strategy):
    trial: int
    threshold: float | dict[str, float] | None


@dataclass(frozen=True)
class Blend:
    members: list[Entry]
    weights: list[float]
    single_estimate: dict[str, Interval]


@dataclass(frozen=True)
class Failure:
    method: str
    error: str
    trials: int


@dataclass(frozen=True)
class Age:
    """What to expect while the model is so old."""

    start: float
    end: float
    estimate: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """How the run was validated."""

    kind: Literal["random", "grouped", "forward"]
    scope: str
    """The sentence that says what the estimate is for."""
    no_order: bool
    order_given: bool
    unit: str | None
    """Of the times below. None for a column of plain numbers, whose own units they have."""
    ahead: float | None
    label_delay: float | None
    label_delay_given: bool
    train_rows: list[int]
    ages: list[Age]


@dataclass(frozen=True, kw_only=True)
class HistoryRecord:
    """What became of a log's history."""

    entities: list[str]
    kept: bool
    labels: bool
    """Whether known labels are part of it."""
    columns: list[str]
    """Those that new rows need for it."""
    signals: int
    gain: dict[str, Interval]
    """Over the cautious part that does without it."""
    without: dict[str, Interval]
    """What to expect of that part."""
    cautious: list[Strategy]
    label_gain: float | None
    """Without --label-delay: the ROC AUC that known labels added to a small booster."""
    judged_delay: str | None
    """The delay that they then had, in words."""


@dataclass(frozen=True)
class Result(Header):
    """result.json"""

    metric: MetricRecord
    threshold_metric: MetricRecord | None
    beats_chance: bool
    best: Best
    blend: Blend | None
    uses: dict[str, str]
    estimate: dict[str, Interval]
    recalls: dict[str, Interval]
    unseen: dict[str, dict[str, Interval]]
    cautious: dict[str, list[Strategy]]
    giveaways: list[str]
    without_giveaways: dict[str, Interval]
    validation: Scheme
    history: HistoryRecord | None
    resampling_gain: Interval | None
    constraint_cost: dict[str, Interval]
    """By measure, the value without the constraints less that with them."""
    card: Card | None
    leaderboard: list[Entry]
    baseline: Entry | None
    without_resampling: Entry | None
    trials: dict[str, int]
    failures: list[Failure]
    skipped: dict[str, str]
    folds: int
    sampled: bool
    notes: list[str]
    interrupted: bool
    seconds: float
    diagnostics: Diagnostics
    mlflow: dict[Literal["experiment_id", "run_id"], str] | None
    audit: list[Audit] = field(default_factory=list)
    findings: Findings | None = None
    settled: bool = False
    """The search ended by itself, with nothing left to gain."""

    def __post_init__(self) -> None:
        # The cut-off is the threshold in points, and must follow wherever that is moved.
        if self.card and not isinstance(self.best.threshold, dict):
            object.__setattr__(self, "card", self.card.at(self.best.threshold))

    @property
    def objective(self) -> MetricRecord:
        """What the threshold is tuned for."""
        return self.threshold_metric or self.metric

    @property
    def measuring(self) -> Metric:
        """It has every measure of the estimate: the search's objective, and the threshold's."""
        point = self.objective
        searched = self.metric
        costs = point if point.name == "savings" else searched
        return Metric(
            miss_cost=costs.miss_cost, alarm_cost=costs.alarm_cost, beta=point.beta or searched.beta
        )


def dumps(record: Any, indent: int | None = 2, *, escaped: bool = False) -> str:
    """`escaped` JSON is all ASCII, which any pipe takes. So is one line, which may get torn."""
    return json.dumps(record, indent=indent, ensure_ascii=escaped or not indent, default=plain) + "\n"


def loads(kind: type[Record], text: str | bytes, source: object = "") -> Record:
    stored = json.loads(text)
    if kind is TrialRecord:
        stored = migrated_trial(stored)
    else:
        migrate(stored, require_format(stored["format"], source), finished=kind is Result)
        stored["format"] = FORMAT
    return _adapter(kind).validate_python(stored)  # type: ignore[arg-type]


def require_format(found: int, source: object) -> int:
    if found > FORMAT:
        raise InputError(f"{source} has format {found}, newer than this autoimb reads; upgrade autoimb.")
    return found


def plain(value: Any) -> Any:
    """For `json.dumps(default=...)`: records as dicts, NumPy's values as Python's, anything else as text."""
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


_adapter = cache(TypeAdapter)
