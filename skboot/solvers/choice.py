"""Which models have a batched form."""

import numpy as np
from scipy import sparse

from skboot._typing import Array
from skboot.linalg.basis import MAX_COLUMNS
from skboot.linalg.penalty import Penalty
from skboot.models.design import Design
from skboot.models.fixed_design import NotFixedError, standardised_columns
from skboot.models.recipe import Fit
from skboot.models.training import Training
from skboot.solvers.glm import GlmSolver
from skboot.solvers.lasso import LassoSolver
from skboot.solvers.least_squares import LeastSquaresSolver
from skboot.solvers.linear import LinearSolver

_MAX_LASSO_COLUMNS = 300


class NotBatchableError(Exception):
    """Says why a model has to be refitted."""


def batched_solver(
    full: Fit, data: Training, reweighted: bool, has_statistic: bool
) -> LinearSolver:
    """Return the batched solver of a model.

    `reweighted` tells whether the replicates' rows carry weights other than counts.
    """
    design, objective = full.design, full.design.objective
    if objective is None or (objective.l1 and objective.loss != "squares"):
        name = type(full.parts.final).__name__
        raise NotBatchableError(f"{name}, with these settings, has no batched form")
    try:
        standardised = standardised_columns(full, data, reweighted, has_statistic)
    except NotFixedError as reason:
        raise NotBatchableError(reason) from None
    if not _small_enough(design):
        raise NotBatchableError("the design is too wide, or too large and sparse")

    penalty = _penalty(design, standardised) if objective.penalised else None
    if objective.loss != "squares":
        return GlmSolver(design, penalty)
    if penalty is not None and objective.l1:
        return LassoSolver(design, penalty)
    return LeastSquaresSolver(design.least_squares, penalty)


def _penalty(design: Design, standardised: Array) -> Penalty:
    assert design.objective is not None
    return Penalty(
        design.X,
        design.own_weights,
        design.fit_intercept,
        design.objective.per_weight,
        standardised,
    )


def _small_enough(design: Design) -> bool:
    assert design.objective is not None
    (n, p), dense = design.X.shape, not sparse.issparse(design.X)
    if design.objective.l1:
        return dense and p <= min(max(n, 50), _MAX_LASSO_COLUMNS)
    usable = design.smooth and p <= MAX_COLUMNS and bool(np.all(design.weights > 0))
    return usable and (dense or design.objective.loss == "squares")
