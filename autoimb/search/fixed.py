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
    skipped = plan.space.skipped
    if reasons := "; ".join(skipped[name] for name in strategy.names if name in skipped):
        raise InputError(
            f"{strategy.name} does not suit this table ({reasons}); search anew with `autoimb tune`."
        )
    return plan.space.narrowed(strategy)


def run_fixed(
    plan: Plan, pool: Pool, strategies: Sequence[Strategy], earlier: Sequence[Trial], on_trial: OnTrial
) -> list[Trial]:
    """A trial for each, numbered in order, on as many rows as it can take."""
    trials = {trial.number: trial for trial in earlier}
    running = []
    for number, strategy in enumerate(strategies):
        if number not in trials:
            stage = _stage_with_most_rows(plan, strategy)
            seconds = plan.seconds_per_refit(stage)
            running.append(RunningTrial(plan, pool, number, strategy, stage=stage, seconds_per_fit=seconds))
    for each in running:
        trial = each.wait()
        if trial.error:
            raise RunError(f"The recipe could not be fitted to this table: {trial.error}.")
        trials[trial.number] = trial
        on_trial(trial)
    return list(trials.values())


def _stage_with_most_rows(plan: Plan, strategy: Strategy) -> int:
    """Of stages with the same rows it is the first, since repeated folds only help to choose."""
    possible = [stage for stage in range(len(plan.stages)) if not plan.too_slow(strategy, stage)]
    return max(possible, key=lambda stage: plan.stages[stage].n_rows, default=0)
