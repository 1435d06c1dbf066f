"""The fitted built-in classifiers. They are plain arrays, so a saved one outlives the library that fitted it.

A plugin's saved ensemble may name these classes, so moving one takes a migration.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from autoimb.arrays import Floats, Ints, remembered, slices
from autoimb.nearest.exact import nearest
from autoimb.plugin.calls import VOTE_MARGIN, log_odds, score
from autoimb.scorers.pieces import Pieces
from autoimb.scorers.sieve import Sieve
from autoimb.scorers.walk import Walk

_BLOCK = 2**16
"""Numbers in a temporary array that should stay in the processor's cache."""
_FEW_ROWS = 500
"""Set by hand. So few rows walk through the trees, since making a `Sieve` of them has its own cost."""
_sieve, _walk = remembered(Sieve.of), remembered(Walk.of)


class Scorer:
    """The rest of a classifier's methods, which a plugin's ensemble may call on its members."""

    classes_: ClassVar[Ints] = np.arange(2)

    def decision_function(self, X: Floats) -> Floats:
        raise NotImplementedError

    def predict(self, X: Floats) -> Ints:
        return (self.decision_function(X) > 0).astype(int)

    def predict_proba(self, X: Floats) -> Floats:
        # For a vote, this undoes `log_odds`.
        margin = VOTE_MARGIN * (getattr(self, "bias", 0) is None or isinstance(self, Neighbours))
        return np.clip((1 + 2 * margin) * expit(np.outer(self.decision_function(X), [-1, 1])) - margin, 0, 1)


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    coefficients: Floats
    bias: float

    def decision_function(self, X: Floats) -> Floats:
        return X @ self.coefficients + self.bias


@dataclass(frozen=True, eq=False)
class Additive(Scorer):
    """Linear in a sparse matrix, except that some columns go through a curve of straight pieces."""

    columns: Ints
    knots: list[Floats]
    heights: list[Floats]
    coefficients: Floats
    bias: float
    takes_pieces: ClassVar[bool] = True

    def decision_function(self, X: Any) -> Floats:
        numbers = (
            X.dense.T[self.columns] if isinstance(X, Pieces) else csr_array(X)[:, self.columns].toarray().T
        )
        curves = zip(numbers, self.knots, self.heights, strict=True)
        return np.asarray(X @ self.coefficients + self.bias + sum(np.interp(*curve) for curve in curves))


@dataclass(frozen=True, eq=False)
class Trees(Scorer):
    """Nodes of several trees. A row goes to a node's second child if its column exceeds the threshold."""

    roots: Ints
    columns: Ints
    thresholds: Floats
    children: Ints
    """Nodes by two. A leaf's children are the leaf itself."""
    values: Floats
    bias: float | None
    """With one, the leaves and it add up to the score. Without, the leaves are shares, which are averaged."""

    def decision_function(self, X: Floats) -> Floats:
        # scikit-learn grows its forests on single precision, and boosts on double.
        X = np.ascontiguousarray(X, np.float32 if self.bias is None else float)
        sieve = _sieve(self) if len(X) > _FEW_ROWS else None
        total = sieve.sums(X) if sieve else _walk(self).sums(X)
        return log_odds(total / len(self.roots)) if self.bias is None else total + self.bias


@dataclass(frozen=True, eq=False)
class Stumps(Scorer):
    """The score is `bias`, plus the step of each stump whose column exceeds its threshold."""

    columns: Ints
    thresholds: Floats
    steps: Floats
    bias: float

    def decision_function(self, X: Floats) -> Floats:
        order = np.lexsort((self.thresholds, self.columns))
        columns, thresholds, steps = self.columns[order], self.thresholds[order], self.steps[order]
        total = np.full(len(X), self.bias)
        # All the stumps on a column make one staircase, which a single binary search evaluates.
        for column in np.unique(columns):
            own = columns == column
            total += np.append(0, steps[own].cumsum())[thresholds[own].searchsorted(X[:, column])]
        return total


@dataclass(frozen=True, eq=False)
class Kernel(Scorer):
    """A weighted sum of bumps around some training rows."""

    rows: Floats
    gaussian: bool
    """Whether a bump falls with the squared distance rather than the distance."""
    rate: float
    coefficients: Floats
    bias: float = 0.0
    holds_rows: ClassVar[bool] = True

    def decision_function(self, X: Floats) -> Floats:
        sums = [self.bumps(X[rows]) @ self.coefficients for rows in blocks(len(X), len(self.rows))]
        return np.concatenate(sums) + self.bias

    def bumps(self, X: Floats) -> Floats:
        heights = self.distances(X)
        heights *= -self.rate
        return np.exp(heights, out=heights)

    def distances(self, X: Floats) -> Floats:
        squares = np.column_stack([X, np.vecdot(X, X), np.ones(len(X))]) @ _factor(self)
        # Rounding can leave a square just under 0.
        return squares if self.gaussian else np.sqrt(np.abs(squares, out=squares), out=squares)


@remembered
def _factor(kernel: Kernel) -> Floats:
    """With it, one product gives |x|² − 2 x·r + |r|²."""
    rows = kernel.rows
    return np.vstack([-2 * rows.T, np.ones(len(rows)), np.vecdot(rows, rows)])


@dataclass(frozen=True, eq=False)
class Neighbours(Scorer):
    """The vote of the k nearest training rows, and of all that equal one of them."""

    rows: Floats
    """Each different row once."""
    counts: Floats
    """Rows by classes."""
    k: int
    by_distance: bool
    holds_rows: ClassVar[bool] = True

    def decision_function(self, X: Floats) -> Floats:
        distances, near = nearest(np.asarray(X, float), self.rows, min(self.k, len(self.rows)))
        sizes = self.counts.sum(axis=1)[near]
        say = (sizes.cumsum(axis=1) - sizes < self.k) / (distances + 1e-12 if self.by_distance else 1)
        return log_odds(np.sum(say * self.counts[near, 1], axis=1) / np.sum(say * sizes, axis=1))


@dataclass(frozen=True, eq=False)
class Gaussians(Scorer):
    """One per class."""

    means: list[Floats]
    whitening: list[Floats]
    """Matrices, or their diagonals."""
    offset: float
    holds_rows: ClassVar[bool] = False

    def decision_function(self, X: Floats) -> Floats:
        majority, minority = (
            np.square((X - mean) @ w if w.ndim == 2 else (X - mean) * w).sum(axis=1)
            for mean, w in zip(self.means, self.whitening, strict=True)
        )
        # Real classes have heavier tails than Gaussians, so large log-odds are not to be believed.
        return np.asarray(np.arcsinh((majority - minority) / 2 + self.offset))


@dataclass(frozen=True, eq=False)
class Committee(Scorer):
    """The score is the mean of the members' scores."""

    members: list[Any]

    def decision_function(self, X: Floats) -> Floats:
        return np.mean([score(member, X) for member in self.members], axis=0)


def blocks(rows: int, numbers_per_row: int) -> list[slice]:
    return slices(rows, max(64, _BLOCK // max(1, numbers_per_row)))
