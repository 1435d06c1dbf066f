"""A run from start to end: the search, its folder and its MLflow runs. Both front doors call `tune`."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from autoimb.errors import InputError
from autoimb.model.model import Model
from autoimb.output.folder import RunFolder
from autoimb.output.report import render_report
from autoimb.output.result import Origin, make_header, make_result
from autoimb.output.tracking import Logged, Tracker
from autoimb.search.choice import choose
from autoimb.search.pool import open_pools
from autoimb.search.run import Plan, conclude, search
from autoimb.search.trial import Trial, ranked

_SCORING = ("seed", "folds", "metric", "fixed_threshold")
"""Trials can be compared only if these settings are the same."""
_MODEL_BYTES = 2**23


@dataclass(frozen=True)
class Destination:
    """Where a run is kept."""

    folder: Path | None = None
    """None for a new one under autoimb-runs/."""
    resume: bool = False
    tracker: Tracker | None = None
    """Best started long before, since MLflow takes seconds to get ready."""
    origin: Origin = field(default_factory=Origin)
    on_open: Callable[[Path], None] = lambda folder: None


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]
    """The contents of result.json."""
    model: Model
    trials: list[Trial]
    folder: Path | None = None
    logged: Logged | None = None


def tune(
    plan: Plan,
    destination: Destination | None = None,
    *,
    started: float | None = None,
    on_trial: Callable[[Trial], None] = lambda trial: None,
    searching: bool = True,
) -> Run:
    """Search, and keep the run if it has a destination.

    The time limit counts from `started`, a `time.monotonic()`. Without `searching`, a resumed run only has
    its model fitted again. Ctrl-C ends the search early and sets the result's `interrupted`.
    """
    started = time.monotonic() if started is None else started
    with ExitStack() as stack:
        # The workers have the cores, and sums come out the same on every machine.
        stack.enter_context(threadpool_limits(limits=1))
        pool, local_pool = stack.enter_context(open_pools(plan.problem, plan.settings))
        folder, header, trials = None, make_header(plan, Origin(), None), list[Trial]()
        if destination:
            folder, header, trials = _open(plan, destination, stack)
        for trial in trials:
            on_trial(trial)

        def keep(trial: Trial) -> None:
            if folder:
                folder.append(trial)
            on_trial(trial)

        interrupted = False
        if searching:
            trials, interrupted = search(plan, pool, trials, keep, started)
        if interrupted and not ranked(trials):
            raise KeyboardInterrupt
        conclusion = conclude(plan, trials, local_pool, explain=folder is not None)
        local_pool.close()
        result = make_result(
            header, plan, conclusion, interrupted=interrupted, seconds=time.monotonic() - started
        )
        if not folder or not destination:
            return Run(result, conclusion.model, conclusion.trials)

        # An earlier result that is damaged is about to be replaced.
        with suppress(InputError):
            result["mlflow"] = (folder.result() or result)["mlflow"]
        folder.write_model(conclusion.model)
        folder.write_report(render_report(result, [trial.to_json() for trial in conclusion.trials]))
        folder.write_result(result)
        logged = (
            destination.tracker.finish(_time_for_tracking(plan, started)) if destination.tracker else None
        )
        if logged and logged.ids:
            result["mlflow"] = logged.ids
            folder.write_result(result)
        return Run(result, conclusion.model, conclusion.trials, folder.path, logged)


def _open(
    plan: Plan, destination: Destination, stack: ExitStack
) -> tuple[RunFolder, dict[str, Any], list[Trial]]:
    """The folder, locked and ready for trials; its header; and the trials that it already has."""
    folder = RunFolder(destination.folder) if destination.folder else RunFolder.named_after(plan.dataset.name)
    stack.enter_context(folder.locked(_bytes_needed(plan)))
    earlier, trials = None, []
    if destination.resume and folder.started:
        earlier, trials = folder.header(), folder.trials()
        _require_same_run(plan, earlier, trials, folder.path)
    else:
        folder.require_unused()
    header = make_header(plan, destination.origin, earlier)
    folder.begin(header)
    destination.on_open(folder.path)
    if destination.tracker:
        destination.tracker.follow(folder.path)
    return folder, header, trials


def _bytes_needed(plan: Plan) -> int:
    """A low guess: a model, and four bytes per row and score column for the trials that are never pruned."""
    columns = 1 if plan.sample.n_classes == 2 else plan.sample.n_classes
    return _MODEL_BYTES + 4 * columns * len(plan.sample.validation.y) * int(
        min(plan.settings.trial_limit, 50)
    )


def _require_same_run(plan: Plan, earlier: dict[str, Any], trials: Sequence[Trial], path: Path) -> None:
    if earlier["data"]["digest"] != plan.dataset.digest:
        raise InputError(
            f"The table has changed since the run in {path} (its rows, columns or target); "
            "give the original one, or search anew with another --out."
        )
    for name in _SCORING:
        if (was := earlier["settings"][name]) != getattr(plan.settings, name):
            option = f"--{name.replace('_', '-')}"
            raise InputError(
                f"The run in {path} had {option} {was}; keep that, or search anew with another --out."
            )
    for trial in choose(ranked(trials), plan.settings.blend):
        for name in filter(None, (trial.strategy.method, trial.strategy.classifier)):
            if name not in plan.registry.everything():
                provider = earlier["providers"][name]["provider"]
                raise InputError(
                    f"The run in {path} needs {name} from {provider}; install it or give --plugins."
                )


def _time_for_tracking(plan: Plan, started: float) -> float | None:
    left = started + plan.settings.time_limit + plan.settings.overtime - time.monotonic()
    # A store that answers needs under a second, which it gets even if reading the table took all the time.
    return max(1.0, left) if isfinite(left) else None
