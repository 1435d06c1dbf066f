"""What the training table's columns were like, so that new rows can be held against them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask, thinned
from autoimb.drift.fingerprint import Fingerprint
from autoimb.drift.vocabulary import unusual_shares, usual_words
from autoimb.features.ageing import AgeingPolicy
from autoimb.folds.relation import AHEAD, Relation
from autoimb.schema.dataset import Dataset
from autoimb.schema.rows import UNSEEN, Rows
from autoimb.schema.schema import Schema

STEPS = 10
EMPTY, NEW = STEPS, STEPS + 1
"""A column's line of shares has the `STEPS` that say where its values lie, and then these two."""
_ROWS, _CELLS = 5000, 2_000_000


@dataclass(frozen=True)
class Profile:
    """Columns are in the order of `Rows.columns`, and then come the texts."""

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
        units = relation.units
        schema = dataset.schema
        every = dataset.rows
        cases = units.max() + 1
        most = int(np.clip(_CELLS / len(schema.columns) / len(dataset.labels.texts), 200, _ROWS))
        # In random order, since a table's rows may come in cycles.
        order = np.random.default_rng(0).permutation(len(every))
        picked, weight = thinned(dataset.y[order], every.weight[order], most)
        plain = thinned(dataset.y[order], np.ones(len(every)), most)[1]
        rows = every[order[picked]]
        # Half of the cases give the usual words, and the others show how many words of a new row are not.
        held_out = np.random.default_rng(0).permutation(cases)[units[order[picked]]] % 2 == 1

        rising = [schema.described[column] for column in AgeingPolicy().rising(every.quantities, relation)]
        bound_to_move = {*schema.dates, *rising, dataset.order_by, *dataset.group_columns}
        counts = [np.bincount(codes, minlength=STEPS) for codes in every.categories.T]
        common = [np.argsort(-own, kind="stable")[:STEPS] for own in counts]
        bare = cls(
            cuts=_cuts(_measured(rows)),
            common=np.array(common, int).reshape(-1, STEPS),
            shares=np.empty(0),
            steady=np.flatnonzero([name not in bound_to_move for name in schema.described + schema.texts]),
            cases=float(min(cases, len(rows))),
            rows_per_case=float(len(every) / cases),
            fingerprint=Fingerprint.of(every),
        )
        shares = np.array([bare.shares_of(schema, rows, each) for each in (plain, weight)])
        for i, codes in enumerate(every.categories.T, len(schema.numeric + schema.dates)):
            shares[:, i, NEW] = _new_share(codes, relation)
        vocabularies = []
        for i, texts in enumerate(rows.texts.T, len(schema.described)):
            vocabularies.append(usual_words(texts[~held_out]))
            unusual = unusual_shares(texts[held_out], vocabularies[-1])
            filled = ~np.isnan(_lengths(texts[held_out]))
            weights = np.array([plain, weight])[:, held_out]
            of_filled = weights @ unusual / (weights @ filled) if filled.any() else 1.0
            shares[:, i, NEW] = of_filled * (1 - shares[:, i, EMPTY])
        return replace(bare, shares=shares, vocabularies=vocabularies)

    def learnt_from(self, rows: Rows, y: Ints | None = None) -> Mask | None:
        """Which rows came from the training table, or None if a model of an older format cannot tell.

        The model's own schema must have read them. Where only some of many equal rows did, `y` lets those
        that are picked have the same mix of classes as the others.
        """
        return self.fingerprint.recognised(rows, y) if self.fingerprint else None

    def drawn_from(self, rows: Rows) -> bool:
        """Whether the rows have every value that a cut lies at, as the training rows do."""
        each = zip(self.cuts, _measured(rows).T, strict=True)
        return all(np.all(np.isin(cuts, values) | np.isnan(cuts)) for cuts, values in each)

    def shares_of(self, schema: Schema, rows: Rows, weight: Floats) -> Floats:
        """Per column: the shares of its filled cells up to each cut, or in each common category; and the
        shares of all its cells that are EMPTY and NEW. A text is as new as its words are."""
        values, weight = _measured(rows), weight / weight.sum()
        quantities = len(schema.numeric + schema.dates)
        below = [weight @ (values <= cuts) for cuts in self.cuts.T]
        measured = np.column_stack([*below, weight @ np.isnan(values), np.zeros(values.shape[1])])
        for i, usual in enumerate(self.vocabularies or []):
            measured[quantities + i, NEW] = weight @ unusual_shares(rows.texts[:, i], usual)
        levels = np.zeros((len(self.common), STEPS + 2))
        for i, codes in enumerate(rows.categories.T):
            gaps = np.isin(codes, schema.gaps(i))
            levels[i] = weight @ np.column_stack(
                [(codes[:, None] == self.common[i]) & ~gaps[:, None], gaps, codes == UNSEEN]
            )
        found = np.vstack([measured[:quantities], levels, measured[quantities:]])
        found[:, :STEPS] /= np.maximum(1 - found[:, [EMPTY]], 1e-9)
        return found


def _new_share(codes: Ints, relation: Relation) -> float:
    """Of new rows, those that will have a category which the table lacks."""
    # A value that only one case has would have been new without that case (Good and Turing).
    cases = relation.units.max() + 1
    holders = np.bincount(pd.unique(codes.astype(int) * cases + relation.units) // cases)
    share = float(np.mean(holders[codes] == 1))
    if relation.time is None:
        return share
    later = relation.time > np.quantile(relation.time, 1 / (1 + AHEAD))
    return max(share, float(np.mean(~np.isin(codes[later], codes[~later])))) if later.any() else share


def _cuts(values: Floats) -> Floats:
    levels = (np.arange(STEPS) + 0.5) / STEPS
    present = np.sum(~np.isnan(values), axis=0)
    return np.take_along_axis(np.sort(values, axis=0), (levels[:, None] * present).astype(int), axis=0).T


def _measured(rows: Rows) -> Floats:
    return np.hstack([rows.quantities, _lengths(rows.texts)])


def _lengths(texts: Any) -> Floats:
    return np.asarray(np.vectorize(lambda text: len(text.strip()) or np.nan, otypes=[float])(texts))
