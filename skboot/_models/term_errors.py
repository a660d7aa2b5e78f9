"""Sandwich errors of one fit's coefficients."""

from dataclasses import replace

import numpy as np

from skboot._linalg.errors import sandwich_errors
from skboot._models.alignment import Alignment
from skboot._models.fitter import Fit
from skboot._models.terms import Terms
from skboot._sklearn.coefficients import get_coefficients
from skboot._support.types import Array
from skboot.schemes._units import Units


def has_sandwich(fit: Fit) -> bool:
    """Tell whether the model is a smooth linear one, on rows and columns not chosen by y."""
    return fit.objective.has_sandwich and not fit.parts.supervised


def term_errors(fit: Fit, terms: Terms, align: Alignment | None, pieces: Units) -> Array:
    """Return HC3 errors, or jackknife errors if `pieces` has groups, in the full fit's units."""
    design = fit.design
    if not has_sandwich(fit) or len(get_coefficients(design.estimator)) != terms.shape[0]:
        return np.full(terms.shape, np.nan)
    basis = fit.objective.basis
    if align is not None:
        basis = replace(basis, to_coef=align(basis.to_coef.T).T)
    residuals, curvatures = fit.objective.derivatives()
    errors = sandwich_errors(basis, residuals, curvatures, pieces.codes, pieces.strata)
    return errors * np.abs(terms.aligner.target_map(fit)[0]) if fit.parts.targets else errors
