"""From a table as it was read to one that says how it must be validated."""

from dataclasses import replace

import numpy as np

from autoimb.features.association import Association
from autoimb.folds.copies import originals
from autoimb.folds.dealing import deal
from autoimb.folds.relation import MEMORY, Relation, moments
from autoimb.folds.split import can_split, relation_of
from autoimb.read.spelling import shown
from autoimb.relations.copies.near_copies import near_copies
from autoimb.relations.copies.oversampling import made_up
from autoimb.relations.entities import find_entities, order_shows_in_entities, settles
from autoimb.relations.late_labels import lasting_likeness, unfinished_end
from autoimb.relations.probe import HELD, Probe
from autoimb.relations.recency import may_forget, rules_move
from autoimb.schema.dataset import Dataset
from autoimb.schema.groups import join
from autoimb.schema.times import Timeline

_TIMES_TRIED = 2
_OWNED = 0.6
"""How far a column's values and the sets of near copies must coincide for that column to name them."""
_LONGEST_GAP = 0.05
"""Of the table's time, for a delay that is only inferred. A longer one would starve the first folds."""
_SURE_GROUPS = 4.0
"""Standard deviations by which labels must cluster within a column before it is worth a probe."""


def examined(dataset: Dataset, n_folds: int, seed: int) -> Dataset:
    """With its time, groups and entities, and without the rows that would mislead."""
    dataset = _without_made_up(dataset)
    dataset = replace(dataset, originals=originals(dataset.rows, dataset.y))
    if dataset.timeline:
        dataset = _in_time(dataset, dataset.timeline, n_folds, seed)
    else:
        dataset = _with_time(dataset, n_folds, seed)
    if dataset.timeline:
        dataset = _forgetting(dataset, dataset.timeline, n_folds, seed)
    else:
        dataset = _with_near_copies(_with_hidden_groups(dataset, seed), n_folds, seed)
    association = Association.of(dataset.y, relation_of(dataset)[0])
    return replace(dataset, entities=find_entities(dataset, association))


def _without_made_up(dataset: Dataset) -> Dataset:
    if not (found := made_up(dataset.rows, dataset.y)).any():
        return dataset
    note = (
        f"This table looks oversampled: {found.sum():,} rows of a rare class are copies of others or lie "
        "exactly between two. A score on them would not hold on real rows, so they are left out."
    )
    return dataset.without(found, "made by oversampling", note)


def _with_time(dataset: Dataset, n_folds: int, seed: int) -> Dataset:
    """The first of the possible times that makes a difference, if any does."""
    harmless = None
    # A doubtful time may be an ID that the file was sorted by, or what the user has called a measurement.
    otherwise = {*dataset.hidden_groups, *(dataset.schema.numeric[column] for column in dataset.measures)}
    times = [each for each in dataset.possible_times if each.evident or each.column not in otherwise]
    for timeline in times[:_TIMES_TRIED]:
        if not can_split(replace(dataset, timeline=timeline), n_folds, seed):
            continue
        matters = _time_matters(dataset, timeline, seed)
        if matters:
            return _in_time(dataset, timeline, n_folds, seed)
        if matters is not None and timeline.evident:
            harmless = harmless or timeline
    return replace(dataset, harmless_time=harmless)


def _time_matters(dataset: Dataset, timeline: Timeline, seed: int) -> bool | None:
    """None if there are too few rows to tell."""
    later = timeline.values > moments(timeline.values, dataset.y, 1 - HELD)
    if timeline.evident:
        probe = Probe.of(dataset, relation_of(replace(dataset, harmless_time=timeline))[0], seed)
        if unfinished_end(timeline.values, dataset.rare) or rules_move(probe, timeline.values):
            return True
        found = probe.flattery(later)
        return found.is_likely if found else None
    # If it is a measurement that the file was sorted by, its own effect must not pass for that of time.
    own = [column for column, name in enumerate(dataset.schema.described) if name == timeline.column]
    if not own and order_shows_in_entities(dataset, timeline.values):
        return True
    found = Probe.of(dataset, relation_of(dataset)[0], seed).flattery(later, ignored=own)
    return found.is_sure if found else None


