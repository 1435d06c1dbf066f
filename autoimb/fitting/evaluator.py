"""Fitting one strategy to one fold and scoring its validation rows. `tune` and `compare` both do it here."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Literal

import cloudpickle
import numpy as np

from autoimb.arrays import Floats
from autoimb.errors import BlockError, MethodError
from autoimb.features.columns import Columns
from autoimb.features.encoder import Encoder
from autoimb.features.features import Features
from autoimb.fitting.fitter import Fitter, binary_problems
from autoimb.fitting.fold_model import FoldModel
from autoimb.fitting.matrices import Matrices
from autoimb.fitting.strategy import Strategy
from autoimb.folds.folds import FeaturesKey, Folds
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Facts

Wanted = Literal["scores", "model", "features"]


@dataclass(frozen=True)
class Task:
    trial: int
    fold: int
    strategy: Strategy
    stage: int = 0
    seconds: float = inf
    """A worker is stopped after this long."""
    wanted: Wanted = "scores"
    """A model comes with its scores. Its features are large and shared, so they travel apart."""
    constrained: bool = True
    """False only to measure what the constraints cost."""


@dataclass(frozen=True, kw_only=True)
class FoldResult:
    scores: Floats = field(default_factory=lambda: np.empty((0, 0)))
    before: tuple[int, ...] = (0, 0)
    after: tuple[int, ...] = (0, 0)
    """Majority and minority rows, before and after resampling."""
    unchanged: bool = False
    seconds: float = 0.0
    microseconds: float = 0.0
    """About how long its model takes to score a row."""
    model: bytes = b""
    features: bytes = b""
    """Both are pickled. A worker sends a fold's features with its first model of that fold, or when asked."""
    error: str | None = None
    culprit: str | None = None
    """The method or classifier that caused the error."""
    stopped: bool = False
    """The error cost the worker its process."""
    fatal: bool = False
    """Every other strategy would fail the same way."""


@dataclass
class Evaluator:
    """It is sent to each worker once."""

    matrices: Matrices
    methods: Mapping[str, Method]
    _features_sent: set[FeaturesKey] = field(default_factory=set)

    @property
    def folds(self) -> Folds:
        return self.matrices.folds

    def run(self, task: Task, on_step: Callable[[str], None] = lambda name: None) -> FoldResult:
        """`on_step` is told the name of each method or classifier that starts to run."""
        from sklearn import config_context

        start = time.perf_counter()
        running = None

        def enter(name: str) -> None:
            nonlocal running
            running = name
            on_step(name)

        try:
            # A search tries poor settings on purpose, and their scores say what a warning would.
            with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
                result = self._result(task, enter)
        except BlockError as error:
            result = FoldResult(error=str(error), fatal=True)
        except (Exception, SystemExit) as error:
            result = FoldResult(error=_message(task.strategy, error), culprit=running)
        return replace(result, seconds=time.perf_counter() - start)

    def _result(self, task: Task, on_step: Callable[[str], None]) -> FoldResult:
        if task.wanted == "features":
            return FoldResult(features=self._pickled_features(task))
        fitter = self._fitter(task, on_step)
        y = self.folds.y[self.folds.train(task.stage, task.fold)]
        problems = binary_problems(y, self.folds.y.max() + 1)
        with fitter.dense.graphs.active():
            fits = [replace(fitter, sign=problem.sign).fit(problem.y) for problem in problems]
        model = FoldModel(
            features=Features(),
            encoder=fitter.own.encoder,
            classifiers=[fit.classifier for fit in fits],
            signs=[problem.sign for problem in problems],
        )

        on_step(task.strategy.names[-1])
        rarest = np.argmin([problem.y.sum() for problem in problems])
        result = FoldResult(
            scores=_checked_scores(model, fitter.own.valid, task.strategy),
            before=tuple(np.bincount(problems[rarest].y).tolist()),
            after=tuple(np.bincount(fits[rarest].y).tolist()),
            unchanged=all(fit.unchanged for fit in fits),
            microseconds=model.microseconds,
        )
        if task.wanted == "scores":
            return result
        if self.folds.features_key(task.stage, task.fold) not in self._features_sent:
            result = replace(result, features=self._pickled_features(task))
        return replace(result, model=cloudpickle.dumps(model))

    def _fitter(self, task: Task, on_step: Callable[[str], None]) -> Fitter:
        strategy = task.strategy
        dense = self.matrices.encoded(task.stage, task.fold, strategy.scaling, "dense", task.constrained)
        own = dense
        matrix = getattr(self.methods[strategy.names[-1]], "matrix", "dense")
        if matrix != "dense":
            own = self.matrices.encoded(task.stage, task.fold, strategy.scaling, matrix, task.constrained)
        return Fitter(
            strategy=strategy,
            methods=self.methods,
            columns=lambda: self.matrices.featured(task.stage, task.fold).train,
            stopping=lambda: self.matrices.stopping(task.stage, task.fold),
            dense=dense,
            own=own,
            weight=self.folds.train_weight(task.stage, task.fold),
            rng=np.random.default_rng([self.matrices.seed, task.trial, task.fold]),
            on_step=on_step,
        )

    def _pickled_features(self, task: Task) -> bytes:
        self._features_sent.add(self.folds.features_key(task.stage, task.fold))
        return cloudpickle.dumps(self.matrices.featured(task.stage, task.fold).features)


def _checked_scores(model: FoldModel, X: Any, strategy: Strategy) -> Floats:
    n_rows = X.shape[0]
    shape = (n_rows, len(model.classifiers))
    if not n_rows:
        return np.empty(shape)
    scores = model.matrix_scores(X).astype(np.float32)
    if scores.shape != shape or not np.isfinite(scores).all():
        raise MethodError(f"{strategy.name} did not give one finite score per row")
    return scores


def _message(strategy: Strategy, error: BaseException) -> str:
    if isinstance(error, MethodError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{strategy.name} ran out of memory"
    return f"{strategy.name} raised {type(error).__name__}: {error}"


def facts_of(folds: Folds) -> Facts:
    """The least value of each over the first stage's training rows. A fold's features add to the columns."""
    trains = [folds.train(0, fold) for fold in folds.scored]
    smallest = min(trains, key=len)
    rows = folds.rows[smallest]
    plain = Encoder.fit(Columns.plain(rows.quantities, rows.categories), y=folds.y[smallest])
    # Only its width is read.
    X = np.empty((0, max(1, plain.width + rows.texts.shape[1])))
    each = []
    for train in trains:
        for problem in binary_problems(folds.y[train], folds.y.max() + 1):
            each.append(vars(Facts.of(X, problem.y)))
    return Facts(**{name: min(facts[name] for facts in each) for name in each[0]})
