"""Near copies: texts from one template, or the similar rows of one customer whom no column names.

A model recognises such a row by its siblings, so random folds reward it for what will not hold on new rows.
Each step runs only if the one before finds that: a look at a few rare rows, clustering a sample, and
clustering the table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from autoimb.arrays import Floats, Ints, equal_rows, slices
from autoimb.relations.copies.cells import neighbours_by_cell, spread_out
from autoimb.relations.copies.flattery import LocalSample, SiblingPolicy, SiblingProbe
from autoimb.relations.copies.points import cell_points, plain_cells, row_points, text_points
from autoimb.relations.copies.shared_cells import SharedCellPolicy, are_traits, constant_columns
from autoimb.schema.groups import agreement, join
from autoimb.schema.rows import Rows

_CELL_ROWS = 2_000
_RADII = np.r_[np.geomspace(0.01, 0.3, 14), np.arange(0.35, 0.91, 0.04)]
"""To link rows within, as shares of their distance to rows that are too many to be siblings."""


@dataclass(frozen=True)
class SiblingBar:
    """What siblings must show. It lies above what public tables of independent rows reach."""

    flattery: float
    gap: float


@dataclass(frozen=True, kw_only=True)
class NearCopyPolicy:
    siblings: SiblingPolicy = field(default_factory=SiblingPolicy)
    shared_cells: SharedCellPolicy = field(default_factory=SharedCellPolicy)

    measurements: SiblingBar = field(default_factory=lambda: SiblingBar(flattery=0.2, gap=1.4))
    codes: SiblingBar = field(default_factory=lambda: SiblingBar(flattery=0.45, gap=1.4))
    """Rows that are alike only in whole numbers may share codes, from which a model rightly learns."""
    texts: SiblingBar = field(default_factory=lambda: SiblingBar(flattery=0.25, gap=1.15))
    """Texts have so many dimensions that all their distances are much alike."""
    max_text_columns: int = 4

    max_share_of_table: float = 0.05
    max_share_of_class: float = 0.2
    """No cluster may be so large that the folds could not be alike."""
    guess_shortfall: float = 0.8
    """The guess from a few rows is rougher than the clusters, and need only reach this share of the bar."""
    thin_weight: float = 5.0
    """A sample is thin if each of its rows of some class stands for more rows than these."""
    thin_margin: float = 1.5
    """A thin sample has gaps that the table lacks, so it must clear the bar by this factor."""
    min_rows_per_code: int = 20
    """With fewer, a whole number is taken for a customer's trait, such as an income."""
    naming_share: float = 0.9
    """A column names the clusters if it says this share of what they say of the label."""
    links_per_row: int = 8
    radius_tolerance: float = 0.97
    """A radius is about as good as the best if it shows this share of its flattery."""

    def bar_for(self, quantities: Floats) -> SiblingBar:
        return self.measurements if np.any(quantities[:1000] % 1 > 0) else self.codes


def near_copies(rows: Rows, y: Ints, policy: NearCopyPolicy) -> Ints | None:
    """A cluster number per row, or None if the table has no near copies that would flatter random folds."""
    class_counts = np.bincount(y)
    rare = y != class_counts.argmax()
    if rare.sum() < policy.siblings.min_rare_rows:
        return None
    limits = _ClusterLimits(class_counts, policy)
    sample = LocalSample.of(rows.numbers, y, rare, policy.siblings)
    finder = _ClusterFinder(rows=rows, y=y, sample=sample, limits=limits, policy=policy)
    found = None
    for clusters in finder.clusterings():
        if clusters is not None:
            found = clusters if found is None else limits.kept(join(found, clusters), found, y)
    return found


@dataclass(frozen=True)
class _ClusterLimits:
    """How many rows a cluster may have in one table."""

    class_counts: Ints
    policy: NearCopyPolicy

    @property
    def largest(self) -> float:
        return float(self.policy.max_share_of_table * self.class_counts.sum())

    def kept(self, clusters: Ints, finer: Ints, y: Ints) -> Ints:
        """The clusters, numbered from 0. Those that are too large fall apart into the finer ones."""
        too_large = np.bincount(clusters) > self.largest
        for c, count in enumerate(self.class_counts):
            members = np.bincount(clusters[y == c], minlength=len(too_large))
            too_large |= members > max(1, self.policy.max_share_of_class * count)
        return np.asarray(pd.factorize(np.where(too_large[clusters], -1 - finer, clusters))[0])