def _in_time(dataset: Dataset, timeline: Timeline, n_folds: int, seed: int) -> Dataset:
    """With a gap for the labels' delay, and without an end whose labels are still coming in."""
    dataset = replace(dataset, timeline=timeline)
    if not can_split(dataset, n_folds, seed):
        return dataset
    late = unfinished_end(timeline.values, dataset.rare)
    # A user who says that labels come much sooner knows better.
    if late and not (timeline.delay is not None and timeline.delay < late / 4):
        last = timeline.values.max() - late
        note = (
            f"The rare class all but vanishes in the last {timeline.span(late)} of {shown(timeline.column)}, "
            f"as it does when labels are reported late. The rows after {timeline.moment(last)} are left out; "
            "--label-delay 0 keeps them."
        )
        finished = dataset.without(timeline.values > last, "labels still to come", note)
        if can_split(finished, n_folds, seed):
            dataset = finished
    assert dataset.timeline
    if dataset.timeline.delay is not None:
        return dataset
    delay = min(late or _likely_delay(dataset), _LONGEST_GAP * float(np.ptp(dataset.timeline.values)))
    delayed = replace(dataset, timeline=replace(dataset.timeline, delay=delay))
    return delayed if can_split(delayed, n_folds, seed) else dataset


def _forgetting(dataset: Dataset, timeline: Timeline, n_folds: int, seed: int) -> Dataset:
    forgetful = replace(dataset, forgets=True)
    probe = Probe.of(dataset, relation_of(dataset)[0], seed)
    if not (rules_move(probe, timeline.values) and can_split(forgetful, n_folds, seed) and may_forget(probe)):
        return dataset
    since = timeline.moment(float(moments(timeline.values, dataset.y, 1 - MEMORY)))
    note = (
        f"The rules change steadily with {shown(timeline.column)}, so the model learns only from the rows "
        f"since {since}."
    )
    return replace(forgetful, notes=[*dataset.notes, note])


def _likely_delay(dataset: Dataset) -> float:
    assert dataset.timeline
    time = dataset.timeline.values
    columns = find_entities(dataset, Association.of(dataset.y, Relation(np.arange(len(time)))))
    entities = [*(dataset.rows.levels(column) for column in columns), *dataset.hidden_groups.values()]
    return max((lasting_likeness(time, entity, dataset.rare) for entity in entities), default=0.0)


def _with_hidden_groups(dataset: Dataset, seed: int) -> Dataset:
    """Rows still resemble each other without their ID, and then a model cannot tell which are strangers."""
    for name, groups in dataset.hidden_groups.items():
        relation = relation_of(dataset)[0]
        if Association.of(dataset.y, relation).z_score(groups) < _SURE_GROUPS:
            continue
        both = join(relation.units, groups)
        held = deal(dataset.y, both, 5, seed) < 5 * HELD
        found = Probe.of(dataset, relation, seed).flattery(held)
        if found and found.is_sure:
            note = (
                f"The other columns give away which {shown(name)} a row belongs to, so that column is the "
                "group: rows that share a value stay in one fold, and the estimate is for values never seen."
            )
            dataset = dataset.grouped(both, name, note)
    return dataset


def _with_near_copies(dataset: Dataset, n_folds: int, seed: int) -> Dataset:
    clusters = near_copies(dataset.rows, dataset.y)
    if clusters is None:
        return dataset
    # Where a column says whose rows these are, a model can tell a stranger, and the user can overrule it.
    named = [*find_entities(dataset, Association.of(dataset.y, relation_of(dataset)[0])), *dataset.measures]
    owners = [dataset.rows.levels(column) for column in named]
    if dataset.groups is not None:
        owners.append(dataset.groups)
    sizes = np.bincount(clusters)
    copied = sizes[clusters] > 1
    for owner in owners:
        pair = clusters[copied], owner[copied]
        if settles(*pair, _OWNED) and settles(*pair[::-1], _OWNED):
            return dataset
    note = (
        f"{sizes[sizes > 1].sum():,} rows are near copies of each other, in {np.sum(sizes > 1):,} sets that "
        "tend to share a label; each set stays in one fold."
    )
    grouped = dataset.grouped(clusters, None, note)
    return grouped if can_split(grouped, n_folds, seed) else dataset
