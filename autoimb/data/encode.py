"""Imputing, scaling and one-hot encoding, fitted to training rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from autoimb.arrays import Floats, Ints
from autoimb.data.features import Features

SCALINGS = ("standard", "quantile")
MAX_CATEGORIES = 32
"""A column's rarer categories share the all-zero code, which bounds the encoded width."""
MAX_NUMERIC = 500
_KNOTS = 65
_LIMIT = 1e6
"""Standard deviations. Keeps a wild value in new rows finite in every classifier's arithmetic."""


@dataclass(frozen=True)
class Encoder:
    """Gives the scaled numbers, then the missing-cell indicators, then the one-hot categories."""

    columns: Ints
    """The numeric columns in use. The next five fields are about these."""
    fill: Floats
    center: Floats
    spread: Floats
    indicated: Ints
    """Those that had missing cells."""
    knots: Floats
    """Under quantile scaling, for each: rising values, and the normal scores that they map to."""
    categories: list[Ints]

    @classmethod
    def fit(cls, features: Features, scaling: str = "standard", y: Ints | None = None) -> Self:
        """Given the labels, it keeps at most MAX_NUMERIC numeric columns."""
        columns: Ints = np.arange(features.numbers.shape[1])
        if y is not None and len(columns) > MAX_NUMERIC:
            columns = _telling(features.numbers, y)
        numbers = features.numbers[:, columns]
        indicated = np.flatnonzero(np.isnan(numbers).any(axis=0))
        fill = _medians(numbers)
        numbers = _filled(numbers, fill)
        knots = np.array([_knots(column) for column in numbers.T] if scaling == "quantile" else [])
        numbers = _warp(numbers, knots)
        spread = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1.0)
        categories = [_commonest(column) for column in features.codes.T]
        return cls(columns, fill, numbers.mean(axis=0), spread, indicated, knots, categories)

    @property
    def width(self) -> int:
        return len(self.columns) + len(self.indicated) + sum(map(len, self.categories))

    def transform(self, features: Features) -> Floats:
        numbers = features.numbers[:, self.columns]
        missing = np.isnan(numbers[:, self.indicated])
        numbers = _warp(_filled(numbers, self.fill), self.knots)
        scaled = np.clip((numbers - self.center) / self.spread, -_LIMIT, _LIMIT)
        hot = [
            column[:, None] == kept for column, kept in zip(features.codes.T, self.categories, strict=True)
        ]
        return np.ascontiguousarray(np.hstack([scaled, missing, *hot]), dtype=float)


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
    if not len(knots):
        return numbers
    return np.column_stack(
        [np.interp(column, k[0], k[1]) for column, k in zip(numbers.T, knots, strict=True)]
    )


def _commonest(codes: Ints) -> Ints:
    values, counts = np.unique(codes, return_counts=True)
    return np.sort(values[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]])
