"""Fitting the chosen trials once more to keep their models, which the same seeds make the same."""

import pickle
from collections.abc import Sequence

import numpy as np

from autoimb.arrays import Floats
from autoimb.errors import RunError
from autoimb.model.part import Part
from autoimb.search.evaluate import Outcome, Task
from autoimb.search.pool import Pool
from autoimb.search.sample import Sample
from autoimb.search.settings import Settings
from autoimb.search.trial import Trial

_SLACK = 5
"""These fits have run within the limit before, and a search should not be lost to a busy moment."""
_TRIES = 2


class Refit:
    """Starts at once, so that the coordinator can work on the estimate meanwhile."""

    def __init__(self, members: Sequence[Trial], sample: Sample, settings: Settings, pool: Pool) -> None:
        self._members, self._sample, self._pool = members, sample, pool
        self._outcomes: dict[tuple[int, int], Outcome] = {}
        for trial in members:
            seconds = _SLACK * max(settings.seconds_per_fit(sample.cells(trial.level)), trial.seconds)
            for fold in range(len(sample.valid)):
                pool.submit(Task(trial.number, fold, trial.strategy, trial.level, seconds, keep=True))

    def wait(self) -> None:
        failures = 0
        while len(self._outcomes) < len(self._members) * len(self._sample.valid):
            done = self._pool.next(timeout=0.1)
            if done is None or not done[0].keep:
                continue
            task, outcome = done
            if not outcome.error:
                self._outcomes[task.trial, task.fold] = outcome
            elif (failures := failures + 1) <= _TRIES:
                self._pool.submit(task)
            else:
                raise RunError(f"The winner failed when fitted again: {outcome.error}; its trials are kept.")

    def parts(self, trial: Trial, folds: Sequence[int]) -> list[Part]:
        return [pickle.loads(self._outcomes[trial.number, fold].part or b"") for fold in folds]

    def scores(self, trial: Trial) -> Floats:
        folds = range(self._sample.n_folds)
        return np.concatenate([self._outcomes[trial.number, fold].scores for fold in folds]).astype(float)
