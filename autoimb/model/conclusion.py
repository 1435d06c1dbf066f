"""From a search's trials to its model and to what that model is worth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from autoimb.errors import RunError
from autoimb.folds.sample import REPEATS, Folds
from autoimb.model.fits import Fits
from autoimb.model.model import Model, pooled
from autoimb.search.fitting import FoldModel
from autoimb.search.plan import Plan
from autoimb.search.pool import Pool
from autoimb.search.schedule import Schedule
from autoimb.search.trial import Trial, current, first_run, ranked
from autoimb.selection.estimate import Bootstrap, Bounds, Estimate
from autoimb.selection.recipe import Recipe, select

_VOTERS = 1500
"""So many rows nearest the threshold, and as many of the rest, show how the folds' vote differs from them."""
_VOTES = 40
"""Draws of the folds that a row is put to."""


@dataclass(frozen=True)
class Conclusion:
    trials: list[Trial]
    """In number order."""
    best: Trial
    recipe: Recipe
    model: Model
    validated: list[FoldModel]
    """The best single strategy's models on the scored folds."""
    estimate: Estimate
    single_estimate: Estimate
    """Of the best single strategy; it differs from `estimate` in a blend."""
    unseen: dict[str, Estimate]
    """By identifier, for values that the table does not have."""
    bootstrap: Bootstrap
    gain: Bounds | None


def conclude(plan: Plan, trials: Sequence[Trial], pool: Pool) -> Conclusion:
    folds, objective, blend = plan.folds, plan.settings.objective, plan.settings.blend
    trials, rows, schema = sorted(trials, key=lambda t: t.number), folds.validation, plan.dataset.schema
    if not (best_first := current(ranked(trials))):
        cause = f"the first failed because {trials[0].error}" if trials else "continue with --resume"
        raise RunError(f"No trial succeeded; {cause}.")
    selection = select(best_first, rows, np.ones(len(rows.y)), objective, blend)
    recipe, single, best = selection.saved, selection.single, best_first[0]

    # The workers fit what is still missing while the bootstrap is drawn here.
    fits = Fits(plan, pool, trials, [*product(recipe.members, folds.saved), *product([best], folds.scored)])
    quick = first_run(best, trials)
    held_out = {
        column: [fits.submit(quick, fold, "scores") for fold in splits]
        for column, splits in Schedule(plan, len(pool.slots), trials).unseen(best).items()
    }
    bootstrap = Bootstrap(trials, rows, objective, plan.settings.seed, blend)
    alone, gain = bootstrap.estimate(single, False), bootstrap.gain()

    models, labels = (
        [[fits.model(t, fold) for t in recipe.members] for fold in folds.saved],
        plan.dataset.labels,
    )
    model = Model(schema, labels.classes, labels.texts, models, recipe.decision)
    estimate, unseen = bootstrap.estimate(recipe, True, _more_flagged(model, recipe, folds)), {}
    single = select([quick], rows, np.ones(len(rows.y)), objective, False).single
    for column, futures in held_out.items():
        results = [future.result() for future in futures]
        if not any(result.error for result in results):
            scores = np.concatenate([result.scores for result in results])
            there = replace(single, probabilities=single.decision.probabilities([scores]))
            name, others = schema.categorical[column], folds.unseen_validation(column)
            unseen[name] = bootstrap.unseen(there, others, single, estimate)
    validated = [fits.model(best, fold) for fold in folds.scored]
    for trial in trials:
        trial.models.clear()
        trial.features.clear()
    return Conclusion(trials, best, recipe, model, validated, estimate, alone, unseen, bootstrap, gain)


def _more_flagged(model: Model, recipe: Recipe, folds: Folds) -> float:
    """The share of rows that the folds' vote flags, less the share that a single fold flags.

    Where many rows are alike, a vote takes all of a block that only some folds flag, or none of it. Each row
    is put to the folds that trained on it, so that having seen the row does not pass for such a difference.
    """
    rows, threshold = folds.validation, model.decision.thresholds
    if len(threshold) > 1 or len(model.folds) == 1:
        return 0.0
    rank = np.argsort(np.argsort(recipe.probabilities[:, 0]))
    by_distance = np.argsort(np.abs(rank - np.sum(recipe.probabilities < threshold)))
    step = 1 + len(rank) // _VOTERS
    picked = np.r_[by_distance[:_VOTERS], by_distance[_VOTERS::step]]
    weight = rows.weight[picked] * np.where(np.arange(len(picked)) < _VOTERS, 1, step)
    found = model.by_fold(folds.rows[rows.rows[picked]])[..., 0]
    # An out-of-fold score comes from one fold model, or from as many as the folds were repeated.
    voters = REPEATS if folds.repeats and recipe.members[0].level else 1
    others = np.random.default_rng(0).integers(1, len(found), size=(voters, _VOTES, len(picked)))
    drawn = found[(rows.fold[picked] + others) % len(found), np.arange(len(picked))]
    singly = np.mean(pooled(drawn) >= threshold, axis=0)
    return float(weight @ ((pooled(found) >= threshold) - singly) / rows.weight.sum())
