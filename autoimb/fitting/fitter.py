"""Fitting a strategy to one fold's training rows, for any number of classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, relative_to_class_mean
from autoimb.features.columns import Columns
from autoimb.features.trace import decoded, donors, trace
from autoimb.fitting.matrices import Encoded
from autoimb.fitting.strategy import Strategy
from autoimb.plugin import calls
from autoimb.plugin.kinds import Classifier, Ensemble, Method, Sampler, Weighting
from autoimb.plugin.space import defaults
from autoimb.scoring.metrics import one_against_rest


class BinaryProblem(NamedTuple):
    y: Ints
    """1 is the minority, as methods expect."""
    sign: int
    """-1 if the labels were swapped for that."""


class BinaryFit(NamedTuple):
    classifier: Any
    y: Ints
    """The labels that it was fitted to, after any resampling."""
    unchanged: bool = False
    """A sampler ran, and did nothing."""


class _Lineage(NamedTuple):
    """Per sampled row, where it comes from among the training rows."""

    source: Ints
    """The row that it equals, or -1."""
    donor: Ints
    """The row that it is, or is most like."""


def binary_problems(y: Ints, n_classes: int) -> list[BinaryProblem]:
    """One per score column: a single one for two classes, and else each class against the rest."""
    problems = []
    for labels in one_against_rest(y, 1 if n_classes == 2 else n_classes).T:
        if labels.mean() > 0.5:
            problems.append(BinaryProblem(1 - labels, sign=-1))
        else:
            problems.append(BinaryProblem(labels.copy(), sign=1))
    return problems


@dataclass(frozen=True, kw_only=True)
class Fitter:
    """A method sees the `dense` matrix, and the classifier its `own`, which may be the same."""

    strategy: Strategy
    methods: Mapping[str, Method]
    columns: Callable[[], Columns]
    stopping: Callable[[], tuple[Mask, Mask] | None]
    """Of the training rows: those to train on and those to stop on, if it matters which."""
    dense: Encoded
    own: Encoded
    weight: Floats | None
    """The user's, per training row."""
    rng: np.random.Generator
    on_step: Callable[[str], None]
    """Is told which method or classifier runs now, so that a failure is blamed on the right one."""
    sign: int = 1
    """That of the `BinaryProblem`. Swapping the labels turns the constraints round."""

    def fit(self, y: Ints) -> BinaryFit:
        """1 is the minority."""
        method = self.methods[self.strategy.method]
        # A stored trial may be older than one of the parameters.
        params = defaults(method.space) | self.strategy.params
        self.on_step(method.name)
        if isinstance(method, Weighting):
            return self._fit_weighted(method, params, y)
        if isinstance(method, Ensemble):
            return self._fit_ensemble(method, params, y)
        assert isinstance(method, Sampler)
        return self._fit_resampled(method, params, y)

    def _fit_weighted(self, method: Weighting, params: calls.Params, y: Ints) -> BinaryFit:
        weight = calls.weigh(method, self.dense.train, y, self.rng, params)
        if self.weight is not None:
            weight = weight * self.weight
        return BinaryFit(self._classifier_of_all_rows(y, weight), y)

    def _fit_ensemble(self, method: Ensemble, params: calls.Params, y: Ints) -> BinaryFit:
        drawn = self._drawn(y, self.weight)
        fit_member = partial(self._member, y)
        params = calls.directed(method, params, self._directions)
        ensemble = calls.fit_ensemble(method, self.dense.train[drawn], y[drawn], self.rng, params, fit_member)
        return BinaryFit(ensemble, y[drawn])

    def _fit_resampled(self, method: Sampler, params: calls.Params, y: Ints) -> BinaryFit:
        sampled, labels = calls.resample(method, self.dense.train, y, self.rng, params)
        if np.array_equal(labels, y) and np.array_equal(sampled, self.dense.train):
            return BinaryFit(self._classifier_of_all_rows(y, self.weight), y, unchanged=True)
        # Tracing the rows takes time, and most fits do without it.
        lineage = cache(partial(self._lineage, y, sampled, labels))
        matrix = self._own_matrix(sampled, lineage)
        weight = self._sampled_weight(y, labels, lineage)
        return BinaryFit(self._classifier(matrix, labels, weight, lambda: lineage().donor), labels)

    def _lineage(self, y: Ints, sampled: Floats, labels: Ints) -> _Lineage:
        source, _ = trace(self.dense.train, y, sampled, labels, self.rng)
        return _Lineage(source, donors(self.dense.train, y, sampled, labels, source))

    def _own_matrix(self, sampled: Floats, lineage: Callable[[], _Lineage]) -> Any:
        """The sampled rows in the classifier's kind of matrix."""
        if self.own is self.dense:
            return sampled
        source, donor = lineage()
        columns = decoded(self.dense.encoder, sampled, source, self.columns()[donor])
        return self.own.encoder.transform(columns)

    def _sampled_weight(self, y: Ints, labels: Ints, lineage: Callable[[], _Lineage]) -> Floats | None:
        """A made-up row has its donor's weight."""
        if self.weight is None:
            return None
        if self.own is self.dense and _same_within_classes(y, self.weight):
            by_class = self.weight[[y.argmin(), y.argmax()]]
            return by_class[labels]
        return self.weight[lineage().donor]

    def _drawn(self, y: Ints, weight: Floats | None) -> Ints | slice:
        """For what takes no weights: as many rows of each class, each about as often as its weight says."""
        if weight is None or _same_within_classes(y, weight):
            return slice(None)
        order = np.lexsort((self.rng.random(len(y)), y))
        ends = np.cumsum(relative_to_class_mean(y, weight)[order])[:-1]
        return np.sort(order[ends.searchsorted(np.arange(len(y)) + 0.5)])

    def _classifier_of_all_rows(self, y: Ints, weight: Floats | None) -> Any:
        return self._classifier(self.own.train, y, weight, lambda: np.arange(len(y)))

    def _classifier(self, X: Any, y: Ints, weight: Floats | None, origins: Callable[[], Ints]) -> Any:
        """`origins` gives the training row that each row is, or is most like."""
        classifier = self.methods[str(self.strategy.classifier)]
        assert isinstance(classifier, Classifier)
        stopping = None
        if classifier.stops_early and (split := self.stopping()):
            stopping = _of_rows(split, origins())
        self.on_step(classifier.name)
        if not classifier.weighted and weight is not None:
            drawn = self._drawn(y, weight)
            X = X.iloc[drawn] if hasattr(X, "iloc") else X[drawn]
            y = y[drawn]
            if stopping:
                stopping = _of_rows(stopping, drawn)
            weight = None
        params = defaults(classifier.space) | self.strategy.classifier_params
        directed = calls.directed(classifier, params, self._directions)
        return calls.fit_classifier(classifier, X, y, self.rng, directed, weight, stopping)

    @property
    def _directions(self) -> Ints | None:
        return None if self.own.directions is None else self.sign * self.own.directions

    def _member(self, train_y: Ints, X: Floats, y: Ints) -> Any:
        """A classifier for the rows that an ensemble gives it."""
        member = self._classifier(X, y, None, lambda: self._lineage(train_y, np.asarray(X, float), y).donor)
        self.on_step(self.strategy.method)
        return member


def _of_rows(stopping: tuple[Mask, Mask], rows: Ints | slice) -> tuple[Mask, Mask]:
    train_on, stop_on = stopping
    return train_on[rows], stop_on[rows]


def _same_within_classes(y: Ints, weight: Floats) -> bool:
    return bool(np.allclose(relative_to_class_mean(y, weight), 1))
