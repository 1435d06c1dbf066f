"""The coordinator: starts trials, collects their folds, and keeps to the budget."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import count
from math import ceil
from threading import Event

from autoimb.search.attempt import Attempt
from autoimb.search.choice import family_leaders, refit_reserve
from autoimb.search.evaluate import Task
from autoimb.search.pool import Pool
from autoimb.search.proposer import Proposal, Proposer
from autoimb.search.sample import Sample
from autoimb.search.settings import Settings
from autoimb.search.space import SearchSpace
from autoimb.search.trial import Trial, ranked

_PROMOTED = (2, 1)
"""How many leaders move up to each further level of a large table."""
_EXPLORING = 0.65
"""The share of the time that a large table spends on its first level."""


class Search:
    def __init__(
        self,
        space: SearchSpace,
        sample: Sample,
        settings: Settings,
        pool: Pool,
        earlier: Iterable[Trial],
        on_trial: Callable[[Trial], None],
        stop: Event,
        started: float,
    ) -> None:
        """`started` is the `time.monotonic()` from which the time limit counts."""
        self.trials = {trial.number: trial for trial in earlier}
        self.proposer = Proposer(space, sample, settings, self.trials.values())
        self._sample, self._settings, self._pool = sample, settings, pool
        self._on_trial, self._stop, self._started = on_trial, stop, started
        self._start_up = 0.0
        self._running: dict[int, Attempt] = {}
        # An interrupted search leaves gaps.
        taken = set(self.trials)
        self._numbers = (number for number in count() if number not in taken)
        self._reserve = refit_reserve(self.trials.values(), self._settings, self._at_once)

    def run(self) -> None:
        limit, deadline = self._settings.trial_limit, self._started + self._settings.time_limit
        promoted = _PROMOTED[: len(self._sample.train) - 1] if limit > 2 * sum(_PROMOTED) else ()
        if not promoted:
            self._explore(limit, deadline)
            return
        now = time.monotonic()
        self._explore(limit - sum(promoted), now + _EXPLORING * (deadline - now))
        for level, leaders in enumerate(promoted, start=1):
            self._promote(level, leaders, deadline)
        if not any(trial.level for trial in self.trials.values()):
            self._explore(limit, deadline)

    def _explore(self, limit: float, deadline: float) -> None:
        """Each trial is proposed knowing all but the `batch - 1` before it, with any number of workers."""
        window: deque[int] = deque()
        exhausted = False
        while not self._is_over(deadline):
            if len(window) == self._settings.batch and window[0] in self.trials:
                self.proposer.tell(self.trials[window.popleft()])
            room = len(window) < self._settings.batch and len(self.trials) + len(self._running) < limit
            if room and not exhausted:
                number = next(self._numbers)
                if proposal := self.proposer.ask(number):
                    window.append(number)
                    self._start(number, proposal, level=0)
                exhausted = proposal is None
            elif self._running:
                self._collect()
            else:
                break
        self._abandon()
        for number in filter(self.trials.__contains__, window):
            self.proposer.tell(self.trials[number])

    def _promote(self, level: int, leaders: int, deadline: float) -> None:
        """Runs the best strategies again on more training rows, as far as there is time for it."""
        space, rows = self.proposer.space, self._sample.rows(level)
        done = {trial.strategy.key for trial in self.trials.values() if trial.level == level}
        spare = deadline - time.monotonic()
        below = ranked(trial for trial in self.trials.values() if trial.level == level - 1)
        for trial in family_leaders(below)[:leaders]:
            strategy, full = (
                trial.strategy,
                len(self.trials) + len(self._running) >= self._settings.trial_limit,
            )
            if full or strategy.key in done or not space.allows(strategy):
                continue
            seconds = 1.2 * trial.seconds * rows / trial.train_rows / self._at_once
            # Twice, since a winner is fitted again to be saved.
            if 2 * seconds < spare and not any(method.too_slow(rows) for method in space.parts(strategy)):
                spare -= seconds
                self._start(next(self._numbers), Proposal(strategy), level)
        while self._running and not self._is_over(deadline):
            self._collect()
        self._abandon()

    def _start(self, number: int, proposal: Proposal, level: int) -> None:
        strategy = proposal.strategy
        method = self.proposer.space.methods[strategy.method]
        attempt = Attempt(
            number, strategy, method, level, proposal.bar, self._sample, self._settings.objective
        )
        self._running[number] = attempt
        self._submit(attempt, attempt.folds)

    def _submit(self, attempt: Attempt, folds: Iterable[int]) -> None:
        seconds = self._settings.seconds_per_fit(self._sample.cells(attempt.level))
        for fold in folds:
            self._pool.submit(Task(attempt.number, fold, attempt.strategy, attempt.level, seconds))

    def _collect(self) -> None:
        done = self._pool.next(timeout=0.05)
        if done is None or done[0].trial not in self._running:
            return
        task, outcome = done
        self._start_up = self._start_up or time.monotonic() - self._started
        attempt = self._running[task.trial]
        step = attempt.add(task.fold, outcome)
        if not isinstance(step, Trial):
            self._submit(attempt, step)
            return
        if step.error:
            self._pool.cancel(step.number)
        self.trials[step.number] = step
        del self._running[step.number]
        self._on_trial(step)
        if step.state == "complete":
            self._reserve = refit_reserve(self.trials.values(), self._settings, self._at_once)

    def _abandon(self) -> None:
        for number in reversed(self._running):
            self._pool.cancel(number)
        self._running.clear()

    def _is_over(self, deadline: float) -> bool:
        """However little time there is, the first trial gets to finish."""
        reserve = self._reserve + self._settings.finishing_reserve(self._start_up)
        return self._stop.is_set() or (0 in self.trials and time.monotonic() + reserve > deadline)

    @property
    def _at_once(self) -> float:
        """How much sooner one trial's folds end on the pool than one after another."""
        return self._sample.n_folds / ceil(self._sample.n_folds / len(self._pool))
