"""Making an earlier search's trials fit to compete with new ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from autoimb.search.plan import Plan
from autoimb.search.running import RunningTrial
from autoimb.search.schedule import Schedule
from autoimb.search.trial import OnTrial, Trial
from autoimb.workers.pool import Pool


def rescore(plan: Plan, pool: Pool, earlier: Sequence[Trial], on_change: OnTrial) -> list[Trial]:
    """The trials, with every complete one that other code computed scored again, if its plugin is here.

    Scoring the winner alone would not do: the estimate needs the rivals that it was picked from.
    """
    trials = {trial.number: _within_plan(plan, trial) for trial in earlier}

    def run_again(suspects: Sequence[Trial]) -> None:
        running = [_start_again(plan, pool, trial) for trial in suspects]
        for old, again in zip(suspects, running, strict=True):
            new = again.wait()
            if _confirms(new, old):
                old.models.update(new.models)
                old.features.update(new.features)
            else:
                trials[old.number] = replace(new, finished=old.finished)
                on_change(trials[old.number])

    # No hash sees a library or a file that a plugin uses. If one has changed, the finalists show it.
    finalists = Schedule(plan, len(pool.slots), trials.values()).finalists()
    run_again(finalists)
    if any(trials[trial.number] is not trial for trial in finalists):
        for number in trials.keys() - {trial.number for trial in finalists}:
            trials[number] = replace(trials[number], stale=True)

    installed = set(plan.registry.everything())
    stale = [trial for trial in trials.values() if trial.stale and trial.state == "complete"]
    run_again([trial for trial in stale if installed.issuperset(trial.strategy.names)])
    return list(trials.values())


def _within_plan(plan: Plan, trial: Trial) -> Trial:
    """Another release or policy may have had more stages."""
    stale = trial.code != plan.code(trial.strategy)
    return replace(trial, stale=stale, stage=min(trial.stage, plan.folds.last_stage))


def _start_again(plan: Plan, pool: Pool, trial: Trial) -> RunningTrial:
    seconds = plan.seconds_per_refit(trial.stage, trial.seconds)
    return RunningTrial(plan, pool, trial.number, trial.strategy, stage=trial.stage, seconds_per_fit=seconds)


def _confirms(new: Trial, old: Trial) -> bool:
    if old.stale or new.error:
        return False
    return np.allclose(np.asarray(old.scores), np.asarray(new.scores))
