"""What the user chose for a search."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from numbers import Integral, Real

from autoimb.errors import InputError
from autoimb.scoring.decision import Objective
from autoimb.scoring.goal import Metric

DEFAULT_TIME = 60.0
DEFAULT_TRIALS = 300
_LEAST_VALUES = {"trials": 1, "jobs": 0, "seed": 0, "folds": 2, "batch": 1}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `autoimb tune`, under the same names."""

    time: float | None = None
    trials: int | None = None
    jobs: int | None = None
    seed: int = 0
    folds: int = 5
    methods: tuple[str, ...] = ()
    classifiers: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    no_features: tuple[str, ...] = ()
    metric: str = "g-mean"
    alarm_cost: float | None = None
    fixed_threshold: bool = False
    blend: bool = True
    batch: int = 8
    fit_time: float | None = None
    fit_memory: float | None = None
    dask: str | None = None

    def __post_init__(self) -> None:
        for name, least in _LEAST_VALUES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value)):
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
        for name in ("time", "fit_time", "fit_memory", "alarm_cost"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < inf):
                raise InputError(f"{name} must be a number above 0, not {value!r}.")
        for name in ("fixed_threshold", "blend"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        other_metric = Metric.parse(self.metric) != Metric()
        if self.alarm_cost and (other_metric or self.fixed_threshold):
            raise InputError(
                "--miss-cost and --alarm-cost set the objective and the rule for flagging; "
                "leave out --metric and --fixed-threshold."
            )

    @cached_property
    def objective(self) -> Objective:
        if self.alarm_cost:
            return Objective(Metric("savings", alarm_cost=float(self.alarm_cost)), self.fixed_threshold)
        return Objective(Metric.parse(self.metric), self.fixed_threshold)

    @property
    def has_budget(self) -> bool:
        """Without one, the search ends when it has nothing left to gain, and else at the default limits."""
        return bool(self.time or self.trials)

    @property
    def time_limit(self) -> float:
        if self.time:
            return self.time
        return inf if self.trials else DEFAULT_TIME

    @property
    def trial_limit(self) -> float:
        if self.trials:
            return self.trials
        return inf if self.time else DEFAULT_TRIALS

    @property
    def overtime(self) -> float:
        """How long a run may go on after its time limit: 10% plus 5 s, less the time to exit."""
        return 0.1 * self.time_limit + 4.4

    def finishing_reserve(self, start_up: float) -> float:
        """How early to stop on a slow or busy machine: finishing takes about as long as starting did."""
        return min(max(0.0, start_up - self.overtime), self.time_limit / 4)

    def seconds_per_fit(self, cells: int) -> float:
        """How long one fold of a trial may take, on training rows with this many cells."""
        if self.fit_time:
            return self.fit_time
        by_time_limit = min(max(4.0, self.time_limit / 10), 60.0)
        return by_time_limit + cells / 1e6
