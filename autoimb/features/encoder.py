"""Imputing, scaling and encoding, fitted to training rows alone."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri

from autoimb.arrays import Floats, Ints
from autoimb.features.columns import Columns
from autoimb.pieces import Pieces

SCALINGS = ("standard", "quantile")
MAX_CATEGORIES = 32
"""A dense matrix knows a column with more categories only by its rates and counts."""
WIDE, _FEWEST_KEPT, _MOST_CELLS = 500, 200, 6_000_000
"""Above so many numeric columns only some are kept; the fewest of them; and the cells that they may fill."""
_PER_TELLING = 4
"""Columns kept for each that tells more than chance would. Many of those go with many more that tell a
little, while a few of them are easily drowned."""
_KNOTS = 65
_ENOUGH_ROWS = 100_000
"""To know a column's median and spread."""
_LIMIT = 1e6
"""Standard deviations. Keeps a wild value in new rows finite in every classifier's arithmetic."""


@dataclass(frozen=True)
class Encoder:
    """Gives the scaled numbers, their missing-cell indicators, and the one-hot categories.

    A sparse matrix has every category and code and the words of the texts, in place of what was learnt from
    them. A frame is neither scaled nor filled.
    """

    matrix: str
    columns: Ints
    """The numbers in use. The next five fields are about these."""
    fill: Floats
    center: Floats
    spread: Floats
    indicated: Ints
    """Those that had missing cells."""
    knots: Floats
    """Under quantile scaling, for each: rising values, and the normal scores that they map to."""
    categories: list[Ints]
    """Per categorical column, and in a sparse matrix then per code, the levels that get a column."""

    @classmethod
    def fit(
        cls,
        rows: Columns,
        scaling: str = "standard",
        y: Ints | None = None,
        matrix: str = "dense",
        weight: Floats | None = None,
    ) -> Self:
        """Given the labels, it keeps only the most telling numeric columns of a wide table."""
        numbers = _numbers(rows, matrix)
        wide = y is not None and numbers.shape[1] > WIDE
        columns = _telling(numbers, np.asarray(y)) if wide else np.arange(numbers.shape[1])
        numbers = numbers[:, columns] if wide else numbers
        indicated = np.flatnonzero(np.isnan(numbers).any(axis=0))
        step = 1 + len(numbers) // _ENOUGH_ROWS
        numbers, weight = numbers[::step], (np.ones(len(numbers)) if weight is None else weight)[::step]
        fill = _medians(numbers)
        numbers = _filled(numbers, fill)
        knots = np.array([_knots(column) for column in numbers.T] if scaling == "quantile" else [])
        numbers = _warp(numbers, knots)
        center = np.average(numbers, axis=0, weights=weight)
        spread = np.sqrt(np.average(np.square(numbers - center), axis=0, weights=weight))
        spread = np.where((np.ptp(numbers, axis=0) > 0) & (spread > 0), spread, 1.0)
        kept = [np.unique(levels) for levels in _levels(rows, matrix)]
        kept = [
            levels[:0] if matrix == "dense" and len(levels) > MAX_CATEGORIES else levels for levels in kept
        ]
        return cls(matrix, columns, fill, center, spread, indicated, knots, kept)

    @property
    def kind(self) -> tuple[str, bool, bytes]:
        """Equal for the encoders of one fold's features that make the same matrix."""
        return self.matrix, bool(len(self.knots)), self.center.tobytes()

    @property
    def width(self) -> int:
        """Without the words of a sparse matrix."""
        return len(self.columns) + len(self.indicated) + sum(map(len, self.categories))

    def transform(self, rows: Columns, in_pieces: bool = False) -> Any:
        """`in_pieces` applies to a sparse matrix."""
        numbers = _numbers(rows, self.matrix)
        if len(self.columns) < numbers.shape[1] or (self.columns[1:] < self.columns[:-1]).any():
            numbers = numbers[:, self.columns]
        categories = list(zip(_levels(rows, self.matrix), self.categories, strict=True))
        if self.matrix == "frame":
            levels = [pd.Categorical.from_codes(_places(c, k), k) for c, k in categories]
            return pd.DataFrame({f"x{i}": column for i, column in enumerate([*numbers.T, *levels])})
        missing = np.isnan(numbers[:, self.indicated])
        scaled = _warp(_filled(numbers, self.fill), self.knots)
        scaled -= self.center
        scaled /= self.spread
        scaled.clip(-_LIMIT, _LIMIT, out=scaled)
        if self.matrix == "dense":
            hot = [codes[:, None] == kept for codes, kept in categories]
            whole = np.hstack([scaled, missing, *hot]) if self.width > len(self.columns) else scaled
            return np.ascontiguousarray(whole, dtype=float)
        hot = [(_places(codes, kept), len(kept)) for codes, kept in categories]
        pieces = Pieces(np.hstack([scaled, missing]) if missing.shape[1] else scaled, hot, rows.words)
        return pieces if in_pieces else pieces.joined()

    def decode(self, X: Floats, like: Columns) -> Columns:
        """The rows that a dense matrix stands for. What it does not hold comes from the rows `like` them.

        A cell is missing if its indicator is nearer 1 than 0. A category is the one with the most votes.
        """
        sizes = np.cumsum([len(self.columns), len(self.indicated), *map(len, self.categories)])
        scaled, missing, *votes, _ = np.split(X, sizes, axis=1)
        values = _warp(scaled * self.spread + self.center, np.array([k[::-1] for k in self.knots]))
        values[:, self.indicated] = np.where(missing > 0.5, np.nan, values[:, self.indicated])
        both, categories = np.hstack([like.numbers, like.learnt]), like.categories.copy()
        both[:, self.columns] = values
        for i, (hot, kept) in enumerate(zip(votes, self.categories, strict=True)):
            if len(kept):
                categories[:, i] = kept[hot.argmax(axis=1)]
        numbers, learnt = np.split(both, [like.numbers.shape[1]], axis=1)
        return replace(like, numbers=numbers, learnt=learnt, categories=categories)


