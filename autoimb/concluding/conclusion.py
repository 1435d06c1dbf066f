"""From a search's trials to its model and to what that model is worth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from autoimb.concluding.fits import Fits
from autoimb.concluding.variants import VariantSearch
from autoimb.drift.profile import Profile
from autoimb.errors import RunError
from autoimb.fitting.fold_model import FoldModel
from autoimb.fitting.strategy import Strategy
from autoimb.folds.sample import REPEATS, Folds, Validation
from autoimb.model.cautious import Cautious
from autoimb.model.model import Model, fold_probabilities
from autoimb.scoring.intervals import Bounds
from autoimb.search.plan import Plan
from autoimb.search.schedule import Schedule
from autoimb.search.trial import Trial, current, ranked
from autoimb.selection.bootstrap import Bootstrap
from autoimb.selection.evidence import Evidence, Unseen, Votes
from autoimb.selection.newcomers import reconciled
from autoimb.selection.recipe import Recipe, select
from autoimb.workers.pool import Pool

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
    cautious: dict[str, list[Strategy]]
    """By column, what its cautious part is made of."""


def conclude(
    plan: Plan,
    trials: Sequence[Trial],
    pool: Pool,
    weights: Sequence[float] = (),
    all_rounders: Sequence[Strategy] = (),
) -> Conclusion:
    """A refit gives the `weights` of its blend, one per trial, and the strategies for the cautious parts."""
    folds, objective, dataset = plan.folds, plan.settings.objective, plan.dataset
    rows = folds.validation
    trials = sorted(trials, key=lambda t: t.number)
    if not (best_first := current(ranked(trials))):
        cause = f"the first failed because {trials[0].error}" if trials else "continue with --resume"
        raise RunError(f"No trial succeeded; {cause}.")
    blend = dict(zip(trials, weights, strict=False)) or plan.settings.blend
    selection = select(best_first, rows, np.ones(len(rows.y)), objective, blend, folds.least_weight)
    recipe = selection.saved
    best = selection.single.members[0]

    # The workers fit what is still missing first, and then help with the bootstrap.
    fits = Fits(plan, pool, trials, [*product(recipe.members, folds.saved), *product([best], folds.scored)])
    schedule = Schedule(plan, len(pool.slots), trials)
    strategies = all_rounders or [trial.strategy for trial in schedule.all_rounders(best)]
    start = partial(VariantSearch, plan, pool, strategies=strategies, best=best)
    held_out = {column: start(variant) for column, variant in schedule.unseen(best).items()}
    honest = folds.honest and start(folds.honest)
    bootstrap = Bootstrap(trials, rows, objective, plan.settings.seed, pool.mapped)
    evidence, gain = bootstrap.evidence(selection, blend, folds.least_weight)

    parts, unseen, made_of = [], [], {}
    for column in dataset.entities:
        name = dataset.schema.described[column]
        if column in held_out and (found := held_out[column].conclude()):
            own, own_evidence, own_fits = found
            models = [[own_fits.model(t, fold) for t in own.members] for fold in folds.unseen[column].saved]
            parts.append(Cautious.of(name, dataset.rows[folds.learnt(folds.top_level)], models, own.decision))
            unseen.append(
                Unseen(name, replace(own_evidence, votes=_votes(models, own, own_evidence.rows, folds)))
            )
            made_of[name] = [trial.strategy for trial in own.members]
        elif (new := folds.newcomers(column)) is not None and (among_new := evidence.of_rows(new)):
            unseen.append(Unseen(name, among_new))

    models = [[fits.model(trial, fold) for trial in recipe.members] for fold in folds.saved]
    without = honest.conclude() if honest else None
    evidence = replace(
        evidence,
        votes=_votes(models, recipe, rows, folds),
        unseen=unseen,
        honest=without[1] if without else None,
    )
    evidence = reconciled(evidence, objective)
    model = Model(
        schema=dataset.schema,
        classes=dataset.labels.classes,
        labels=dataset.labels.texts,
        folds=models,
        decision=evidence.saved[0].decision,
        profile=Profile.of(dataset, folds.relation),
        cautious=parts,
    )
    validated = [fits.model(best, fold) for fold in folds.scored]
    for trial in trials:
        trial.models.clear()
        trial.features.clear()
    return Conclusion(
        trials=trials,
        best=best,
        recipe=recipe,
        model=model,
        validated=validated,
        evidence=evidence,
        score_bounds=bootstrap.score_bounds,
        gain=gain,
        cautious=made_of,
    )


def _votes(models: list[list[FoldModel]], recipe: Recipe, rows: Validation, folds: Folds) -> Votes | None:
    """The sample thins out toward the unlikely rows, so that it suits any threshold."""
    if folds.y.max() > 1 or len(models) == 1:
        return None
    order = np.argsort(-recipe.probabilities[:, 0], kind="stable")
    ranks = np.unique(np.geomspace(1, len(order), _VOTERS).astype(int) - 1)
    ranks = ranks if len(order) > _VOTERS else np.arange(len(order))
    picked = order[ranks]
    voters = folds.rows[rows.rows[picked]]
    return Votes(
        probabilities=fold_probabilities(models, recipe.decision, voters)[..., 0],
        shares=np.add.reduceat(rows.weight[order], ranks) / rows.weight.sum(),
        fold=rows.fold[picked] - rows.fold[0],
        amount=voters.amount,
        repeats=REPEATS if folds.repeats and recipe.members[0].stage else 1,
    )
