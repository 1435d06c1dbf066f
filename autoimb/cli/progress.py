"""The progress bars."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from math import inf

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from autoimb.nearest.exact import ON_PROGRESS
from autoimb.read.spelling import printable
from autoimb.search.settings import Settings
from autoimb.search.trial import Trial, ranked

_LINE_EVERY = 10.0
"""Seconds between lines where there is no terminal to draw a bar on."""
_QUIET_SECONDS = 1.0
"""Seconds that a search for neighbours may take without being shown."""
_BAR_WIDTH = 20


@contextmanager
def progress(settings: Settings, started: float) -> Iterator[Callable[[Trial], None]]:
    """Gives a function to call with each finished trial."""
    display = _TrialDisplay(settings, started)
    with display.bar:
        yield display.update


@contextmanager
def neighbour_progress() -> Iterator[None]:
    """Shows each search for neighbours that takes more than a moment, with the time that it still needs."""
    display = _NeighbourDisplay()
    token = ON_PROGRESS.set(display.update)
    try:
        yield
    finally:
        ON_PROGRESS.reset(token)
        if display.bar.live.is_started:
            display.bar.stop()


class _OccasionalLines:
    """Stands in for a bar where there is no terminal."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._printed_at = -inf

    def offer(self, line: str) -> None:
        now = time.monotonic()
        if now - self._printed_at > _LINE_EVERY:
            self._printed_at = now
            self._console.print(line)


class _TrialDisplay:
    def __init__(self, settings: Settings, started: float) -> None:
        self._settings = settings
        self._started = started
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._lines = _OccasionalLines(self._console)
        self.bar = Progress(
            BarColumn(_BAR_WIDTH),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("Starting", total=1)
        self._n_trials = 0
        self._best_score = -inf
        self._best_phrase = ""
        self._failed_methods: set[str] = set()

    def update(self, trial: Trial) -> None:
        self._n_trials += 1
        if ranked([trial]) and trial.score is not None and trial.score > self._best_score:
            self._best_score = trial.score
            self._best_phrase = f", best search score {trial.score:.3f} ({trial.strategy.name})"
        if trial.error and trial.strategy.method not in self._failed_methods:
            self._failed_methods.add(trial.strategy.method)
            self._console.print(printable(f"Trial {trial.number} failed: {trial.error}"))

        share = self._share_of_budget()
        status = f"Trial {self._n_trials}{self._best_phrase}"
        self.bar.update(self._task, completed=share, description=status)
        if not self._console.is_terminal:
            self._lines.offer(f"{min(share, 1):4.0%} {status}")

    def _share_of_budget(self) -> float:
        of_trials = self._n_trials / self._settings.trial_limit
        of_time = (time.monotonic() - self._started) / self._settings.time_limit
        return max(of_trials, of_time)


class _NeighbourDisplay:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._lines = _OccasionalLines(self._console)
        self.bar = Progress(
            BarColumn(_BAR_WIDTH), TextColumn("{task.description}"), console=self._console, transient=True
        )
        self._task = self.bar.add_task("", total=1)
        self._search_started: float | None = None

    def update(self, done: int, total: int) -> None:
        if done == total:
            self._search_started = None
            return
        now = time.monotonic()
        if self._search_started is None:
            self._search_started = now
        elapsed = now - self._search_started
        if elapsed <= _QUIET_SECONDS:
            return

        left = timedelta(seconds=round(elapsed * (total - done) / done))
        status = f"Finding neighbours: {done / total:.0%} of {total:,} rows, {left} left"
        self.bar.update(self._task, completed=done / total, description=status)
        if self._console.is_terminal:
            self.bar.start()
        else:
            self._lines.offer(status)
