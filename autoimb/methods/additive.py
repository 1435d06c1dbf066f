"""A logistic regression with a curve for each number, and a weight for each category, code and word."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from autoimb.arrays import Floats, Ints, Rng
from autoimb.methods.bounded import bounded_logistic
from autoimb.scorers.fitted import Additive


def fit_additive(
    X: Any,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    C: float,
    knots: int,
    bend: float,
    words: float,
    directions: Ints | None = None,
    slope: float = 2.0,
    tail: float = 0.005,
    tol: float = 2e-4,
    max_iter: int = 60,
) -> Additive:
    """A curve is a straight line plus a tent at each knot, so one that is held back still has a slope.

    All features share the penalty `C`, and one that is scaled up is held back less. A category has the
    scale 1, a word `words`, a tent `bend` and a line up to `slope`. The share `tail` at either end of a
    class gets no knot. A curve with one of the `directions` has steps in place of tents, and none may go
    against it.
    """
    from sklearn.linear_model import LogisticRegression

    X = sparse.csc_array(X)
    # Scaled numbers are centred, and so have negative values. A category's column holds only ones.
    is_number = X.min(axis=0).toarray().ravel() < 0
    is_category = X.sum(axis=0) == np.diff(X.indptr)
    linear_scale = np.where(is_category, 1.0, words)[~is_number]

    curves = []
    design = [X[:, ~is_number] @ sparse.diags_array(linear_scale)]
    for column in X[:, is_number].toarray(order="F").T:
        curve = _Curve(knots=_place_knots(column, y, knots, tail), bend=bend, slope=slope)
        curves.append(curve)
        design.append(curve.features(column))
    features = sparse.hstack(design, "csc").tocsr()
    if directions is None:
        model = LogisticRegression(C=C, tol=tol, max_iter=max_iter).fit(features, y, weight)
        fitted = model.coef_[0]
        bias = model.intercept_.item()
    else:
        basis, signs = _constrained_basis(curves, directions[~is_number], directions[is_number])
        fitted, bias = bounded_logistic(features, y, weight, C=C, signs=signs, basis=basis, max_iter=max_iter)

    ends = np.cumsum([part.shape[1] for part in design])
    of_linear, *of_curves = np.split(fitted, ends[:-1])
    coefficients = np.zeros(X.shape[1], np.float32)
    coefficients[~is_number] = of_linear * linear_scale
    return Additive(
        columns=np.flatnonzero(is_number),
        knots=[curve.knots for curve in curves],
        heights=[curve.heights(own) for curve, own in zip(curves, of_curves, strict=True)],
        coefficients=coefficients,
        bias=bias,
    )


@dataclass(frozen=True, kw_only=True)
class _Curve:
    """The features of one number: a tent at each knot, and then the line."""

    knots: Floats
    bend: float
    slope: float

    def features(self, column: Floats) -> Any:
        """A sparse matrix. Each row has the tents of the knots on either side of it, and the line."""
        n_knots = len(self.knots)
        position = np.interp(column, self.knots, np.arange(n_knots))
        left = np.minimum(position.astype(np.int32), n_knots - 2)
        left_tent = self.bend * (left + 1 - position)
        right_tent = self.bend * (position - left)
        line = np.interp(column, self.knots, self._line())

        values = np.column_stack([left_tent, right_tent, line])
        indices = np.column_stack([left, left + 1, np.full_like(left, n_knots)])
        row_starts = 3 * np.arange(len(column) + 1, dtype=np.int32)
        shape = (len(column), n_knots + 1)
        return sparse.csr_array((values.ravel(), indices.ravel(), row_starts), shape).tocsc()

    def heights(self, coefficients: Floats) -> Floats:
        """The fitted curve at each knot, from the coefficients of its features."""
        return np.asarray(self.bend * coefficients[:-1] + coefficients[-1] * self._line())

    def _line(self) -> Floats:
        """Its height at each knot."""
        n_knots = len(self.knots)
        return np.linspace(-0.5, 0.5, n_knots) * min(self.slope, n_knots / 2)


def _constrained_basis(curves: list[_Curve], of_linear: Ints, of_curves: Ints) -> tuple[Any, Ints]:
    """What `bounded_logistic` needs to keep these directions. A step is the sum of the tents beyond it."""
    blocks = [sparse.eye_array(len(of_linear))]
    signs = [of_linear]
    for curve, direction in zip(curves, of_curves, strict=True):
        block = np.eye(len(curve.knots) + 1)
        if direction:
            block[:-1, :-1] = np.tri(len(curve.knots))
            # The first step would only move the whole curve.
            block = block[:, 1:]
        blocks.append(sparse.coo_array(block))
        signs.append(np.full(block.shape[1], direction))
    return sparse.block_diag(blocks, "csr"), np.concatenate(signs)


def _place_knots(column: Floats, y: Ints, count: int, tail: float) -> Floats:
    """Quantiles of the two classes taken as equally large, so that a tail full of the minority gets some."""
    ranks = np.linspace(tail, 1 - tail, 200)
    quantiles = []
    for label in (0, 1):
        values = np.sort(column[y == label])
        quantiles.append(values.take((ranks * len(values)).astype(int), mode="clip"))
    pooled = np.sort(np.concatenate(quantiles))
    knots = np.unique(pooled[np.linspace(0, len(pooled) - 1, count).astype(int)])
    if len(knots) > 1:
        return knots
    # A curve needs two knots, even if nearly all values are the same.
    return np.array([column.min(), max(column.max(), column.min() + 1)])
