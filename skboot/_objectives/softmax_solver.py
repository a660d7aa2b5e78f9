"""The batched solver for logistic regression on many classes."""

import numpy as np

from skboot._linalg.matrices import generic
from skboot._objectives.newton_solver import NewtonSolver
from skboot._solvers.linear import Solutions
from skboot._support.types import Array
from skboot.schemes._draws import Draws


class SoftmaxSolver(NewtonSolver):
    """Also solves the replicates that lose a class, as most do when there are many."""

    def _solve(self, draws: Draws, counts: Array, weights: Array, y: Array | None) -> Solutions:
        fits = super()._solve(draws, counts, weights, y)
        lacking = np.isnan(fits.coef).any(axis=(1, 2))
        # The intercepts sum to zero, so they depend on the class that is lost.
        direction = fits.null_direction + np.zeros_like(fits.coef)
        if self.penalty is not None and self.penalty.fit_intercept:
            direction[lacking, :, 0] += generic(fits.coef.shape[2])[0] * np.e
        return Solutions(fits.coef, direction, fits.unsolved, fits.strength)

    def _lacks_a_class(self, weights: Array, y: Array | None) -> Array:
        """Leave to a refit only those whose balanced weights follow the number of classes."""
        return super()._lacks_a_class(weights, y) & self.balanced
