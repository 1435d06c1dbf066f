"""A run's recipe on newer rows: the same columns, strategies and weights, with no search."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from autoimb.errors import InputError
from autoimb.fitting.strategy import Strategy
from autoimb.joining.training import with_joins
from autoimb.model.model import Model
from autoimb.plugin.registry import Registry
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.runs.records import Refit, Result, Scheme
from autoimb.runs.resuming import SCORING_SETTINGS, require_blocks
from autoimb.schema.conventions import Conventions
from autoimb.schema.dataset import Dataset
from autoimb.schema.labels import present_labels
from autoimb.schema.roles import ORIGIN, Roles, side_column
from autoimb.search.fixed import within_table
from autoimb.search.plan import Plan, make_plan
from autoimb.search.settings import Settings


def roles_like(model: Model, result: Result, table: Table, **given: Any) -> Roles:
    """The run's roles for a newer table. `given` replaces its target, group, order or weight."""
    schema = model.schema
    data = result.data
    scheme = result.validation
    new_name = _new_names(model, table)
    if model.live:
        model.live.require_columns(table)
    sides: dict[str, Any] = {
        "target": data.target,
        "group": _group(result, new_name),
        # A time that was found need not have been a feature, so a newer table may lack it.
        "order_by": data.order_by if scheme.order_given else table.lookup(data.order_by),
        "weight": table.lookup(data.weight),
    }
    sides |= {role: value for role, value in given.items() if value is not None}
    drop = _unused_columns(result, table, {new_name[name] for name in schema.names.all}, sides)
    positive: Sequence[Any] = ()
    if len(data.labels) == 2:
        positive = present_labels(side_column(table, sides["target"], "y"), data.labels)
    entities = result.history.entities if result.history and result.history.kept else []
    audits = {name: each for each in result.audit if (name := table.lookup(each.column))}
    as_written = [name for name, each in audits.items() if each.as_written]
    return Roles(
        positive=positive,
        drop=drop,
        categorical=[new_name[name] for name in schema.categorical] + as_written,
        audit=list(audits),
        numeric=[new_name[name] for name in data.measures],
        text=[new_name[name] for name in schema.texts],
        miss_cost=new_name[schema.amount] if schema.amount else None,
        no_order=scheme.no_order and sides["order_by"] is None,
        label_delay=_delay(scheme) if scheme.label_delay_given else None,
        entity=[name for name in map(table.lookup, entities) if name],
        no_history=not entities,
        increasing=[new_name[name] for name in data.increasing if name in new_name],
        decreasing=[new_name[name] for name in data.decreasing if name in new_name],
        **sides,
    )


def _new_names(model: Model, table: Table) -> dict[str, str]:
    """What the table calls each column that the model needs. A missing column is an error."""
    return {name: cells.names[0] for name, cells in model.schema.cells(table).items()}


def _group(result: Result, features: Collection[str]) -> str | None:
    for name, reason in result.data.dropped.items():
        if reason.endswith(("--group column", "the group")):
            return name
    # A group that is also a feature will be found again without being named.
    if all(name in features for name in result.data.groups):
        return None
    return result.data.group


def _unused_columns(result: Result, table: Table, features: set[str], sides: dict[str, Any]) -> list[str]:
    """The columns to drop, so that the refit has no feature that the run lacked."""
    kept = set(features)
    # The user drops this column to vouch for a table that was thinned, which then holds for the refit too.
    # A run that dropped it along with the synthetic rows was merely oversampled, and vouches for nothing.
    vouched = ORIGIN in result.data.dropped and "synthetic" not in result.data.left_out
    if not vouched:
        kept.add(ORIGIN)
    named = {table.names[table.find(side)] for side in sides.values() if isinstance(side, str | int)}
    # Unlike the other roles, ordering the rows does not keep a column from being a feature.
    if isinstance(sides["order_by"], str):
        named.discard(table.names[table.find(sides["order_by"])])
    kept |= named
    return [name for name in table.names if name not in kept]


def _delay(scheme: Scheme) -> str:
    """With its unit, if it has one, since a newer table may write its times in another."""
    assert scheme.label_delay is not None
    if scheme.unit == "milliseconds":
        return f"{scheme.label_delay / 1000:f} seconds"
    return f"{scheme.label_delay:.9f} {scheme.unit or ''}".strip()


