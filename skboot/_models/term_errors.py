"""Sandwich errors of one fit's coefficients."""

from dataclasses import replace

import numpy as np

from skboot._linalg.errors import sandwich_errors
from skboot._linalg.matrices import MAX_COLUMNS
from skboot._models.alignment import Alignment
from skboot._models.fitter import Fit
from skboot._models.terms import Terms
from skboot._sklearn.coefficients import get_coefficients
from skboot._support.types import Array
from skboot.schemes._units import Units


def has_sandwich(fit: Fit) -> bool:
    """Tell whether the model is a smooth linear one, on columns that were not chosen by y."""
    design = fit.design
    if design.objective is None or not design.smooth or design.X.shape[1] > MAX_COLUMNS:
        return False
    return design.family.width == 1 and not fit.parts.supervised


def term_errors(fit: Fit, terms: Terms, align: Alignment | None, pieces: Units) -> Array:
    """Return HC3 errors, or jackknife errors if `pieces` has groups, in the full fit's units."""
    design = fit.design
    if not has_sandwich(fit) or len(get_coefficients(design.estimator)) != terms.shape[0]:
        return np.full(terms.shape, np.nan)
    basis = design.basis
    if align is not None:
        basis = replace(basis, to_coef=align(basis.to_coef.T).T)
    if design.known_objective.loss == "squares":
        residuals = design.least_squares.residuals
        curvatures = None
    else:
        family = design.family
        eta = design.glm.eta
        y = design.response.ravel()
        with np.errstate(over="ignore"):
            residuals = -family.gradient(eta, y).T
            curvatures = family.curvature(eta, y)[0, 0]
    errors = sandwich_errors(basis, residuals, curvatures, pieces.codes, pieces.strata)
    return errors * np.abs(terms.aligner.target_map(fit)[0]) if fit.parts.targets else errors
