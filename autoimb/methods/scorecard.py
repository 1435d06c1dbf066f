"""A scorecard: a few bins for each of a few columns, with whole points that add up to the log-odds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from autoimb.arrays import Floats, Ints, Rng, sigmoid
from autoimb.methods.binning import merged, round_cuts
from autoimb.methods.bounded import bounded_logistic
from autoimb.scorers.fitted import Points

_EMPTY_BIN = 1e-6
"""The weight of a bin without rows, by which it joins the bin that is most like it."""


@dataclass(frozen=True, kw_only=True)
class _Term:
    """One column in bins. The last is for a number's gaps, or for a category's rare and unseen values."""

    column: int
    cuts: Floats | None
    """None for a category."""
    bin_of_level: Ints
    """For a category: by its code, and last for a value without one."""
    bins: Ints
    """Per row."""
    basis: Floats
    """Bins by parameters. A bin's log-odds are its line times the parameters."""
    signs: Ints
    """Per parameter, the sign that it must have, or 0."""

    @classmethod
    def of_number(cls, column: int, values: Floats, cuts: Floats, direction: int, bend: float) -> Self:
        """A line through the bins' ranks, a step at each cut, and a height of its own for the gaps."""
        bins = np.where(np.isnan(values), len(cuts) + 1, cuts.searchsorted(values))
        line = np.linspace(-1, 1, len(cuts) + 1) * min(1, (len(cuts) + 1) / 4)
        rising = np.column_stack([line, bend * np.tri(len(cuts) + 1, len(cuts), -1)])
        basis = np.zeros((len(cuts) + 2, len(cuts) + 2))
        # Centred, so that gaps which say nothing get the points of an average row.
        sizes = np.bincount(bins, minlength=len(basis))[:-1] + _EMPTY_BIN
        basis[:-1, :-1] = rising - np.average(rising, axis=0, weights=sizes)
        basis[-1, -1] = 1
        signs = np.append(np.full(len(cuts) + 1, direction), 0)
        return cls(column=column, cuts=cuts, bin_of_level=bins[:0], bins=bins, basis=basis, signs=signs)

    @classmethod
    def of_category(cls, column: int, values: pd.Categorical, min_rows: float) -> Self:
        counts = np.bincount(values.codes[values.codes >= 0], minlength=len(values.categories) + 1)
        is_common = counts >= min_rows
        n_common = int(is_common.sum())
        bin_of_level = np.where(is_common, is_common.cumsum() - 1, n_common)
        return cls(
            column=column,
            cuts=None,
            bin_of_level=bin_of_level,
            bins=bin_of_level[values.codes],
            basis=np.eye(n_common + 1),
            signs=np.zeros(n_common + 1, int),
        )

    def sizes(self, weight: Floats) -> Floats:
        return np.bincount(self.bins, weight, len(self.basis)) + _EMPTY_BIN

    def importance(self, heights: Floats, weight: Floats) -> float:
        """The weighted sum of squares of its log-odds."""
        sizes = self.sizes(weight)
        return float(sizes @ (heights - np.average(heights, weights=sizes)) ** 2)

    def coarse(self, heights: Floats, weight: Floats, most: int, min_gain: float) -> Self:
        """With bins of about the same height joined: neighbours in a number, and any in a category."""
        sizes = self.sizes(weight)
        cuts = None
        if self.cuts is None:
            order = np.argsort(heights, kind="stable")
            groups = merged(heights[order], sizes[order], most, min_gain)[np.argsort(order)]
        else:
            groups = merged(heights[:-1], sizes[:-1], most, min_gain)
            cuts = self.cuts[np.diff(groups) > 0]
            groups = np.append(groups, groups[-1] + 1)
        # A joined bin is the mean of its parts, so it keeps their penalty and their constraint.
        shares = (groups == np.arange(groups.max() + 1)[:, None]) * sizes
        basis = shares @ self.basis / shares.sum(axis=1, keepdims=True)
        return replace(
            self, cuts=cuts, bin_of_level=groups[self.bin_of_level], bins=groups[self.bins], basis=basis
        )

    def table(self, points: Ints) -> tuple[Floats, Ints]:
        """Its cuts and points as `Points` has them. Rounding may have left a cut with nothing to divide."""
        if self.cuts is None:
            return np.empty(0), points[self.bin_of_level]
        differs = np.diff(points[:-1]) != 0
        return self.cuts[differs], points[np.r_[True, differs, True]]


