"""The record of what a run's estimate is for."""

from dataclasses import replace
from typing import Literal

import numpy as np

from autoimb.folds.folds import Folds
from autoimb.read.spelling import listed, shown
from autoimb.runs.records import Age, Scheme
from autoimb.schema.dataset import Dataset
from autoimb.schema.times import Timeline
from autoimb.selection.estimate import Outlook


def scheme_of(dataset: Dataset, folds: Folds, entities: list[str]) -> Scheme:
    """`entities` are the columns for whose new values there is an estimate of its own."""
    timeline = dataset.timeline
    ahead = _time_ahead(folds)
    scope = _later_scope(dataset, timeline, ahead or 0) if timeline else _alike_scope(dataset, entities)
    return Scheme(
        kind=_kind(dataset),
        scope=scope,
        no_order=dataset.no_order,
        order_given=bool(timeline and timeline.given),
        unit=timeline.unit if timeline else None,
        ahead=ahead,
        label_delay=timeline.delay if timeline else None,
        label_delay_given=bool(timeline and timeline.delay_given),
        train_rows=[len(folds.splits[fold].train) for fold in folds.scored],
        ages=[],
    )


def with_ages(scheme: Scheme, outlook: Outlook) -> Scheme:
    ages = [Age(start=each.start, end=each.end, estimate=each.measures) for each in outlook.by_age()]
    return replace(scheme, ages=ages)


def _kind(dataset: Dataset) -> Literal["random", "grouped", "forward"]:
    if dataset.timeline:
        return "forward"
    return "random" if dataset.groups is None else "grouped"


def _time_ahead(folds: Folds) -> float | None:
    """In time order, how far a fold's validation rows reach past its training rows, on average."""
    rows = folds.validation
    if rows.age is None:
        return None
    return float(np.mean([rows.age[rows.fold == fold].max() for fold in folds.scored]))


def _later_scope(dataset: Dataset, timeline: Timeline, ahead: float) -> str:
    rows = f"later rows of a {shown(dataset.group)} never seen" if dataset.group else "later rows"
    reach = f"up to {timeline.span(ahead)} past the last {shown(timeline.column)} that the model learnt from"
    if timeline.delay_given:
        labels = f"with labels known after {timeline.span(timeline.delay or 0)}"
    elif timeline.delay:
        labels = f"with a gap of {timeline.span(timeline.delay)} for the labels, judged from how they cluster"
    else:
        labels = "with labels known at once"
    return (
        f"The estimate is for {rows}, {reach}, {labels}; "
        "overrule that with --no-order, --order-by, --label-delay or --group."
    )


def _alike_scope(dataset: Dataset, entities: list[str]) -> str:
    if dataset.group:
        rows = f"rows of a {shown(dataset.group)} never seen"
    elif dataset.groups is not None:
        rows = "new cases, which are no near copies of the table's rows"
    else:
        rows = "more rows like the table's"
    if entities:
        rows += f", with its values of {listed(map(shown, entities))}"
    if dataset.no_order:
        time = "from no later time, as --no-order says"
    elif dataset.harmless_time:
        column = shown(dataset.harmless_time.column)
        time = f"earlier or later, since {column} was measured to make no difference"
    else:
        time = "from the same period"
    return f"The estimate is for {rows}, {time}; overrule that with --order-by or --group."
