"""Making the records of run.json and result.json."""

import time
import uuid
from collections import Counter
from dataclasses import asdict, replace
from typing import get_args

import numpy as np

from autoimb.concluding.conclusion import Conclusion
from autoimb.features.uses import column_uses
from autoimb.folds.folds import Folds
from autoimb.model.as_card import card_of
from autoimb.model.card import Card
from autoimb.model.model import Model
from autoimb.plugin.kinds import Method
from autoimb.plugin.registry import Origin, Registry
from autoimb.plugin.space import Int
from autoimb.results import diagnostics
from autoimb.results.effects import effects
from autoimb.results.findings import learnt
from autoimb.results.operating import estimated
from autoimb.results.validation import scheme_of
from autoimb.runs import records
from autoimb.runs.diagnostics import Diagnostics, Label
from autoimb.runs.records import Data, Entry, Header, Options, Refit, Result
from autoimb.schema.constraints import with_direction
from autoimb.schema.dataset import Dataset
from autoimb.search.loop import Ending
from autoimb.search.plan import Plan
from autoimb.search.space import BASELINE
from autoimb.search.trial import State, Trial, current, dropped, leaders, never_worked, ranked

_MAX_FAILURES = 10
_MAX_EFFECTS = 6
_MIN_IMPORTANCE = 0.0005
_MIN_SHARE_OF_LEADER = 1 / 25
"""A column's effect is drawn only with this share of the leading column's importance."""
_FEW_VALIDATED_ROWS = 30
"""Under this many rows of a class, the summary explains the width of the intervals."""


def describe(dataset: Dataset) -> Data:
    labels = dataset.labels
    given = labels.classes if dataset.schema.target is None else labels.texts
    classes: list[Label] = [c if isinstance(c, str | int | float) else str(c) for c in given]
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
        increasing=with_direction(dataset.constraints, 1),
        decreasing=with_direction(dataset.constraints, -1),
        joins=[join.record for join in dataset.schema.joins],
    )


def make_header(
    plan: Plan, command: str | None, options: Options, earlier: Header | None, refit: Refit | None
) -> Header:
    """A run that goes on keeps the identity of its `earlier` header."""
    searched = {**plan.space.methods, **plan.space.classifiers}
    blocks = {block.name: plan.registry.blocks[block.name].origin for block in plan.featurizer.blocks}
    header = Header(
        format=records.FORMAT,
        id=uuid.uuid4().hex,
        started=time.time(),
        command=command,
        options=options,
        data=describe(plan.dataset),
        settings=asdict(plan.settings),
        versions=plan.versions,
        providers={method.name: _provider(method) for method in searched.values()},
        blocks={name: _provider(origin) for name, origin in blocks.items()},
        charted=_charted(plan.registry),
        refit=refit,
    )
    if earlier is None:
        return header
    return replace(
        header,
        id=earlier.id,
        started=earlier.started,
        command=earlier.command if earlier.refit else command,
        providers=earlier.providers | header.providers,
        refit=earlier.refit,
    )


def make_result(
    header: Header, plan: Plan, found: Conclusion, ending: Ending, started: float, explain: bool
) -> Result:
    """`explain` adds what the report says of the columns."""
    trials = found.trials
    model = found.model
    if header.command and not header.refit:
        # A count of trials repeats on any machine, where a time limit does not.
        header = replace(header, command=f"{header.command} --trials {trials[-1].number + 1}")

    ranking = current(ranked(trials))
    best_by_method = leaders(ranking, lambda trial: trial.strategy.method)
    compared = None if header.refit else learnt(plan, trials)
    baselines = [trial for trial in ranking if trial.strategy.names == BASELINE.names]
    baseline = min(baselines, key=lambda trial: trial.number, default=None)
    not_resampling = [trial for trial in ranking if not trial.resamples]
    states = Counter(trial.state for trial in trials)
    columns = model.schema.names.all
    card = card_of(model)

    # `estimated` fills in the fields that are left empty here.
    bare = Result(
        **vars(header),
        metric=records.MetricRecord.record(plan.settings.objective.metric),
        threshold_metric=None,
        best=records.Best(**vars(found.best.strategy), trial=found.best.number, threshold=None),
        blend=_blend(found),
        uses=_uses(plan, model, card),
        beats_chance=False,
        estimate={},
        recalls={},
        unseen={},
        cautious=found.cautious,
        giveaways=[columns[column] for column in plan.dataset.giveaways],
        without_giveaways={},
        validation=scheme_of(plan.dataset, plan.folds, list(found.cautious)),
        history=_history(plan, found),
        resampling_gain=records.Interval(*found.gain) if found.gain else None,
        constraint_cost={name: records.Interval(*cost) for name, cost in found.constraint_cost.items()},
        card=card,
        leaderboard=compared.leaderboard if compared else [_entry(trial, found) for trial in best_by_method],
        baseline=_entry(baseline, found) if baseline else None,
        without_resampling=_entry(not_resampling[0], found) if not_resampling else None,
        trials={state: states[state] for state in get_args(State)},
        failures=_failures(trials),
        skipped=plan.space.without(never_worked(trials) | dropped(trials)).skipped,
        folds=len(plan.folds.scored),
        sampled=plan.sizing.sampled,
        notes=_notes(plan, found),
        interrupted=ending == "interrupted",
        settled=ending == "settled",
        findings=compared.findings if compared else None,
        diagnostics=_diagnostics(plan, found) if explain else Diagnostics([], [], [], []),
        seconds=0.0,
        mlflow=None,
    )
    return replace(estimated(bare, found.evidence), seconds=time.monotonic() - started)


