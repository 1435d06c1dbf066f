"""The coordinator: starts trials, collects them, and keeps to the budget."""

import signal
import threading
import time
from collections import deque
from itertools import count
from math import inf

from autoimb.search.plan import Plan
from autoimb.search.proposer import Proposer
from autoimb.search.running import RunningTrial
from autoimb.search.schedule import Schedule
from autoimb.search.trial import OnTrial, Trial, contenders, current, ranked
from autoimb.workers.pool import Pool

_EXPLORING, _FIRST_TRIALS = 0.35, 7
"""The least share of the time, and the fewest trials, that a large table spends on candidates. The first few
of the portfolio bring more than further rows do."""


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
        self._schedule, self._start_up = Schedule(plan, len(pool.slots), self.trials.values()), 0.0
        self._review()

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
        candidates, settings = self._schedule.candidates, self._plan.settings
        self._explore(candidates, deadline, until_finals=self._plan.folds.n_levels > 1)
        while self._promote(limit, deadline):
            pass
        # A small table is now done, unless a number of trials was asked for.
        if settings.trials or not self._plan.folds.repeats:
            self._explore(limit, deadline)

    def _explore(self, limit: float, deadline: float, until_finals: bool = False) -> None:
        """Each trial is proposed knowing all but the `batch - 1` before it, with any number of workers."""
        window, batch, exhausted = deque[int](), self._plan.settings.batch, False
        while not self._is_over(deadline) and not (until_finals and self._finals_are_due(deadline)):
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
        for number, running in reversed(self._running.items()):
            self._proposer.retract(number, running.strategy)
        self._abandon()
        for number in filter(self.trials.__contains__, window):
            self._proposer.tell(self.trials[number])

    def _finals_are_due(self, deadline: float) -> bool:
        """Whether the finalists need what time is left, and can do something with it."""
        spare = deadline - time.monotonic() - self._reserve
        if (
            len(self.trials) < _FIRST_TRIALS
            or deadline == inf
            or spare > (1 - _EXPLORING) * (deadline - self._started)
        ):
            return False
        # The margin is for the trial that is running now.
        needed = 1.2 * self._schedule.seconds_to_top(self._finalists)
        return spare < needed and any(self._schedule.promotions(self._finalists[:1], spare))

    def _promote(self, limit: float, deadline: float) -> bool:
        """Runs the finalists again at a higher level, as far as there is time. False if none ran."""
        if self._is_over(deadline) or len(self.trials) >= limit:
            return False
        finalists = [t for t in self._schedule.finalists() if self._proposer.space.allows(t.strategy)]
        done = {(trial.strategy.key, trial.stage) for trial in self.trials.values()}
        for trial, level in self._schedule.promotions(finalists, deadline - time.monotonic() - self._reserve):
            if (trial.strategy.key, level) not in done and len(self.trials) + len(self._running) < limit:
                number, seconds = next(self._numbers), self._plan.seconds_again(trial, level)
                self._running[number] = RunningTrial(
                    self._plan, self._pool, number, trial.strategy, None, level, seconds
                )
        ran = bool(self._running)
        while self._running and not self._is_over(deadline):
            self._collect()
        self._abandon()
        return ran

    def _collect(self) -> None:
        self._pool.wait()
        for trial in filter(None, [running.advance() for running in self._running.values()]):
            self._start_up = self._start_up or time.monotonic() - self._started
            self.trials[trial.number] = trial
            del self._running[trial.number]
            self._on_trial(trial)
            if trial.state == "complete":
                self._review()

    def _review(self) -> None:
        """Lets go of the models that can no longer win, and works out how much time the others still need."""
        best_first, schedule, folds = current(ranked(self.trials.values())), self._schedule, self._plan.folds
        hopeful = contenders(best_first, self._plan.settings.blend)
        for trial in {*self.trials.values()} - {*hopeful}:
            trial.models.clear()
        timed = self._plan.settings.time_limit < inf
        # On a small table the leaders stand in for the finalists, which take longer to find.
        self._finalists = schedule.finalists() if timed and folds.n_levels > 1 else hopeful
        self._reserve = schedule.seconds_to_finish(self._finalists)

    def _abandon(self) -> None:
        while self._running:
            self._running.popitem()[1].cancel()

    def _is_over(self, deadline: float) -> bool:
        """However little time there is, the first trial gets to finish."""
        reserve = self._reserve + self._plan.settings.finishing_reserve(self._start_up)
        return self.interrupted or (0 in self.trials and time.monotonic() + reserve > deadline)
