"""A trial in progress: which folds to run next, and whether it has ended."""

from collections.abc import Sequence
from concurrent.futures import Future
from math import inf

import numpy as np

from autoimb.errors import RunError
from autoimb.fitting.evaluator import FoldResult, Task
from autoimb.fitting.strategy import Strategy
from autoimb.folds.folds import PROBE
from autoimb.search.plan import Plan
from autoimb.search.recording import Recorder
from autoimb.search.trial import Trial
from autoimb.workers.pool import Pool


class RunningTrial:
    """The workers start on it at once."""

    def __init__(
        self,
        plan: Plan,
        pool: Pool,
        number: int,
        strategy: Strategy,
        *,
        stage: int = 0,
        cutoff: float | None = None,
        seconds_per_fit: float | None = None,
    ) -> None:
        """With a `cutoff`, it is pruned unless its early folds reach that. A probe always is."""
        self.strategy = strategy
        self._plan = plan
        self._pool = pool
        self._number = number
        self._stage = stage
        self._cutoff = cutoff
        self._seconds_per_fit = seconds_per_fit or plan.seconds_per_fit(stage)
        self._recorder = Recorder(plan=plan, number=number, strategy=strategy, stage=stage)
        self._futures: dict[int, Future[FoldResult]] = {}

        folds = plan.folds.stage(stage).splits
        if stage == PROBE:
            self._cutoff = inf
            folds = folds[: plan.level_field.n_folds]
        elif cutoff is not None:
            folds = folds[: plan.pruner.early_folds]
        self._submit(folds)

    def advance(self) -> Trial | None:
        """The trial, if it has ended."""
        results = {fold: future.result() for fold, future in self._futures.items() if future.done()}
        for result in results.values():
            if result.error:
                self.cancel()
                if result.fatal:
                    raise RunError(f"{result.error}; `autoimb methods --check` may say more.")
                return self._recorder.failed(results, result)
        if len(results) < len(self._futures):
            return None

        folds = self._plan.folds
        by_fold = [result.scores for result in results.values()]
        if self._cutoff is None:
            return self._recorder.complete(results, folds.out_of_fold(self._stage, by_fold), folds.validation)
        early_scores = np.concatenate(by_fold)
        early_value = self._plan.pruner.value(early_scores)
        if early_value < self._cutoff:
            return self._recorder.pruned(results, early_scores, early_value)
        self._cutoff = None
        self._submit([fold for fold in folds.stages[self._stage].splits if fold not in results])
        return None

    def wait(self) -> Trial:
        while not (trial := self.advance()):
            self._pool.wait()
        return trial

    def cancel(self) -> None:
        self._pool.cancel(list(self._futures.values()))

    def _submit(self, folds: Sequence[int]) -> None:
        for fold in folds:
            # A cluster's models would be slow to send, and might come from other versions of a library.
            may_be_saved = fold in self._plan.folds.scored and self._stage != PROBE
            keeps_model = may_be_saved and not self._plan.settings.dask
            task = Task(
                trial=self._number,
                fold=fold,
                strategy=self.strategy,
                stage=self._stage,
                seconds=self._seconds_per_fit,
                wanted="model" if keeps_model else "scores",
            )
            self._futures[fold] = self._pool.submit(task)
