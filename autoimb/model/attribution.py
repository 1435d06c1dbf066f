"""How much each column raises a row's score, for any classifier, at a cost that ignores the table's width.

It works on groups of outputs and not on cells, so that a gap between dates or a ratio is changed as a whole.
A group has the outputs that share their subjects: their sources, their topic, or else an output's own name.

A group has two effects. One is that of its values in other rows. That is read from a curve per output, which
is worked out once. The other is what this very row loses when ordinary values take their place. That takes
the classifier, so it is measured only for the few groups that the curves make likeliest.

The second is the group's part. So each of two columns that matter only together gets their whole effect, and
a third column does not come between them. But of two causes that each suffice, neither would get any. So
where the first effect is the larger, the part is the mean of both, which is the Shapley value for a pair.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from autoimb.arrays import Floats, Ints, slices
from autoimb.features.columns import SKETCH_LINES, Columns
from autoimb.features.features import Terms
from autoimb.fitting.fold_model import FoldModel
from autoimb.model.subjects import Subjects
from autoimb.schema.rows import Rows

_CURVE_ROWS = 5000
"""The made-up rows that all curves together may cost."""
_FEWEST_CONTEXTS = 2
_MOST_CONTEXTS = 16
"""The made-up rows that each point of a curve is tried in."""
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How often a row is put to the classifier."""

    groups: int
    draws: int
    """The ordinary values that replace each group. A single one would be the median, which tells nothing
    about a value on its own side of a split."""


@dataclass(frozen=True)
class _EffectCurve:
    """The scores that one output's values give, less what its ordinary values give."""

    points: Floats
    """Rising numbers and then NaN for a gap, or else -1 for other levels and then the known ones."""
    heights: Floats
    """Points by score columns."""

    def at(self, values: Floats, score: int) -> Floats:
        heights = self.heights[:, score]
        if np.isnan(self.points[-1]):
            return np.where(np.isnan(values), heights[-1], np.interp(values, self.points[:-1], heights[:-1]))
        known: Ints = pd.Index(self.points[1:]).get_indexer(values)
        return heights[known + 1]


