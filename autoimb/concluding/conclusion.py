"""From a search's trials to its model and to what that model is worth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from autoimb.concluding.constraint_cost import ConstraintCost
from autoimb.concluding.fits import Fits
from autoimb.concluding.variants import VariantSearch
from autoimb.drift.profile import Profile
from autoimb.errors import RunError
from autoimb.fitting.fold_model import FoldModel
from autoimb.fitting.strategy import Strategy
from autoimb.folds.folds import Folds, Variant
from autoimb.folds.validation import Validation
from autoimb.model.as_card import ready_for_card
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

_VOTED_ROWS = 3000
"""Enough rows to show how the mean of the folds' models differs from a single fold's."""


@dataclass(frozen=True, kw_only=True)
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
    without_history: list[Strategy]
    """Likewise for the part that does without history."""
    constraint_cost: dict[str, Bounds]
    """By measure, how much higher it would be without the constraints."""


@dataclass
class _ForNewEntities:
    """What serves the rows of entities that the table did not have, and how well."""

    parts: list[Cautious] = field(default_factory=list)
    strategies: dict[str, list[Strategy]] = field(default_factory=dict)
    unseen: list[Unseen] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _Variants:
    by_entity: dict[int, VariantSearch]
    """By column, those that hold out its entities."""
    honest: VariantSearch | None
    without_history: VariantSearch | None


def conclude(
    plan: Plan,
    trials: Sequence[Trial],
    pool: Pool,
    weights: Sequence[float] = (),
    all_rounders: Sequence[Strategy] = (),
) -> Conclusion:
    """A refit gives the `weights` of its blend, one per trial, and the strategies for the cautious parts."""
    folds = plan.folds
    rows = folds.validation
    objective = plan.settings.objective
    policy = plan.policy.selection
    trials = sorted(trials, key=lambda trial: trial.number)
    blend = dict(zip(trials, weights, strict=False)) or plan.settings.blend
    selection = select(_best_first(trials), rows, np.ones(len(rows.y)), objective, blend, policy)
    recipe = selection.saved
    best = selection.single.members[0]

    # The workers fit what is still missing first, and then help with the bootstrap.
    fits = Fits(plan, pool, trials, [*product(recipe.members, folds.saved), *product([best], folds.scored)])
    variants = _start_variants(plan, pool, trials, best, all_rounders)
    cost = ConstraintCost(plan, pool, Schedule(plan, len(pool.slots), trials).to_free())
    bootstrap = Bootstrap(trials, rows, objective, plan.settings.seed, pool.mapped, policy)
    evidence, gain = bootstrap.evidence(selection, blend)

    for_new = _for_new_entities(plan, variants.by_entity, evidence)
    models = fits.models(recipe.members, folds.saved)
    evidence = replace(evidence, votes=_votes(models, recipe, rows, folds), unseen=for_new.unseen)
    if variants.honest and (without_giveaways := variants.honest.conclude()):
        evidence = replace(evidence, honest=without_giveaways.evidence)
    cautious = for_new.parts
    for_holes = variants.without_history.conclude() if variants.without_history else None
    if for_holes:
        evidence = replace(evidence, without_history=for_holes.evidence)
        # It comes first, since the parts for new entities use history too.
        cautious = [Cautious.for_holes(for_holes.models, for_holes.recipe.decision), *cautious]
    evidence = reconciled(evidence, objective, policy)

    dataset = plan.dataset
    evidence = replace(evidence, audited=[each.membership(dataset.y)[rows.rows] for each in dataset.audited])
    model = Model(
        schema=dataset.schema,
        classes=dataset.labels.classes,
        labels=dataset.labels.texts,
        folds=models,
        decision=evidence.saved[0].decision,
        profile=Profile.of(dataset, folds.relation),
        cautious=cautious,
        history=plan.history,
    )
    validated = [fits.model(best, fold) for fold in folds.scored]
    for trial in trials:
        trial.models.clear()
        trial.features.clear()
    return Conclusion(
        trials=trials,
        best=best,
        recipe=recipe,
        model=ready_for_card(model, dataset),
        validated=validated,
        evidence=evidence,
        score_bounds=bootstrap.score_bounds,
        gain=gain,
        cautious=for_new.strategies,
        without_history=[trial.strategy for trial in for_holes.recipe.members] if for_holes else [],
        constraint_cost=cost.measured(evidence.counts),
    )


def _best_first(trials: Sequence[Trial]) -> list[Trial]:
    if best_first := current(ranked(trials)):
        return best_first
    cause = f"the first failed because {trials[0].error}" if trials else "continue with --resume"
    raise RunError(f"No trial succeeded; {cause}.")


def _start_variants(
    plan: Plan, pool: Pool, trials: Sequence[Trial], best: Trial, strategies: Sequence[Strategy]
) -> _Variants:
    schedule = Schedule(plan, len(pool.slots), trials)
    if not strategies:
        strategies = [trial.strategy for trial in schedule.all_rounders(best)]
    # The winner's time is a guide to what a fit may take.
    seconds = plan.seconds_per_refit(0, best.seconds)

    def search(variant: Variant) -> VariantSearch:
        return VariantSearch(plan, pool, variant, strategies, seconds)

    folds = plan.folds
    return _Variants(
        by_entity={column: search(variant) for column, variant in schedule.unseen(best).items()},
        honest=search(folds.honest) if folds.honest else None,
        without_history=search(folds.without_history) if folds.without_history else None,
    )


def _for_new_entities(plan: Plan, searches: Mapping[int, VariantSearch], usual: Evidence) -> _ForNewEntities:
    """An entity with a variant gets a cautious part. For another, the usual folds may have met new values."""
    folds = plan.folds
    found = _ForNewEntities()
    for column in plan.dataset.entities:
        name = plan.dataset.schema.described[column]
        if column in searches and (own := searches[column].conclude()):
            known = plan.dataset.rows[folds.saved_training_rows(folds.last_stage)]
            votes = _votes(own.models, own.recipe, own.evidence.rows, folds)
            found.parts.append(Cautious.of(name, known, own.models, own.recipe.decision))
            found.strategies[name] = [trial.strategy for trial in own.recipe.members]
            found.unseen.append(Unseen(name, replace(own.evidence, votes=votes)))
            continue
        newcomers = folds.newcomers(column, plan.policy.splits)
        if newcomers is not None and (among_newcomers := usual.of_rows(newcomers)):
            found.unseen.append(Unseen(name, among_newcomers))
    return found


def _votes(models: list[list[FoldModel]], recipe: Recipe, rows: Validation, folds: Folds) -> Votes | None:
    """What every fold's model says of a sample of the rows. None unless several vote on two classes."""
    if folds.y.max() > 1 or len(models) == 1:
        return None
    order = np.argsort(-recipe.probabilities[:, 0], kind="stable")
    ranks = np.arange(len(order))
    if len(order) > _VOTED_ROWS:
        # The sample thins out toward the unlikely rows, so that it suits any threshold.
        ranks = np.unique(np.geomspace(1, len(order), _VOTED_ROWS).astype(int) - 1)
    picked = order[ranks]
    sample = folds.rows[rows.rows[picked]]
    return Votes(
        probabilities=fold_probabilities(models, recipe.decision, sample)[..., 0],
        shares=np.add.reduceat(rows.weight[order], ranks) / rows.weight.sum(),
        fold=rows.fold[picked] - rows.fold[0],
        amount=sample.amount,
        repeats=folds.repeats(recipe.members[0].stage),
    )
