"""A run from start to end: the search, its folder and its MLflow runs. Every run goes through `tune`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from math import isfinite
from pathlib import Path

import pyarrow as pa
from threadpoolctl import threadpool_limits

from autoimb.concluding.conclusion import Conclusion, conclude
from autoimb.errors import InputError
from autoimb.files import new_folder
from autoimb.output.outcome import save_outcome
from autoimb.output.tracking.tracker import Logged, Tracker
from autoimb.results.operating import Finished, corrected
from autoimb.results.result import make_header, make_result
from autoimb.runs.folder import RunFolder
from autoimb.runs.records import Header, Options, Refit
from autoimb.runs.resuming import require_same_run
from autoimb.schema.audited import require_groups
from autoimb.schema.dataset import Dataset
from autoimb.search.fixed import run_fixed
from autoimb.search.loop import Ending, Search
from autoimb.search.plan import Plan
from autoimb.search.rescore import rescore
from autoimb.search.trial import OnTrial, Trial, ranked
from autoimb.workers.pool import Pool

_MODEL_BYTES = 2**23
_BYTES_PER_SCORE = 4
_COMPLETE_TRIALS = 50
"""Few trials escape pruning, and only those store a score for every validation row."""
_LEAST_TRACKING_SECONDS = 1.0
"""A store that answers needs less, so it gets this long even if the time is used up."""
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


@dataclass
class _TimeBudget:
    started: float
    """The `time.monotonic()` from which the time limit counts."""

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = time.monotonic()
        yield
        self.started += time.monotonic() - before

    def seconds_left(self, plan: Plan) -> float:
        """With the overtime that a run may take to finish."""
        return self.started + plan.settings.time_limit + plan.settings.overtime - time.monotonic()


@dataclass(frozen=True, kw_only=True)
class _OpenRun:
    """A run that is ready for new trials. One without a destination has only a header."""

    header: Header
    stored_trials: list[Trial] = field(default_factory=list)
    folder: RunFolder | None = None
    tracker: Tracker | None = None
    say: Callable[[str], None] = lambda text: None

    def start_tracking(self) -> None:
        if self.folder and self.tracker:
            self.tracker.follow(self.folder.path)

    def store(self, trial: Trial) -> None:
        if self.folder:
            self.folder.append(trial)
        if self.tracker:
            self.tracker.go()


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
    if searching and not refit:
        require_groups(plan.dataset.audited)
    budget = _TimeBudget(time.monotonic() if started is None else started)
    with budget.paused():
        plan = _prepared(plan, destination)

    with _pools(plan) as (pool, local_pool), _opened(plan, destination, refit, searching) as run:
        trials = _rescored(plan, pool, run, budget)
        run.start_tracking()
        for trial in trials:
            on_trial(trial)

        def keep(trial: Trial) -> None:
            run.store(trial)
            on_trial(trial)

        ending: Ending = "budget"
        if run.header.refit:
            trials = run_fixed(plan, pool, run.header.refit.strategies, trials, keep)
        elif searching:
            trials, ending = _searched(plan, pool, trials, keep, budget)

        conclusion = _concluded(plan, trials, local_pool, run.header.refit)
        local_pool.close()
        finished = _finished(plan, run, conclusion, ending, budget)
        if not run.folder:
            return Run(finished, conclusion.trials)

        save_outcome(run.folder, finished)
        finished, logged = _logged(finished, run.folder, run.tracker, budget.seconds_left(plan))
        return Run(finished, conclusion.trials, run.folder.path, logged)


def _prepared(plan: Plan, destination: Destination | None) -> Plan:
    """With the work of its slow blocks done. That can take minutes, so the user is told first."""
    slow = [block.name for block in plan.featurizer.blocks if block.slow]
    if slow and destination:
        destination.say(
            f"Preparing {', '.join(slow)} for {len(plan.folds.rows):,} rows. "
            "This does not count toward the time limit."
        )
    return plan.prepared()


@contextmanager
def _pools(plan: Plan) -> Iterator[tuple[Pool, Pool]]:
    """The pool for trials and the pool on this machine."""
    # Arrow still holds the memory of the cells that were read, which are no longer needed.
    pa.default_memory_pool().release_unused()
    # One thread here leaves the cores to the workers, and makes sums the same on every machine.
    with threadpool_limits(limits=1), plan.pools() as pools:
        yield pools


@contextmanager
def _opened(
    plan: Plan, destination: Destination | None, refit: Refit | None, searching: bool
) -> Iterator[_OpenRun]:
    """Starts a run or takes up a stored one. Its folder stays locked meanwhile."""
    if destination is None:
        yield _OpenRun(header=make_header(plan, None, {}, None, refit))
        return

    table_stem = plan.dataset.name.lstrip(".").partition(".")[0]
    folder = RunFolder(destination.folder or new_folder(table_stem or "run"))
    with folder.locked(_least_bytes(plan)):
        earlier, trials = _stored_run(plan, folder, destination, refit, searching)
        header = make_header(plan, destination.command, destination.options, earlier, refit)
        folder.begin(header)
        destination.say(f"Run folder: {folder.path}")
        yield _OpenRun(
            header=header,
            stored_trials=trials,
            folder=folder,
            tracker=destination.tracker,
            say=destination.say,
        )


def _least_bytes(plan: Plan) -> int:
    """A low guess at the disk space that the run needs."""
    trials = int(min(plan.settings.trial_limit, _COMPLETE_TRIALS))
    return _MODEL_BYTES + _BYTES_PER_SCORE * len(plan.folds.validation.y) * trials


def _stored_run(
    plan: Plan, folder: RunFolder, destination: Destination, refit: Refit | None, searching: bool
) -> tuple[Header | None, list[Trial]]:
    """The header and trials to continue from, if any. It refuses a folder that holds some other run."""
    if refit:
        folder.require_free_for(refit)
    continuing = folder.started and (destination.resume or refit is not None)
    if not continuing:
        folder.require_unused()
        return None, []

    earlier = folder.header()
    trials = folder.trials()
    if earlier.refit and searching and not refit:
        # If the refit was stopped, this raises the more useful error, which says how to complete it.
        folder.finished()
        raise InputError(
            f"{folder.path} holds a refit, which has no search to resume; search in a new --out."
        )
    require_same_run(plan, earlier, trials, folder=folder.path, reread=destination.reread)
    return earlier, trials


def _rescored(plan: Plan, pool: Pool, run: _OpenRun, budget: _TimeBudget) -> list[Trial]:
    """The stored trials, fit to compete with new ones. Redoing those of changed code costs no search time."""
    if not run.folder:
        return []
    n_stale = sum(trial.code != plan.code(trial.strategy) for trial in ranked(run.stored_trials))
    if n_stale:
        run.say(f"Scoring {n_stale:,} trials again, since other code computed them.")
    with budget.paused() if n_stale else nullcontext():
        return rescore(plan, pool, run.stored_trials, run.folder.replace)


def _searched(
    plan: Plan, pool: Pool, earlier: list[Trial], on_trial: OnTrial, budget: _TimeBudget
) -> tuple[list[Trial], Ending]:
    """All trials, and what ended the search."""
    search = Search(plan, pool, earlier, on_trial, budget.started)
    ending = search.run()
    trials = list(search.trials.values())
    if ending == "interrupted" and not ranked(trials):
        raise KeyboardInterrupt
    return trials, ending


def _concluded(plan: Plan, trials: list[Trial], pool: Pool, refit: Refit | None) -> Conclusion:
    if not refit:
        return conclude(plan, trials, pool)
    conclusion = conclude(plan, trials, pool, refit.weights, refit.cautious)
    return replace(conclusion, evidence=corrected(conclusion.evidence, refit))


def _finished(
    plan: Plan, run: _OpenRun, conclusion: Conclusion, ending: Ending, budget: _TimeBudget
) -> Finished:
    result = make_result(run.header, plan, conclusion, ending, budget.started, explain=bool(run.folder))
    has_threshold = len(conclusion.model.classes) == 2
    finished = Finished(conclusion.model, conclusion.evidence if has_threshold else None, result)
    return _with_earlier_choices(finished, run.folder)


def _with_earlier_choices(finished: Finished, folder: RunFolder | None) -> Finished:
    """Keeps the MLflow run and the saved threshold of the result that this one replaces or refits."""
    result = finished.result
    threshold_metric = result.refit.threshold_metric if result.refit else None
    if folder and folder.has_outcome:
        try:
            earlier = folder.finished()
            result = replace(result, mlflow=earlier.mlflow)
            threshold_metric = earlier.threshold_metric
        except InputError:
            # result.json is damaged or gone, but the evidence holds a copy of the threshold's metric.
            try:
                threshold_metric = folder.threshold_metric()
            except InputError:
                if finished.evidence:
                    result = replace(result, notes=[*result.notes, _THRESHOLD_LOST])
    finished = replace(finished, result=result)
    return finished.moved(threshold_metric) if threshold_metric else finished


def _logged(
    finished: Finished, folder: RunFolder, tracker: Tracker | None, seconds_left: float
) -> tuple[Finished, Logged]:
    """Waits for MLflow, and adds the IDs of its runs to the stored result."""
    if not tracker:
        return finished, Logged()
    timeout = max(_LEAST_TRACKING_SECONDS, seconds_left) if isfinite(seconds_left) else None
    logged = tracker.finish(timeout)
    if logged.ids:
        finished = replace(finished, result=replace(finished.result, mlflow=logged.ids))
        folder.write_result(finished.result)
    return finished, logged
