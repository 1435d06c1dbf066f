"""What the training table's columns were like, so that new rows can be held against them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, thinned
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

    @classmethod
    def of(cls, dataset: Dataset, units: Ints) -> Self:
        schema, every, cases = dataset.schema, dataset.rows, units.max() + 1
        most = int(np.clip(_CELLS / len(schema.columns) / len(dataset.labels.texts), 200, _ROWS))
        # In random order, since a table's rows may come in cycles.
        order = np.random.default_rng(0).permutation(len(every))
        picked, weight = thinned(dataset.y[order], every.weight[order], most)
        rows, plain = every[order[picked]], thinned(dataset.y[order], np.ones(len(every)), most)[1]
        values, levels = _measured(rows), (np.arange(STEPS) + 0.5) / STEPS
        present = np.sum(~np.isnan(values), axis=0)
        cuts = np.take_along_axis(np.sort(values, axis=0), (levels[:, None] * present).astype(int), axis=0).T
        counts = [np.bincount(codes, minlength=STEPS) for codes in every.categories.T]
        common = np.array([np.argsort(-own, kind="stable")[:STEPS] for own in counts], int).reshape(-1, STEPS)
        moving = {*schema.dates, dataset.order_by, *str(dataset.group).split(" and ")}
        steady = np.flatnonzero([name not in moving for name in schema.described + schema.texts])
        bare = cls(cuts, common, np.empty(0), steady, float(min(cases, len(rows))), float(len(every) / cases))
        shares = np.array([bare.shares_of(schema, rows, each) for each in (plain, weight)])
        for i, codes in enumerate(every.categories.T, len(schema.numeric + schema.dates)):
            # A value that only one case has would have been new without that case (Good and Turing).
            holders = np.bincount(pd.unique(codes.astype(int) * cases + units) // cases)
            shares[:, i, NEW] = np.mean(holders[codes] == 1)
        return replace(bare, shares=shares)

    def drawn_from(self, rows: Rows) -> bool:
        """Whether the rows have every value that a cut lies at, as the training rows do."""
        each = zip(self.cuts, _measured(rows).T, strict=True)
        return all(np.all(np.isin(cuts, values) | np.isnan(cuts)) for cuts, values in each)

    def shares_of(self, schema: Schema, rows: Rows, weight: Floats) -> Floats:
        """Per column: the shares of its filled cells up to each cut, or in each common category; and the
        shares of all its cells that are EMPTY and NEW."""
        values, weight = _measured(rows), weight / weight.sum()
        below = [weight @ (values <= cuts) for cuts in self.cuts.T]
        measured = np.column_stack([*below, weight @ np.isnan(values), np.zeros(values.shape[1])])
        levels = np.zeros((len(self.common), STEPS + 2))
        for i, codes in enumerate(rows.categories.T):
            gaps = np.isin(codes, schema.gaps(i))
            levels[i] = weight @ np.column_stack(
                [(codes[:, None] == self.common[i]) & ~gaps[:, None], gaps, codes == UNSEEN]
            )
        quantities = len(schema.numeric + schema.dates)
        found = np.vstack([measured[:quantities], levels, measured[quantities:]])
        found[:, :STEPS] /= np.maximum(1 - found[:, [EMPTY]], 1e-9)
        return found


def _measured(rows: Rows) -> Floats:
    lengths = np.vectorize(lambda text: len(text.strip()) or np.nan, otypes=[float])(rows.texts)
    return np.hstack([rows.quantities, lengths])
