"""What the training table's columns were like, so that new rows can be held against them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask, stratified_subsample
from autoimb.drift.fingerprint import Fingerprint
from autoimb.drift.vocabulary import unusual_shares, usual_words
from autoimb.features.ageing import AgeingPolicy
from autoimb.features.entities import id_columns
from autoimb.folds.relation import Relation
from autoimb.folds.staging import numbered_ids
from autoimb.schema.dataset import Dataset
from autoimb.schema.rows import UNSEEN, Rows
from autoimb.schema.schema import Schema

STEPS = 10
"""A column is described by a line of shares. So many say where its values lie, and two more follow."""
EMPTY = STEPS
"""The place in that line of the share of empty cells."""
NEW = STEPS + 1
"""The place of the share of unseen categories or unusual words."""
_CELLS = 2_000_000
"""About how many cells are looked at, which sets the rows per class between the two bounds below."""
_MIN_ROWS = 200
_MAX_ROWS = 5000


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Columns are in the order of `Schema.names.all`."""

    cuts: Floats
    """Per number, date and text: quantiles. A text counts by its length."""
    common: Ints
    """Per categorical column, its commonest codes."""
    shares: Floats
    """Of the rows as they stood, and then as weighted: columns by shares."""
    steady: Ints
    """The columns whose values are not bound to move, as dates and counters are."""
    cases: float
    """The rows, less those that repeat a group or another row."""
    rows_per_case: float
    vocabularies: list[Ints] | None = None
    """Per text, its `usual_words`. Like the fingerprint, it is None in a model of an older format."""
    fingerprint: Fingerprint | None = None

    @classmethod
    def of(cls, dataset: Dataset, relation: Relation) -> Self:
        schema = dataset.schema
        n_cases = relation.units.max() + 1
        picked, weights = _sample(dataset)
        rows = dataset.rows[picked]
        cuts = _cuts(_measured(rows))
        cuts[numbered_ids(dataset)] = np.nan
        profile = cls(
            cuts=cuts,
            common=_commonest_codes(dataset.rows),
            shares=np.empty(0),
            steady=_steady_columns(dataset, relation),
            cases=float(min(n_cases, len(rows))),
            rows_per_case=float(len(dataset.rows) / n_cases),
            fingerprint=Fingerprint.of(dataset.rows),
        )
        shares = np.array([profile.shares_of(schema, rows, weight) for weight in weights])

        # No training row has anything that training never saw, so the shares to expect of that are estimated.
        first_category = len(schema.numeric + schema.dates)
        for column, codes in enumerate(dataset.rows.categories.T, first_category):
            shares[:, column, NEW] = _new_share(codes, relation)
        # Half of the cases give the usual words, and the others show how many words of a new row are not.
        shuffled_case = np.random.default_rng(0).permutation(n_cases)[relation.units[picked]]
        held_out = shuffled_case % 2 == 1
        vocabularies = []
        for column, texts in enumerate(rows.texts.T, len(schema.described)):
            usual = usual_words(texts[~held_out])
            vocabularies.append(usual)
            of_filled = _unusual_share_of_filled(texts[held_out], usual, weights[:, held_out])
            shares[:, column, NEW] = of_filled * (1 - shares[:, column, EMPTY])
        return replace(profile, shares=shares, vocabularies=vocabularies)

    def learnt_from(self, rows: Rows, y: Ints | None = None) -> Mask | None:
        """Which rows came from the training table, or None if a model of an older format cannot tell.

        The model's own schema must have read them. Where only some of many equal rows did, `y` lets those
        that are picked have the same mix of classes as the others.
        """
        return self.fingerprint.recognised(rows, y) if self.fingerprint else None

    def drawn_from(self, rows: Rows) -> bool:
        """Whether the rows have every value that a cut lies at, as the training rows do."""
        for cuts, values in zip(self.cuts, _measured(rows).T, strict=True):
            if not np.all(np.isin(cuts, values) | np.isnan(cuts)):
                return False
        return True

    def shares_of(self, schema: Schema, rows: Rows, weight: Floats) -> Floats:
        """Per column: the shares of its filled cells up to each cut, or in each common category; and the
        shares of all its cells that are EMPTY and NEW. A text is as new as its words are."""
        weight = weight / weight.sum()
        values = _measured(rows)
        n_quantities = len(schema.numeric + schema.dates)
        below = [weight @ (values <= cuts) for cuts in self.cuts.T]
        empty = weight @ np.isnan(values)
        measured = np.column_stack([*below, empty, np.zeros(len(empty))])
        for i, usual in enumerate(self.vocabularies or []):
            measured[n_quantities + i, NEW] = weight @ unusual_shares(rows.texts[:, i], usual)

        categorical = np.zeros((len(self.common), STEPS + 2))
        for i, codes in enumerate(rows.categories.T):
            gaps = np.isin(codes, schema.gaps(i))
            in_common = (codes[:, None] == self.common[i]) & ~gaps[:, None]
            categorical[i] = weight @ np.column_stack([in_common, gaps, codes == UNSEEN])

        return among_filled(np.vstack([measured[:n_quantities], categorical, measured[n_quantities:]]))