def fit_scorecard(
    X: pd.DataFrame,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    C: float,
    bins: int,
    columns: int,
    bend: float,
    directions: Ints | None = None,
    fine_cuts: int = 20,
    tail: float = 0.005,
    min_share: float = 0.002,
    min_rows: int = 5,
    min_gain: float = 0.5,
    points_to_double: int = 20,
) -> Points:
    """Fits a curve over fine bins to all columns at once, joins those bins into a few, and fits it again.

    So a bin is there for what it adds to the other columns, and not for what its column says alone.

    - `C` is the inverse penalty, and `bend` how much more or less freely a curve may leave a straight line.
    - A column keeps at most `bins` bins besides that of its gaps, and the card at most `columns` columns.
    - A value of a category is told apart from the others with `min_share` of the rows, and `min_rows`.
    - A cut must be worth `min_gain`, in the units of chi-squared.
    """
    terms = []
    for place, (_, values) in enumerate(X.items()):
        if isinstance(values.dtype, pd.CategoricalDtype):
            terms.append(_Term.of_category(place, values.array, max(min_rows, min_share * len(y))))
        else:
            cuts = round_cuts(values.to_numpy(), y, fine_cuts, tail)
            direction = 0 if directions is None else directions[place]
            terms.append(_Term.of_number(place, values.to_numpy(), cuts, direction, bend))

    fit = _fit(terms, y, weight, C)
    while len(terms) > columns:
        # By halves, since of columns that say the same, each looks weak until the others have gone.
        pairs = zip(terms, fit.heights, strict=True)
        importance = np.array([term.importance(heights, fit.curvature) for term, heights in pairs])
        kept = np.argsort(-importance, kind="stable")[: max(columns, len(terms) // 2)]
        terms = [terms[i] for i in np.sort(kept)]
        fit = _fit(terms, y, weight, C)

    pairs = zip(terms, fit.heights, strict=True)
    terms = [term.coarse(heights, fit.curvature, bins, min_gain) for term, heights in pairs]
    return _rounded(terms, _fit(terms, y, weight, C), step=float(np.log(2)) / points_to_double)


@dataclass(frozen=True, kw_only=True)
class _Fit:
    heights: list[Floats]
    """Per term, the log-odds of each bin."""
    bias: float
    curvature: Floats
    """Of the loss, per row."""


def _fit(terms: Sequence[_Term], y: Ints, weight: Floats, C: float) -> _Fit:
    starts = np.cumsum([0, *(len(term.basis) for term in terms)])
    ones = (np.column_stack([term.bins for term in terms]) + starts[:-1]).ravel()
    row_starts = np.arange(len(y) + 1) * len(terms)
    one_hot = sparse.csr_array((np.ones(len(ones)), ones, row_starts), (len(y), starts[-1]))
    basis = sparse.csr_array(sparse.block_diag([sparse.coo_array(term.basis) for term in terms]))
    signs = np.concatenate([term.signs for term in terms])
    heights, bias = bounded_logistic(one_hot, y, weight, C=C, signs=signs, basis=basis, tol=0.05)
    p = sigmoid(one_hot @ heights + bias)
    return _Fit(heights=np.split(heights, starts[1:-1]), bias=bias, curvature=weight * p * (1 - p))


def _rounded(terms: Sequence[_Term], fit: _Fit, step: float) -> Points:
    """In whole points, without the columns whose bins then all have the same."""
    bias = fit.bias
    tables = {}
    for term, heights in zip(terms, fit.heights, strict=True):
        points = np.rint((heights - heights.min()) / step).astype(int)
        bias += float(np.average(heights - step * points, weights=term.sizes(fit.curvature)))
        if points.any():
            tables[term.column] = term.table(points)
    return Points(
        columns=np.array(list(tables), int),
        cuts=[cuts for cuts, _ in tables.values()],
        points=[points for _, points in tables.values()],
        step=step,
        bias=bias,
    )