def _uses(plan: Plan, model: Model, card: Card | None) -> dict[str, str]:
    uses = column_uses(model.schema, [fold[0].features for fold in model.folds], plan.dataset.constraints)
    if card is None:
        return uses
    on_card = {each.column for each in card.characteristics}
    return {column: use if column in on_card else "not on the card" for column, use in uses.items()}


def _history(plan: Plan, found: Conclusion) -> records.HistoryRecord | None:
    if not plan.finding:
        return None
    history = plan.history
    return records.HistoryRecord(
        entities=plan.finding.entities,
        kept=history is not None,
        labels=bool(history and history.outcomes),
        columns=history.reader.columns if history else [],
        signals=len(set(history.signals)) if history else 0,
        gain={},
        without={},
        cautious=found.without_history,
        label_gain=plan.finding.label_gain,
        judged_delay=plan.finding.judged_delay,
    )


def _provider(origin: Method | Origin) -> records.Provider:
    return {"provider": origin.provider, "version": origin.version}


def _charted(registry: Registry) -> list[records.Charted]:
    return [
        records.Charted(name, parameter.label, parameter.log, whole=isinstance(parameter, Int))
        for name, parameter in registry.labelled_parameters().items()
    ]


def _entry(trial: Trial, found: Conclusion) -> Entry:
    low, high = found.score_bounds.get(trial.number, (None, None))
    assert trial.score is not None
    return Entry(
        **vars(trial.strategy),
        trial=trial.number,
        score=trial.score,
        low=low,
        high=high,
        metrics=trial.metrics,
        resamples=trial.resamples,
    )


def _blend(found: Conclusion) -> records.Blend | None:
    if found.recipe.members == [found.best]:
        return None
    members = [_entry(trial, found) for trial in found.recipe.members]
    return records.Blend(members, found.model.decision.weights.tolist(), {})


def _failures(trials: list[Trial]) -> list[records.Failure]:
    causes = Counter((trial.strategy.method, trial.error) for trial in trials if trial.error)
    commonest = causes.most_common(_MAX_FAILURES)
    return [records.Failure(method, error, count) for (method, error), count in commonest]


def _diagnostics(plan: Plan, found: Conclusion) -> Diagnostics:
    """The importance of the columns, and the effects of those that matter most."""
    importance = diagnostics.importance(found.validated, plan)
    leading = []
    for each in importance[:_MAX_EFFECTS]:
        if each.drop > max(_MIN_IMPORTANCE, _MIN_SHARE_OF_LEADER * importance[0].drop):
            leading.append(each.column)
    return Diagnostics([], [], importance, effects(leading, found, plan) if leading else [])


def _notes(plan: Plan, found: Conclusion) -> list[str]:
    notes = list(plan.folds.notes)
    finalists = sum(trial.stage > 0 for trial in found.trials)
    if plan.sizing.sampled:
        notes.append(_note_on_training_rows(plan.folds, found.recipe.members))
    elif finalists > 1:
        repeats = plan.sizing.repeats
        notes.append(f"The {finalists} finalists were scored again on {repeats} repeats of the folds.")

    counts = np.bincount(plan.folds.validation.y)
    if counts.min() < _FEW_VALIDATED_ROWS:
        label = plan.dataset.labels.texts[counts.argmin()]
        notes.append(f"The intervals are wide, as only {counts.min()} rows of {label!r} were validated.")
    return notes


def _note_on_training_rows(folds: Folds, members: list[Trial]) -> str:
    sizes = [len(folds.saved_training_rows(trial.stage)) for trial in members]
    most = len(folds.saved_training_rows(folds.last_stage))
    if min(sizes) == most:
        of_fold = " of its fold" if folds.saved == folds.scored[:1] else ""
        return f"The saved model learnt from all {most:,} rows{of_fold}."
    rows = f"{min(sizes):,}"
    if max(sizes) > min(sizes):
        rows += f" to {max(sizes):,}"
    return f"The saved strategies learnt from {rows} of {most:,} rows; a larger budget would allow more."
