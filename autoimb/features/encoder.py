"""Imputing, scaling and encoding, fitted to training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtri, ndtri

from autoimb.arrays import Floats, Ints
from autoimb.features.columns import Columns
from autoimb.plugin.blocks import OutputKind

SCALINGS = ("standard", "quantile")
SCALED_LIMIT = 1e6
"""Standard deviations. Keeps a wild value in new rows finite in every classifier's arithmetic."""
SQUARABLE = 1e140
"""A larger number would overflow when squared."""


@dataclass(frozen=True, kw_only=True)
class EncodingPolicy:
    max_categories: int = 32
    """A dense matrix knows a column with more categories only by its rates and counts."""
    wide: int = 500
    """Above so many numeric columns, only the most telling are kept."""
    min_kept: int = 200
    max_kept_cells: int = 6_000_000
    kept_per_significant: int = 4
    """Columns kept for each that tells more than chance would. Many of those go with many more that tell a
    little, while a few of them are easily drowned."""
    knots: int = 65
    """Of quantile scaling."""
    sampled_rows: int = 100_000
    """Enough to know a column's median and spread."""


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """Gives the scaled numbers, their missing-cell indicators, and the one-hot categories.

    A sparse matrix has every category and code and the terms, in place of the encodings. A frame is neither
    scaled nor filled.
    """

    matrix: str
    columns: Ints
    """The numeric outputs in use. The next five fields are about these."""
    fill: Floats
    center: Floats
    spread: Floats
    indicated: Ints
    """Those that had missing cells."""
    knots: Floats
    """Under quantile scaling, for each: rising values, and the normal scores that they map to."""
    categories: list[Ints]
    """Per category, and in a sparse matrix then per code, the levels that get a column."""

    @classmethod
    def fit(
        cls,
        columns: Columns,
        *,
        scaling: str = "standard",
        matrix: str = "dense",
        y: Ints | None = None,
        weight: Floats | None = None,
        unmarked: Sequence[int] = (),
        left_out: Sequence[int] = (),
        policy: EncodingPolicy = EncodingPolicy(),
    ) -> Self:
        """Given the labels, it keeps only the most telling numeric columns of a wide table.

        The `unmarked` numbers get no indicator for their missing cells. The outputs that are `left_out`, by
        their place in `columns.flat`, get no column at all.
        """
        numbers = _numbers(columns, matrix)
        kept: Ints = np.flatnonzero(~np.isin(columns.places(*numeric_kinds(matrix)), left_out))
        if len(kept) < numbers.shape[1]:
            numbers = numbers[:, kept]
        if y is not None and len(kept) > policy.wide:
            telling = _most_telling(numbers, y, policy)
            kept = kept[telling]
            numbers = numbers[:, telling]

        step = 1 + len(numbers) // policy.sampled_rows
        sample = numbers[::step]
        weight = np.ones(len(sample)) if weight is None else weight[::step]
        fill = _medians(sample)
        sample = _filled(sample, fill)
        knots = np.array([_knots(values, policy.knots) for values in sample.T if scaling == "quantile"])
        sample = _warped(sample, knots)
        center = np.average(sample, axis=0, weights=weight)
        spread = np.sqrt(np.average(np.square(sample - center), axis=0, weights=weight))
        varies = (np.ptp(sample, axis=0) > 0) & (spread > 0)

        categories = [
            np.unique(levels[:0] if place in left_out else levels)
            for place, levels in zip(
                columns.places(*level_kinds(matrix)), _levels(columns, matrix), strict=True
            )
        ]
        if matrix == "dense":
            categories = [own if len(own) <= policy.max_categories else own[:0] for own in categories]
        return cls(
            matrix=matrix,
            columns=kept,
            fill=fill,
            center=center,
            spread=np.where(varies, spread, 1.0),
            indicated=np.flatnonzero(np.isnan(numbers).any(axis=0) & ~np.isin(kept, unmarked)),
            knots=knots,
            categories=categories,
        )

    @property
    def key(self) -> tuple[str, bool, bytes]:
        """Equal for the encoders of one fold's features that make the same matrix."""
        return self.matrix, bool(len(self.knots)), self.center.tobytes()

    @property
    def width(self) -> int:
        """Without the terms of a sparse matrix."""
        return len(self.columns) + len(self.indicated) + sum(map(len, self.categories))

    def numeric_places(self, columns: Columns) -> Ints:
        """Where the numeric outputs in use are in `columns.flat`."""
        return columns.places(*numeric_kinds(self.matrix))[self.columns]

    def one_hot_places(self, columns: Columns) -> dict[int, Ints]:
        """By place in `columns.flat`, the levels that get a column."""
        places = columns.places(*level_kinds(self.matrix)).tolist()
        return {place: kept for place, kept in zip(places, self.categories, strict=True) if len(kept)}

    def transform(self, columns: Columns) -> Any:
        numbers = _numbers(columns, self.matrix)
        if not np.array_equal(self.columns, np.arange(numbers.shape[1])):
            numbers = numbers[:, self.columns]
        categories = list(zip(_levels(columns, self.matrix), self.categories, strict=True))
        if self.matrix == "frame":
            return _frame(numbers if self.width else _constant(columns), categories)
        scaled = self._scaled(numbers) if self.width else _constant(columns)
        missing = np.isnan(numbers[:, self.indicated])
        if self.matrix == "dense":
            one_hot = [levels[:, None] == kept for levels, kept in categories]
            whole = np.hstack([scaled, missing, *one_hot]) if self.width > len(self.columns) else scaled
            return np.ascontiguousarray(whole, dtype=float)
        return _sparse_matrix(np.hstack([scaled, missing]), categories, columns.terms)

    def decode(self, X: Floats, like: Columns) -> Columns:
        """The rows that a dense matrix stands for. What it does not hold comes from the rows `like` them.

        A cell is missing if its indicator is nearer 1 than 0. A category is the one with the most votes.
        """
        ends = np.cumsum([len(self.columns), len(self.indicated), *map(len, self.categories)])
        scaled, missing, *votes, _ = np.split(X, ends, axis=1)
        inverse_knots = np.array([own[::-1] for own in self.knots])
        values = _warped(scaled * self.spread + self.center, inverse_knots)
        values[:, self.indicated] = np.where(missing > 0.5, np.nan, values[:, self.indicated])
        flat = like.flat()
        flat[:, self.numeric_places(like)] = values
        for place, own_votes, kept in zip(like.places("category"), votes, self.categories, strict=False):
            if len(kept):
                flat[:, place] = kept[own_votes.argmax(axis=1)]
        return like.from_flat(flat, like.terms)

    def _scaled(self, numbers: Floats) -> Floats:
        scaled = _warped(_filled(numbers, self.fill), self.knots)
        scaled -= self.center
        scaled /= self.spread
        return scaled.clip(-SCALED_LIMIT, SCALED_LIMIT, out=scaled)


