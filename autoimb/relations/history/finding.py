"""Giving a dataset its history, if it is a log and a small model gains from that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.features.ageing import AgeingPolicy
from autoimb.folds.relation import Relation, moments
from autoimb.history.clock import Clock
from autoimb.history.events import NO_TIME, Events
from autoimb.history.history import History
from autoimb.history.layers import Layer
from autoimb.history.reading import EventReader
from autoimb.read.spelling import shown
from autoimb.relations.history.columns import EarlyRows
from autoimb.relations.history.designing import Designer
from autoimb.relations.history.policy import HistoryPolicy
from autoimb.relations.probe import Probe
from autoimb.schema.dataset import Dataset
from autoimb.schema.gaps import blanked
from autoimb.schema.groups import read_groups
from autoimb.schema.log import Log
from autoimb.schema.past import Past
from autoimb.schema.times import MIN_MOMENTS, Timeline


@dataclass(frozen=True, kw_only=True)
class HistoryFinding:
    entities: list[str]
    history: History | None
    """None if it gains nothing."""
    replaced: list[str]
    """No features beside the history: columns whose past rates it has, and IDs that were read as numbers."""
    label_gain: float | None
    """If the labels' delay is unknown: the ROC AUC that they would add, were it the one that was judged."""
    judged_delay: str | None
    """That delay in words. None if it is 0."""


def find_history(
    dataset: Dataset, relation: Relation, probe: Probe, policy: HistoryPolicy
) -> tuple[HistoryFinding, Past | None] | None:
    """With the past of the dataset's rows. None for a table without entities."""
    log = dataset.log
    timeline = dataset.timeline
    assert log
    assert timeline
    if obstacle := _obstacle(dataset, log, timeline):
        return refuse_entities(obstacle) if log.entities else None
    if len(dataset.y) < policy.min_rows and not log.entities:
        return None
    early = _early_rows(dataset, log, relation, policy)
    if not np.ptp(early.time):
        return refuse_entities("the older half of the log is all of one moment") if log.entities else None
    entities = log.entities or early.entities()
    if not entities:
        return None

    clock = Clock.of(timeline, dataset.schema.orders.get(timeline.column, ""))
    designer = Designer(
        dataset=dataset,
        early=early,
        entities=entities,
        clock=clock,
        length=clock.ticks(relation.span),
        delay=clock.ticks(relation.delay),
        policy=policy,
    )
    events, own = _read_events(dataset, log, designer.reader)
    many_valued = [name for name in designer.rated_columns if early.levels(name).max() >= policy.many_values]
    rated = [name for name in many_valued if name in dataset.schema.names.places]
    numbered = [name for name in rated if name in entities and name in dataset.schema.numeric]
    with_labels = timeline.delay_given
    replaced = rated if with_labels else numbered
    history, layer = designer.history(events, with_labels=with_labels)
    trial = _Trial(replace(probe, booster=policy.booster), own[probe.sample], policy)

    label_gain = None
    if log.entities and with_labels:
        is_kept = True
    elif with_labels:
        labelled = trial.scores(history, layer, replaced)
        helps = trial.gain(trial.plain, labelled, policy.min_told_gain_z) > 0
        # Many weak signals cost more on the probe's few rows than on all, and shuffled ones cost the same.
        is_kept = (
            helps or trial.gain(trial.shuffled(history, layer, replaced), labelled, policy.min_shuffled_z) > 0
        )
    else:
        unlabelled = trial.scores(history, layer, replaced)
        helps = trial.gain(trial.plain, unlabelled, policy.min_gain_z) > 0
        has_course = bool(designer.two_roles) or any(map(early.has_own_course, entities))
        is_kept = bool(log.entities) or (helps and has_course)
        labelled = trial.scores(*designer.history(events, with_labels=True), rated)
        label_gain = trial.gain(unlabelled if is_kept else trial.plain, labelled, policy.min_gain_z)

    finding = HistoryFinding(
        entities=entities,
        history=history if is_kept else None,
        replaced=replaced if is_kept else [],
        label_gain=label_gain,
        judged_delay=timeline.span(relation.delay) if relation.delay and not with_labels else None,
    )
    return finding, history.past([layer], own) if is_kept else None