def _numbers(rows: Columns, matrix: str) -> Floats:
    return (
        rows.numbers
        if matrix == "sparse" or not rows.learnt.shape[1]
        else np.hstack([rows.numbers, rows.learnt])
    )


def _levels(rows: Columns, matrix: str) -> list[Ints]:
    return [*rows.categories.T, *(rows.codes.T if matrix == "sparse" else ())]


def _telling(numbers: Floats, y: Ints) -> Ints:
    """The columns in which the class explains the largest share of the variance."""
    numbers = _filled(numbers, _medians(numbers))
    numbers -= numbers.mean(axis=0)
    between = sum(numbers[y == c].sum(axis=0) ** 2 / np.sum(y == c) for c in np.unique(y))
    share = between / np.maximum(np.square(numbers).sum(axis=0), 1e-300) * (np.ptp(numbers, axis=0) > 0)
    telling = np.sum(share * len(y) > chdtri(len(np.unique(y)) - 1, 0.01)) - 0.01 * len(share)
    kept = np.clip(_PER_TELLING * telling, _FEWEST_KEPT, max(WIDE, _MOST_CELLS / len(y)))
    return np.sort(np.argsort(-share, kind="stable")[: int(kept)])


def _filled(numbers: Floats, fill: Floats) -> Floats:
    """Also capped where a square would overflow."""
    filled = numbers.clip(-1e140, 1e140)
    np.copyto(filled, fill.clip(-1e140, 1e140), where=np.isnan(filled))
    return np.asarray(filled)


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


def _places(codes: Ints, kept: Ints) -> Ints:
    """Each code's place among the rising `kept` ones, or -1."""
    place = kept.searchsorted(codes)
    return np.where(kept.take(place, mode="clip") == codes, place, -1)
