"""The fitted built-in classifiers. They are plain arrays, so a saved one outlives the library that fitted it.

A plugin's saved ensemble may name these classes, so moving one takes a migration.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from autoimb.arrays import Floats, Ints, slices, weakly_cached
from autoimb.nearest.exact import nearest
from autoimb.plugin.calls import VOTE_MARGIN, log_odds, score
from autoimb.scorers.sieve import Sieve
from autoimb.scorers.walk import Walk

_BLOCK = 2**16
"""Numbers in a temporary array that should stay in the processor's cache."""
_FEW_ROWS = 500
"""Set by hand. Up to so many rows walk through the trees, since making a `Sieve` would cost more."""

_sieve = weakly_cached(Sieve.of)
_walk = weakly_cached(Walk.of)


class Scorer:
    """Adds `predict` and `predict_proba`, which a plugin's ensemble may call on its members."""

    classes_: ClassVar[Ints] = np.arange(2)

    def decision_function(self, X: Floats) -> Floats:
        raise NotImplementedError

    def predict(self, X: Floats) -> Ints:
        return (self.decision_function(X) > 0).astype(int)

    def predict_proba(self, X: Floats) -> Floats:
        probabilities = expit(np.outer(self.decision_function(X), [-1, 1]))
        if self._is_vote:
            # This undoes `log_odds`, so that the shares of the vote come back.
            probabilities = np.clip((1 + 2 * VOTE_MARGIN) * probabilities - VOTE_MARGIN, 0, 1)
        return np.asarray(probabilities)

    @property
    def _is_vote(self) -> bool:
        """Whether the score is the `log_odds` of the minority's share in a vote."""
        return False


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    coefficients: Floats
    bias: float

    def decision_function(self, X: Floats) -> Floats:
        return X @ self.coefficients + self.bias


@dataclass(frozen=True, eq=False, kw_only=True)
class Additive(Scorer):
    """Linear in a sparse matrix, except that some columns go through a curve of straight pieces."""

    columns: Ints
    """Those that have a curve."""
    knots: list[Floats]
    heights: list[Floats]
    """Per curve, its value at each of its knots."""
    coefficients: Floats
    bias: float

    def decision_function(self, X: Any) -> Floats:
        numbers = csr_array(X)[:, self.columns].toarray().T
        curved = np.zeros(X.shape[0])
        for column, knots, heights in zip(numbers, self.knots, self.heights, strict=True):
            curved += np.interp(column, knots, heights)
        return np.asarray(X @ self.coefficients + self.bias + curved)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trees(Scorer):
    """Nodes of several trees. A row goes to a node's second child if its column exceeds the threshold."""

    roots: Ints
    columns: Ints
    thresholds: Floats
    children: Ints
    """Per node, its first and second child. A leaf's children are the leaf itself."""
    values: Floats
    bias: float | None
    """Boosted trees have one, and the score is its sum with the leaves. In a forest it is None, and the
    leaves are shares of the minority, which are averaged."""

    @property
    def _is_vote(self) -> bool:
        return self.bias is None

    def decision_function(self, X: Floats) -> Floats:
        # scikit-learn grows its forests on single precision, and boosts on double.
        if self.bias is None:
            return log_odds(self._leaf_sums(np.ascontiguousarray(X, np.float32)) / len(self.roots))
        return self._leaf_sums(np.ascontiguousarray(X, float)) + self.bias

    def _leaf_sums(self, X: Floats) -> Floats:
        sieve = _sieve(self) if len(X) > _FEW_ROWS else None
        if sieve is None:
            return _walk(self).sums(X)
        return sieve.sums(X)


@dataclass(frozen=True, eq=False)
class Stumps(Scorer):
    """The score is `bias`, plus the step of each stump whose column exceeds its threshold."""

    columns: Ints
    thresholds: Floats
    steps: Floats
    bias: float

    def decision_function(self, X: Floats) -> Floats:
        order = np.lexsort((self.thresholds, self.columns))
        columns = self.columns[order]
        thresholds = self.thresholds[order]
        steps = self.steps[order]
        total = np.full(len(X), self.bias)
        # All the stumps on a column make one staircase, which a single binary search evaluates.
        for column in np.unique(columns):
            own = columns == column
            heights = np.append(0, steps[own].cumsum())
            total += heights[thresholds[own].searchsorted(X[:, column])]
        return total


