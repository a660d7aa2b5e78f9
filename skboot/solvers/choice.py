"""Which models have a batched form."""

from skboot.linalg.basis import MAX_COLUMNS
from skboot.models.recipe import Fit
from skboot.models.terms import Terms
from skboot.solvers.base import Solver
from skboot.solvers.least_squares import LeastSquaresSolver
from skboot.solvers.refit import Refitter


class NotBatchableError(Exception):
    """Says why a model has to be refitted."""


def batched_solver(full: Fit, terms: Terms, refitter: Refitter, insist: bool) -> Solver:
    """Return the batched solver of a model."""
    design, objective = full.design, full.design.objective
    if (
        full.parts.final is not full.model
        or objective is None
        or objective.loss != "squares"
        or objective.per_weight
    ):
        raise NotBatchableError(f"{type(full.model).__name__} has no batched form")
    if not design.smooth or design.X.shape[1] > MAX_COLUMNS:
        raise NotBatchableError("the design is too wide")
    return LeastSquaresSolver(design.least_squares)
