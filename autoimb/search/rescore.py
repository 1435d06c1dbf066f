"""Making an earlier search's trials fit to compete with new ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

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
    trials = {t.number: replace(t, stale=t.code != plan.code(t.strategy)) for t in earlier}

    def run(suspects: Sequence[Trial]) -> None:
        start = partial(RunningTrial, plan, pool)
        running = [
            start(t.number, t.strategy, None, t.stage, plan.seconds_again(t, t.stage)) for t in suspects
        ]
        for old, again in zip(suspects, running, strict=True):
            while not (new := again.advance()):
                pool.wait()
            if old.stale or new.error or not np.allclose(np.asarray(old.scores), np.asarray(new.scores)):
                trials[old.number] = replace(new, finished=old.finished)
                on_change(trials[old.number])
            else:
                trials[old.number].models.update(new.models)
                trials[old.number].features.update(new.features)

    # No hash sees a library or a file that a plugin uses. If one has changed, the winners show it.
    run(checked := Schedule(plan, len(pool.slots), trials.values()).finalists())
    numbers = {trial.number for trial in checked}
    if any(trials[trial.number] is not trial for trial in checked):
        trials |= {t.number: replace(t, stale=True) for t in earlier if t.number not in numbers}
    present = plan.registry.everything().keys()
    run([t for t in trials.values() if t.stale and t.state == "complete" and present >= {*t.strategy.names}])
    return list(trials.values())