class Attribution:
    """For one member of a model."""

    def __init__(self, member: FoldModel, blank: Rows, subjects: Subjects) -> None:
        """`blank` is any row of the model's table."""
        features = member.features
        self._member = member
        self._like = features.transform(blank)
        self._sketch = np.asarray(features.sketch)
        self._places = subjects.places
        self._group = subjects.group

        points = {place: own for place, own in self._points().items() if self._group(features.outputs[place])}
        in_use = [*(features.outputs[place] for place in points), *(terms.output for terms in features.terms)]
        groups = dict.fromkeys(map(self._group, in_use))
        self._groups = {group: number for number, group in enumerate(groups)}
        self._group_of_output = np.array(
            [self._groups.get(self._group(each), -1) for each in features.outputs], int
        )
        self._credit = self._equal_shares()

        self._curves: dict[int, _EffectCurve] = {}
        self._swing = np.zeros((len(self._groups), len(member.signs)))
        """How far each group's effect differs between rows, and so how much its curves may hide."""
        if points:
            self._draw_curves(points)
        takes_terms = member.encoder.matrix == "sparse"
        self._usual_terms = [(terms, self._usual_effect(terms)) for terms in features.terms if takes_terms]

    def of(self, columns: Columns, score: int, effort: Effort) -> tuple[Floats, Floats]:
        """Rows by subjects, on the scale of one score column; and rows by outputs, from the curves alone."""
        flat = columns.flat()
        rows = np.arange(len(flat))
        whole = self._scores(flat, columns.terms)[:, score]
        parts, by_output = self._from_curves(flat, score)

        ordinary = self._sketch[((np.arange(effort.draws) + 0.5) / effort.draws * SKETCH_LINES).astype(int)]
        # A few draws are off the mean of all ordinary values, by about as much as the curves say.
        offsets = self._from_curves(ordinary, score)[0].mean(axis=0)
        likeliest = np.argsort(-(parts + self._swing[:, score]), axis=1)[:, : effort.groups]
        for group in likeliest.T:
            is_replaced = self._group_of_output == group[:, None]
            replaced = (np.where(is_replaced, values, flat) for values in ordinary)
            without = np.mean([self._scores(each, columns.terms)[:, score] for each in replaced], axis=0)
            in_this_row = whole - without + offsets[group]
            parts[rows, group] = np.maximum(in_this_row, (parts[rows, group] + in_this_row) / 2)

        for terms, usual in self._usual_terms:
            without = self._scores(flat, _without(columns.terms, terms.columns))[:, score]
            parts[:, self._groups[self._group(terms.output)]] += whole - without - usual[score]
        return self._shared_out(parts, columns, score), by_output

    def _points(self) -> dict[int, Floats]:
        """By the place of each output that the classifier gets, the values that its curve goes through."""
        encoder = self._member.encoder
        points = {place: np.append(-1.0, kept) for place, kept in encoder.one_hot_places(self._like).items()}
        for place in encoder.numeric_places(self._like).tolist():
            values = np.unique(self._sketch[:, place])
            values = values[~np.isnan(values)]
            if not len(values):
                values = np.zeros(1)
            thinned = np.union1d(values[:: 1 + len(values) // SKETCH_LINES], values[-1:])
            points[place] = np.append(thinned, np.nan)
        return points

    def _draw_curves(self, points: dict[int, Floats]) -> None:
        sizes = [len(own) for own in points.values()]
        places = np.repeat(list(points), sizes)
        values = np.concatenate(list(points.values()))
        n_contexts = int(np.clip(_CURVE_ROWS / len(places), _FEWEST_CONTEXTS, _MOST_CONTEXTS))
        # Half of a context's values are those of the rare class, so that effects which need a partner show.
        contexts = np.random.default_rng(0).permuted(self._sketch, axis=0)[:n_contexts]
        width = contexts.shape[1]

        scores = []
        for some in slices(len(places), 1 + _CELLS_AT_ONCE // contexts.size):
            made_up = np.where(
                np.arange(width) == places[some, None, None], values[some, None, None], contexts
            )
            scores.append(self._scores(made_up.reshape(-1, width)).reshape(len(made_up), len(contexts), -1))
        # Each is points by contexts by score columns.
        by_output = np.split(np.concatenate(scores), np.cumsum(sizes)[:-1])

        for place, found in zip(points, by_output, strict=True):
            raw = _EffectCurve(points[place], found.mean(axis=1))
            ordinary = self._sketch[:SKETCH_LINES, place]
            usual = [raw.at(ordinary, score).mean() for score in range(found.shape[2])]
            self._curves[place] = _EffectCurve(points[place], raw.heights - usual)
            self._swing[self._group_of_output[place]] += (found - found.mean(axis=0)).std(axis=1).mean(axis=0)

    def _from_curves(self, flat: Floats, score: int) -> tuple[Floats, Floats]:
        """Rows by groups, and rows by outputs."""
        parts = np.zeros((len(self._groups), len(flat)))
        by_output = np.zeros(flat.T.shape)
        for place, curve in self._curves.items():
            by_output[place] = curve.at(flat[:, place], score)
            parts[self._group_of_output[place]] += by_output[place]
        return parts.T, by_output.T

    def _scores(self, flat: Floats, terms: Any = None) -> Floats:
        if terms is None:
            terms = sparse.csr_array((len(flat), self._like.terms.shape[1]))
        return self._member.matrix_scores(self._member.matrix(self._like.from_flat(flat, terms)))

    def _usual_effect(self, terms: Terms) -> Floats:
        """By score column, what a block's usual terms add to an ordinary row."""
        usual = np.zeros((1, self._like.terms.shape[1]))
        if (mean := terms.block.usual_terms()) is not None:
            usual[0, terms.columns] = mean
        row = self._sketch[[SKETCH_LINES // 2]]
        return np.asarray(self._scores(row, sparse.csr_array(usual)) - self._scores(row))[0]

    def _equal_shares(self) -> Any:
        """Groups by subjects."""
        shares = sparse.lil_array((len(self._groups), len(self._places)))
        for group, number in self._groups.items():
            for subject in group:
                shares[number, self._places[subject]] = 1 / len(group)
        return shares.tocsr()

    def _shared_out(self, parts: Floats, columns: Columns, score: int) -> Floats:
        """From rows by groups to rows by subjects. A block may know better shares for its terms."""
        found = np.asarray(parts @ self._credit)
        own_shares = {}
        for terms in self._member.features.terms:
            if (shares := terms.block.term_shares(columns.terms[:, terms.columns], score)) is not None:
                own_shares[self._group(terms.output)] = shares
        for group, shares in own_shares.items():
            places = [self._places[subject] for subject in group]
            found[:, places] += parts[:, [self._groups[group]]] * (shares - 1 / len(group))
        return found


def _without(terms: Any, columns: slice) -> Any:
    kept = np.ones(terms.shape[1])
    kept[columns] = 0
    return terms @ sparse.diags_array(kept, format="csr") if kept.any() else None
