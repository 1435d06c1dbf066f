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
_KNOTS = 65
_LIMIT = 1e6
"""Standard deviations. Keeps a wild value in new rows finite in every classifier's arithmetic."""


@dataclass(frozen=True)
class Encoder:
    """Gives the scaled numbers, then the missing-cell indicators, then the one-hot categories."""

    fill: Floats
    center: Floats
    spread: Floats
    indicated: Ints
    """The numeric columns that had missing cells."""
    categories: list[Ints]
    knots: list[Floats]
    """Per numeric column under quantile scaling: values, and the normal scores that they map to."""

    @classmethod
    def fit(cls, features: Features, scaling: str = "standard") -> Self:
        indicated = np.flatnonzero(np.isnan(features.numbers).any(axis=0))
        fill = _medians(features.numbers, indicated)
        numbers = _filled(features.numbers, fill)
        knots = [_knots(column) for column in numbers.T] if scaling == "quantile" else []
        numbers = _warp(numbers, knots)
        spread = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1.0)
        categories = [_commonest(column) for column in features.codes.T]
        return cls(fill, numbers.mean(axis=0), spread, indicated, categories, knots)

    @property
    def width(self) -> int:
        return len(self.fill) + len(self.indicated) + sum(map(len, self.categories))

    def transform(self, features: Features) -> Floats:
        missing = np.isnan(features.numbers)
        numbers = _warp(_filled(features.numbers, self.fill), self.knots)
        scaled = np.clip((numbers - self.center) / self.spread, -_LIMIT, _LIMIT)
        hot = [
            column[:, None] == kept for column, kept in zip(features.codes.T, self.categories, strict=True)
        ]
        return np.ascontiguousarray(np.hstack([scaled, missing[:, self.indicated], *hot]), dtype=float)


def _filled(numbers: Floats, fill: Floats) -> Floats:
    """Also capped where a square would overflow."""
    return np.clip(np.where(np.isnan(numbers), fill, numbers), -1e140, 1e140)


def _medians(numbers: Floats, incomplete: Ints) -> Floats:
    medians = np.median(numbers, axis=0)
    for column in incomplete:
        present = numbers[~np.isnan(numbers[:, column]), column]
        medians[column] = np.median(present) if len(present) else 0.0
    return medians


def _knots(column: Floats) -> Floats:
    ordered = np.sort(column)
    values = np.unique(ordered[np.linspace(0, len(ordered) - 1, _KNOTS).round().astype(int)])
    middle_rank = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return np.array([values, ndtri(middle_rank / len(ordered))])


def _warp(numbers: Floats, knots: list[Floats]) -> Floats:
    if not knots:
        return numbers
    return np.column_stack(
        [np.interp(column, k[0], k[1]) for column, k in zip(numbers.T, knots, strict=True)]
    )


def _commonest(codes: Ints) -> Ints:
    values, counts = np.unique(codes, return_counts=True)
    return np.sort(values[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]])