@dataclass(frozen=True, kw_only=True)
class _ClusterFinder:
    rows: Rows
    y: Ints
    sample: LocalSample
    limits: _ClusterLimits
    policy: NearCopyPolicy

    @cached_property
    def _sampled_cells(self) -> tuple[Floats, Floats]:
        """The sample's quantities and categories."""
        return plain_cells(self.rows, self.sample.rows)

    def clusterings(self) -> Iterator[Ints | None]:
        if self.rows.columns:
            yield self._by_shared_cells()
            yield self._by_distance(partial(row_points, self.rows), self.policy.bar_for(self.rows.numbers))
        for texts in self.rows.texts.T[: self.policy.max_text_columns]:
            yield self._by_distance(partial(text_points, texts), self.policy.texts)

    def _probe(self, points: Floats, distinct: Ints, bar: SiblingBar) -> SiblingProbe:
        return SiblingProbe.of(
            self.sample,
            points,
            distinct,
            largest=self.limits.largest,
            gap=bar.gap,
            policy=self.policy.siblings,
        )

    def _named(self, clusters: Ints) -> bool:
        """Whether a category or a code says as much of the label as the sample's clusters do.

        Then they have a name, and a model may use what it learns of each.
        """
        enough = self.policy.naming_share * agreement(clusters, self.sample.y)
        quantities, categories = self._sampled_cells
        whole = quantities[:, ~np.any(quantities % 1 > 0, axis=0)]
        most_codes = len(clusters) / self.policy.min_rows_per_code
        for columns, most in ((categories, clusters.max()), (whole, most_codes)):
            for column in columns.T:
                codes = pd.factorize(column, use_na_sentinel=False)[0]
                if codes.max() <= most and agreement(codes, self.sample.y) >= enough:
                    return True
        return False

    def _by_shared_cells(self) -> Ints | None:
        """Clusters of rows that are equal in some columns, however much the others vary."""
        quantities, categories = self._sampled_cells
        cells = np.hstack([quantities, categories])
        columns = constant_columns(cells[self.sample.rare], self.policy.shared_cells)
        if not len(columns):
            return None
        is_quantity = columns < quantities.shape[1]
        quantities = cells[:, columns[is_quantity]]
        categories = cells[:, columns[~is_quantity]]
        first, sets = equal_rows(cells[:, columns])
        if not are_traits(quantities, categories, combinations=len(first), policy=self.policy.shared_cells):
            return None
        bar = self.policy.bar_for(quantities)
        probe = self._probe(cell_points(quantities, categories), equal_rows(cells)[0], bar)
        if probe.flattery(sets) < bar.flattery or self._named(sets):
            return None
        every_row = np.arange(len(self.y))
        sets = equal_rows(np.hstack(plain_cells(self.rows, every_row))[:, columns])[1]
        clusters = self.limits.kept(sets, every_row, self.y)
        return clusters if probe.flattery(clusters[self.sample.rows]) >= bar.flattery else None

    def _by_distance(self, points_of: Callable[[Ints], Floats], bar: SiblingBar) -> Ints | None:
        sampled = self.sample.rows
        points = points_of(sampled)
        probe = self._probe(points, equal_rows(points)[0], bar)
        if probe.guessed_flattery() < self.policy.guess_shortfall * bar.flattery:
            return None
        clusters = self._most_flattering(points, self.sample.y, probe.flattery, bar)
        if clusters is None or self._named(clusters):
            return None
        if len(sampled) == len(self.y):
            return clusters[np.argsort(sampled)]
        is_thin = self.sample.weight.max() > self.policy.thin_weight
        if is_thin and probe.flattery(clusters) < self.policy.thin_margin * bar.flattery:
            return None
        points = points_of(np.arange(len(self.y)))
        return self._most_flattering(points, self.y, lambda found: probe.flattery(found[sampled]), bar)

    def _most_flattering(
        self, points: Floats, y: Ints, flattery_of: Callable[[Ints], float], bar: SiblingBar
    ) -> Ints | None:
        """Links rows within a growing radius, and keeps the clusters of the radius that shows most flattery.

        A radius that is too small leaves siblings beyond the cluster, and one too large takes in strangers.
        """
        from scipy.sparse.csgraph import connected_components

        distinct, sets = equal_rows(points)
        first, second, lengths = _links(points[distinct], self.policy)
        clusters: Ints = np.arange(len(y))
        best = None
        most = bar.flattery
        for radius in _RADII:
            short = lengths <= radius
            graph = coo_array((short[short], (first[short], second[short])), (len(distinct), len(distinct)))
            clusters = self.limits.kept(connected_components(graph, directed=False)[1][sets], clusters, y)
            flattery = flattery_of(clusters)
            # Of radii that are about as good, the larger leaves fewer siblings out.
            if flattery >= max(bar.flattery, self.policy.radius_tolerance * most):
                best = clusters
                most = max(most, flattery)
        return best


def _links(points: Floats, policy: NearCopyPolicy) -> tuple[Ints, Ints, Floats]:
    """Pairs of near rows, and their distances relative to how crowded the table is around them."""
    from scipy.spatial.distance import cdist

    landmarks = points[spread_out(np.arange(len(points)), 100)]
    usual = np.empty(len(points))
    for block in slices(len(points), 10_000):
        usual[block] = np.quantile(cdist(points[block], landmarks), 2 * policy.max_share_of_table, axis=1)
    rng = np.random.default_rng(0)
    passes = 1 if len(points) <= _CELL_ROWS else 3
    found = [
        (cell.repeat(near.shape[1]), near.ravel(), distances.ravel())
        for _ in range(passes)
        for cell, distances, near in neighbours_by_cell(points, policy.links_per_row, _CELL_ROWS, rng)
    ]
    first, second, distances = map(np.concatenate, zip(*found, strict=True))
    return first, second, distances / np.minimum(usual[first], usual[second])