@dataclass(frozen=True)
class _Trial:
    """The probe learns from its older rows and scores the newest. With too few rows, it has no scores."""

    probe: Probe
    events: Events
    """Of its sample."""
    policy: HistoryPolicy

    @cached_property
    def plain(self) -> Floats | None:
        return self._scores(self.probe, [])

    def scores(self, history: History, layer: Layer, ignored: Sequence[str] = ()) -> Floats | None:
        rows = replace(self.probe.rows, past=history.past([layer], self.events))
        return self._scores(replace(self.probe, rows=rows), ignored)

    def shuffled(self, history: History, layer: Layer, ignored: Sequence[str]) -> Floats | None:
        """The mean scores if each row had the past of another. One unlucky shuffle is too easy to beat."""
        if self.plain is None:
            return None
        rng = np.random.default_rng(self.probe.seed)
        orders = [rng.permutation(len(self.events)) for _ in range(self.policy.shuffles)]
        trials = [replace(self, events=self.events[order]) for order in orders]
        return np.mean(np.array([trial.scores(history, layer, ignored) for trial in trials]), axis=0)

    def gain(self, before: Floats | None, after: Floats | None, min_z: float) -> float:
        """In ROC AUC. It is 0 unless it is large and sure enough."""
        if before is None or after is None:
            return 0.0
        gain = self.probe.gain(before, after, self._time > self._origin)
        counts = gain.area_gain > self.policy.min_auc_gain and gain.ranking_sureness > min_z
        return gain.area_gain if counts else 0.0

    def _scores(self, probe: Probe, ignored: Sequence[str]) -> Floats | None:
        older = self._time <= self._origin - probe.relation.delay
        newest = self._time > self._origin
        if not probe.has_enough(older, newest):
            return None
        places = [probe.rows.names.all.index(name) for name in ignored]
        return probe.scores(np.flatnonzero(older), newest, places)

    @property
    def _time(self) -> Floats:
        return np.asarray(self.probe.relation.time)

    @cached_property
    def _origin(self) -> Floats:
        return moments(self._time, self.probe.y, 1 - self.probe.policy.held_out_share)


def refuse_entities(obstacle: str) -> NoReturn:
    raise InputError(f"--entity cannot be used here: {obstacle}.")


def _obstacle(dataset: Dataset, log: Log, timeline: Timeline) -> str | None:
    """Why new rows could not be given the history that these would have."""
    if timeline.column not in log.table.names:
        return "new rows need their time, so order_by must name a column of X"
    if timeline.column in log.entities:
        return f"{shown(timeline.column)} is the time of the rows"
    if timeline.column in log.unwanted and not log.entities:
        return "the time is dropped"
    if not timeline.evident and not log.entities:
        return "the time may be a row number, which starts anew in the next file"
    if dataset.weight and not log.entities:
        return "weighted rows are a sample of the log"
    if {"synthetic", "made by oversampling"} & dataset.left_out.keys():
        return "the table was resampled, so it is not the log as it happened"
    return None


def _early_rows(dataset: Dataset, log: Log, relation: Relation, policy: HistoryPolicy) -> EarlyRows:
    time = np.asarray(relation.time)
    origin = moments(time, dataset.y, relation.forward.first_origin)
    in_time = np.argsort(time, kind="stable")
    places = _last_stretch(in_time[time[in_time] <= origin], time, dataset.rare, policy)
    rows = dataset.rows[places]

    names = dataset.schema.names
    clocks = AgeingPolicy().clocks(rows.without(names.categories), relation[places])
    unusable = {*clocks, str(dataset.order_by), *(names.all[column] for column in dataset.giveaways)}
    unusable |= dataset.schema.borrowed - set(log.entities)
    # An entity may come and go with time, as machines do that enter service in turn.
    whole = {name for name in clocks if name in names.numbers and not np.any(rows.column(name) % 1 > 0)}
    hidden = [name for name in [*dataset.group_columns, *dataset.hidden_groups] if name not in log.unwanted]
    others = [name for name in hidden if name in log.table.names and name not in names.places]
    others += [*sorted(whole - {dataset.order_by} - dataset.schema.borrowed), *log.entities]
    cells = log.table.take(dataset.places[places])
    return EarlyRows(
        cells=cells,
        rows=rows.without(unusable),
        others={name: read_groups(blanked(cells.only(name))) for name in others},
        measures=[names.numbers[column] for column in dataset.measures],
        time=time[places],
        rare=dataset.rare[places].astype(float),
        policy=policy,
    )


def _last_stretch(places: Ints, time: Floats, rare: Mask, policy: HistoryPolicy) -> Ints:
    """Of many rows in the order of time, the newest. A sample would tear the entities' rows apart."""
    newest = places[-max(policy.examined_rows, len(places) // 3) :]
    shows_enough = rare[newest].any() and len(np.unique(time[newest])) >= MIN_MOMENTS
    return newest if shows_enough else places


def _read_events(dataset: Dataset, log: Log, reader: EventReader) -> tuple[Events, Events]:
    """Of the whole log, and of the dataset's rows. The other rows have no label, or none to be trusted."""
    unlabelling = replace(reader, classes=None)
    own = unlabelling.events(log.table.take(dataset.places), dataset.rows, dataset.schema)
    own = replace(own, labels=dataset.rare.astype(np.int8))

    rest = log.table.take(np.setdiff1d(log.places, dataset.places, assume_unique=True))
    if not len(rest):
        return own, own
    # A line of totals or a footnote has no time, and is no event.
    time_cells = dataset.schema.bare(reader.clock.column, rest.only(reader.clock.column))
    rest = rest.take(np.flatnonzero(reader.clock.read_leniently(time_cells) != NO_TIME))
    others = unlabelling.events(rest, dataset.schema.rows(rest), dataset.schema)
    return Events.joined([own, others]), own
