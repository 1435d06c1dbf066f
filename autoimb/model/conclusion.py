"""From a search's trials to its model and to what that model is worth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from autoimb.errors import RunError
from autoimb.folds.sample import REPEATS, Folds
from autoimb.model.fits import Fits
from autoimb.model.model import Model
from autoimb.model.profile import Profile
from autoimb.scoring.intervals import Bounds
from autoimb.search.fitting import FoldModel
from autoimb.search.plan import Plan
from autoimb.search.pool import Pool
from autoimb.search.schedule import Schedule
from autoimb.search.trial import Trial, current, first_run, ranked
from autoimb.selection.bootstrap import Bootstrap
from autoimb.selection.evidence import Evidence, Unseen, Votes
from autoimb.selection.recipe import Recipe, select

_VOTERS = 3000
"""So many rows show how the folds' vote differs from them."""


@dataclass(frozen=True)
class Conclusion:
    trials: list[Trial]
    """In number order."""
    best: Trial
    recipe: Recipe
    model: Model
    validated: list[FoldModel]
    """The best single strategy's models on the scored folds."""
    evidence: Evidence
    score_bounds: dict[int, list[float]]
    """By trial number."""
    gain: Bounds | None


def conclude(plan: Plan, trials: Sequence[Trial], pool: Pool, weights: Sequence[float] = ()) -> Conclusion:
    """With `weights`, one per trial, the blend is given and not chosen."""
    folds, objective, dataset = plan.folds, plan.settings.objective, plan.dataset
    trials, rows = sorted(trials, key=lambda t: t.number), folds.validation
    if not (best_first := current(ranked(trials))):
        cause = f"the first failed because {trials[0].error}" if trials else "continue with --resume"
        raise RunError(f"No trial succeeded; {cause}.")
    blend, whole = dict(zip(trials, weights, strict=False)) or plan.settings.blend, np.ones(len(rows.y))
    selection = select(best_first, rows, whole, objective, blend, folds.least_weight)
    recipe, best = selection.saved, selection.single.members[0]

    # The workers fit what is still missing first, and then help with the bootstrap.
    fits = Fits(plan, pool, trials, [*product(recipe.members, folds.saved), *product([best], folds.scored)])
    quick = first_run(best, trials)
    held_out = {
        column: [fits.submit(quick, fold, "scores") for fold in splits]
        for column, splits in Schedule(plan, len(pool.slots), trials).unseen(best).items()
    }
    bootstrap = Bootstrap(trials, rows, objective, plan.settings.seed, pool.mapped)
    evidence, gain = bootstrap.evidence(selection, blend, folds.least_weight)

    models, labels = [[fits.model(t, fold) for t in recipe.members] for fold in folds.saved], dataset.labels
    profile = Profile.of(dataset, folds.units)
    model, unseen = Model(dataset.schema, labels.classes, labels.texts, models, recipe.decision, profile), []
    for column, futures in held_out.items():
        results = [future.result() for future in futures]
        if not any(result.error for result in results):
            usual = bootstrap.choice(select([quick], rows, whole, objective, False).single)
            name, scores = dataset.schema.categorical[column], np.concatenate([r.scores for r in results])
            unseen.append(Unseen(name, usual, folds.unseen_validation(column), scores))
    evidence = replace(evidence, votes=_votes(model, recipe, folds), unseen=unseen)
    validated = [fits.model(best, fold) for fold in folds.scored]
    for trial in trials:
        trial.models.clear()
        trial.features.clear()
    return Conclusion(trials, best, recipe, model, validated, evidence, bootstrap.score_bounds, gain)


def _votes(model: Model, recipe: Recipe, folds: Folds) -> Votes | None:
    """The sample thins out toward the unlikely rows, so that it suits any threshold."""
    rows = folds.validation
    if len(model.classes) > 2 or len(model.folds) == 1:
        return None
    order = np.argsort(-recipe.probabilities[:, 0], kind="stable")
    ranks = np.unique(np.geomspace(1, len(order), _VOTERS).astype(int) - 1)
    ranks = ranks if len(order) > _VOTERS else np.arange(len(order))
    picked, shares = order[ranks], np.add.reduceat(rows.weight[order], ranks) / rows.weight.sum()
    repeats = REPEATS if folds.repeats and recipe.members[0].level else 1
    voters = folds.rows[rows.rows[picked]]
    return Votes(model.by_fold(voters)[..., 0], shares, rows.fold[picked], voters.amount, repeats)
