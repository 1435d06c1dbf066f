"""Making the records of run.json and result.json."""

import time
import uuid
from collections import Counter
from dataclasses import asdict, replace

import numpy as np

from autoimb.concluding.conclusion import Conclusion
from autoimb.features.uses import column_uses
from autoimb.folds.sample import REPEATS
from autoimb.plugin.space import Choice, Int
from autoimb.results import diagnostics
from autoimb.results.effects import effects
from autoimb.results.operating import estimated
from autoimb.results.validation import scheme_of
from autoimb.runs import records
from autoimb.runs.records import Data, Entry, Header, Options, Refit, Result
from autoimb.schema.dataset import Dataset
from autoimb.search.plan import Plan
from autoimb.search.space import BASELINE
from autoimb.search.trial import Trial, current, dropped, leaders, never_worked, ranked

_EFFECTS = 6
_FEW = 30
"""Under this many rows of a class, the summary explains the width of the intervals."""


def describe(dataset: Dataset) -> Data:
    labels = dataset.labels
    given = labels.classes if dataset.schema.target is None else labels.texts
    classes: list[records.Label] = [c if isinstance(c, str | int | float) else str(c) for c in given]
    return Data(
        name=dataset.name,
        digest=dataset.digest,
        rows=len(dataset.y),
        target=dataset.target,
        positive=classes[1] if len(classes) == 2 else None,
        classes=classes,
        class_counts=dataset.class_counts,
        numeric=dataset.numeric,
        categorical=dataset.schema.categorical,
        text=dataset.schema.texts,
        # As plain strings, they no longer carry the cells that the terminal quotes.
        dropped={name: str(reason) for name, reason in dataset.dropped.items()},
        left_out=dataset.left_out,
        group=dataset.group,
        groups=dataset.group_columns,
        order_by=dataset.order_by,
        notes=[str(note) for note in dataset.notes],
        labels=labels.members,
        measures=[dataset.schema.numeric[i] for i in dataset.measures],
        weight=dataset.weight,
        miss_cost=dataset.schema.amount,
    )


def make_header(
    plan: Plan, command: str | None, options: Options, earlier: Header | None, refit: Refit | None
) -> Header:
    charted = {
        name: records.Charted(name, parameter.label, parameter.log, isinstance(parameter, Int))
        for method in plan.registry.methods.values()
        for name, parameter in method.space.items()
        if not isinstance(parameter, Choice) and parameter.label
    }

    def origin(block: str) -> records.Provider:
        found = plan.registry.blocks[block].origin
        return {"provider": found.provider, "version": found.version}

    searched = {**plan.space.methods, **plan.space.classifiers}.values()
    return Header(
        format=records.FORMAT,
        id=earlier.id if earlier else uuid.uuid4().hex,
        started=earlier.started if earlier else time.time(),
        command=earlier.command if earlier and earlier.refit else command,
        options=options,
        data=describe(plan.dataset),
        settings=asdict(plan.settings),
        versions=plan.versions,
        providers=(earlier.providers if earlier else {})
        | {method.name: {"provider": method.provider, "version": method.version} for method in searched},
        blocks={block.name: origin(block.name) for block in plan.featurizer.blocks},
        charted=list(charted.values()),
        refit=earlier.refit if earlier else refit,
    )


def make_result(
    header: Header, plan: Plan, found: Conclusion, interrupted: bool, started: float, explain: bool
) -> Result:
    """`explain` adds what the report says of the columns."""
    trials, best, model = found.trials, found.best, found.model

    def entry(trial: Trial) -> Entry:
        low, high = found.score_bounds.get(trial.number, (None, None))
        figures = {name: getattr(trial, name) for name in ("score", "metrics", "resamples")}
        return Entry(**vars(trial.strategy), trial=trial.number, low=low, high=high, **figures)

    ranking = current(ranked(trials))
    baseline = (t for t in sorted(ranking, key=lambda t: t.number) if tuple(t.strategy.names) == BASELINE)
    members, importance = (
        list(map(entry, found.recipe.members)),
        diagnostics.importance(found.validated, plan) if explain else [],
    )
    leading = [
        each.column for each in importance[:_EFFECTS] if each.drop > max(0.0005, importance[0].drop / 25)
    ]
    failures = Counter((t.strategy.method, t.error) for t in trials if t.error)
    # A count of trials repeats on any machine, where a time limit does not.
    count = "" if header.refit else f" --trials {trials[-1].number + 1}"
    bare = Result(
        **vars(replace(header, command=header.command and header.command + count)),
        metric=records.Objective.record(plan.settings.objective.metric),
        threshold_metric=None,
        best=records.Best(**vars(best.strategy), trial=best.number, threshold=None),
        blend=records.Blend(members, model.decision.weights.tolist(), {}) if len(members) > 1 else None,
        uses=column_uses(model.schema, [fold[0].features for fold in model.folds]),
        beats_chance=False,
        estimate={},
        recalls={},
        unseen={},
        cautious=found.cautious,
        giveaways=[
            (model.schema.described + model.schema.texts)[column] for column in plan.dataset.giveaways
        ],
        without_giveaways={},
        validation=scheme_of(plan.dataset, plan.folds, list(found.cautious)),
        resampling_gain=records.Interval(*found.gain) if found.gain else None,
        leaderboard=[entry(trial) for trial in leaders(ranking, lambda trial: trial.strategy.method)],
        baseline=next(map(entry, baseline), None),
        without_resampling=next((entry(trial) for trial in ranking if not trial.resamples), None),
        trials={state: sum(t.state == state for t in trials) for state in ("complete", "pruned", "failed")},
        failures=[records.Failure(*cause, count) for cause, count in failures.most_common(10)],
        skipped=plan.space.without(never_worked(trials) | dropped(trials)).skipped,
        folds=len(plan.folds.scored),
        sampled=plan.folds.n_levels > 1,
        notes=[*plan.folds.notes, *_levels(plan, found), *_few(plan)],
        interrupted=interrupted,
        diagnostics=records.Diagnostics([], [], importance, effects(leading, found, plan) if leading else []),
        seconds=0.0,
        mlflow=None,
    )
    return replace(estimated(bare, found.evidence), seconds=time.monotonic() - started)


def _levels(plan: Plan, found: Conclusion) -> list[str]:
    folds, again = plan.folds, sum(trial.stage > 0 for trial in found.trials)
    if folds.n_levels == 1:
        return [f"The {again} finalists were scored again on {REPEATS} repeats of the folds."] * (again > 1)
    sizes = [len(folds.learnt(trial.stage)) for trial in found.recipe.members]
    most = len(folds.learnt(folds.top_level))
    if min(sizes) == most:
        return [f"The saved model learnt from all {most:,} rows."]
    rows = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
    return [f"The saved strategies learnt from {rows} of {most:,} rows; a larger budget would allow more."]


def _few(plan: Plan) -> list[str]:
    counts = np.bincount(plan.folds.validation.y)
    label = plan.dataset.labels.texts[counts.argmin()]
    return [f"The intervals are wide, as only {counts.min()} rows of {label!r} were validated."] * bool(
        counts.min() < _FEW
    )
