"""The coordinator: starts trials, collects them, and keeps to the budget."""

import signal
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Literal

from autoimb.search.blend import contenders_of
from autoimb.search.plan import Plan
from autoimb.search.plateau import Plateau
from autoimb.search.proposer import Proposer
from autoimb.search.running import RunningTrial
from autoimb.search.schedule import Schedule
from autoimb.search.survey import Proposal
from autoimb.search.trial import OnTrial, Trial
from autoimb.workers.pool import Pool

Ending = Literal["budget", "settled", "interrupted"]
"""A search has settled if it had no budget, and nothing left to gain."""


class Search:
    def __init__(self, plan: Plan, pool: Pool, earlier: list[Trial], on_trial: OnTrial, start: float) -> None:
        """`start` is the `time.monotonic()` from which the time limit counts."""
        self.trials = {trial.number: trial for trial in earlier}
        self._interrupted = False
        self._settled = False
        self._plan = plan
        self._pool = pool
        self._on_trial = on_trial
        self._started = start
        self._deadline = start + plan.settings.time_limit
        self._proposer = Proposer(plan, self.trials.values())
        self._schedule = Schedule(plan, len(pool.slots), self.trials.values())
        self._running: dict[int, RunningTrial] = {}
        self._gaps = set(range(max(self.trials, default=0))) - set(self.trials)
        """The numbers of trials that were cancelled. They are used first."""
        self._proposals: dict[int, Proposal] = {}
        self._plateau: Plateau | None = None
        self._seconds_to_first_trial = 0.0
        self._finalists: list[Trial] = []
        self._seconds_to_finish = 0.0
        self._review()

    def run(self) -> Ending:
        with self._catching_ctrl_c():
            self._run_stages()
        if self._interrupted:
            return "interrupted"
        return "settled" if self._settled else "budget"

    def _run_stages(self) -> None:
        settings = self._plan.settings
        sizing = self._plan.sizing
        self._try_candidates(
            sizing.candidates(settings.trial_limit), stop_for_finalists=sizing.reserves_time_for_finalists
        )
        if self._settled and not sizing.sampled:
            # Repeated folds only choose among trials that are too close to matter.
            return
        # New scores may change who the finalists are.
        while self._run_finalists():
            pass
        if not self._settled and (settings.trials or not sizing.ends_after_finalists):
            self._try_candidates(settings.trial_limit, stop_for_finalists=False)

    @contextmanager
    def _catching_ctrl_c(self) -> Iterator[None]:
        """Ctrl-C then stops the search between two trials, never halfway through storing one."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def interrupt(*_: object) -> None:
            self._interrupted = True

        previous = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)

    def _try_candidates(self, limit: float, *, stop_for_finalists: bool) -> None:
        """Each trial is proposed knowing all but the `batch - 1` before it, with any number of workers."""
        batch = self._plan.settings.batch
        untold: deque[int] = deque()
        exhausted = False
        while not self._is_over():
            if stop_for_finalists and self._finalists_are_due():
                break
            waits = len(untold) == batch or self._proposer.waits()
            if waits and untold[0] in self.trials:
                self._proposer.tell(self.trials[untold.popleft()])
            elif not waits and not exhausted and self._has_room(limit) and self._may_gain():
                number = self._next_number
                if self._start_candidate(number):
                    untold.append(number)
                else:
                    exhausted = True
            elif self._running:
                self._collect()
            else:
                self._settled = not waits and not self._may_gain()
                break

        for number in reversed(self._running):
            self._proposer.retract(number, self._proposals[number])
        self._cancel_running()
        for number in untold:
            if number in self.trials:
                self._proposer.tell(self.trials[number])

    def _may_gain(self) -> bool:
        """Whether the next trial is worth its time, as far as the finished ones tell. A budget is spent."""
        if self._plan.settings.has_budget or self._proposer.is_surveying():
            return True
        self._plateau = self._plateau or Plateau(self._plan, self.trials, self._proposer.last_planned + 1)
        return self._plateau.allows(self._next_number)

    @property
    def _next_number(self) -> int:
        free = [number for number in self._gaps if number not in self.trials and number not in self._running]
        return min(free, default=len(self.trials) + len(self._running))

    def _start_candidate(self, number: int) -> bool:
        """False if nothing is left to try."""
        proposal = self._proposer.ask(number)
        if proposal is None:
            return False
        self._proposals[number] = proposal
        self._running[number] = RunningTrial(
            self._plan, self._pool, number, proposal.strategy, stage=proposal.stage, cutoff=proposal.cutoff
        )
        return True

    def _finalists_are_due(self) -> bool:
        """Whether the finalists need what time is left, and can do something with it."""
        policy = self._plan.policy.schedule
        if self._deadline == inf or len(self.trials) < policy.min_candidates:
            return False
        spare = self._spare_seconds()
        if spare > (1 - policy.min_candidate_share) * self._plan.settings.time_limit:
            return False
        if spare >= policy.finalist_margin * self._schedule.seconds_to_promote(self._finalists):
            return False
        return any(self._schedule.promotions(self._finalists[:1], spare))

    def _run_finalists(self) -> bool:
        """Runs them again at a later stage, as far as there is time. False if none ran."""
        limit = self._plan.settings.trial_limit
        if self._is_over() or not self._has_room(limit):
            return False
        space = self._proposer.space
        finalists = [trial for trial in self._schedule.finalists() if space.allows(trial.strategy)]
        done = {(trial.strategy.key, trial.stage) for trial in self.trials.values()}
        for trial, stage in self._schedule.promotions(finalists, self._spare_seconds()):
            if (trial.strategy.key, stage) not in done and self._has_room(limit):
                self._start_finalist(trial, stage)
        if not self._running:
            return False
        while self._running and not self._is_over():
            self._collect()
        self._cancel_running()
        return True

    def _start_finalist(self, trial: Trial, stage: int) -> None:
        number = self._next_number
        seconds = self._plan.seconds_per_refit(stage, trial.seconds)
        self._running[number] = RunningTrial(
            self._plan, self._pool, number, trial.strategy, stage=stage, seconds_per_fit=seconds
        )

    def _collect(self) -> None:
        self._pool.wait()
        outcomes = [running.advance() for running in self._running.values()]
        for trial in outcomes:
            if trial is None:
                continue
            if not self._seconds_to_first_trial:
                self._seconds_to_first_trial = time.monotonic() - self._started
            self.trials[trial.number] = trial
            del self._running[trial.number]
            self._on_trial(trial)
            if trial.state == "complete":
                self._review()

    def _review(self) -> None:
        """Lets go of the models that can no longer win, and works out how much time the others still need."""
        contenders = contenders_of(self._plan, self.trials.values())
        for trial in set(self.trials.values()) - set(contenders):
            trial.models.clear()
        if self._deadline < inf and self._plan.sizing.reserves_time_for_finalists:
            self._finalists = self._schedule.finalists()
        else:
            # The finalists take longer to find, and here the contenders can stand in for them.
            self._finalists = contenders
        self._seconds_to_finish = self._schedule.seconds_to_finish(self._finalists)

    def _cancel_running(self) -> None:
        while self._running:
            number, running = self._running.popitem()
            self._gaps.add(number)
            running.cancel()

    def _has_room(self, limit: float) -> bool:
        return len(self.trials) + len(self._running) < limit

    def _spare_seconds(self) -> float:
        return self._deadline - time.monotonic() - self._seconds_to_finish

    def _is_over(self) -> bool:
        if self._interrupted:
            return True
        # However little time there is, the first trial gets to finish.
        if 0 not in self.trials:
            return False
        return self._spare_seconds() < self._plan.settings.finishing_reserve(self._seconds_to_first_trial)
