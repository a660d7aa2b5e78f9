"""Squared error with at most a ridge penalty."""

from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn import linear_model as lm

from skboot._linalg.centred import Centred
from skboot._linalg.families import Gaussian
from skboot._linalg.gram import can_store
from skboot._linalg.least_squares import LeastSquares
from skboot._linalg.matrices import MAX_COLUMNS
from skboot._linalg.wide import minimize_wide
from skboot._objectives.base import NotBatchableError, Objective, Regularisation, Resampling
from skboot._objectives.newton_solver import NewtonSolver, hessian_free
from skboot._objectives.proximal_solver import ProximalSolver
from skboot._sklearn.coefficients import get_coefficients
from skboot._solvers.base import LinearFit
from skboot._solvers.least_squares import LeastSquaresSolver
from skboot._solvers.linear import LinearSolver
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws

#: Columns up to which a Gram matrix for each replicate beats conjugate gradients, as measured.
_MOST_FOR_GRAMS = 80
SQUARED_ERROR_PARAMETERS = frozenset(
    {
        "alpha",
        "fit_intercept",
        "max_iter",
        "tol",
        "solver",
        "verbose",
        "warm_start",
        "copy_X",
        "l1_ratio",
        "link",
        "n_jobs",
        "power",
        "precompute",
        "random_state",
        "selection",
    }
)


def read_squared_error(estimator: Estimator) -> Regularisation | None:
    """Return the penalty of an estimator that minimises half the squared error."""
    kind = type(estimator)
    if kind in (lm.LinearRegression, lm.Ridge):
        return Regularisation(float(np.reshape(getattr(estimator, "alpha", 0), ())))
    gaussian = kind is lm.TweedieRegressor and estimator.power == 0 and estimator.link != "log"
    if kind in (lm.Lasso, lm.ElasticNet) or gaussian:
        return Regularisation.elastic(estimator.alpha, getattr(estimator, "l1_ratio", 0.0), True)
    return None


class SquaredError(Objective):
    """Least squares and ridge regression."""

    known = True
    squared = True
    takes_counts = True
    parameters = SQUARED_ERROR_PARAMETERS

    @classmethod
    def read(cls, estimator: Estimator) -> Regularisation | None:
        """Return the penalty of an estimator that minimises this loss."""
        penalty = read_squared_error(estimator)
        return None if penalty is None or penalty.l1 else penalty

    @cached_property
    def least_squares(self) -> LeastSquares:
        """The solution in the basis."""
        design = self.design
        if not self.ridge:
            return design.least_squares
        return LeastSquares.on_basis(self.basis, design.X, design.Y)

    @property
    def direct(self) -> bool:
        """Whether the design is narrow enough to be solved in its basis."""
        n, p = self.design.X.shape
        if self.regularisation:
            return p <= min(max(n, 100), MAX_COLUMNS)
        return p <= MAX_COLUMNS or not sparse.issparse(self.design.X)

    def solves_itself(self) -> bool:
        """Leave only a wide, evenly scaled ridge to scikit-learn, which solves it by its rows."""
        design = self.design
        estimator = design.estimator
        exact = isinstance(estimator, lm.Ridge) and estimator.solver in ("auto", "cholesky", "svd")
        if self.direct or not exact or sparse.issparse(design.table):
            return True
        # The largest column has to leave most others nine digits in a product of rows.
        squares = Centred.of(design.X, design.weights, design.fit_intercept).squares()
        return bool(squares.max() > 1e7 * np.median(squares))

    def optimum(self) -> Array:
        """Return intercept and slopes, of shape (n_outputs, 1 + n_features)."""
        design = self.design
        if self.direct:
            return self._in_basis()
        if not self.regularisation:
            return design.iterative[0]
        centred = Centred.of(design.X, design.weights, design.fit_intercept)
        return np.vstack(
            [
                minimize_wide(design.X, centred, y, Gaussian(), design.fit_intercept, self.ridge)
                for y in design.Y.T
            ]
        )

    def linear_fit(self) -> LinearFit | None:
        """Describe the fit, if its basis is small enough for sandwich standard errors."""
        small = self.direct and self.design.X.shape[1] <= MAX_COLUMNS
        return LinearFit.of_least_squares(self.least_squares) if small else None

    def batched(self, resampling: Resampling) -> LinearSolver:
        """Return the solver for whole batches."""
        penalty = resampling.penalty
        several = self.design.Y.shape[1] > 1
        if penalty is None and self.design.X.shape[1] > MAX_COLUMNS:
            raise NotBatchableError(f"it has over {MAX_COLUMNS} columns and no penalty")
        if self.direct and (several or self._suits_grams(resampling.draws)):
            return LeastSquaresSolver(self.least_squares, penalty)
        if several:
            raise NotBatchableError("the design is too wide for several outputs")
        return NewtonSolver(self, Gaussian(), hessian_free(self, Gaussian(), penalty), penalty)

    def batched_with_imputer(self, resampling: Resampling) -> LinearSolver:
        """Return the same where imputed cells move."""
        return ProximalSolver(self, Gaussian(), resampling)

    def _suits_grams(self, draws: Draws) -> bool:
        """Tell whether least squares is faster solved directly than by conjugate gradients."""
        X = self.design.X
        n, p = X.shape
        if draws.replaces_responses or p <= _MOST_FOR_GRAMS or 2 * p > n:
            return True
        if sparse.issparse(X):
            return can_store(X) and p**3 < 1000 * n
        return draws.units.codes is not None  # each group's Gram matrix is formed once

    def _in_basis(self) -> Array:
        design = self.design
        estimator = design.estimator
        if self._clearly_full_rank() and estimator.singular_[-1] > 1e-4 * estimator.singular_[0]:
            return get_coefficients(estimator)
        exact = self.least_squares.coef
        basis = self.basis
        if hasattr(estimator, "rank_"):
            estimator.rank_ = basis.rank - design.fit_intercept
        if not basis.null_direction.any() or not hasattr(estimator, "singular_"):
            return exact
        # Of the many solutions, take the one nearest to scikit-learn's, which has the least norm.
        start = get_coefficients(estimator)
        gap = design.X @ (exact - start)[:, 1:].T + (exact - start)[:, 0]
        return start + (basis.to_coef @ basis.project(basis.weights[:, None] * gap)).T
