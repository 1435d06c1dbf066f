"""What a search has learnt about the methods and their parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from autoimb.runs.records import Entry, Findings, GoodRange
from autoimb.search.plan import Plan
from autoimb.search.survey import Survey, candidates_by_key, key_of
from autoimb.search.sweeps import Sweep
from autoimb.search.trial import Trial, dropped


class Learnt(NamedTuple):
    leaderboard: list[Entry]
    findings: Findings


def learnt(plan: Plan, trials: Sequence[Trial]) -> Learnt | None:
    """None if the search ended before the methods' turns."""
    candidates = candidates_by_key(trials)
    space = plan.space.without(dropped(trials))
    survey = Survey(plan, candidates)
    for proposals in survey.rounds():
        if not all(key_of(each) in candidates for each in proposals if space.allows(each.strategy)):
            break
    ranking = survey.ranking()
    untried = [
        name for name, turn in survey.turns.items() if name in space.methods and not survey.has_run(turn)
    ]
    # The best trial of each method says more than the turns of a few.
    if len(ranking) <= len(untried):
        return None

    field = plan.level_field
    whole_sweeps = [
        (sweep, survey.scored(sweep, values))
        for sweep, values in survey.swept
        if all(survey.has_run(sweep.at(value)) for value in sweep.grid(plan.policy.survey.grid))
    ]
    findings = Findings(
        classifier=survey.leader.classifier if survey.leader else None,
        train_rows=ranking[0].train_rows,
        rows=len(field.rows.y),
        rare_rows=int(np.bincount(field.rows.y).min()),
        behind=[trial.strategy.method for trial in ranking if not field.matches(trial, ranking[0])],
        untried=untried,
        ranges=[_range(plan, sweep, scored) for sweep, scored in whole_sweeps if len(scored) > 1],
    )
    return Learnt([_entry(plan, trial, ranking[0]) for trial in ranking], findings)


def _entry(plan: Plan, trial: Trial, best: Trial) -> Entry:
    field = plan.level_field
    score = field.value(trial)
    tolerance = field.tolerance(trial, best)
    return Entry(
        **vars(trial.strategy),
        trial=trial.number,
        score=score,
        low=score - tolerance,
        high=score + tolerance,
        metrics=plan.settings.objective.measures(field.scores(trial), *field.rows.cases()),
        resamples=trial.resamples,
    )


def _range(plan: Plan, sweep: Sweep, scored: dict[float | str, Trial]) -> GoodRange:
    tried = sorted(scored, key=lambda value: (isinstance(value, str), value))
    return GoodRange(
        method=sweep.start.method,
        parameter=sweep.name,
        **sweep.good_values(scored, plan.level_field)._asdict(),
        tried=tried,
        scores=[plan.level_field.value(scored[value]) for value in tried],
    )
