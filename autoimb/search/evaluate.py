"""What a worker does: fit one strategy to one fold and score the fold's validation rows."""

import time
import warnings
from collections import OrderedDict
from dataclasses import dataclass, field

import cloudpickle
import numpy as np
from sklearn import config_context

from autoimb.arrays import Floats, Ints
from autoimb.data.encode import Encoder
from autoimb.data.features import Features
from autoimb.errors import MethodError
from autoimb.model.part import Part, binary_problems
from autoimb.model.strategy import Strategy, fit_strategy
from autoimb.nearest import NeighborCache
from autoimb.plugin.kinds import Classifier, Method

_CACHE_BYTES = 2**28
_CACHE_FOLDS = 10


@dataclass(frozen=True)
class Problem:
    """Everything that a worker needs. It is sent to each worker once."""

    features: Features
    y: Ints
    n_classes: int
    train: list[list[Ints]]
    """Rows by level and fold. Higher levels of a large table have more rows."""
    valid: list[Ints]
    """Rows by fold, the same at every level."""
    methods: dict[str, Method]
    classifiers: dict[str, Classifier]
    seed: int


@dataclass(frozen=True)
class Task:
    trial: int
    fold: int
    strategy: Strategy
    level: int
    seconds: float
    """The worker is stopped after this long."""
    keep: bool = False
    """Send the fitted model back."""


@dataclass(frozen=True)
class Outcome:
    scores: Floats = field(default_factory=lambda: np.empty((0, 0)))
    before: tuple[int, int] = (0, 0)
    after: tuple[int, int] = (0, 0)
    unchanged: bool = False
    seconds: float = 0.0
    part: bytes | None = None
    error: str | None = None
    stopped: bool = False
    """The error cost the worker its process."""


@dataclass(frozen=True)
class _Fold:
    encoder: Encoder
    X: Floats
    X_valid: Floats
    problems: list[tuple[Ints, int]]
    graphs: NeighborCache


class Evaluator:
    """Runs tasks, encoding each fold once."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._folds: OrderedDict[tuple[int, int, str], _Fold] = OrderedDict()

    def run(self, task: Task) -> Outcome:
        start = time.perf_counter()
        try:
            with warnings.catch_warnings(), config_context(assume_finite=True):
                # A search tries poor settings on purpose, and their scores say what a warning would.
                warnings.simplefilter("ignore")
                return self._fit(task, start)
        except (Exception, SystemExit) as error:
            return Outcome(error=_cause(error, task.strategy), seconds=time.perf_counter() - start)

    def _fit(self, task: Task, start: float) -> Outcome:
        problem, strategy = self._problem, task.strategy
        fold = self._fold(task.level, task.fold, strategy.scaling)
        method = problem.methods[strategy.method]
        classifier = problem.classifiers[strategy.classifier] if strategy.classifier else None
        rng = np.random.default_rng([problem.seed, task.trial, task.fold])
        with fold.graphs.active():
            fits = [fit_strategy(strategy, method, classifier, fold.X, y, rng) for y, _ in fold.problems]
        part = Part(fold.encoder, [fit.model for fit in fits], [sign for _, sign in fold.problems])
        scores = (
            part.scores(fold.X_valid).astype(np.float32) if len(fold.X_valid) else np.empty((0, len(fits)))
        )
        if scores.shape != (len(fold.X_valid), len(fits)) or not np.isfinite(scores).all():
            raise MethodError(f"{strategy.name} did not give one finite score per row")
        rarest = min(fits, key=lambda fit: fit.before[1])
        return Outcome(
            scores,
            rarest.before,
            rarest.after,
            unchanged=all(fit.unchanged for fit in fits),
            seconds=time.perf_counter() - start,
            part=cloudpickle.dumps(part) if task.keep else None,
        )

    def _fold(self, level: int, fold: int, scaling: str) -> _Fold:
        key = (level, fold, scaling)
        if key not in self._folds:
            self._make_room(level)
            problem = self._problem
            rows = problem.train[level][fold]
            features = problem.features[rows]
            encoder = Encoder.fit(features, scaling, problem.y[rows])
            X, X_valid = encoder.transform(features), encoder.transform(problem.features[problem.valid[fold]])
            X.flags.writeable = X_valid.flags.writeable = False
            problems = binary_problems(problem.y[rows], problem.n_classes)
            self._folds[key] = _Fold(encoder, X, X_valid, problems, NeighborCache(X))
        self._folds.move_to_end(key)
        return self._folds[key]

    def _make_room(self, level: int) -> None:
        """Higher levels are big and seldom revisited, so they may not pile up."""
        spare = 1 if level else _CACHE_FOLDS
        while len(self._folds) >= spare and sum(f.X.nbytes for f in self._folds.values()) > _CACHE_BYTES:
            self._folds.popitem(last=False)


def _cause(error: BaseException, strategy: Strategy) -> str:
    if isinstance(error, MethodError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{strategy.name} ran out of memory"
    return f"{strategy.name} raised {type(error).__name__}: {error}"
