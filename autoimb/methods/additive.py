"""A logistic regression with a curve for each number, and a weight for each category, code and word."""

from typing import Any

import numpy as np
from scipy import sparse

from autoimb.arrays import Floats, Ints, Rng
from autoimb.scorers.fitted import Additive

_SLOPE = 2.0
"""The freedom of a curve's straight part, against that of a category."""


def fit_additive(
    X: Any, y: Ints, weight: Floats, rng: Rng, *, C: float, knots: int, bend: float, words: float
) -> Additive:
    """Against `C` for a category, `bend` scales the freedom of a curve and `words` that of a word."""
    from sklearn.linear_model import LogisticRegression

    X = sparse.csc_array(X)
    # Scaled numbers are centred, and so have negative values. A category's column holds only ones.
    curved = X.min(axis=0).toarray().ravel() < 0
    flags = X.sum(axis=0) == np.diff(X.indptr)
    scale = np.where(flags, 1.0, words)[~curved]
    numbers = X[:, curved].toarray(order="F").T
    places = [_knots(column, y, knots) for column in numbers]
    curves = [_basis(column, own, bend) for column, own in zip(numbers, places, strict=True)]
    design = sparse.hstack([X[:, ~curved] @ sparse.diags_array(scale), *curves], "csc").tocsr()
    model = LogisticRegression(C=C, tol=2e-4, max_iter=60).fit(design, y, weight)
    flat, *rest, _ = np.split(model.coef_[0], np.cumsum([len(scale), *(len(own) + 1 for own in places)]))
    coefficients = np.zeros(X.shape[1], np.float32)
    coefficients[~curved] = flat * scale
    heights = [bend * own[:-1] + own[-1] * _line(len(own) - 1) for own in rest]
    return Additive(np.flatnonzero(curved), places, heights, coefficients, model.intercept_.item())


def _knots(column: Floats, y: Ints, count: int) -> Floats:
    """Quantiles of the two classes taken as equally large, so that a tail full of the minority gets some."""
    ranks = np.linspace(0.005, 0.995, 200)
    both = [np.sort(column[y == c])[(ranks * np.sum(y == c)).astype(int)] for c in (0, 1)]
    found = np.unique(np.sort(np.concatenate(both))[np.linspace(0, 399, count).astype(int)])
    return found if len(found) > 1 else np.array([column.min(), max(column.max(), column.min() + 1)])


def _basis(column: Floats, knots: Floats, bend: float) -> Any:
    """A tent at each knot, and a line through them all, so that a curve held back is still a slope."""
    place = np.interp(column, knots, np.arange(len(knots)))
    left = np.minimum(place.astype(np.int32), len(knots) - 2)
    values = np.column_stack(
        [bend * (left + 1 - place), bend * (place - left), np.interp(column, knots, _line(len(knots)))]
    )
    columns = np.column_stack([left, left + 1, np.full_like(left, len(knots))])
    starts = 3 * np.arange(len(column) + 1, dtype=np.int32)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(column), len(knots) + 1)).tocsc()


def _line(knots: int) -> Floats:
    return np.linspace(-0.5, 0.5, knots) * min(_SLOPE, knots / 2)