def numeric_kinds(matrix: str) -> tuple[OutputKind, ...]:
    return ("number",) if matrix == "sparse" else ("number", "encoding")


def level_kinds(matrix: str) -> tuple[OutputKind, ...]:
    return ("category", "code") if matrix == "sparse" else ("category",)


def _numbers(columns: Columns, matrix: str) -> Floats:
    pieces = [own for own in map(columns.of_kind, numeric_kinds(matrix)) if own.shape[1]]
    if len(pieces) > 1:
        return np.hstack(pieces)
    return pieces[0] if pieces else columns.numbers


def _levels(columns: Columns, matrix: str) -> list[Ints]:
    return [levels for kind in level_kinds(matrix) for levels in columns.of_kind(kind).T]


def _constant(columns: Columns) -> Floats:
    """A classifier needs a column, even where all have been left out."""
    return np.zeros((len(columns), 1))


def _frame(numbers: Floats, categories: list[tuple[Ints, Ints]]) -> pd.DataFrame:
    categoricals = [pd.Categorical.from_codes(_places(levels, kept), kept) for levels, kept in categories]
    return pd.DataFrame({f"x{i}": column for i, column in enumerate([*numbers.T, *categoricals])})


def _sparse_matrix(dense: Floats, categories: list[tuple[Ints, Ints]], terms: Any) -> Any:
    """The dense columns, the one-hot categories and the terms, from left to right."""
    n_rows, n_dense = dense.shape
    # Every row gets one entry per dense column and one per category. That is much quicker than joining
    # a matrix for each category. The entry of an unknown level is a zero, which is dropped below.
    values = np.empty((n_rows, n_dense + len(categories)))
    index_type = np.int32 if values.size < 2**31 else np.int64
    indices = np.empty(values.shape, index_type)
    values[:, :n_dense] = dense
    indices[:, :n_dense] = np.arange(n_dense)
    width = n_dense
    for entry, (levels, kept) in enumerate(categories, n_dense):
        places = _places(levels, kept)
        values[:, entry] = places >= 0
        indices[:, entry] = np.where(places >= 0, width + places, 0)
        width += len(kept)
    row_starts = np.arange(n_rows + 1, dtype=index_type) * values.shape[1]
    matrix = sparse.csr_array((values.ravel(), indices.ravel(), row_starts), (n_rows, width))
    matrix.eliminate_zeros()
    return sparse.hstack([matrix, terms], "csr") if terms.shape[1] else matrix


