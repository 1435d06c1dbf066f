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
_MOMENT = 1.0


@contextmanager
def progress(settings: Settings, started: float) -> Iterator[Callable[[Trial], None]]:
    """Gives a function to call with each finished trial."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    done, best, leader, spoke = 0, -inf, "", -inf
    failures: set[str] = set()

    def show(trial: Trial) -> None:
        nonlocal done, best, leader, spoke
        done, now = done + 1, time.monotonic()
        if ranked([trial]) and trial.score is not None and trial.score > best:
            best, leader = trial.score, f", best search score {trial.score:.3f} ({trial.strategy.name})"
        if trial.error and trial.strategy.method not in failures:
            failures.add(trial.strategy.method)
            console.print(printable(f"Trial {trial.number} failed: {trial.error}"))
        share = max(done / settings.trial_limit, (now - started) / settings.time_limit)
        status = f"Trial {done}{leader}"
        bar.update(task, completed=share, description=status)
        if not console.is_terminal and now - spoke > _LINE_EVERY:
            spoke = now
            console.print(f"{min(share, 1):4.0%} {status}")

    quiet = not console.is_terminal
    with Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=quiet) as bar:
        task = bar.add_task("Starting", total=1)
        yield show


@contextmanager
def neighbour_progress() -> Iterator[None]:
    """Shows each search for neighbours that takes more than a moment, with the time that it still needs."""
    console, began, spoke = Console(stderr=True, highlight=False), inf, -inf
    bar = Progress(BarColumn(20), TextColumn("{task.description}"), console=console, transient=True)
    task = bar.add_task("", total=1)

    def show(done: int, total: int) -> None:
        nonlocal began, spoke
        now = time.monotonic()
        began = inf if done == total else min(began, now)
        if now - began > _MOMENT:
            left = timedelta(seconds=round((now - began) * (total - done) / done))
            status = f"Finding neighbours: {done / total:.0%} of {total:,} rows, {left} left"
            bar.update(task, completed=done / total, description=status)
            if console.is_terminal:
                bar.start()
            elif now - spoke > _LINE_EVERY:
                spoke = now
                console.print(status)

    token = ON_PROGRESS.set(show)
    try:
        yield
    finally:
        ON_PROGRESS.reset(token)
        if bar.live.is_started:
            bar.stop()
