"""A run's recipe on newer rows: the same columns, strategies and weights, with no search."""

from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, cast

from autoimb.errors import InputError
from autoimb.fitting.strategy import Strategy
from autoimb.model.model import Model
from autoimb.plugin.registry import Registry
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.runs.records import Refit, Result, Scheme
from autoimb.schema.conventions import Conventions
from autoimb.schema.dataset import Dataset
from autoimb.schema.labels import present_labels
from autoimb.schema.roles import ORIGIN, Roles, side_column
from autoimb.search.fixed import within_table
from autoimb.search.plan import Plan, make_plan
from autoimb.search.settings import Settings

_KEPT = ("seed", "folds", "metric", "alarm_cost", "fixed_threshold")


def roles_like(model: Model, result: Result, table: Table, **given: Any) -> Roles:
    """The run's roles for a newer table. `given` replaces its target, group, order or weight."""
    schema, data, scheme = model.schema, result.data, result.validation
    # The model's own reading names a missing column.
    own = {name: cells.names[0] for name, cells in schema.cells(table).items()}
    grouping = (
        name for name, reason in data.dropped.items() if reason.endswith(("--group column", "the group"))
    )
    # A group that is a feature too is found again.
    group = next(grouping, None if set(data.groups) <= own.keys() else data.group)
    sides: dict[str, Any] = {
        "target": data.target,
        "group": group,
        # A time that was found need not have been a feature, so a newer table may lack it.
        "order_by": data.order_by if scheme.order_given else table.lookup(data.order_by),
        "weight": table.lookup(data.weight),
    }
    sides |= {role: value for role, value in given.items() if value is not None}
    named = {table.names[table.find(name)] for name in sides.values() if isinstance(name, str | int)}
    features = {own[name] for name in schema.described + schema.texts}
    # A run that took a thinned file on the user's word passes that on. A merely oversampled one does not.
    vouched = ORIGIN in data.dropped and "synthetic" not in data.left_out
    unused = [name for name in table.names if name not in features and (name != ORIGIN or vouched)]
    order = table.names[table.find(sides["order_by"])] if isinstance(sides["order_by"], str) else None
    return Roles(
        positive=present_labels(side_column(table, sides["target"], "y"), data.labels)
        if len(data.labels) == 2
        else (),
        drop=[name for name in unused if name not in named or name == order],
        categorical=[own[name] for name in schema.categorical],
        numeric=[own[name] for name in data.measures],
        text=[own[name] for name in schema.texts],
        miss_cost=schema.amount and own[schema.amount],
        no_order=scheme.no_order and sides["order_by"] is None,
        label_delay=_delay(scheme) if scheme.label_delay_given else None,
        **sides,
    )


def _delay(scheme: Scheme) -> str:
    """With its unit, if it has one, since a newer table may write its times in another."""
    assert scheme.label_delay is not None
    if scheme.unit == "milliseconds":
        return f"{scheme.label_delay / 1000:f} seconds"
    return f"{scheme.label_delay:.9f} {scheme.unit or ''}".strip()


def dataset_like(model: Model, result: Result, table: Table, roles: Roles) -> Dataset:
    """A column may have gone empty or constant, but it may not be of another kind."""
    own = model.schema.cells(table)
    dataset = Conventions.of(model.schema, table).dataset(table, roles)
    for names, now, kind in (
        (model.schema.numeric, dataset.schema.numeric, "numbers"),
        (model.schema.dates, dataset.schema.dates, "dates"),
    ):
        for name in (own[name].names[0] for name in names):
            if name not in now and (reason := dataset.dropped.get(name)) not in ("empty", "constant"):
                raise InputError(
                    f"Column {shown(name)} held {kind} in the run, but not in {table.name}"
                    f"{f' ({reason})' if reason else ''}; export it as before, or search anew with tune."
                )
    unweighted = (
        f"The run was weighted by {shown(result.data.weight)}. These rows lack it, so each counts once."
    )
    return replace(
        dataset, notes=dataset.notes + [unweighted] * bool(result.data.weight and not dataset.weight)
    )


def plan_refit(
    model: Model, result: Result, table: Table, dataset: Dataset, registry: Registry, **more: Any
) -> tuple[Plan, Refit]:
    """`more` are settings that are no part of a recipe, such as `jobs`."""
    if (now := len(dataset.labels.texts)) != len(result.data.classes):
        raise InputError(
            f"{dataset.name} has {now} classes and the run {len(result.data.classes)}; search anew with tune."
        )
    entries = [result.best, *(result.blend.members if result.blend else ())]
    by_trial = {e.trial: Strategy(*(getattr(e, field.name) for field in fields(Strategy))) for e in entries}
    weights = (
        dict(zip((e.trial for e in entries[1:]), result.blend.weights, strict=True))
        if result.blend
        else {result.best.trial: 1.0}
    )
    strategies = list(by_trial.values())
    kept: dict[str, Any] = {name: result.settings[name] for name in _KEPT}
    for name, origin in result.blocks.items():
        if name not in registry.blocks:
            raise InputError(
                f"The run needs the block {name} from {origin['provider']}; install it or give --plugins."
            )
    kept["features"] = tuple(cast(list[str], result.settings["features"]))
    kept["no_features"] = tuple(
        name for name, own in registry.blocks.items() if own.block.by_default and name not in result.blocks
    )
    settings = Settings(trials=len(strategies), **kept, **more)
    cautious = list({each.key: each for part in result.cautious.values() for each in part}.values())
    methods = tuple(dict.fromkeys(strategy.method for strategy in strategies + cautious))
    classifiers = tuple(dict.fromkeys(s.classifier for s in strategies + cautious if s.classifier))
    plan = make_plan(dataset, replace(settings, methods=methods, classifiers=classifiers), registry)
    return plan, Refit(
        source=result.id,
        strategies=[within_table(plan, strategy) for strategy in strategies],
        weights=[weights.get(trial, 0.0) for trial in by_trial],
        threshold_metric=result.threshold_metric,
        cautious=[plan.space.narrowed(strategy) for strategy in cautious if plan.space.allows(strategy)],
        searched_share=_searched_share(model, result, plan.dataset, table),
        searched_auc=result.estimate["roc_auc"].value,
    )


def _searched_share(model: Model, result: Result, dataset: Dataset, table: Table) -> float:
    """Of the new rows, those that the run had too. A model that cannot tell is taken to have had the most."""
    known = None
    if model.profile:
        # The new table may write its dates in a way that the old model refuses.
        with suppress(InputError):
            known = model.profile.learnt_from(model.schema.rows(table.take(dataset.places)))
    return min(1.0, result.data.rows / len(dataset.y)) if known is None else float(known.mean())