@dataclass(frozen=True, eq=False, kw_only=True)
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
        sums = [self.bumps(X[rows]) @ self.coefficients for rows in row_blocks(len(X), len(self.rows))]
        return np.concatenate(sums) + self.bias

    def bumps(self, X: Floats) -> Floats:
        """For each row of X, the height of the bump around each of `rows`."""
        heights = self.distances(X)
        heights *= -self.rate
        return np.exp(heights, out=heights)

    def distances(self, X: Floats) -> Floats:
        """From each row of X to each of `rows`. Under a Gaussian kernel they are squared."""
        squares = np.column_stack([X, np.vecdot(X, X), np.ones(len(X))]) @ _distance_factor(self)
        if self.gaussian:
            return np.asarray(squares)
        np.abs(squares, out=squares)  # Rounding can leave a square just under 0.
        return np.asarray(np.sqrt(squares, out=squares))


@weakly_cached
def _distance_factor(kernel: Kernel) -> Floats:
    """Its product with (x, |x|², 1) is |x|² − 2 x·r + |r|², for each of the kernel's rows r."""
    rows = kernel.rows
    return np.vstack([-2 * rows.T, np.ones(len(rows)), np.vecdot(rows, rows)])


@dataclass(frozen=True, eq=False)
class Neighbours(Scorer):
    """The vote of the k nearest training rows, and of all that equal one of them."""

    rows: Floats
    """Each different row once."""
    counts: Floats
    """Per row, how many of its copies are in the majority, and how many in the minority."""
    k: int
    by_distance: bool
    holds_rows: ClassVar[bool] = True

    @property
    def _is_vote(self) -> bool:
        return True

    def decision_function(self, X: Floats) -> Floats:
        distances, near = nearest(np.asarray(X, float), self.rows, min(self.k, len(self.rows)))
        copies = self.counts.sum(axis=1)[near]
        nearer_copies = copies.cumsum(axis=1) - copies
        weight = np.where(nearer_copies < self.k, 1.0, 0.0)
        if self.by_distance:
            weight /= distances + 1e-12
        minority_votes = np.sum(weight * self.counts[near, 1], axis=1)
        return log_odds(minority_votes / np.sum(weight * copies, axis=1))


@dataclass(frozen=True, eq=False)
class Gaussians(Scorer):
    """A Gaussian for the majority, and one for the minority."""

    means: list[Floats]
    whitening: list[Floats]
    """Per class, the matrix that gives its centred rows a unit covariance, or that matrix's diagonal."""
    offset: float
    holds_rows: ClassVar[bool] = False

    def decision_function(self, X: Floats) -> Floats:
        gap = self._squared_distances(X, 0) - self._squared_distances(X, 1)
        # Real classes have heavier tails than Gaussians, so large log-odds are not to be believed.
        return np.asarray(np.arcsinh(gap / 2 + self.offset))

    def _squared_distances(self, X: Floats, label: int) -> Floats:
        """Mahalanobis distances, from the mean of one class."""
        centred = X - self.means[label]
        whitening = self.whitening[label]
        whitened = centred @ whitening if whitening.ndim == 2 else centred * whitening
        return np.asarray(np.square(whitened).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Committee(Scorer):
    """The score is the mean of the members' scores."""

    members: list[Any]

    def decision_function(self, X: Floats) -> Floats:
        return np.mean([score(member, X) for member in self.members], axis=0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Scorer):
    """A scorecard on a frame. The score is `bias`, plus `step` for each point of a row's bins."""

    columns: Ints
    cuts: list[Floats]
    """Per column, the rising upper ends of its bins, which belong to them. A category has none."""
    points: list[Ints]
    """Per column: of each bin and last of a gap, or of each category and last of any other value."""
    step: float
    bias: float

    def decision_function(self, X: Any) -> Floats:
        total = np.zeros(len(X), int)
        for column, cuts, points in zip(self.columns.tolist(), self.cuts, self.points, strict=True):
            values = X.iloc[:, column]
            if values.dtype == "category":
                total += points[values.array.codes]
            else:
                numbers = values.to_numpy()
                total += points[np.where(np.isnan(numbers), -1, cuts.searchsorted(numbers))]
        return self.bias + self.step * total


def row_blocks(n_rows: int, numbers_per_row: int) -> list[slice]:
    """Parts of the rows whose temporary arrays stay in the processor's cache."""
    return slices(n_rows, max(64, _BLOCK // max(1, numbers_per_row)))
