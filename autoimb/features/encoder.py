"""Imputing, scaling and encoding, fitted to training rows alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from autoimb.arrays import Floats, Ints
from autoimb.schema.rows import Rows

SCALINGS = ("standard", "quantile")
MAX_CATEGORIES, MAX_NUMERIC, _KNOTS = 32, 500, 65
"""Set by hand, to bound a dense matrix's width and a scaling's size. Rarer categories share a code of 0s."""
_WORDS = 2**14
"""Columns that the words of a text are hashed into, so that no vocabulary is fitted or kept."""
_LIMIT = 1e6
"""Standard deviations. Keeps a wild value in new rows finite in every classifier's arithmetic."""


@dataclass(frozen=True)
class Encoder:
    """Gives the scaled numbers and dates, their missing-cell indicators, and the one-hot categories.

    A sparse matrix has every category and the words of the texts. A frame is neither scaled nor filled.
    """

    matrix: str
    columns: Ints
    """The `Rows.quantities` in use. The next five fields are about these."""
    fill: Floats
    center: Floats
    spread: Floats
    indicated: Ints
    """Those that had missing cells."""
    knots: Floats
    """Under quantile scaling, for each: rising values, and the normal scores that they map to."""
    categories: list[Ints]

    @classmethod
    def fit(cls, rows: Rows, scaling: str = "standard", y: Ints | None = None, matrix: str = "dense") -> Self:
        """Given the labels, it keeps at most MAX_NUMERIC numeric columns."""
        numbers = rows.quantities
        wide = y is not None and numbers.shape[1] > MAX_NUMERIC
        columns = _telling(numbers, np.asarray(y)) if wide else np.arange(numbers.shape[1])
        numbers = numbers[:, columns]
        indicated = np.flatnonzero(np.isnan(numbers).any(axis=0))
        fill = _medians(numbers)
        numbers = _filled(numbers, fill)
        knots = np.array([_knots(column) for column in numbers.T] if scaling == "quantile" else [])
        numbers = _warp(numbers, knots)
        spread = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1.0)
        kept = [commonest(c, MAX_CATEGORIES if matrix == "dense" else None) for c in rows.categories.T]
        return cls(matrix, columns, fill, numbers.mean(axis=0), spread, indicated, knots, kept)

    @property
    def width(self) -> int:
        """Without the words of a sparse matrix."""
        return len(self.columns) + len(self.indicated) + sum(map(len, self.categories))

    def transform(self, rows: Rows) -> Any:
        numbers = rows.quantities[:, self.columns]
        categories = list(zip(rows.categories.T, self.categories, strict=True))
        if self.matrix == "frame":
            levels = [pd.Categorical.from_codes(pd.Index(k).get_indexer(c), k) for c, k in categories]
            return pd.DataFrame({f"x{i}": column for i, column in enumerate([*numbers.T, *levels])})
        missing = np.isnan(numbers[:, self.indicated])
        numbers = _warp(_filled(numbers, self.fill), self.knots)
        scaled = np.clip((numbers - self.center) / self.spread, -_LIMIT, _LIMIT)
        if self.matrix == "dense":
            hot = [codes[:, None] == kept for codes, kept in categories]
            return np.ascontiguousarray(np.hstack([scaled, missing, *hot]), dtype=float)
        blocks = [np.hstack([scaled, missing]), *(_one_hot(*pair) for pair in categories)]
        return sparse.hstack([*map(sparse.csr_array, blocks), *map(_words, rows.texts.T)], "csr")

    def decode(self, X: Floats, like: Rows) -> Rows:
        """The rows that a dense matrix stands for, with empty texts.

        A cell is missing if its indicator is nearer 1 than 0. A category is the one with the most votes,
        or -1 if that is the code of the rare ones.
        """
        sizes = np.cumsum([len(self.columns), len(self.indicated), *map(len, self.categories)])
        scaled, missing, *votes, _ = np.split(X, sizes, axis=1)
        numbers = _warp(scaled * self.spread + self.center, np.array([k[::-1] for k in self.knots]))
        numbers[:, self.indicated] = np.where(missing > 0.5, np.nan, numbers[:, self.indicated])
        quantities = np.full((len(X), like.numbers.shape[1] + like.dates.shape[1]), np.nan)
        quantities[:, self.columns] = numbers
        codes = np.empty((len(X), len(votes)), np.int32)
        for i, (hot, kept) in enumerate(zip(votes, self.categories, strict=True)):
            rare = (1 - hot.sum(axis=1) > hot.max(axis=1)) & (len(kept) == MAX_CATEGORIES)
            codes[:, i] = np.where(rare, -1, kept[hot.argmax(axis=1)])
        numbers, dates = np.split(quantities, [like.numbers.shape[1]], axis=1)
        texts = np.full((len(X), like.texts.shape[1]), "", object)
        return Rows(numbers, dates, codes, texts, np.ones(len(X)))


def _telling(numbers: Floats, y: Ints) -> Ints:
    """The columns in which the class explains the largest share of the variance."""
    numbers = _filled(numbers, _medians(numbers))
    numbers -= numbers.mean(axis=0)
    between = sum(numbers[y == c].sum(axis=0) ** 2 / np.sum(y == c) for c in np.unique(y))
    share = between / np.maximum(np.square(numbers).sum(axis=0), 1e-300) * (np.ptp(numbers, axis=0) > 0)
    return np.sort(np.argsort(-share, kind="stable")[:MAX_NUMERIC])


def _filled(numbers: Floats, fill: Floats) -> Floats:
    """Also capped where a square would overflow."""
    return np.clip(np.where(np.isnan(numbers), fill, numbers), -1e140, 1e140)


def _medians(numbers: Floats) -> Floats:
    medians = np.median(numbers, axis=0)
    for column in np.flatnonzero(np.isnan(medians)):
        present = numbers[~np.isnan(numbers[:, column]), column]
        medians[column] = np.median(present) if len(present) else 0.0
    return medians


def _knots(column: Floats) -> Floats:
    ordered = np.sort(column)
    values = ordered[np.linspace(0, len(ordered) - 1, _KNOTS).round().astype(int)]
    middle_rank = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return np.array([values, ndtri(middle_rank / len(ordered))])


def _warp(numbers: Floats, knots: Floats) -> Floats:
    warped = [np.interp(column, k[0], k[1]) for column, k in zip(numbers.T, knots, strict=False)]
    return np.column_stack(warped) if warped else numbers


def commonest(codes: Ints, most: int | None) -> Ints:
    values, counts = np.unique(codes, return_counts=True)
    return np.sort(values[np.argsort(-counts, kind="stable")[:most]])


def _one_hot(codes: Ints, kept: Ints) -> Any:
    # An unseen category's -1 picks the last row, which is empty.
    return sparse.eye_array(len(kept) + 1, len(kept), format="csr")[pd.Index(kept).get_indexer(codes)]


def _words(texts: Any) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    return sparse.csr_array(HashingVectorizer(n_features=_WORDS, alternate_sign=False).transform(texts))
