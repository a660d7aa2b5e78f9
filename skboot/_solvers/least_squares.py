"""The batched solver for least squares and ridge regression."""

from collections.abc import Callable

import numpy as np

from skboot._linalg.least_squares import LeastSquares, Reweighting
from skboot._linalg.penalty import Penalty
from skboot._solvers.base import DRAW_COST, LinearFit
from skboot._solvers.linear import Kernel, LinearSolver, Solutions
from skboot._support.types import Array
from skboot.schemes._draws import Draws, Shift


class LeastSquaresSolver(LinearSolver):
    """Solves all replicates of a batch with a few matrix products.

    Parameters
    ----------
    fit : LeastSquares
        The solution on the data.
    penalty : Penalty, optional
    """

    def __init__(self, fit: LeastSquares, penalty: Penalty | None = None):
        super().__init__(fit.coef, fit.null_direction, penalty)
        self.fit = fit
        self.linear = LinearFit.of_least_squares(fit)

    def kernel(self, draws: Draws) -> Kernel:
        """Return the function from a range of replicates to their fits."""
        n = draws.units.count
        width = sum(self.fit.theta.shape)
        if draws.replaces_responses:
            basis = self.fit.basis
            shift = draws.shift(basis.features * basis.weights[:, None])
            return Kernel(self._projection(shift), draws.n_bytes, n * (DRAW_COST + 2 * width))
        reweighting = self.reweighting(draws)
        width = sum(reweighting.fit.theta.shape)

        def solve(batch: range) -> Solutions:
            counts = draws.unit_weights(batch)
            strength = self.strength(draws, counts)
            return Solutions(
                *reweighting(counts, strength), np.zeros(len(batch), dtype=bool), strength
            )

        n_bytes = draws.n_bytes + 40 * width**2 + draws.units.n_rows * (self.penalty is not None)
        return Kernel(solve, n_bytes, n * (DRAW_COST + width**2) + reweighting.cost)

    def reweighting(self, draws: Draws) -> Reweighting:
        """Prepare to solve under the weights of these draws."""
        return Reweighting(self.fit, draws.units.codes, draws.fraction)

    def series(self) -> Array:
        """Return the rows' scores."""
        return self.fit.scores()

    def _projection(self, shift: Shift) -> Callable[[range], Solutions]:
        """New responses move the coefficients linearly, so a batch is one product."""
        basis = self.fit.basis
        centre = LeastSquares.on_basis(basis, self.fit.X, shift.fitted).coef

        def solve(batch: range) -> Solutions:
            sums = basis.mixed(shift.products(batch))
            coef = centre + np.tensordot(sums, basis.to_coef, axes=(2, 1))
            return Solutions(coef, self.fit.null_direction, np.zeros(len(batch), dtype=bool), None)

        return solve
