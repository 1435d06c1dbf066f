"""Arithmetic that is recorded and not done, so that one converter serves both ONNX and SQL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats

_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(Z|[-+]\d\d(:\d\d)?)?"
ISO_DATE = rf"\d{{4}}-(0[1-9]|1[012])-(0[1-9]|[12]\d|3[01])([T ]{_CLOCK})?"
"""The dates that every engine reads."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """Columns that the exported model will compute. A constant beside it is a number, or one per column.

    Numbers are doubles. A gap stays one through arithmetic, and passes no comparison.
    """

    engine: "Engine"
    columns: tuple[Any, ...]

    @property
    def width(self) -> int:
        return len(self.columns)

    def take(self, places: Iterable[int]) -> "Matrix":
        return Matrix(self.engine, tuple(self.columns[place] for place in places))

    def split(self) -> list["Matrix"]:
        return [self.take([place]) for place in range(self.width)]

    def apply(self, operator: str, *others: Any) -> "Matrix":
        return self.engine.apply(operator, self, *others) if self.width else self

    def choose(self, if_true: Any, otherwise: Any) -> "Matrix":
        return self.apply("Where", if_true, otherwise)

    def __add__(self, other: Any) -> "Matrix":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Matrix":
        return self.apply("Sub", other)

    def __rsub__(self, other: float) -> "Matrix":
        return self.engine.apply("Sub", other, self)

    def __mul__(self, other: Any) -> "Matrix":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Matrix":
        return self.apply("Div", other)

    def __rtruediv__(self, other: float) -> "Matrix":
        return self.engine.apply("Div", other, self)

    def __matmul__(self, weights: Floats) -> "Matrix":
        return self.engine.product(self, weights)

    def __lt__(self, other: Any) -> "Matrix":
        return self.apply("Less", other)

    def __gt__(self, other: Any) -> "Matrix":
        return self.apply("Greater", other)

    def __ge__(self, other: Any) -> "Matrix":
        return self.apply("GreaterOrEqual", other)

    def __or__(self, other: "Matrix") -> "Matrix":
        return self.apply("Or", other)

    def sums(self, sizes: Sequence[int]) -> "Matrix":
        """A column for each run of so many columns."""
        return self @ np.repeat(np.eye(len(sizes)), sizes, axis=0)


@dataclass(frozen=True, kw_only=True)
class Curve:
    """Straight pieces: one below the first knot, and one from each knot on. The outer two are flat."""

    knots: Floats
    anchors: Floats
    heights: Floats
    slopes: Floats
    """A piece is (x − anchor) × slope + height."""
    gap: float
    """The value for a missing cell."""

    @classmethod
    def through(cls, knots: Floats, heights: Floats, gap: float) -> Self:
        """It rounds as `np.interp` does."""
        knots, first = np.unique(knots, return_index=True)
        heights = heights[first]
        return cls(
            knots=knots,
            anchors=np.r_[knots[0], knots],
            heights=np.r_[heights[0], heights],
            slopes=np.r_[0, np.diff(heights) / np.diff(knots), 0],
            gap=gap,
        )

    @classmethod
    def of_steps(cls, cuts: Floats, heights: Floats, gap: float) -> Self:
        """Each height but the last holds up to and including its cut."""
        flat = np.zeros(len(heights))
        # The double after 0 is too small for SQLite's parser.
        knots = np.where(cuts == 0, 1e-300, np.nextafter(cuts, np.inf))
        return cls(knots=knots, anchors=flat, heights=heights, slopes=flat, gap=gap)


@dataclass(frozen=True, kw_only=True)
class DateFields:
    year: Matrix
    month: Matrix
    day: Matrix
    seconds: Matrix
    """Since midnight, less the zone's offset."""


class Engine(ABC):
    """What a format must be able to write."""

    scorers: Mapping[type, Callable[..., Matrix]]
    """The converter for each class of fitted classifier that the format can hold."""
    advice: str
    """What to do about any other built-in classifier."""

    @abstractmethod
    def numbers(self, names: Sequence[str]) -> Matrix:
        """Input columns, in which an infinity is a gap."""

    @abstractmethod
    def category(self, name: str, places: Mapping[str, int], otherwise: int) -> Matrix:
        """The place of each spelling in an input column."""

    @abstractmethod
    def dates(self, names: Sequence[str]) -> DateFields:
        """Input columns of ISO 8601 dates."""

    @abstractmethod
    def apply(self, operator: str, *arguments: Any) -> Matrix:
        """An operator that works cell by cell, by its name in ONNX."""

    @abstractmethod
    def product(self, x: Matrix, weights: Floats) -> Matrix: ...

    @abstractmethod
    def is_among(self, x: Matrix, values: Sequence[Floats]) -> Matrix:
        """Each column has its own values."""

    @abstractmethod
    def find(self, column: Matrix, keys: Floats) -> Matrix:
        """The place among the rising keys, from 1, and 0 for any other value."""

    @abstractmethod
    def look_up(self, places: Matrix, tables: Sequence[Floats]) -> Matrix:
        """Each column has its own table."""

    @abstractmethod
    def curves(self, x: Matrix, curves: Sequence[Curve]) -> Matrix:
        """Each column has its own curve."""

    @abstractmethod
    def refuse(self, wrong: Matrix, reason: str) -> None:
        """A row for which any of these holds gets no answer, as it gets none from `predict`."""

    def stack(self, matrices: Iterable[Matrix]) -> Matrix:
        return Matrix(self, tuple(column for matrix in matrices for column in matrix.columns))
