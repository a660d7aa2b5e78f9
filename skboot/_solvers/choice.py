"""Which models have a batched form, and which method suits their design."""

import numpy as np
from scipy import sparse

from skboot._data.training import TrainingData
from skboot._linalg.active_set import MAX_SUPPORT
from skboot._linalg.gram import can_store
from skboot._linalg.matrices import MAX_COLUMNS
from skboot._linalg.penalty import Penalty
from skboot._models.fitter import Fit
from skboot._models.fixed_design import NotBatchableError, standardised_columns
from skboot._objectives.design import Design
from skboot._objectives.elastic_net import LassoSolver, WideLassoSolver
from skboot._objectives.newton_solver import GlmSolver
from skboot._solvers.least_squares import LeastSquaresSolver
from skboot._solvers.linear import LinearSolver
from skboot.schemes import Bayesian, Scheme

#: Coefficients up to which a matrix for each replicate beats the alternative, as measured.
_MOST_FOR_HESSIANS = 50
_MOST_FOR_GRAMS = 80
_MOST_FOR_LASSO_GRAMS = 300


def batched_solver(
    full: Fit, data: TrainingData, scheme: Scheme, has_statistic: bool
) -> LinearSolver:
    """Return the batched solver of a model, or raise the reason why it has none."""
    design = full.design
    objective = full.design.objective
    if objective is None or (objective.l1 and objective.loss != "squares"):
        name = type(full.parts.final).__name__
        raise NotBatchableError(f"{name}, with these settings, has no batched form")
    standardised = standardised_columns(full, data, isinstance(scheme, Bayesian), has_statistic)
    if not np.all(design.weights > 0):
        raise NotBatchableError("a class has weight zero")
    if not objective.penalised:
        return _smooth_solver(design, None, scheme)
    penalty = Penalty(
        design.X, design.own_weights, design.fit_intercept, objective.per_weight, standardised
    )
    if objective.l1:
        return _lasso_solver(design, penalty)
    return _smooth_solver(design, penalty, scheme)


def _lasso_solver(design: Design, penalty: Penalty) -> LinearSolver:
    n, p = design.X.shape
    if p <= min(max(n // 2, 50), _MOST_FOR_LASSO_GRAMS):
        return LassoSolver(design, penalty)
    if np.count_nonzero(design.estimator.coef_) > 0.7 * MAX_SUPPORT * design.Y.shape[1]:
        raise NotBatchableError("the model selects too many features")
    return WideLassoSolver(design, penalty)


def _smooth_solver(design: Design, penalty: Penalty | None, scheme: Scheme) -> LinearSolver:
    p = design.X.shape[1]
    if penalty is None and p > MAX_COLUMNS:
        raise NotBatchableError(f"it has over {MAX_COLUMNS} columns and no penalty")
    if design.known_objective.loss != "squares":
        few = (p + 1) * design.family.width <= _MOST_FOR_HESSIANS
        return GlmSolver(design, penalty, hessians=few and not sparse.issparse(design.X))
    if design.smooth and (design.Y.shape[1] > 1 or _suits_grams(design, scheme)):
        return LeastSquaresSolver(design.least_squares, penalty)
    if design.Y.shape[1] > 1:
        raise NotBatchableError("the design is too wide for several outputs")
    return GlmSolver(design, penalty, hessians=False)


def _suits_grams(design: Design, scheme: Scheme) -> bool:
    """Tell whether least squares is faster solved directly than by conjugate gradients."""
    X = design.X
    (n, p) = design.X.shape
    if scheme.model_based or p <= _MOST_FOR_GRAMS or 2 * p > n:
        return True
    if sparse.issparse(X):
        return can_store(X) and p**3 < 1000 * n
    return scheme.grouped  # each group's Gram matrix is formed once
