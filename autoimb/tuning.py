"""A run from start to end: the search, its folder and its MLflow runs. Both front doors call `tune`."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from math import isfinite
from pathlib import Path

import pyarrow as pa
from threadpoolctl import threadpool_limits

from autoimb.concluding.conclusion import conclude
from autoimb.errors import InputError
from autoimb.files import new_folder
from autoimb.output.report import render_report
from autoimb.output.tracking.tracker import Logged, Tracker
from autoimb.results.operating import Finished, corrected
from autoimb.results.result import make_header, make_result
from autoimb.runs.folder import RunFolder
from autoimb.runs.records import Data, Header, Options, Refit
from autoimb.schema.dataset import Dataset
from autoimb.search.fixed import run_fixed
from autoimb.search.loop import Search
from autoimb.search.plan import Plan
from autoimb.search.rescore import rescore
from autoimb.search.trial import OnTrial, Trial, ranked

_SCORING = ("seed", "folds", "metric", "alarm_cost", "fixed_threshold")
"""Trials can be compared only if these settings are the same."""
_THRESHOLD_LOST = (
    "The earlier result.json could not be read. If it held a threshold from `autoimb threshold --save`, "
    "save that again."
)


@dataclass(frozen=True)
class Destination:
    """Where a run is kept, and how it was asked for."""

    folder: Path | None = None
    """None for a new one under autoimb-runs/."""
    resume: bool = False
    tracker: Tracker | None = None
    """Best started long before, since MLflow takes seconds to get ready."""
    reread: Callable[..., Dataset] | None = None
    """Reads the table again, with the given fields of its `Roles` changed."""
    command: str | None = None
    options: Options = field(default_factory=dict)
    """Those that `--resume` and `rebuild` take over."""
    say: Callable[[str], None] = lambda text: None


@dataclass(frozen=True)
class Run:
    finished: Finished
    trials: list[Trial]
    folder: Path | None = None
    logged: Logged = field(default_factory=Logged)


def tune(
    plan: Plan,
    destination: Destination | None = None,
    *,
    started: float | None = None,
    on_trial: OnTrial = lambda trial: None,
    searching: bool = True,
    refit: Refit | None = None,
) -> Run:
    """Search, and keep the run if it has a destination.

    The time limit counts from `started`, a `time.monotonic()`. Without `searching`, a resumed run only has
    its model fitted again, and with a `refit` that recipe is fitted instead of a search.
    Ctrl-C ends the search early and sets the result's `interrupted`.
    """
    started = time.monotonic() if started is None else started
    before = time.monotonic()
    plan = plan.prepared()
    started += time.monotonic() - before
    with ExitStack() as stack:
        # Arrow keeps the memory of the cells that were read, for which there is no more use.
        pa.default_memory_pool().release_unused()
        # The workers have the cores, and sums come out the same on every machine.
        stack.enter_context(threadpool_limits(limits=1))
        pool, local_pool = stack.enter_context(plan.pools())
        folder, tracker, header, trials = None, None, make_header(plan, None, {}, None, refit), list[Trial]()
        if destination:
            folder, header, trials = _open(plan, destination, refit, searching, stack)
            stale, before = sum(t.code != plan.code(t.strategy) for t in ranked(trials)), time.monotonic()
            if stale:
                destination.say(f"Scoring {stale:,} trials again, since other code computed them.")
            trials = rescore(plan, pool, trials, folder.replace)
            started += (time.monotonic() - before) * bool(stale)
            if tracker := destination.tracker:
                tracker.follow(folder.path)

        def keep(trial: Trial) -> None:
            if folder:
                folder.append(trial)
            if tracker:
                tracker.go()
            on_trial(trial)

        for trial in trials:
            on_trial(trial)
        interrupted = False
        if header.refit:
            trials = run_fixed(plan, pool, header.refit.strategies, trials, keep)
        elif searching:
            (search := Search(plan, pool, trials, keep, started)).run()
            trials, interrupted = list(search.trials.values()), search.interrupted
        if interrupted and not ranked(trials):
            raise KeyboardInterrupt
        if header.refit:
            found = conclude(plan, trials, local_pool, header.refit.weights, header.refit.cautious)
            found = replace(found, evidence=corrected(found.evidence, header.refit))
        else:
            found = conclude(plan, trials, local_pool)
        local_pool.close()
        result = make_result(header, plan, found, interrupted, started, explain=bool(folder))
        done = _continued(
            Finished(found.model, found.evidence if len(found.model.classes) == 2 else None, result), folder
        )
        if not folder:
            return Run(done, found.trials)

        folder.finish(done.model, done.evidence, render_report(done.result, folder.records()), done.result)
        left = started + plan.settings.time_limit + plan.settings.overtime - time.monotonic()
        # A store that answers needs under a second, which it gets even if the time is used up.
        logged = tracker.finish(max(1.0, left) if isfinite(left) else None) if tracker else Logged()
        if logged.ids:
            done = replace(done, result=replace(done.result, mlflow=logged.ids))
            folder.write_result(done.result)
        return Run(done, found.trials, folder.path, logged)


def _continued(done: Finished, folder: RunFolder | None) -> Finished:
    """With the MLflow run and the operating point of the folder's earlier result, or of what it refits."""
    result = done.result
    point = result.refit.threshold_metric if result.refit else None
    if folder and folder.has_outcome:
        try:
            earlier = folder.finished()
            result = replace(result, mlflow=earlier.mlflow)
            point = earlier.threshold_metric
        except InputError:
            # result.json is damaged or gone, and about to be replaced.
            try:
                point = folder.threshold_metric()
            except InputError:
                if done.evidence:
                    result = replace(result, notes=[*result.notes, _THRESHOLD_LOST])
    done = replace(done, result=result)
    return done.moved(point) if point else done