def dataset_like(model: Model, result: Result, table: Table, roles: Roles) -> Dataset:
    """The newer table, read as the run read its own."""
    new_name = _new_names(model, table)
    dataset = with_joins(Conventions.of(model.schema, table).dataset(table, roles), table, model.schema.joins)
    numbers = [new_name[name] for name in model.schema.numeric]
    dates = [new_name[name] for name in model.schema.dates]
    _require_kind("numbers", numbers, dataset, table)
    _require_kind("dates", dates, dataset, table)
    lacking = [each.column for each in result.audit if not table.lookup(each.column)]
    notes = [f"The run audited {shown(name)}, which these rows lack." for name in lacking]
    dataset = replace(dataset, notes=[*dataset.notes, *notes])
    if result.data.weight and not dataset.weight:
        note = (
            f"The run was weighted by {shown(result.data.weight)}. These rows lack it, so each counts once."
        )
        return replace(dataset, notes=[*dataset.notes, note])
    return dataset


def _require_kind(kind: str, names: list[str], dataset: Dataset, table: Table) -> None:
    """A column may have gone empty or constant, but it may not be of another kind."""
    of_kind = set(getattr(dataset.schema.names, kind))
    for name in names:
        reason = dataset.dropped.get(name)
        if name not in of_kind and reason not in ("empty", "constant"):
            because = f" ({reason})" if reason else ""
            raise InputError(
                f"Column {shown(name)} held {kind} in the run, but not in {table.name}{because}; "
                "export it as before, or search anew with tune."
            )


def plan_refit(
    model: Model, result: Result, table: Table, dataset: Dataset, registry: Registry, **more: Any
) -> tuple[Plan, Refit]:
    """`more` are settings that are no part of a recipe, such as `jobs`."""
    n_classes = len(dataset.labels.texts)
    if n_classes != len(result.data.classes):
        raise InputError(
            f"{dataset.name} has {n_classes} classes and the run {len(result.data.classes)}; "
            "search anew with tune."
        )
    require_blocks(registry, result.blocks, "The run")
    strategies, weights = _recipe(result)
    cautious = _cautious_strategies(result)
    fitted = strategies + cautious
    settings = Settings(
        trials=len(strategies),
        methods=tuple(dict.fromkeys(strategy.method for strategy in fitted)),
        classifiers=tuple(dict.fromkeys(strategy.classifier for strategy in fitted if strategy.classifier)),
        **_inherited_settings(result, registry),
        **more,
    )
    plan = make_plan(dataset, settings, registry)
    return plan, Refit(
        source=result.id,
        strategies=[within_table(plan, strategy) for strategy in strategies],
        weights=weights,
        threshold_metric=result.threshold_metric,
        cautious=[plan.space.narrowed(strategy) for strategy in cautious if plan.space.allows(strategy)],
        searched_share=_searched_share(model, result, plan.dataset, table),
        searched_auc=result.estimate["roc_auc"].value,
    )


def _recipe(result: Result) -> tuple[list[Strategy], list[float]]:
    """The best strategy and then the blend's others, with their weights. A blend may give the best none."""
    strategies = {result.best.trial: result.best.bare()}
    if not result.blend:
        return list(strategies.values()), [1.0]
    weights = {result.best.trial: 0.0}
    for member, weight in zip(result.blend.members, result.blend.weights, strict=True):
        strategies[member.trial] = member.bare()
        weights[member.trial] = weight
    return list(strategies.values()), list(weights.values())


def _cautious_strategies(result: Result) -> list[Strategy]:
    """Those that serve unseen entities or holes in history, each once."""
    by_key = {}
    for strategies in [*result.cautious.values(), result.history.cautious if result.history else []]:
        for strategy in strategies:
            by_key[strategy.key] = strategy
    return list(by_key.values())


def _inherited_settings(result: Result, registry: Registry) -> dict[str, Any]:
    settings: dict[str, Any] = {name: result.settings[name] for name in SCORING_SETTINGS}
    settings["features"] = tuple(cast(list[str], result.settings["features"]))
    # A default block that the run lacked, perhaps because it was installed since, is no part of the recipe.
    defaults = [name for name, provided in registry.blocks.items() if provided.block.by_default]
    settings["no_features"] = tuple(name for name in defaults if name not in result.blocks)
    return settings


def _searched_share(model: Model, result: Result, dataset: Dataset, table: Table) -> float:
    """The share of the new rows that the run had too."""
    if model.profile:
        # The new table may write its dates in a way that the old model refuses.
        with suppress(InputError):
            known = model.profile.learnt_from(model.schema.rows(table.take(dataset.places)))
            if known is not None:
                return float(known.mean())
    # A model that cannot tell is assumed to have had as many as it could.
    return min(1.0, result.data.rows / len(dataset.y))