def _most_telling(numbers: Floats, y: Ints, policy: EncodingPolicy) -> Ints:
    """The columns in which the class explains the largest share of the variance."""
    numbers = _filled(numbers, _medians(numbers))
    numbers -= numbers.mean(axis=0)
    classes = np.unique(y)
    between = sum(numbers[y == c].sum(axis=0) ** 2 / np.sum(y == c) for c in classes)
    total = np.maximum(np.square(numbers).sum(axis=0), 1e-300)
    explained = np.where(np.ptp(numbers, axis=0) > 0, between / total, 0)

    by_chance = 0.01
    is_significant = explained * len(y) > chdtri(len(classes) - 1, by_chance)
    significant = is_significant.sum() - by_chance * len(explained)
    most = max(policy.wide, policy.max_kept_cells / len(y))
    count = int(np.clip(policy.kept_per_significant * significant, policy.min_kept, most))
    return np.sort(np.argsort(-explained, kind="stable")[:count])


def _filled(numbers: Floats, fill: Floats) -> Floats:
    filled = numbers.clip(-SQUARABLE, SQUARABLE)
    np.copyto(filled, fill.clip(-SQUARABLE, SQUARABLE), where=np.isnan(filled))
    return np.asarray(filled)


def _medians(numbers: Floats) -> Floats:
    """Like `np.nanmedian`, which is several times slower on the columns that have no gaps."""
    medians = np.median(numbers, axis=0)
    for column in np.flatnonzero(np.isnan(medians)):
        present = numbers[~np.isnan(numbers[:, column]), column]
        medians[column] = np.median(present) if len(present) else 0.0
    return medians


def _knots(column: Floats, count: int) -> Floats:
    ordered = np.sort(column)
    values = ordered[np.linspace(0, len(ordered) - 1, count).round().astype(int)]
    middle_rank = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return np.array([values, ndtri(middle_rank / len(ordered))])


def _warped(numbers: Floats, knots: Floats) -> Floats:
    if not len(knots):
        return numbers
    return np.column_stack([np.interp(column, *own) for column, own in zip(numbers.T, knots, strict=True)])


def _places(levels: Ints, kept: Ints) -> Ints:
    """Each level's place among the rising `kept` ones, or -1."""
    if not len(kept):
        return np.full(len(levels), -1)
    place = kept.searchsorted(levels)
    return np.where(kept.take(place, mode="clip") == levels, place, -1)