def _open(
    plan: Plan, destination: Destination, refit: Refit | None, searching: bool, stack: ExitStack
) -> tuple[RunFolder, Header, list[Trial]]:
    """The folder, locked and ready for trials; its header; and the trials that it already has."""
    name = plan.dataset.name.lstrip(".").partition(".")[0] or "run"
    folder = RunFolder(destination.folder or new_folder(name))
    # A low guess: a model, and four bytes per row for the trials that are never pruned.
    needed = 2**23 + 4 * len(plan.folds.validation.y) * int(min(plan.settings.trial_limit, 50))
    stack.enter_context(folder.locked(needed))
    earlier, trials = None, []
    if refit:
        folder.require_free_for(refit)
    if folder.started and (destination.resume or refit):
        earlier, trials = folder.header(), folder.trials()
        if earlier.refit and searching and not refit:
            # Of a refit that was stopped, this says how to complete it.
            folder.finished()
            raise InputError(
                f"{folder.path} holds a refit, which has no search to resume; search in a new --out."
            )
        _require_same_run(plan, destination, earlier, trials)
    else:
        folder.require_unused()
    folder.begin(header := make_header(plan, destination.command, destination.options, earlier, refit))
    destination.say(f"Run folder: {folder.path}")
    return folder, header, trials


def _digests_as(data: Data, reread: Callable[..., Dataset]) -> Iterator[str]:
    """The table's digest with the columns taken as a run took them. Format 2 counted text that it dropped."""
    for unread in ([], [name for name, reason in data.dropped.items() if reason == "free text"]):
        kinds = {"numeric": data.numeric, "categorical": data.categorical, "text": data.text + unread}
        drop = [name for name in data.dropped if name not in unread]
        with suppress(InputError):
            yield reread(**kinds, drop=drop, scored=False).digest
        for group in (name for name in drop if data.dropped[name] == "the group"):
            with suppress(InputError):
                yield reread(**kinds, drop=drop, group=group, scored=False).digest


def _require_same_run(plan: Plan, destination: Destination, earlier: Header, trials: list[Trial]) -> None:
    data, digest, run = earlier.data, plan.dataset.digest, f"The run in {destination.folder}"
    other_release = earlier.versions["autoimb"] != plan.versions["autoimb"]
    if digest != data.digest and other_release and destination.reread:
        # Another release may have guessed the columns otherwise. It is the table that must be the same.
        digest = next((found for found in _digests_as(data, destination.reread) if found == data.digest), "")
    if digest != data.digest:
        raise InputError(
            f"The table has changed since the run in {destination.folder} (its rows, columns or target); "
            "give the original one, or start anew with another --out."
        )
    for name in _SCORING:
        if (was := earlier.settings[name]) != getattr(plan.settings, name):
            option = f"--{name.replace('_', '-')}"
            raise InputError(f"{run} had {option} {was}; keep that, or search anew with another --out.")
    for name, origin in earlier.blocks.items():
        if name not in plan.registry.blocks:
            raise InputError(
                f"{run} needs the block {name} from {origin['provider']}; install it or give --plugins."
            )
    for trial in ranked(trials)[:1]:
        for name in set(trial.strategy.names) - plan.registry.everything().keys():
            provider = earlier.providers[name]["provider"]
            raise InputError(f"{run} needs {name} from {provider}; install it or give --plugins.")
