"""From a table as it was read to one that says how it must be validated."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from autoimb.arrays import Ints
from autoimb.features.association import Association
from autoimb.folds.copies import originals
from autoimb.folds.policy import ForwardPolicy, SplitPolicy
from autoimb.folds.relation import Relation, moments
from autoimb.folds.split import can_split, relation_of
from autoimb.folds.stratified import stratified_group_folds
from autoimb.read.spelling import shown
from autoimb.relations.copies.near_copies import near_copies
from autoimb.relations.copies.oversampling import made_up
from autoimb.relations.entities import find_entities, order_shows_in_entities, settles
from autoimb.relations.history.finding import HistoryFinding, find_history, refuse_entities
from autoimb.relations.late_labels import lasting_likeness, unfinished_end
from autoimb.relations.policy import RelationPolicy
from autoimb.relations.probe import Probe
from autoimb.relations.recency import may_forget, rules_move
from autoimb.schema.dataset import Dataset
from autoimb.schema.groups import join
from autoimb.schema.times import Timeline

_DEALT_FOLDS = 5
"""Groups are dealt into so many folds, of which the probe holds some out."""


def examined(
    dataset: Dataset,
    n_folds: int,
    seed: int,
    policy: RelationPolicy = RelationPolicy(),
    splits: SplitPolicy = SplitPolicy(),
    forward: ForwardPolicy = ForwardPolicy(),
) -> Dataset:
    """With its time, groups and entities, and without the rows that would mislead."""
    examiner = _Examiner(n_folds=n_folds, seed=seed, policy=policy, splits=splits, forward=forward)
    dataset = examiner.without_made_up(dataset)
    dataset = replace(dataset, originals=originals(dataset.rows, dataset.y, splits))
    if dataset.timeline:
        dataset = examiner.with_given_time(dataset, dataset.timeline)
    else:
        dataset = examiner.with_found_time(dataset)
    if dataset.timeline:
        return examiner.with_entities(dataset)
    dataset = examiner.with_hidden_groups(dataset)
    dataset = examiner.with_entities(dataset)
    return examiner.with_near_copies(dataset)


def examined_with_history(
    dataset: Dataset,
    n_folds: int,
    seed: int,
    policy: RelationPolicy,
    splits: SplitPolicy,
    forward: ForwardPolicy,
) -> tuple[Dataset, HistoryFinding | None]:
    """Like `examined`. If it is a log whose history helps, its rows have their past."""
    examiner = _Examiner(n_folds=n_folds, seed=seed, policy=policy, splits=splits, forward=forward)
    plain = examined(dataset, n_folds, seed, policy, splits, forward)
    in_time = plain
    if dataset.log and not plain.timeline:
        # A time that makes no difference to rows by themselves may still give them a history.
        timeline = plain.harmless_time
        if dataset.log.entities and not timeline:
            timeline = next((each for each in plain.possible_times if each.evident), None)
            if not timeline:
                refuse_entities("no column clearly is the time of the rows; name it with --order-by")
        if timeline:
            in_time = examiner.with_given_time(
                replace(plain, timeline=timeline, harmless_time=None), timeline
            )

    found = None
    if in_time.log and in_time.timeline and examiner.can_split(in_time):
        found = find_history(in_time, examiner.relation(in_time), examiner.probe(in_time), policy.history)
    finding, past = found or (None, None)
    if finding is None or past is None:
        return replace(plain, log=None), finding
    if in_time is not plain:
        in_time = examiner.with_entities(in_time)
    replaced = [in_time.schema.names.all.index(name) for name in finding.replaced]
    return replace(
        in_time,
        rows=replace(in_time.rows, past=past),
        replaced=replaced,
        entities=[column for column in in_time.entities if column not in replaced],
        log=None,
    ), finding


@dataclass(frozen=True)
class _TimeSigns:
    """What the rows show along one timeline. Both choosing a time and following it ask, so each is cached."""

    dataset: Dataset
    timeline: Timeline
    examiner: "_Examiner"

    @property
    def policy(self) -> RelationPolicy:
        return self.examiner.policy

    @cached_property
    def unfinished_end(self) -> float:
        return unfinished_end(self.timeline.values, self.dataset.rare, self.policy.late_labels)

    @cached_property
    def rules_move(self) -> bool:
        return rules_move(self._probe, self.timeline.values, self.policy.recency)

    def time_matters(self) -> bool | None:
        """None if there are too few rows to tell."""
        time = self.timeline.values
        later = time > moments(time, self.dataset.y, 1 - self.policy.probe.held_out_share)
        if self.timeline.evident:
            if self.unfinished_end or self.rules_move:
                return True
            flattery = self._probe.flattery(later)
            return flattery.is_likely(self.policy.probe) if flattery else None
        # If it is a measurement that the file was sorted by, its own effect must not pass for that of time.
        names = self.dataset.schema.names.all
        own = [column for column, name in enumerate(names) if name == self.timeline.column]
        if not own and order_shows_in_entities(self.dataset, time, self.policy.entities):
            return True
        flattery = self._probe.flattery(later, ignored=own)
        return flattery.is_sure(self.policy.probe) if flattery else None

    @cached_property
    def _probe(self) -> Probe:
        dataset = self.dataset
        if self.timeline.evident:
            # New rows will be later in it, whether or not that makes a difference to the splits.
            dataset = replace(dataset, harmless_time=self.timeline)
        return self.examiner.probe(dataset)


@dataclass(frozen=True, kw_only=True)
class _Examiner:
    """The steps of `examined`. Each gives the dataset back as it was, if it finds nothing."""

    n_folds: int
    seed: int
    policy: RelationPolicy
    splits: SplitPolicy
    forward: ForwardPolicy

    def relation(self, dataset: Dataset) -> Relation:
        relation, _ = relation_of(dataset, self.splits, self.forward)
        return relation

    def probe(self, dataset: Dataset) -> Probe:
        return Probe.of(dataset, self.relation(dataset), self.seed, self.policy.probe)

    def without_made_up(self, dataset: Dataset) -> Dataset:
        found = made_up(dataset.rows, dataset.y, self.policy.oversampling)
        if not found.any():
            return dataset
        note = (
            f"This table looks oversampled: {found.sum():,} rows of a rare class are copies of others or lie "
            "exactly between two. A score on them would not hold on real rows, so they are left out."
        )
        return dataset.without(found, "made by oversampling", note)

    def with_given_time(self, dataset: Dataset, timeline: Timeline) -> Dataset:
        signs = _TimeSigns(dataset, timeline, self)
        if self.can_split(dataset):
            dataset = self._with_late_labels(dataset, signs.unfinished_end)
        return self._forgetting(dataset, signs)

    def with_found_time(self, dataset: Dataset) -> Dataset:
        """The first of the possible times that makes a difference, if any does."""
        harmless = None
        # A doubtful time may be an ID that the file was sorted by, or what the user has called a measurement.
        otherwise = {*dataset.hidden_groups, *(dataset.schema.numeric[column] for column in dataset.measures)}
        times = [each for each in dataset.possible_times if each.evident or each.column not in otherwise]
        for timeline in times[: self.policy.max_times_tried]:
            in_time = replace(dataset, timeline=timeline)
            if not self.can_split(in_time):
                continue
            signs = _TimeSigns(dataset, timeline, self)
            matters = signs.time_matters()
            if matters:
                in_time = self._with_late_labels(in_time, signs.unfinished_end)
                return self._forgetting(in_time, signs)
            if matters is not None and timeline.evident:
                harmless = harmless or timeline
        return replace(dataset, harmless_time=harmless)

    def with_hidden_groups(self, dataset: Dataset) -> Dataset:
        """Rows still resemble each other without their ID, and then a model cannot tell the strangers."""
        if not dataset.hidden_groups:
            return dataset
        relation = self.relation(dataset)
        association = Association.of(dataset.y, relation)
        for name, groups in dataset.hidden_groups.items():
            if association.z_score(groups) < self.policy.min_group_z:
                continue
            units = join(relation.units, groups)
            fold = stratified_group_folds(dataset.y, units, _DEALT_FOLDS, self.seed)
            held_out = fold < _DEALT_FOLDS * self.policy.probe.held_out_share
            flattery = Probe.of(dataset, relation, self.seed, self.policy.probe).flattery(held_out)
            if flattery and flattery.is_sure(self.policy.probe):
                note = (
                    f"The other columns give away which {shown(name)} a row belongs to, so that column is "
                    "the group: rows that share a value stay in one fold, and the estimate is for values "
                    "never seen."
                )
                dataset = dataset.grouped(units, name, note)
                relation = self.relation(dataset)
                association = Association.of(dataset.y, relation)
        return dataset

    def with_entities(self, dataset: Dataset) -> Dataset:
        association = Association.of(dataset.y, self.relation(dataset))
        return replace(dataset, entities=find_entities(dataset, association, self.policy.entities))

    def with_near_copies(self, dataset: Dataset) -> Dataset:
        """It needs the entities. New groups change what counts as one, so they are then found anew."""
        clusters = near_copies(dataset.rows, dataset.y, self.policy.near_copies)
        if clusters is None or self._have_an_owner(clusters, dataset):
            return dataset
        sizes = np.bincount(clusters)
        note = (
            f"{sizes[sizes > 1].sum():,} rows are near copies of each other, in {np.sum(sizes > 1):,} sets "
            "that tend to share a label; each set stays in one fold."
        )
        grouped = dataset.grouped(clusters, None, note)
        return self.with_entities(grouped) if self.can_split(grouped) else dataset

    def can_split(self, dataset: Dataset) -> bool:
        return can_split(dataset, self.relation(dataset), self.n_folds, self.seed)

    def _with_late_labels(self, dataset: Dataset, unfinished: float) -> Dataset:
        """Without an end of this length, whose labels are still coming in, and with a gap for their delay."""
        dataset = self._without_end(dataset, unfinished)
        timeline = dataset.timeline
        assert timeline
        if timeline.delay is not None:
            return dataset
        longest = self.policy.max_inferred_delay * float(np.ptp(timeline.values))
        delay = min(unfinished or self._likely_delay(dataset, timeline), longest)
        delayed = replace(dataset, timeline=replace(timeline, delay=delay))
        return delayed if self.can_split(delayed) else dataset

    def _without_end(self, dataset: Dataset, length: float) -> Dataset:
        timeline = dataset.timeline
        assert timeline
        overruled = timeline.delay is not None and timeline.delay < self.policy.overruling_delay * length
        if not length or overruled:
            return dataset
        last = timeline.values.max() - length
        note = (
            f"The rare class all but vanishes in the last {timeline.span(length)} of "
            f"{shown(timeline.column)}, as it does when labels are reported late. "
            f"The rows after {timeline.moment(last)} are left out; --label-delay 0 keeps them."
        )
        finished = dataset.without(timeline.values > last, "labels still to come", note)
        return finished if self.can_split(finished) else dataset

    def _likely_delay(self, dataset: Dataset, timeline: Timeline) -> float:
        unrelated = Relation(np.arange(len(dataset.y)))
        columns = find_entities(dataset, Association.of(dataset.y, unrelated), self.policy.entities)
        entities = [*(dataset.rows.levels(column) for column in columns), *dataset.hidden_groups.values()]
        rare = dataset.rare
        delays = [lasting_likeness(timeline.values, each, rare, self.policy.late_labels) for each in entities]
        return max(delays, default=0.0)

    def _forgetting(self, dataset: Dataset, signs: _TimeSigns) -> Dataset:
        timeline = dataset.timeline
        assert timeline
        if len(dataset.y) < len(signs.dataset.y):
            # The signs were read before an unfinished end was left out.
            signs = replace(signs, dataset=dataset, timeline=timeline)
        forgetful = replace(dataset, forgets=True)
        if not signs.rules_move or not self.can_split(forgetful):
            return dataset
        probe = self.probe(dataset)
        if not may_forget(probe, self.policy.recency):
            return dataset
        since = timeline.moment(float(moments(timeline.values, dataset.y, 1 - self.forward.memory)))
        note = (
            f"The rules change steadily with {shown(timeline.column)}, so the model learns only from the "
            f"rows since {since}."
        )
        return replace(forgetful, notes=[*dataset.notes, note])

    def _have_an_owner(self, clusters: Ints, dataset: Dataset) -> bool:
        """Whether a column names the sets. Then a model can tell a stranger, and the user can overrule."""
        owners = [dataset.rows.levels(column) for column in [*dataset.entities, *dataset.measures]]
        if dataset.groups is not None:
            owners.append(dataset.groups)
        copied = np.bincount(clusters)[clusters] > 1
        sets = clusters[copied]
        share = self.policy.min_owner_agreement
        for owner in owners:
            if settles(sets, owner[copied], share) and settles(owner[copied], sets, share):
                return True
        return False
