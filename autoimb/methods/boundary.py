"""The boundary factor of Hou, Liu and Pu: how much a row's density differs from its neighbours'."""

import numpy as np

from autoimb.arrays import Floats, Mask
from autoimb.nearest import neighbors


def k_distance(X: Floats, k: int) -> Floats:
    """The distance from each row to its k-th nearest."""
    return neighbors(X, k)[0][:, -1]


def boundary_factor(X: Floats, k: int) -> Floats:
    """|k_od − 1|, where k_od is a row's k-distance over the mean k-distance of it and its k nearest."""
    distances, near = neighbors(X, k)
    own = distances[:, -1]
    around = (own + own[near].sum(axis=1)) / (near.shape[1] + 1)
    return np.abs(np.divide(own, around, out=np.ones(len(X)), where=around > 0) - 1)


def automatic_sigma(X: Floats, k: int) -> float:
    """The mean k-distance over the greatest."""
    distances = k_distance(X, k)
    return float(distances.mean() / distances.max()) if distances.any() else 1.0


def boundary(X: Floats, k: int, sigma: float | str) -> Mask:
    """The rows whose boundary factor exceeds `sigma`, which is a number or "auto"."""
    return boundary_factor(X, k) > (automatic_sigma(X, k) if sigma == "auto" else float(sigma))
