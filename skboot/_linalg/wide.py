"""The optimum of one model with a ridge penalty and too many coefficients for Newton's method."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from skboot._linalg import newton
from skboot._linalg.basis import orthonormalize
from skboot._linalg.centred import Centred
from skboot._linalg.conjugate import Coordinates, outsized
from skboot._linalg.families import Family
from skboot._linalg.hessian_free import HessianFree, flat_start
from skboot._support.types import Array

#: Unknowns up to which a direct solve takes seconds.
_MOST_DIRECT = 2000


def minimize_wide(
    X: Any, centred: Centred, y: Array, family: Family, fit_intercept: bool, ridge: float
) -> Array:
    """Return intercept and slopes, of shape (n_outputs, 1 + n_features)."""
    (n, p) = X.shape
    weights = centred.weights
    small = (p if sparse.issparse(X) else min(n, p)) * family.width <= _MOST_DIRECT
    if not (small and outsized(centred.squares() + ridge).any()):
        start = flat_start(family, y, weights, p, fit_intercept)
        unit = family.curvature(start[:, :1], np.atleast_1d(y.mean()))[0, 0, 0] or 1.0
        space = Coordinates.wide(
            replace(centred, weights=weights * unit), fit_intercept, ridge, False
        )
        solver = HessianFree(X, space, family, y, weights, start, ridge, patient=not small)
        if (coef := solver.solve_one(np.ones(n))) is not None:
            return coef
    if not small:
        raise ValueError(
            "No optimum was found, since the columns are many and nearly collinear or of very "
            "unequal size. Scale them, or use a stronger penalty."
        )
    return _directly(X, centred, y, family, fit_intercept, ridge)


def _directly(
    X: Any, centred: Centred, y: Array, family: Family, fit_intercept: bool, ridge: float
) -> Array:
    def solve(design: Any) -> Array:
        basis = orthonormalize(design, centred.weights, fit_intercept=fit_intercept, ridge=ridge)
        return newton.minimize(basis, family, y, may_diverge=False).coef

    if centred.is_sparse or X.shape[0] >= X.shape[1]:
        return solve(X)
    # The slopes are a combination of the rows. Sorting and pivoting keep small columns' digits.
    order = np.argsort(-centred.squares())
    span = linalg.qr(centred.stored.T[order], mode="economic", pivoting=True)[0][np.argsort(order)]
    reduced = solve(centred.stored @ span)
    slopes = reduced[:, 1:] @ span.T
    return np.column_stack([reduced[:, 0] - slopes @ centred.mean, slopes])