def among_filled(shares: Floats) -> Floats:
    """Lines of shares of all cells, with their `STEPS` made shares of the filled cells."""
    found = shares.copy()
    found[:, :STEPS] /= np.maximum(1 - shares[:, [EMPTY]], 1e-9)
    return found


def _sample(dataset: Dataset) -> tuple[Ints, Floats]:
    """Some rows of each class, and two lines of weights: for the rows as they stood, and as weighted."""
    affordable = _CELLS / len(dataset.schema.columns) / len(dataset.labels.texts)
    per_class = int(np.clip(affordable, _MIN_ROWS, _MAX_ROWS))
    # In random order, since a table's rows may come in cycles.
    order = np.random.default_rng(0).permutation(len(dataset.rows))
    y = dataset.y[order]
    picked, weighted = stratified_subsample(y, dataset.rows.weight[order], per_class)
    _, as_they_stood = stratified_subsample(y, np.ones(len(y)), per_class)
    return order[picked], np.array([as_they_stood, weighted])


def _commonest_codes(rows: Rows) -> Ints:
    counts = [np.bincount(codes, minlength=STEPS) for codes in rows.categories.T]
    commonest = [np.argsort(-of_column, kind="stable")[:STEPS] for of_column in counts]
    return np.array(commonest, int).reshape(-1, STEPS)


def _steady_columns(dataset: Dataset, relation: Relation) -> Ints:
    names = dataset.schema.names.all
    rising = [names[column] for column in AgeingPolicy().rising(dataset.rows.quantities, relation)]
    bound_to_move = {*dataset.schema.dates, *rising, dataset.order_by, *dataset.group_columns}
    if past := dataset.rows.past:
        # New entities are the normal course of a log, and history learns about them as they come.
        bound_to_move |= id_columns(dataset.schema, past.signals) & {each.scope for each in past.signals}
        bound_to_move |= AgeingPolicy().clocks(dataset.rows, relation)
    return np.flatnonzero([name not in bound_to_move for name in names])


def _unusual_share_of_filled(texts: Any, usual: Ints, weights: Floats) -> Floats | float:
    """Per line of weights, the mean share of unusual words in the texts that are not empty."""
    filled = ~np.isnan(_lengths(texts))
    if not filled.any():
        return 1.0
    return np.asarray(weights @ unusual_shares(texts, usual) / (weights @ filled))


def _new_share(codes: Ints, relation: Relation) -> float:
    """Of new rows, those that will have a category which the table lacks."""
    # A value that only one case has would have been new without that case (Good and Turing).
    n_cases = relation.units.max() + 1
    once_per_case = pd.unique(codes.astype(int) * n_cases + relation.units) // n_cases
    holders = np.bincount(once_per_case)
    share = float(np.mean(holders[codes] == 1))
    if relation.time is None:
        return share
    later = relation.time > np.quantile(relation.time, 1 / (1 + relation.forward.ahead))
    if not later.any():
        return share
    new_later = ~np.isin(codes[later], codes[~later])
    return max(share, float(np.mean(new_later)))


def _cuts(values: Floats) -> Floats:
    levels = (np.arange(STEPS) + 0.5) / STEPS
    present = np.sum(~np.isnan(values), axis=0)
    places = (levels[:, None] * present).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), places, axis=0).T


def _measured(rows: Rows) -> Floats:
    """The columns that have cuts: numbers, dates and the lengths of texts."""
    return np.hstack([rows.quantities, _lengths(rows.texts)])


def _lengths(texts: Any) -> Floats:
    """NaN for an empty text."""
    return np.asarray(np.vectorize(lambda text: len(text.strip()) or np.nan, otypes=[float])(texts))
