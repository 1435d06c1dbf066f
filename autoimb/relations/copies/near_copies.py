"""Near copies: texts from one template, or the similar rows of one customer whom no column names.

A model recognises such a row by its siblings, so random folds reward it for what will not hold on new rows.
Each step runs only if the one before finds that: a look at a few rare rows, clustering a sample, and
clustering the table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from autoimb.arrays import Floats, Ints, equal_rows, slices
from autoimb.relations.copies.cells import neighbours_by_cell, spread_out
from autoimb.relations.copies.flattery import LEAST_RARE, Probe, Sample
from autoimb.relations.copies.points import cell_points, plain_cells, row_points, text_points
from autoimb.relations.copies.shared_cells import are_traits, constant_columns
from autoimb.schema.groups import agreement, join
from autoimb.schema.rows import Rows

_SHARE_OF_TABLE = 0.05
_SHARE_OF_CLASS = 0.2
_SHORTFALL = 0.8
"""The guess from a few rows is rougher than the clusters, and may fall so far short of them."""
_THIN = 5
_THIN_MARGIN = 1.5
"""A sample of under a fifth of a class has gaps that the table lacks, so it must clear the bar by more."""
_ROWS_PER_CODE = 20
"""With fewer, a whole number is taken for a customer's trait, such as an income."""
_LINKS = 8
_CELL_ROWS = 2_000
_RADII = np.r_[np.geomspace(0.01, 0.3, 14), np.arange(0.35, 0.91, 0.04)]
"""To link rows within, as shares of their distance to rows that are too many to be siblings."""
_MOST_TEXTS = 4


@dataclass(frozen=True)
class _Bar:
    """What siblings must show. It lies above what public tables of independent rows reach."""

    flattery: float
    gap: float


_MEASUREMENTS = _Bar(flattery=0.2, gap=1.4)
_CODES = _Bar(flattery=0.45, gap=1.4)
"""Rows that are alike only in whole numbers may share codes, from which a model rightly learns."""
_TEXTS = _Bar(flattery=0.25, gap=1.15)
"""Texts have so many dimensions that all their distances are much alike."""


def _bar_for(quantities: Floats) -> _Bar:
    return _MEASUREMENTS if np.any(quantities[:1000] % 1 > 0) else _CODES


def near_copies(rows: Rows, y: Ints) -> Ints | None:
    """A cluster number per row, or None if the table has no near copies that would flatter random folds."""
    rare = y != np.bincount(y).argmax()
    if rare.sum() < LEAST_RARE:
        return None
    search = _Search(rows=rows, y=y, sample=Sample.of(rows.numbers, y, rare), limits=_Limits(np.bincount(y)))
    found = None
    for clusters in search.clusterings():
        if clusters is not None:
            found = clusters if found is None else search.limits.kept(join(found, clusters), found, y)
    return found


@dataclass(frozen=True)
class _Limits:
    """No cluster may be so large that the folds could not be alike."""

    class_counts: Ints

    @property
    def largest(self) -> float:
        return float(_SHARE_OF_TABLE * self.class_counts.sum())

    def kept(self, clusters: Ints, finer: Ints, y: Ints) -> Ints:
        """The clusters, numbered from 0. Those that are too large fall apart into the finer ones."""
        too_large = np.bincount(clusters) > self.largest
        for c, count in enumerate(self.class_counts):
            members = np.bincount(clusters[y == c], minlength=len(too_large))
            too_large |= members > max(1, _SHARE_OF_CLASS * count)
        return np.asarray(pd.factorize(np.where(too_large[clusters], -1 - finer, clusters))[0])


