"""The batched solvers for a GLM under an L1 penalty, and for linear models after an imputer."""

import numpy as np

from skboot._linalg.families import Family, Gaussian
from skboot._linalg.matrices import dense
from skboot._linalg.proximal import ProximalNewton, minimize_l1
from skboot._linalg.standardised import Standardised
from skboot._objectives.base import NotBatchableError, Objective, Resampling
from skboot._objectives.newton_solver import NewtonSolver
from skboot._sklearn.coefficients import get_coefficients
from skboot._solvers.linear import Solutions
from skboot._support.types import Array
from skboot.schemes._draws import Draws

#: Columns up to which each replicate gets a whole Hessian.
MOST_COLUMNS = 100


class ProximalSolver(NewtonSolver):
    """Runs the proximal Newton method on all replicates of a batch together."""

    newton: ProximalNewton

    def __init__(self, objective: Objective, family: Family, resampling: Resampling):
        design = objective.design
        coef = get_coefficients(design.estimator)
        if design.X.shape[1] > MOST_COLUMNS or len(coef) > 1:
            raise NotBatchableError(
                f"an imputer is followed for one output and up to {MOST_COLUMNS} columns"
            )
        if not objective.regularisation and not _well_conditioned(objective):
            raise NotBatchableError("the imputed columns are nearly collinear")
        assert resampling.penalty is not None
        self.columns = Standardised(dense(design.X), resampling.penalty, resampling.imputation)
        y = design.response.ravel()
        # Tolerances are in units of the linear predictor, which least squares has to be given.
        gaussian = isinstance(family, Gaussian)
        self.offset = y.mean() if gaussian and design.fit_intercept else 0.0
        self.unit = (np.sqrt(np.mean((y - self.offset) ** 2)) or 1.0) if gaussian else 1.0
        start = (coef[0] - self.offset * np.eye(1, coef.size)[0]) / self.unit
        l1 = objective.lasso / self.unit
        newton = ProximalNewton(
            self.columns, family, self._standard(y), design.weights, start, l1, objective.ridge
        )
        penalty = resampling.penalty if objective.regularisation else None
        super().__init__(objective, family, newton, penalty)

    def _solve(self, draws: Draws, counts: Array, weights: Array, y: Array | None) -> Solutions:
        maps, strength, lost = self.columns.of_replicates(
            draws.units.spread(counts), draws.fraction
        )
        ridge = draws.fraction * strength.l2
        lasso = draws.fraction * strength.l1
        responses = None if y is None else self._standard(y)
        coef, unsolved = self.newton.solve(weights, ridge, lasso, responses, maps)
        coef *= self.unit
        coef[..., 0] += self.offset
        unsolved |= lost | self._lacks_a_class(weights, y)
        return Solutions(coef, self.null_direction, unsolved, strength if self.penalty else None)

    def _standard(self, y: Array) -> Array:
        return (y - self.offset) / self.unit


def _well_conditioned(objective: Objective) -> bool:
    basis = objective.basis
    inflation = (basis.to_coef[1:] ** 2).sum(axis=1) * basis.scale**2 * basis.weights.sum()
    return not basis.null_direction.any() and inflation.max() < 1e6


class OneByOne:
    """Solves each replicate of a wide design alone, on its distinct rows and from the full fit."""

    cost = None
    n_bytes = 2**19

    def __init__(self, objective: Objective, family: Family):
        design = objective.design
        self.X = design.X
        self.y = design.response.ravel()
        self.weights = design.weights
        self.fit_intercept = design.fit_intercept
        self.family = family
        self.coef = get_coefficients(design.estimator)
        self.l1 = objective.lasso
        self.l2 = objective.ridge

    def __call__(
        self, weights: Array, ridge: Array, y: Array | None, lasso: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the coefficients of a batch, and which are unsolved."""
        responses = [self.y] * len(weights) if y is None else y
        fits = list(map(self._solve, weights, responses, ridge if lasso is None else lasso, ridge))
        coef = np.stack([self.coef if fit is None else fit for fit in fits])
        return coef, np.array([fit is None for fit in fits])

    def _solve(self, factors: Array, y: Array, lasso: Array, ridge: Array) -> Array | None:
        rows = np.flatnonzero(factors)
        weights = (factors * self.weights)[rows]
        l1 = self.l1 * lasso
        l2 = self.l2 * ridge
        return minimize_l1(
            self.X[rows], y[rows], weights, self.family, self.fit_intercept, l1, l2, self.coef
        )


class WideProximalSolver(NewtonSolver):
    """Does so for a design too wide for Hessians."""

    newton: OneByOne

    def _solve(self, draws: Draws, counts: Array, weights: Array, y: Array | None) -> Solutions:
        strength = self.strength(draws, counts)
        assert strength is not None
        share = draws.fraction
        coef, unsolved = self.newton(weights, share * strength.l2, y, share * strength.l1)
        unsolved |= self._lacks_a_class(weights, y)
        return Solutions(coef, self.null_direction, unsolved, strength)
