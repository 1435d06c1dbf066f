"""What a fold learns from its texts: the weight of each term, and a score that other models can use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from autoimb.arrays import Floats, Ints, Mask, remembered
from autoimb.folds.inner import Inner
from autoimb.schema.rows import Rows

_MOST_TERMS = 100_000  # Set by hand, to bound a model's size.
_MOST_TABULATED = 2**22
"""Up to so many buckets, those of four text columns, terms are found in a table. It is quicker than a hash
table, but takes four bytes for every bucket, used or not."""
_FEWEST = 3
"""Training rows that a term needs."""
_C, _LEANING = 4.0, 0.7
"""Both were chosen on the benchmark's two tables of text, on other outer folds than it reports."""


@dataclass(frozen=True, eq=False)
class Terms:
    """TF-IDF."""

    buckets: Ints
    """Those that several training rows have."""
    idf: Floats

    @classmethod
    def fit(cls, words: Any) -> Self:
        buckets, rows = np.unique(words.indices, return_counts=True)
        common = np.flatnonzero(rows >= _FEWEST)
        kept = np.sort(common[np.argsort(-rows[common], kind="stable")[:_MOST_TERMS]])
        kind = np.int32 if words.shape[1] <= 2**31 else np.int64
        return cls(buckets[kept].astype(kind), (1 + np.log(words.shape[0] / rows[kept])).astype(np.float32))

    def transform(self, rows: Rows) -> Any:
        place = _finder(self)(rows.words.indices)
        known = np.flatnonzero(place >= 0)
        place, starts = place[known], known.searchsorted(rows.words.indptr).astype(np.int32)
        values, sizes = (1 + np.log(rows.words.data[known], dtype=float)) * self.idf[place], np.diff(starts)
        values /= np.sqrt(np.add.reduceat(values**2, starts[:-1][sizes > 0])).repeat(sizes[sizes > 0])
        return sparse.csr_array((values, place, starts), (len(sizes), len(self.buckets)))


@remembered
def _finder(terms: Terms) -> Callable[[Ints], Ints]:
    """Gives each bucket's term, or -1."""
    last = int(terms.buckets.max(initial=0))
    if last < _MOST_TABULATED:
        # The entry past the last is where all later buckets land.
        places = np.full(last + 2, -1, np.int32)
        places[terms.buckets] = np.arange(len(terms.buckets))
        return lambda buckets: places.take(buckets, mode="clip")
    index = pd.Index(terms.buckets)
    # The first search builds its hash table, which two threads must not do at once.
    index.get_indexer(terms.buckets[:1])
    return lambda buckets: index.get_indexer(buckets).astype(np.int32)


@dataclass(frozen=True)
class PlainWords:
    """The words that a plugin's sparse classifier was given in a model of format 2."""

    def transform(self, rows: Rows) -> Any:
        from sklearn.feature_extraction.text import HashingVectorizer

        counter = HashingVectorizer(n_features=2**14, alternate_sign=False)
        return sparse.csr_array(sparse.hstack([counter.transform(texts) for texts in rows.texts.T]))


def fit_text_scores(X: Any, truth: Ints, inner: Inner, weight: Floats) -> tuple[Floats, Floats]:
    """Coefficients by score column, and each row's score from a model of the rows that it sees."""

    def fitted(rows: Mask) -> Floats:
        return np.column_stack([_coefficients(X[rows], y, weight[rows]) for y in truth[rows].T])

    scores = np.zeros(truth.shape)
    views = np.unique(inner.view)
    total = np.zeros((X.shape[1], truth.shape[1]))
    for view in views:
        found = fitted(inner.sees[view][inner.block])
        scores[inner.view == view] = X[inner.view == view] @ found
        total += found
    # In time order no row sees the newest, so those need a fit of their own.
    everything_seen = inner.sees[np.ix_(views, np.unique(inner.block))].any(axis=0).all()
    coefficients = total / len(views) if everything_seen else fitted(np.ones(len(truth), bool))
    return coefficients.astype(np.float32), scores


def _coefficients(X: Any, y: Ints, weight: Floats) -> Floats:
    """A logistic regression that holds back less the terms that lean to one class (Wang, Manning 2012)."""
    from sklearn.linear_model import LogisticRegression

    if not X.shape[1] or len(np.unique(y)) < 2:
        return np.zeros(X.shape[1])
    rare, common = (((y == c) * weight) @ X + 0.1 for c in (1, 0))
    lean = np.abs(np.log(rare / rare.sum()) - np.log(common / common.sum()))
    scale = 1 - _LEANING + _LEANING * lean
    model = LogisticRegression(C=_C, solver="liblinear", dual=True, tol=0.1, max_iter=30, random_state=0)
    scaled = sparse.csr_array((X.data * scale[X.indices], X.indices, X.indptr), X.shape)
    return np.asarray(model.fit(scaled, y, weight).coef_[0] * scale)