@dataclass(frozen=True)
class _Search:
    rows: Rows
    y: Ints
    sample: Sample
    limits: _Limits

    def clusterings(self) -> Iterator[Ints | None]:
        if self.rows.columns:
            yield self._by_shared_cells()
            yield self._by_distance(partial(row_points, self.rows), _bar_for(self.rows.numbers))
        for texts in self.rows.texts.T[:_MOST_TEXTS]:
            yield self._by_distance(partial(text_points, texts), _TEXTS)

    def _probe(self, points: Floats, distinct: Ints, bar: _Bar) -> Probe:
        return Probe.of(self.sample, points, distinct, largest=self.limits.largest, gap=bar.gap)

    def _named(self, clusters: Ints) -> bool:
        """Whether a category or a code says as much of the label as the sample's clusters do.

        Then they have a name, and a model may use what it learns of each.
        """
        enough = 0.9 * agreement(clusters, self.sample.y)
        quantities, categories = plain_cells(self.rows, self.sample.rows)
        whole = quantities[:, ~np.any(quantities % 1 > 0, axis=0)]
        for columns, most in ((categories, clusters.max()), (whole, len(clusters) / _ROWS_PER_CODE)):
            for column in columns.T:
                codes = pd.factorize(column, use_na_sentinel=False)[0]
                if codes.max() <= most and agreement(codes, self.sample.y) >= enough:
                    return True
        return False

    def _by_shared_cells(self) -> Ints | None:
        """Clusters of rows that are equal in some columns, however much the others vary."""
        quantities, categories = plain_cells(self.rows, self.sample.rows)
        cells = np.hstack([quantities, categories])
        columns = constant_columns(cells[self.sample.rare])
        if not len(columns):
            return None
        is_quantity = columns < quantities.shape[1]
        quantities = cells[:, columns[is_quantity]]
        categories = cells[:, columns[~is_quantity]]
        first, sets = equal_rows(cells[:, columns])
        if not are_traits(quantities, categories, combinations=len(first)):
            return None
        bar = _bar_for(quantities)
        probe = self._probe(cell_points(quantities, categories), equal_rows(cells)[0], bar)
        if probe.flattery(sets) < bar.flattery or self._named(sets):
            return None
        every_row = np.arange(len(self.y))
        sets = equal_rows(np.hstack(plain_cells(self.rows, every_row))[:, columns])[1]
        clusters = self.limits.kept(sets, every_row, self.y)
        return clusters if probe.flattery(clusters[self.sample.rows]) >= bar.flattery else None

    def _by_distance(self, points_of: Callable[[Ints], Floats], bar: _Bar) -> Ints | None:
        sampled = self.sample.rows
        points = points_of(sampled)
        probe = self._probe(points, equal_rows(points)[0], bar)
        if probe.guessed_flattery() < _SHORTFALL * bar.flattery:
            return None
        clusters = self._most_flattering(points, self.sample.y, probe.flattery, bar)
        if clusters is None or self._named(clusters):
            return None
        if len(sampled) == len(self.y):
            return clusters[np.argsort(sampled)]
        if self.sample.weight.max() > _THIN and probe.flattery(clusters) < _THIN_MARGIN * bar.flattery:
            return None
        points = points_of(np.arange(len(self.y)))
        return self._most_flattering(points, self.y, lambda found: probe.flattery(found[sampled]), bar)

    def _most_flattering(
        self, points: Floats, y: Ints, flattery_of: Callable[[Ints], float], bar: _Bar
    ) -> Ints | None:
        """Links rows within a growing radius, and keeps the clusters of the radius that shows most flattery.

        A radius that is too small leaves siblings beyond the cluster, and one too large takes in strangers.
        """
        from scipy.sparse.csgraph import connected_components

        distinct, sets = equal_rows(points)
        first, second, lengths = _links(points[distinct])
        clusters: Ints = np.arange(len(y))
        best = None
        most = bar.flattery
        for radius in _RADII:
            short = lengths <= radius
            graph = coo_array((short[short], (first[short], second[short])), (len(distinct), len(distinct)))
            clusters = self.limits.kept(connected_components(graph, directed=False)[1][sets], clusters, y)
            flattery = flattery_of(clusters)
            # Of radii that are about as good, the larger leaves fewer siblings out.
            if flattery >= max(bar.flattery, 0.97 * most):
                best = clusters
                most = max(most, flattery)
        return best


def _links(points: Floats) -> tuple[Ints, Ints, Floats]:
    """Pairs of near rows, and their distances relative to how crowded the table is around them."""
    from scipy.spatial.distance import cdist

    landmarks = points[spread_out(np.arange(len(points)), 100)]
    usual = np.empty(len(points))
    for block in slices(len(points), 10_000):
        usual[block] = np.quantile(cdist(points[block], landmarks), 2 * _SHARE_OF_TABLE, axis=1)
    rng = np.random.default_rng(0)
    passes = 1 if len(points) <= _CELL_ROWS else 3
    found = [
        (cell.repeat(near.shape[1]), near.ravel(), distances.ravel())
        for _ in range(passes)
        for cell, distances, near in neighbours_by_cell(points, _LINKS, _CELL_ROWS, rng)
    ]
    first, second, distances = map(np.concatenate, zip(*found, strict=True))
    return first, second, distances / np.minimum(usual[first], usual[second])
