"""From a search's trials to its model and to what that model is worth."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from autoimb.errors import RunError
from autoimb.folds.sample import Folds
from autoimb.model.model import Model, pooled
from autoimb.search.evaluator import Task
from autoimb.search.fitting import FoldModel
from autoimb.search.plan import Plan
from autoimb.search.pool import Pool
from autoimb.search.trial import Trial, ranked
from autoimb.selection.estimate import Bootstrap, Bounds, Estimate
from autoimb.selection.recipe import Recipe, select

_VOTERS = 1500
"""So many rows nearest the threshold, and as many of the rest, show how the folds' vote differs from them."""


@dataclass(frozen=True)
class Conclusion:
    trials: list[Trial]
    """In number order."""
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
    if not (best_first := ranked(trials)):
        cause = f"the first failed because {trials[0].error}" if trials else "continue with --resume"
        raise RunError(f"No trial succeeded; {cause}.")
    recipe, single = (select(best_first, rows, np.ones(len(rows.y)), objective, b) for b in (blend, False))

    # The same seeds give the same models again. The workers fit them while the bootstrap is drawn here.
    tasks = {}
    for t, fold in product(recipe.members, range(len(folds.splits))):
        keep = fold < folds.saved.stop
        tasks[t, fold] = Task(t.number, fold, t.strategy, t.level, plan.seconds_again(t), keep)
    futures = {key: pool.submit(task) for key, task in tasks.items()}
    bootstrap = Bootstrap(trials, rows, objective, plan.settings.seed)
    alone, gain = bootstrap.estimate(single, False), bootstrap.gain()
    fits = {key: future.result() for key, future in futures.items()}
    # A search should not be lost to a busy moment.
    for key in (key for key, task in tasks.items() if task.keep and fits[key].error):
        fits[key] = pool.submit(tasks[key]).result()
        if fits[key].error:
            raise RunError(f"The winner failed when fitted again: {fits[key].error}; its trials are kept.")

    models = [[pickle.loads(fits[t, fold].model) for t in recipe.members] for fold in range(folds.saved.stop)]
    if not any(member.encoder.matrix == "sparse" for member in models[0]):
        schema = replace(schema, texts=[])
    labels = plan.dataset.labels
    model = Model(schema, labels.classes, labels.texts, models[folds.saved.start :], recipe.decision)
    estimate, unseen = bootstrap.estimate(recipe, blend, _more_flagged(model, recipe, folds)), {}
    for column, splits in folds.unseen.items():
        if not any(fits[t, fold].error for t in recipe.members for fold in splits):
            scores = [np.concatenate([fits[t, fold].scores for fold in splits]) for t in recipe.members]
            there = replace(recipe, probabilities=recipe.decision.probabilities(scores))
            name, others = schema.categorical[column], folds.unseen_validation(column)
            unseen[name] = bootstrap.unseen(there, others, recipe, estimate)
    validated = [models[fold][0] for fold in folds.scored]
    return Conclusion(trials, recipe, model, validated, estimate, alone, unseen, bootstrap, gain)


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
    singly = np.mean(found >= threshold, axis=0, where=np.arange(len(found))[:, None] != rows.fold[picked])
    return float(weight @ ((pooled(found) >= threshold) - singly) / rows.weight.sum())
