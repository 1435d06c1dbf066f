"""Fitting one strategy to one fold and scoring its validation rows. `tune` and `compare` both do it here."""

import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import inf

import cloudpickle
import numpy as np
from sklearn import config_context

from autoimb.arrays import Floats
from autoimb.errors import MethodError
from autoimb.features.encoder import Encoder
from autoimb.folds.sample import Folds
from autoimb.nearest import NeighborCache
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Facts
from autoimb.search.fitting import Encoded, Fitter, FoldModel, binary_problems
from autoimb.search.strategy import Strategy

_CACHE_BYTES = 2**28
_CACHE_FOLDS = 10


@dataclass(frozen=True)
class Task:
    trial: int
    fold: int
    strategy: Strategy
    level: int = 0
    seconds: float = inf
    """A worker is stopped after this long."""
    keep: bool = False
    """Send the fitted model back."""


@dataclass(frozen=True)
class FoldResult:
    scores: Floats = field(default_factory=lambda: np.empty((0, 0)))
    before: tuple[int, ...] = (0, 0)
    after: tuple[int, ...] = (0, 0)
    """Majority and minority rows, before and after resampling."""
    unchanged: bool = False
    seconds: float = 0.0
    model: bytes = b""
    error: str | None = None
    culprit: str | None = None
    """The method or classifier that caused the error."""
    stopped: bool = False
    """The error cost the worker its process."""


@dataclass
class Evaluator:
    """It is sent to each worker once, and encodes each fold once."""

    folds: Folds
    methods: Mapping[str, Method]
    seed: int
    _cache: OrderedDict[object, tuple[Encoded, NeighborCache]] = field(default_factory=OrderedDict)

    def run(self, task: Task, on_stage: Callable[[str], None] = lambda name: None) -> FoldResult:
        start, stages, name = time.perf_counter(), list[str](), task.strategy.name

        def enter(stage: str) -> None:
            stages.append(stage)
            on_stage(stage)

        try:
            # A search tries poor settings on purpose, and their scores say what a warning would.
            with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
                result = self._fit(task, enter)
        except (Exception, SystemExit) as error:
            cause = f"raised {type(error).__name__}: {error}"
            cause = "ran out of memory" if isinstance(error, MemoryError) else cause
            message = str(error) if isinstance(error, MethodError) else f"{name} {cause}"
            result = FoldResult(error=message, culprit=stages[-1] if stages else None)
        return replace(result, seconds=time.perf_counter() - start)

    def _fit(self, task: Task, on_stage: Callable[[str], None]) -> FoldResult:
        folds, strategy, train = self.folds, task.strategy, self.folds.train(task.level, task.fold)
        dense, graphs = self._encoded(task, "dense")
        matrix = getattr(self.methods[strategy.names[-1]], "matrix", "dense")
        own = dense if matrix == "dense" else self._encoded(task, matrix)[0]
        rng = np.random.default_rng([self.seed, task.trial, task.fold])
        fitter = Fitter(strategy, self.methods, lambda: folds.rows[train], dense, own, rng, on_stage)
        ys, signs = zip(*binary_problems(folds.y[train], folds.y.max() + 1), strict=True)
        with graphs.active():
            classifiers, sampled, unchanged = zip(*map(fitter.fit, ys), strict=True)
        model, shape = FoldModel(own.encoder, list(classifiers), list(signs)), (own.valid.shape[0], len(ys))
        on_stage(strategy.names[-1])
        scores = model.matrix_scores(own.valid).astype(np.float32) if shape[0] else np.empty(shape)
        if scores.shape != shape or not np.isfinite(scores).all():
            raise MethodError(f"{strategy.name} did not give one finite score per row")
        rarest = np.argmin([y.sum() for y in ys])
        before, after = (tuple(np.bincount(labels[rarest]).tolist()) for labels in (ys, sampled))
        kept = cloudpickle.dumps(model) if task.keep else b""
        return FoldResult(scores, before, after, all(unchanged), model=kept)

    def _encoded(self, task: Task, matrix: str) -> tuple[Encoded, NeighborCache]:
        key, folds, cache = (task.level, task.fold, task.strategy.scaling, matrix), self.folds, self._cache
        if key not in cache:
            # Higher levels are big and seldom revisited, so they may not pile up.
            spare = 1 if task.level else _CACHE_FOLDS
            while (
                len(cache) >= spare and sum(8 * fold.train.size for fold, _ in cache.values()) > _CACHE_BYTES
            ):
                cache.popitem(last=False)
            train = folds.train(task.level, task.fold)
            rows, valid = folds.rows[train], folds.rows[folds.splits[task.fold].valid]
            encoder = Encoder.fit(rows, task.strategy.scaling, folds.y[train], matrix)
            fold = Encoded(encoder, encoder.transform(rows), encoder.transform(valid))
            if matrix == "dense":
                fold.train.flags.writeable = fold.valid.flags.writeable = False
            cache[key] = fold, NeighborCache(fold.train if matrix == "dense" else np.empty((0, 0)))
        cache.move_to_end(key)
        return cache[key]


def facts_of(folds: Folds) -> Facts:
    """The least value of each over the first level's training rows."""
    trains = [folds.train(0, fold) for fold in folds.scored]
    smallest = min(trains, key=len)
    X = np.empty((0, Encoder.fit(folds.rows[smallest], y=folds.y[smallest]).width))
    each = [Facts.of(X, y) for rows in trains for y, _ in binary_problems(folds.y[rows], folds.y.max() + 1)]
    return Facts(**{name: min(vars(facts)[name] for facts in each) for name in vars(each[0])})
