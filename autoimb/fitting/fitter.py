"""Fitting a strategy to one fold's training rows, for any number of classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, within_class
from autoimb.features.columns import Columns
from autoimb.features.trace import decoded, donors, trace
from autoimb.fitting.matrices import Encoded
from autoimb.fitting.strategy import Strategy
from autoimb.plugin import calls
from autoimb.plugin.kinds import Classifier, Ensemble, Method, Sampler, Weighting
from autoimb.plugin.space import defaults
from autoimb.scoring.metrics import one_against_rest


def binary_problems(y: Ints, n_classes: int) -> list[tuple[Ints, int]]:
    """Per score column: labels in which 1 is the minority, as methods expect, and the sign that undoes it."""
    columns = one_against_rest(y, 1 if n_classes == 2 else n_classes).T
    return [(1 - labels, -1) if labels.mean() > 0.5 else (labels.copy(), 1) for labels in columns]


@dataclass(frozen=True)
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
    on_stage: Callable[[str], None]
    """Is told which method or classifier runs now, so that a failure can be laid at the right door."""

    def fit(self, y: Ints) -> tuple[Any, Ints, bool]:
        """The classifier, the labels that it got, and whether a sampler did nothing. 1 is the minority."""
        method, X = self.methods[self.strategy.method], self.dense.train
        # A stored trial may be older than one of the parameters.
        params = defaults(method.space) | self.strategy.params
        self.on_stage(method.name)
        every = partial(np.arange, len(y))
        if isinstance(method, Weighting):
            weight = calls.weigh(method, X, y, self.rng, params)
            weight = weight if self.weight is None else weight * self.weight
            return self._classifier(self.own.train, y, weight, every), y, False
        if isinstance(method, Ensemble):
            drawn = self._drawn(y, self.weight)
            member = partial(self._member, y)
            return calls.fit_ensemble(method, X[drawn], y[drawn], self.rng, params, member), y[drawn], False
        assert isinstance(method, Sampler)
        sampled, labels = calls.resample(method, X, y, self.rng, params)
        if np.array_equal(labels, y) and np.array_equal(sampled, X):
            return self._classifier(self.own.train, y, self.weight, every), y, True
        traced = cache(partial(self._traced, y, sampled, labels))
        matrix, weights = self._carried_over(y, sampled, labels, traced)
        return self._classifier(matrix, labels, weights, lambda: traced()[1]), labels, False

    def _traced(self, y: Ints, sampled: Floats, labels: Ints) -> tuple[Ints, Ints]:
        """Per sampled row: the training row that it equals, or -1; and its donor."""
        source, _ = trace(self.dense.train, y, sampled, labels, self.rng)
        return source, donors(self.dense.train, y, sampled, labels, source)

    def _carried_over(
        self, y: Ints, sampled: Floats, labels: Ints, traced: Callable[[], tuple[Ints, Ints]]
    ) -> tuple[Any, Floats | None]:
        """The sampled rows in the classifier's matrix, and their weights. A made-up row has its donor's."""
        weight = self.weight
        if self.own is self.dense and (weight is None or _even(y, weight)):
            return sampled, None if weight is None else weight[[y.argmin(), y.argmax()]][labels]
        source, like = traced()
        if self.own is not self.dense:
            sampled = self.own.encoder.transform(
                decoded(self.dense.encoder, sampled, source, self.columns()[like])
            )
        return sampled, None if weight is None else weight[like]

    def _drawn(self, y: Ints, weight: Floats | None) -> Ints | slice:
        """For what takes no weights: as many rows of each class, each about as often as its weight says."""
        if weight is None or _even(y, weight):
            return slice(None)
        order = np.lexsort((self.rng.random(len(y)), y))
        ends = np.cumsum(within_class(y, weight)[order])[:-1]
        return np.sort(order[ends.searchsorted(np.arange(len(y)) + 0.5)])

    def _classifier(self, X: Any, y: Ints, weight: Floats | None, origins: Callable[[], Ints]) -> Any:
        """`origins` gives the training row that each row is, or is most like."""
        classifier = self.methods[str(self.strategy.classifier)]
        assert isinstance(classifier, Classifier)
        stopping = None
        if classifier.stops_early and (split := self.stopping()):
            rows = origins()
            stopping = split[0][rows], split[1][rows]
        self.on_stage(classifier.name)
        if not classifier.weighted and weight is not None:
            drawn = self._drawn(y, weight)
            X = X.iloc[drawn] if hasattr(X, "iloc") else X[drawn]
            y = y[drawn]
            stopping = stopping and (stopping[0][drawn], stopping[1][drawn])
            weight = None
        params = defaults(classifier.space) | self.strategy.classifier_params
        return calls.fit_classifier(classifier, X, y, self.rng, params, weight, stopping)

    def _member(self, truth: Ints, X: Floats, y: Ints) -> Any:
        member = self._classifier(X, y, None, lambda: self._traced(truth, np.asarray(X, float), y)[1])
        self.on_stage(self.strategy.method)
        return member


def _even(y: Ints, weight: Floats) -> bool:
    """Whether the weights differ only between the classes."""
    return bool(np.allclose(within_class(y, weight), 1))
