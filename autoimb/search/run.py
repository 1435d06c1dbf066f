"""A whole search, from a dataset to a model and its estimate."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from autoimb.data.dataset import Dataset
from autoimb.errors import InputError, RunError
from autoimb.model.model import Model
from autoimb.plugin.kinds import Method
from autoimb.plugin.registry import Registry
from autoimb.search import diagnostics
from autoimb.search.choice import choose
from autoimb.search.estimate import Bootstrap, Estimate, Interval
from autoimb.search.evaluate import Problem
from autoimb.search.loop import Search
from autoimb.search.pool import Pool
from autoimb.search.refit import Refit
from autoimb.search.sample import Sample, make_sample
from autoimb.search.settings import Settings
from autoimb.search.space import SearchSpace, make_space
from autoimb.search.trial import Trial, dropped, ranked


@dataclass(frozen=True)
class Plan:
    """A search that is known to be possible."""

    dataset: Dataset
    settings: Settings
    registry: Registry
    sample: Sample
    space: SearchSpace

    @property
    def problem(self) -> Problem:
        s, registry = self.sample, self.registry
        methods: dict[str, Method] = dict(registry.methods)
        return Problem(
            s.features, s.y, s.n_classes, s.train, s.valid, methods, registry.classifiers, self.settings.seed
        )


@dataclass(frozen=True)
class Conclusion:
    trials: list[Trial]
    """In number order."""
    members: list[Trial]
    """What the model is made of, the best single trial first."""
    model: Model
    estimate: Estimate
    single_estimate: Estimate
    """Of the best single strategy; it differs from `estimate` in a blend."""
    gain: Interval | None
    skipped: dict[str, str]
    curves: list[dict[str, Any]]
    importance: list[dict[str, Any]]
    score_intervals: dict[int, Interval]
    """By trial number: `low` and `high` of the search score over the bootstrap draws."""


def make_plan(dataset: Dataset, settings: Settings, registry: Registry) -> Plan:
    if settings.objective.metric.binary_only and len(dataset.classes) > 2:
        raise InputError(
            f"The metric {settings.metric} needs two classes and there are {len(dataset.classes)}; "
            "name the rare ones with --positive."
        )
    sample = make_sample(dataset, settings)
    return Plan(
        dataset, settings, registry, sample, make_space(registry, settings, sample.facts, sample.rows(0))
    )


def search(
    plan: Plan, pool: Pool, earlier: Sequence[Trial], on_trial: Callable[[Trial], None], started: float
) -> tuple[list[Trial], bool]:
    """All the trials, and whether Ctrl-C ended the search."""
    with _ctrl_c_as_event() as stop:
        running = Search(plan.space, plan.sample, plan.settings, pool, earlier, on_trial, stop, started)
        running.run()
    return list(running.trials.values()), stop.is_set()


def conclude(plan: Plan, trials: Sequence[Trial], pool: Pool, *, explain: bool) -> Conclusion:
    """Choose, refit and estimate. `explain` adds the column importances."""
    sample, settings, dataset = plan.sample, plan.settings, plan.dataset
    trials = sorted(trials, key=lambda trial: trial.number)
    members = choose(ranked(trials), settings.blend)
    if not members:
        cause = f"the first failed because {trials[0].error}" if trials else "continue with --resume"
        raise RunError(f"No trial succeeded; {cause}.")
    refit = Refit(members, sample, settings, pool)
    bootstrap = Bootstrap(trials, sample.validation, settings.objective, settings.seed)
    single, gain = bootstrap.estimate(), bootstrap.gain()
    estimate = bootstrap.estimate(blend=True) if settings.blend else single
    refit.wait()

    rows, scores = sample.validation, [refit.scores(trial) for trial in members]
    decision = settings.objective.decide(scores, rows.y, rows.weight)
    parts = [refit.parts(trial, sample.final_folds) for trial in members]
    model = Model(list(dataset.classes), dataset.schema, parts, decision)
    curves = diagnostics.curves(decision, decision.chances(scores), rows, model.classes)
    importance = []
    if explain:
        validated = refit.parts(members[0], range(sample.n_folds))
        importance = diagnostics.importance(validated, sample, dataset.schema, settings.seed)
    skipped = plan.space.without(_never_worked(trials) | dropped(trials)).skipped
    return Conclusion(
        trials, members, model, estimate, single, gain, skipped, curves, importance, bootstrap.score_intervals
    )


def _never_worked(trials: Sequence[Trial]) -> dict[str, str]:
    """Optuna learns to avoid a failing method, often before it has failed enough to be dropped."""
    worked = {trial.strategy.method for trial in trials if not trial.error}
    failed = (trial for trial in trials if trial.strategy.method not in worked)
    return {trial.strategy.method: f"all its trials failed: {trial.error}" for trial in failed}


@contextmanager
def _ctrl_c_as_event() -> Iterator[threading.Event]:
    """The search then stops between two trials, never halfway through storing one."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return
    previous = signal.signal(signal.SIGINT, lambda *_: pressed.set())
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
