"""Fitting one strategy to one fold and scoring its validation rows. `tune` and `compare` both do it here."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Literal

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
from autoimb.folds.sample import Folds
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Facts

Wanted = Literal["scores", "model", "features"]


@dataclass(frozen=True)
class Task:
    trial: int
    fold: int
    strategy: Strategy
    level: int = 0
    seconds: float = inf
    """A worker is stopped after this long."""
    wanted: Wanted = "scores"
    """A model comes with its scores. Its features are large and shared, so they travel apart."""


@dataclass(frozen=True)
class FoldResult:
    scores: Floats = field(default_factory=lambda: np.empty((0, 0)))
    before: tuple[int, ...] = (0, 0)
    after: tuple[int, ...] = (0, 0)
    """Majority and minority rows, before and after resampling."""
    unchanged: bool = False
    seconds: float = 0.0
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
    _sent: set[tuple[int, int]] = field(default_factory=set)

    @property
    def folds(self) -> Folds:
        return self.matrices.folds

    def run(self, task: Task, on_stage: Callable[[str], None] = lambda name: None) -> FoldResult:
        from sklearn import config_context

        start, stages, name = time.perf_counter(), list[str](), task.strategy.name

        def enter(stage: str) -> None:
            stages.append(stage)
            on_stage(stage)

        try:
            # A search tries poor settings on purpose, and their scores say what a warning would.
            with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
                result = self._fit(task, enter)
        except BlockError as error:
            result = FoldResult(error=str(error), fatal=True)
        except (Exception, SystemExit) as error:
            cause = f"raised {type(error).__name__}: {error}"
            cause = "ran out of memory" if isinstance(error, MemoryError) else cause
            message = str(error) if isinstance(error, MethodError) else f"{name} {cause}"
            result = FoldResult(error=message, culprit=stages[-1] if stages else None)
        return replace(result, seconds=time.perf_counter() - start)

    def _fit(self, task: Task, on_stage: Callable[[str], None]) -> FoldResult:
        folds, strategy, where = self.folds, task.strategy, (task.level, task.fold)
        if task.wanted == "features":
            return FoldResult(features=self._features(task))
        dense = self.matrices.encoded(*where, strategy.scaling, "dense")
        matrix = getattr(self.methods[strategy.names[-1]], "matrix", "dense")
        own = dense if matrix == "dense" else self.matrices.encoded(*where, strategy.scaling, matrix)
        rng = np.random.default_rng([self.matrices.seed, task.trial, task.fold])
        fitter = Fitter(
            strategy=strategy,
            methods=self.methods,
            columns=lambda: self.matrices.featured(*where).train,
            stopping=lambda: self.matrices.stopping(*where),
            dense=dense,
            own=own,
            weight=folds.train_weight(*where),
            rng=rng,
            on_stage=on_stage,
        )
        ys, signs = zip(*binary_problems(folds.y[folds.train(*where)], folds.y.max() + 1), strict=True)
        with dense.graphs.active():
            classifiers, sampled, unchanged = zip(*map(fitter.fit, ys), strict=True)
        model = FoldModel(
            features=Features(), encoder=own.encoder, classifiers=list(classifiers), signs=list(signs)
        )
        shape = own.valid.shape[0], len(ys)
        on_stage(strategy.names[-1])
        scores = model.matrix_scores(own.valid).astype(np.float32) if shape[0] else np.empty(shape)
        if scores.shape != shape or not np.isfinite(scores).all():
            raise MethodError(f"{strategy.name} did not give one finite score per row")
        rarest = np.argmin([y.sum() for y in ys])
        before, after = (tuple(np.bincount(labels[rarest]).tolist()) for labels in (ys, sampled))
        result = FoldResult(scores, before, after, all(unchanged))
        if task.wanted == "scores":
            return result
        features = b"" if folds.rows_key(*where) in self._sent else self._features(task)
        return replace(result, model=cloudpickle.dumps(model), features=features)

    def _features(self, task: Task) -> bytes:
        self._sent.add(self.folds.rows_key(task.level, task.fold))
        return cloudpickle.dumps(self.matrices.featured(task.level, task.fold).features)


def facts_of(folds: Folds) -> Facts:
    """The least value of each over the first level's training rows. A fold's features add to the columns."""
    trains = [folds.train(0, fold) for fold in folds.scored]
    smallest = min(trains, key=len)
    rows = folds.rows[smallest]
    plain = Encoder.fit(Columns.plain(rows.quantities, rows.categories), y=folds.y[smallest])
    X = np.empty((0, max(1, plain.width + rows.texts.shape[1])))
    each = [Facts.of(X, y) for train in trains for y, _ in binary_problems(folds.y[train], folds.y.max() + 1)]
    return Facts(**{name: min(vars(facts)[name] for facts in each) for name in vars(each[0])})
