"""The coordinator: starts trials, collects them, and keeps to the budget."""

import signal
import threading
import time
from collections import deque
from collections.abc import Iterable
from itertools import count
from math import ceil

from autoimb.search.plan import Plan
from autoimb.search.pool import Pool
from autoimb.search.proposer import Proposer
from autoimb.search.running import RunningTrial
from autoimb.search.trial import OnTrial, Trial, leaders, ranked, winners

_PROMOTED = (2, 1)
"""How many leaders move up to each further level of a large table."""
_EXPLORING = 0.65
"""The share of the time that a large table spends on its first level. Both were set by hand."""


def refit_seconds(plan: Plan, trials: Iterable[Trial], workers: int) -> float:
    """How long it would take to fit the winners again, beyond what may follow the time limit."""
    seconds = sum(trial.seconds for trial in winners(ranked(trials), plan.settings.blend))
    rounds = ceil(len(plan.folds.splits) / workers)
    return max(0.0, seconds * rounds / len(plan.folds.scored) - 0.05 * plan.settings.time_limit)


class Search:
    def __init__(self, plan: Plan, pool: Pool, earlier: list[Trial], on_trial: OnTrial, start: float) -> None:
        """`start` is the `time.monotonic()` from which the time limit counts."""
        self.trials = {trial.number: trial for trial in earlier}
        self.interrupted = False
        self._plan, self._pool, self._on_trial, self._started = plan, pool, on_trial, start
        self._proposer = Proposer(plan, self.trials.values())
        self._running: dict[int, RunningTrial] = {}
        # An interrupted search leaves gaps.
        self._numbers = (number for number in count() if number not in self.trials)
        self._start_up, self._reserve = 0.0, refit_seconds(plan, self.trials.values(), len(pool.slots))

    def run(self) -> None:
        """Ctrl-C stops it between two trials, never halfway through storing one."""
        on_main = threading.current_thread() is threading.main_thread()
        previous = on_main and signal.signal(signal.SIGINT, lambda *_: setattr(self, "interrupted", True))
        try:
            self._run(self._plan.settings.trial_limit, self._started + self._plan.settings.time_limit)
        finally:
            if on_main:
                signal.signal(signal.SIGINT, previous)

    def _run(self, limit: float, deadline: float) -> None:
        if promoted := _PROMOTED[: self._plan.folds.n_levels - 1] if limit > 2 * sum(_PROMOTED) else ():
            now = time.monotonic()
            self._explore(limit - sum(promoted), now + _EXPLORING * (deadline - now))
            for level, most in enumerate(promoted, start=1):
                self._promote(level, most, limit, deadline)
        if not (promoted and any(trial.level for trial in self.trials.values())):
            self._explore(limit, deadline)

    def _explore(self, limit: float, deadline: float) -> None:
        """Each trial is proposed knowing all but the `batch - 1` before it, with any number of workers."""
        window, batch, exhausted = deque[int](), self._plan.settings.batch, False
        while not self._is_over(deadline):
            if len(window) == batch and window[0] in self.trials:
                self._proposer.tell(self.trials[window.popleft()])
            if len(window) < batch and len(self.trials) + len(self._running) < limit and not exhausted:
                number = next(self._numbers)
                if proposal := self._proposer.ask(number):
                    window.append(number)
                    self._running[number] = RunningTrial(self._plan, self._pool, number, *proposal)
                exhausted = proposal is None
            elif self._running:
                self._collect()
            else:
                break
        self._abandon()
        for number in filter(self.trials.__contains__, window):
            self._proposer.tell(self.trials[number])

    def _promote(self, level: int, most: int, limit: float, deadline: float) -> None:
        """Runs the best strategies again on more training rows, as far as there is time for it."""
        space, folds, spare = self._proposer.space, self._plan.folds, deadline - time.monotonic()
        done = {trial.strategy.key for trial in self.trials.values() if trial.level == level}
        rows, rounds = folds.size(level), ceil(len(folds.scored) / len(self._pool.slots))
        for trial in leaders(ranked(t for t in self.trials.values() if t.level == level - 1))[:most]:
            strategy, full = trial.strategy, len(self.trials) + len(self._running) >= limit
            if full or strategy.key in done or not space.allows(strategy):
                continue
            seconds = 1.2 * trial.seconds * rows / trial.train_rows * rounds / len(folds.scored)
            # A winner is fitted again on every split to be saved.
            needed = seconds * (1 + len(folds.splits) / len(folds.scored))
            if needed < spare and not any(method.too_slow(rows) for method in space.parts(strategy)):
                spare, number = spare - seconds, next(self._numbers)
                self._running[number] = RunningTrial(self._plan, self._pool, number, strategy, level=level)
        while self._running and not self._is_over(deadline):
            self._collect()
        self._abandon()

    def _collect(self) -> None:
        self._pool.wait()
        for trial in filter(None, [running.advance() for running in self._running.values()]):
            self._start_up = self._start_up or time.monotonic() - self._started
            self.trials[trial.number] = trial
            del self._running[trial.number]
            self._on_trial(trial)
            if trial.state == "complete":
                self._reserve = refit_seconds(self._plan, self.trials.values(), len(self._pool.slots))

    def _abandon(self) -> None:
        while self._running:
            self._running.popitem()[1].cancel()

    def _is_over(self, deadline: float) -> bool:
        """However little time there is, the first trial gets to finish."""
        reserve = self._reserve + self._plan.settings.finishing_reserve(self._start_up)
        return self.interrupted or (0 in self.trials and time.monotonic() + reserve > deadline)
