"""Running given strategies, with no search."""

from collections.abc import Sequence

from autoimb.errors import InputError, RunError
from autoimb.fitting.strategy import Strategy
from autoimb.search.plan import Plan
from autoimb.search.running import RunningTrial
from autoimb.search.trial import OnTrial, Trial
from autoimb.workers.pool import Pool


def within_table(plan: Plan, strategy: Strategy) -> Strategy:
    """With a parameter moved as little as this table needs, such as a k above its number of positives."""
    if reasons := "; ".join(filter(None, map(plan.space.skipped.get, strategy.names))):
        raise InputError(
            f"{strategy.name} does not suit this table ({reasons}); search anew with `autoimb tune`."
        )
    return plan.space.narrowed(strategy)


def run_fixed(
    plan: Plan, pool: Pool, strategies: Sequence[Strategy], earlier: Sequence[Trial], on_trial: OnTrial
) -> list[Trial]:
    """A trial for each, numbered in order, on as many rows as it can take."""
    folds, running, trials = plan.folds, [], {trial.number: trial for trial in earlier}
    for number, strategy in enumerate(strategies):
        parts = plan.space.parts(strategy)
        levels = (n for n in range(folds.n_levels) if not any(p.too_slow(folds.size(n)) for p in parts))
        if number not in trials:
            level = max(levels, default=0)
            running.append(
                RunningTrial(plan, pool, number, strategy, None, level, 5 * plan.seconds_per_fit(level))
            )
    for each in running:
        while not (trial := each.advance()):
            pool.wait()
        if trial.error:
            raise RunError(f"The recipe could not be fitted to this table: {trial.error}.")
        on_trial(trials.setdefault(trial.number, trial))
    return list(trials.values())
