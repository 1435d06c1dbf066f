import threading

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from autoimb import Classifier, Ensemble, Float, Int, Sampler, Weighting, check_method, neighbors
from autoimb.errors import MethodError
from autoimb.plugin.registry import load_registry

BUILT_IN = [method for method in load_registry().everything().values() if method.provider == "autoimb"]


@pytest.mark.parametrize("method", BUILT_IN, ids=lambda method: method.name)
def test_every_built_in_keeps_the_contract(method):
    check_method(method)


def unlocks(X, y, rng):
    X.flags.writeable = True
    X += 1
    return X, y


def divides_by_distance(X, y, rng):
    return np.minimum(1 / neighbors(X, 1)[0][:, 0], 9)


class Midpoint:
    def fit(self, X, y, sample_weight=None):
        self.middle = X.mean()
        return self

    def decision_function(self, X):
        return X.mean(axis=1) - self.middle


def holding(lock):
    return lambda X, y, rng: (X, y) if lock else None


@pytest.mark.parametrize(
    ("method", "finding"),
    [
        (Sampler("a", lambda X, y, rng: (X + np.random.random(), y)), "two results for one seed"),
        (Sampler("a", lambda X, y, rng: (X.sort(), y)), "read-only"),
        (Sampler("a", unlocks), "changed its input"),
        (Sampler("a", lambda X, y, rng: (X * np.nan, y)), "NaN"),
        (Sampler("a", lambda X, y, rng: (X[:, 1:], y)), "has 4 columns"),
        (Sampler("a", lambda X, y, rng: (X[y == 0], y[y == 0])), "left one class"),
        (Sampler("a", lambda X, y, rng: (X, y + 1)), "labels other than 0 and 1"),
        (Sampler("a", lambda X, y, rng: None), "two arrays"),
        (Sampler("a", lambda X, y, rng: (X + X[y == 1][5], y)), "five positives: raised IndexError"),
        (Sampler("a", lambda X, y, rng, s: (X + 1 / s, y), {"s": Float(0, 1, default=1)}), "s=0: raised"),
        (Sampler("a", lambda X, y, rng, k: (X + X[0, k], y), {"k": Int(0, 9, default=0)}), "k=9: raised"),
        (
            Sampler("a", lambda X, y, rng, k: (X, y), {"k": Int(99, 99, default=99, below="n_minority")}),
            "empty",
        ),
        (Sampler("a", holding(threading.Lock())), "worker process: cannot be pickled"),
        (Weighting("a", lambda X, y, rng: y - 1), "negative weights"),
        (Weighting("a", lambda X, y, rng: "heavy"), "array of numbers"),
        (Weighting("a", divides_by_distance), "duplicate rows: warned: divide by zero"),
        (Ensemble("a", lambda X, y, rng: LogisticRegression()), "NotFittedError"),
        (Classifier("a", lambda X, y, rng: KNeighborsClassifier()), "sample_weight"),
        (Classifier("a", lambda X, y, rng: Midpoint()), r"Midpoint to `stores`"),
    ],
)
def test_each_kind_of_fault_is_found(method, finding):
    with pytest.raises(MethodError, match=finding):
        check_method(method)


def test_a_listed_class_may_be_stored():
    check_method(Classifier("a", lambda X, y, rng: Midpoint(), stores=[Midpoint]))
