"""A drop-in plugin: autoimb tune data.csv --plugins plugins/rose.py"""

import numpy as np

import autoimb

__version__ = "1.0"


def rose(X, y, rng, *, shrink, ratio):
    """Draws new minority rows from a Gaussian kernel density estimate of the minority."""
    minority = X[y == 1]
    n, d = minority.shape
    # Silverman's bandwidth suits one round cluster; `shrink` narrows it for a minority that is not one.
    bandwidth = shrink * (4 / ((d + 2) * n)) ** (1 / (d + 4)) * minority.std(axis=0)
    count = max(0, round(ratio * np.sum(y == 0)) - n)
    new = rng.normal(minority[rng.integers(n, size=count)], bandwidth)
    return np.vstack([X, new]), np.r_[y, np.ones(count, y.dtype)]


@autoimb.hookimpl
def autoimb_methods():
    space = {"shrink": autoimb.Float(0.05, 1.5, default=0.5, log=True), "ratio": autoimb.RATIO}
    return [autoimb.Sampler("rose", rose, space, source="After ROSE (Menardi and Torelli, 2014)", cost=0.2)]
