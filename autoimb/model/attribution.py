"""How much each column raises a row's score, for any classifier, at a cost that ignores the table's width.

A column's part is the mean of two effects, which is its Shapley value where columns act in pairs. One is the
effect of its value in other rows. That is read from a curve per feature, which is worked out once. The other
is the effect of putting ordinary values in its place in this very row. That takes the classifier, so it is
measured only for the few columns that the curves make likeliest.

It works on features and not on cells, so that a gap between dates or a ratio is changed as a whole.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from autoimb.arrays import Floats, Ints, slices
from autoimb.features.columns import ORDINARY, Columns
from autoimb.features.text import Terms
from autoimb.features.words import BUCKETS
from autoimb.schema.rows import Rows
from autoimb.search.fitting import FoldModel

_MEASURED = 5
"""Sources per row that are put to the classifier."""
_CURVE_ROWS, _CONTEXTS = 5000, (2, 16)
"""The rows that the curves may cost, and the made-up rows that each of their points is tried in."""
_CELLS = 4_000_000


class Attribution:
    """For one member of a model. A source is a column, or several that make some features together."""

    def __init__(self, member: FoldModel, blank: Rows) -> None:
        self._member, self._like = member, member.features.transform(blank)
        self._sketch = np.asarray(member.features.sketch)
        self._grids = self._points()
        origins, own = member.features.origins(blank), len(blank.columns)
        self._texts = tuple(range(own, own + blank.texts.shape[1]))
        sources = list(dict.fromkeys([*(origins[slot] for slot in self._grids), self._texts]))
        self._text_source, places = (
            sources.index(self._texts),
            {source: i for i, source in enumerate(sources)},
        )
        self._source = np.array([places.get(origin, -1) for origin in origins], int)
        self._credit = sparse.lil_array((len(sources), own + len(self._texts)))
        for i, source in enumerate(sources):
            self._credit[i, list(source)] = (i != self._text_source) / max(1, len(source))
        self._curves, self._swing = dict[int, Floats](), np.zeros((len(sources), len(member.signs)))
        self._draw_curves()
        self._usual_words = self._effect_of_usual_words()

    def of(self, columns: Columns, score: int, draws: int) -> Floats:
        """Rows by columns, on the scale of one score column. Each source is replaced `draws` times."""
        flat, rows = columns.flat(), np.arange(len(columns.numbers))
        found, whole = self._read(flat, score), self._scores(flat, columns.words)[:, score]
        likeliest = np.argsort(-(found + self._swing[:, score]), axis=1)[:, :_MEASURED]
        ordinary = self._sketch[((np.arange(draws) + 0.5) / draws * ORDINARY).astype(int)]
        # A few draws are off the mean of all ordinary values, by about as much as the curves say.
        offsets = self._read(ordinary, score).mean(axis=0)
        for source in likeliest.T:
            replaced = (np.where(self._source == source[:, None], values, flat) for values in ordinary)
            without = np.mean([self._scores(each, columns.words)[:, score] for each in replaced], axis=0)
            found[rows, source] = (found[rows, source] + whole - without + offsets[source]) / 2
        if self._usual_words is not None:
            found[:, self._text_source] += whole - self._scores(flat)[:, score] - self._usual_words[score]
        parts = found @ self._credit.tocsr()
        if self._texts:
            parts[:, self._texts] += found[:, [self._text_source]] * self._shares_of_texts(columns, score)
        return np.asarray(parts)

    def _points(self) -> dict[int, Floats]:
        """By slot that the classifier gets, the values that its curve goes through."""
        encoder, first = self._member.encoder, self._like.numbers.shape[1] + self._like.learnt.shape[1]
        points = {
            slot: np.append(-1.0, kept) for slot, kept in enumerate(encoder.categories, first) if len(kept)
        }
        for slot in encoder.columns.tolist():
            values = np.unique(self._sketch[:, slot])
            values = values[~np.isnan(values)]
            values = (
                np.union1d(values[:: 1 + len(values) // ORDINARY], values[-1:])
                if len(values)
                else np.zeros(1)
            )
            points[slot] = np.append(values, np.nan)
        return points

    def _draw_curves(self) -> None:
        if not self._grids:
            return
        sizes, width = [len(grid) for grid in self._grids.values()], self._sketch.shape[1]
        slots, values = np.repeat(list(self._grids), sizes), np.concatenate(list(self._grids.values()))
        count = int(np.clip(_CURVE_ROWS / len(slots), *_CONTEXTS))
        # Half of a context's values are those of the rare class, so that effects which need a partner show.
        contexts = np.random.default_rng(0).permuted(self._sketch, axis=0)[:count]
        scores, step = [], 1 + _CELLS // (count * width)
        for own in slices(len(slots), step):
            made = np.where(np.arange(width) == slots[own, None, None], values[own, None, None], contexts)
            scores.append(self._scores(made.reshape(-1, width)).reshape(len(made), count, -1))
        for slot, found in zip(self._grids, np.split(np.concatenate(scores), np.cumsum(sizes)), strict=False):
            self._curves[slot] = found.mean(axis=1)
            usual = [
                self._on_curve(slot, self._sketch[:ORDINARY, slot], c).mean() for c in range(found.shape[2])
            ]
            self._curves[slot] -= usual
            # How far the effect differs between the contexts, and so how much the curve may hide.
            self._swing[self._source[slot]] += (found - found.mean(axis=0)).std(axis=1).mean(axis=0)

    def _read(self, flat: Floats, score: int) -> Floats:
        """Rows by sources, from the curves."""
        found = np.zeros((len(self._swing), len(flat)))
        for slot in self._grids:
            found[self._source[slot]] += self._on_curve(slot, flat[:, slot], score)
        return found.T

    def _on_curve(self, slot: int, values: Floats, score: int) -> Floats:
        grid, heights = self._grids[slot], self._curves[slot][:, score]
        if np.isnan(grid[-1]):
            return np.where(np.isnan(values), heights[-1], np.interp(values, grid[:-1], heights[:-1]))
        place: Ints = pd.Index(grid[1:]).get_indexer(values)
        return heights[place + 1]

    def _scores(self, flat: Floats, words: Floats | None = None) -> Floats:
        none = sparse.csr_array((len(flat), self._like.words.shape[1]))
        columns = self._like.refilled(flat, none if words is None else words)
        return self._member.matrix_scores(self._member.matrix(columns))

    def _effect_of_usual_words(self) -> Floats | None:
        """None unless the classifier gets the words themselves. A term's weight says how common it is."""
        terms, row = self._member.features.terms, self._sketch[[ORDINARY // 2]]
        if self._member.encoder.matrix != "sparse" or not self._like.words.shape[1]:
            return None
        if not isinstance(terms, Terms):
            return np.zeros(len(self._member.signs))
        common = np.exp(1 - terms.idf)
        mean = sparse.csr_array(common * terms.idf[None] / np.sqrt(common @ terms.idf**2))
        return np.asarray(self._scores(row, mean) - self._scores(row))[0]

    def _shares_of_texts(self, columns: Columns, score: int) -> Floats:
        """All texts make one score. It is shared out by how far each column's words lean to the class."""
        terms, coefficients = self._member.features.terms, self._member.features.coefficients
        leans = np.full((len(columns.numbers), len(self._texts)), 1e-9)
        if isinstance(terms, Terms) and coefficients is not None:
            places = np.arange(len(terms.buckets)), terms.buckets // BUCKETS
            by_text = sparse.csr_array(
                (coefficients[:, score], places), (len(terms.buckets), len(self._texts))
            )
            leans += np.maximum((columns.words @ by_text).toarray(), 0)
        return np.asarray(leans / leans.sum(axis=1, keepdims=True))
