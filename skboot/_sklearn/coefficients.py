"""A fitted linear estimator's intercept and slopes, as one matrix."""

import numpy as np
from scipy import sparse

from skboot._support.types import Array, Estimator


def get_coefficients(estimator: Estimator) -> Array:
    """Return intercept and slopes, of shape (n_outputs, 1 + n_features)."""
    coef = getattr(estimator, _slopes(estimator))
    slopes = np.atleast_2d(coef.toarray() if sparse.issparse(coef) else coef)
    coefficients = np.empty((len(slopes), slopes.shape[1] + 1))
    coefficients[:, 0] = np.ravel(getattr(estimator, "intercept_", 0.0))
    coefficients[:, 1:] = slopes
    return coefficients


def set_coefficients(estimator: Estimator, coefficients: Array) -> None:
    """Store intercept and slopes in a fitted estimator, in the shapes that it has for them."""
    setattr(
        estimator, _slopes(estimator), coefficients[:, 1:].reshape(estimator.coef_.shape).copy()
    )
    if getattr(estimator, "fit_intercept", hasattr(estimator, "intercept_")):
        estimator.intercept_ = coefficients[:, 0].reshape(np.shape(estimator.intercept_)).copy()[()]


def regressors_of(estimator: Estimator) -> Array | None:
    """Return the positions of the columns with a coefficient, if others hold absorbed labels."""
    return estimator.regressors_ if _slopes(estimator) == "slopes_" else None


def _slopes(estimator: Estimator) -> str:
    """Name the attribute with every slope. FixedEffectsRegression's coef_ may hold NaN."""
    return (
        "slopes_"
        if {"slopes_", "regressors_"} <= getattr(estimator, "__dict__", {}).keys()
        else "coef_"
    )
