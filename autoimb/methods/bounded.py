"""A logistic regression in which some coefficients must have a given sign."""

from typing import Any

import numpy as np
from scipy import sparse

from autoimb.arrays import Floats, Ints, sigmoid


def bounded_logistic(
    X: Any,
    y: Ints,
    weight: Floats,
    *,
    C: float,
    signs: Ints,
    basis: Any = None,
    tol: float = 0.01,
    max_iter: int = 200,
) -> tuple[Floats, float]:
    """The coefficients of X and the intercept, under the penalty that `C` is in scikit-learn.

    The coefficients are `basis` times the parameters, and by default the parameters themselves. The penalty
    and the `signs` are on the parameters, and a sign of 0 is free. `tol` is in standard errors.
    """
    from scipy.optimize import Bounds, minimize

    if basis is None:
        basis = sparse.eye_array(X.shape[1], format="csr")
    share = np.average(y, weights=weight)
    base = float(np.log(share / (1 - share)))
    information = weight.sum() * share * (1 - share)

    # L-BFGS-B takes far fewer steps on centred features, with each parameter in its rough standard errors.
    means = X.T @ weight / weight.sum()
    squares = (basis * basis).T @ ((X * X).T @ weight / weight.sum())
    variances = np.maximum(squares - (basis.T @ means) ** 2, squares / 20)
    errors = 1 / np.sqrt(np.append(information * variances + 1 / C, information))

    def fitted(scaled: Floats) -> tuple[Floats, Floats, float]:
        values = scaled * errors
        coefficients = basis @ values[:-1]
        return values[:-1], coefficients, float(base + values[-1] - means @ coefficients)

    def loss_and_gradient(scaled: Floats) -> tuple[float, Floats]:
        parameters, coefficients, intercept = fitted(scaled)
        z = X @ coefficients + intercept
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        loss = weight @ (softplus - y * z) + parameters @ parameters / (2 * C)
        residuals = weight * (sigmoid(z) - y)
        gradient = basis.T @ (X.T @ residuals - means * residuals.sum()) + parameters / C
        return float(loss), np.append(gradient, residuals.sum()) * errors

    signs = np.append(signs, 0)
    found = minimize(
        loss_and_gradient,
        np.zeros(len(signs)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)),
        options={"gtol": tol, "maxiter": max_iter},
    )
    _, coefficients, intercept = fitted(found.x)
    return coefficients, intercept
