"""What a fold learns from its texts: the weight of each term, and a score that other models can use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from autoimb.arrays import Floats, Ints, Mask, weakly_cached
from autoimb.blocks.terms import BUCKETS, term_counts
from autoimb.plugin.blocks import Block, Output, Training
from autoimb.schema.rows import Rows

_MOST_TABULATED = 2**22
"""Up to so many buckets, those of four text columns, terms are found in a table. It is quicker than a hash
table, but takes four bytes for every bucket, used or not."""


@dataclass(frozen=True, eq=False)
class Words(Block):
    """Each text's length, the TF-IDF of its words, and the score of a logistic regression on those."""

    name = "words"
    source = "Wang and Manning 2012"
    holds_rows = False

    min_rows: int = 3
    """Training rows that a term needs."""
    max_terms: int = 100_000
    """It bounds a model's size."""
    inverse_penalty: float = 4.0
    leaning: float = 0.7
    """From 0 to 1: how much less the penalty holds back a term that leans to one class. Both were chosen on
    the benchmark's two tables of text, on other outer folds than it reports."""
    periods: int = 5
    """In time order, how finely the past is cut. Each cut needs a fit."""

    columns: Sequence[str] = ()
    buckets: Ints = field(default_factory=lambda: np.empty(0, int))
    """Of the terms that are kept, counted on through the columns."""
    idf: Floats = field(default_factory=lambda: np.empty(0))
    coefficients: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """Terms by scores."""

    def prepare(self, rows: Rows) -> dict[str, Any]:
        return {name: term_counts(rows.column(name)) for name in rows.names.texts}

    def fit_transform(self, rows: Rows, training: Training) -> tuple[Self, Any]:
        if not rows.names.texts:
            return self, None
        fitted = replace(self, columns=rows.names.texts)
        counts, lengths = fitted._counts(rows)
        fitted = fitted._with_vocabulary(counts)
        terms = fitted._tf_idf(counts)
        coefficients, scores = self._cross_fitted(terms, training)
        return replace(fitted, coefficients=coefficients), (np.hstack([lengths, scores]), terms)

    def outputs(self) -> list[Output]:
        if not self.columns:
            return []
        hidden: dict[str, Any] = {"spelling": None, "use": ""}
        outputs = [
            Output(f"length of {name}", [name], within_training=True, **hidden) for name in self.columns
        ]
        scores = self.coefficients.shape[1]
        for score in range(scores):
            of_class = f" for class {score + 1}" if scores > 1 else ""
            outputs.append(Output(f"score of the words{of_class}", self.columns, kind="encoding", **hidden))
        return [*outputs, Output("words", self.columns, kind="terms", width=len(self.buckets), **hidden)]

    def transform(self, rows: Rows) -> tuple[Floats, Any]:
        counts, lengths = self._counts(rows)
        terms = self._tf_idf(counts)
        return np.hstack([lengths, terms @ self.coefficients]), terms

    def usual_terms(self) -> Floats:
        """A term's IDF says what share of the rows had it."""
        shares = np.exp(1 - self.idf)
        return np.asarray(shares * self.idf / np.sqrt(shares @ self.idf**2))

    def term_shares(self, terms: Any, score: int) -> Floats:
        """By how far each column's words lean to the class."""
        places = np.arange(len(self.buckets)), self.buckets // BUCKETS
        shape = len(self.buckets), len(self.columns)
        by_column = sparse.csr_array((self.coefficients[:, score], places), shape)
        leans = np.maximum((terms @ by_column).toarray(), 0) + 1e-9
        return np.asarray(leans / leans.sum(axis=1, keepdims=True))

    def _counts(self, rows: Rows) -> tuple[Any, Floats]:
        """The columns' term counts side by side, and the logarithm of each column's total."""
        prepared = self.prepared(rows)
        by_column = [prepared[name] for name in self.columns]
        lengths = np.log1p(np.column_stack([counts.sum(axis=1) for counts in by_column]), dtype=float)
        if len(by_column) == 1:
            return by_column[0], lengths
        return sparse.hstack(by_column, format="csr"), lengths

    def _with_vocabulary(self, counts: Any) -> Self:
        buckets, holders = np.unique(counts.indices, return_counts=True)
        common = np.flatnonzero(holders >= self.min_rows)
        kept = np.sort(common[np.argsort(-holders[common], kind="stable")[: self.max_terms]])
        return replace(
            self,
            buckets=buckets[kept].astype(np.int32 if counts.shape[1] <= 2**31 else np.int64),
            idf=(1 + np.log(counts.shape[0] / holders[kept])).astype(np.float32),
        )

    def _tf_idf(self, counts: Any) -> Any:
        """Rows by terms, each row of length 1."""
        term = _term_finder(self)(counts.indices)
        known = np.flatnonzero(term >= 0)
        term = term[known]
        starts = known.searchsorted(counts.indptr).astype(np.int32)
        values = (1 + np.log(counts.data[known], dtype=float)) * self.idf[term]
        sizes = np.diff(starts)
        filled = sizes > 0
        values /= np.sqrt(np.add.reduceat(values**2, starts[:-1][filled])).repeat(sizes[filled])
        return sparse.csr_array((values, term, starts), (len(sizes), len(self.buckets)))

    def _cross_fitted(self, terms: Any, training: Training) -> tuple[Floats, Floats]:
        """The coefficients for new rows, and each training row's score from a fit to other rows."""

        def fitted(rows: Mask) -> Floats:
            X = terms[rows]
            weight = training.weight[rows]
            return np.column_stack([self._regression(X, y, weight) for y in training.targets[rows].T])

        scores = np.zeros(training.targets.shape)
        used = np.zeros(len(scores), bool)
        fits = []
        for learn, apply in training.splits(self.periods):
            fits.append(fitted(learn))
            scores[apply] = terms[apply] @ fits[-1]
            used |= learn
        # In time order no split learns from the newest rows, so those need a fit of their own.
        coefficients = np.mean(fits, axis=0) if used.all() else fitted(np.ones(len(scores), bool))
        return coefficients.astype(np.float32), scores

    def _regression(self, X: Any, y: Ints, weight: Floats) -> Floats:
        from sklearn.linear_model import LogisticRegression

        if not X.shape[1] or len(np.unique(y)) < 2:
            return np.zeros(X.shape[1])
        in_positives = np.where(y == 1, weight, 0) @ X + 0.1
        in_negatives = np.where(y == 0, weight, 0) @ X + 0.1
        lean = np.abs(np.log(in_positives / in_positives.sum()) - np.log(in_negatives / in_negatives.sum()))
        # A longer column needs a smaller coefficient, which the penalty minds less.
        scale = 1 - self.leaning + self.leaning * lean
        scaled = sparse.csr_array((X.data * scale[X.indices], X.indices, X.indptr), X.shape)
        model = LogisticRegression(
            C=self.inverse_penalty, solver="liblinear", dual=True, tol=0.1, max_iter=30, random_state=0
        )
        return np.asarray(model.fit(scaled, y, weight).coef_[0] * scale)


@weakly_cached
def _term_finder(words: Words) -> Callable[[Ints], Ints]:
    """Gives each bucket's term, or -1."""
    last = int(words.buckets.max(initial=0))
    if last < _MOST_TABULATED:
        # The entry past the last is where all later buckets land.
        terms = np.full(last + 2, -1, np.int32)
        terms[words.buckets] = np.arange(len(words.buckets))
        return lambda buckets: terms.take(buckets, mode="clip")
    index = pd.Index(words.buckets)
    # The first search builds its hash table, which two threads must not do at once.
    index.get_indexer(words.buckets[:1])
    return lambda buckets: index.get_indexer(buckets).astype(np.int32)
