import numpy as np
import pytest

from autoimb.methods import bagging, bmrm, boosting, cleaning, plain, smote
from autoimb.plugin.space import defaults

METHODS = {
    m.name: m
    for module in (plain, smote, cleaning, bmrm, boosting, bagging)
    for m in module.autoimb_methods()
}


def pytest_generate_tests(metafunc):
    for kind in "sampler", "ensemble":
        if kind in metafunc.fixturenames:
            metafunc.parametrize(kind, [name for name, method in METHODS.items() if method.kind == kind])


@pytest.fixture(scope="session")
def methods():
    return METHODS


@pytest.fixture(scope="session")
def run():
    """Calls a method on read-only arrays, at its defaults except for `params`."""

    def call(name, X, y, seed=0, **params):
        X = X.view()
        y = y.view()
        X.flags.writeable = y.flags.writeable = False
        method = METHODS[name]
        return method.function(X, y, np.random.default_rng(seed), **defaults(method.space) | params)

    return call


@pytest.fixture(scope="session")
def blobs():
    """Two normal classes `gap` apart in every column, shuffled and free of ties."""

    def make(majority=200, minority=40, *, gap=0.8, columns=4, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.repeat([0, 1], [majority, minority]))
        return rng.normal(size=(len(y), columns)) + gap * y[:, None], y

    return make
