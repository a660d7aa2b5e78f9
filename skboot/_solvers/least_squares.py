"""The batched solver for least squares and ridge regression."""

from collections.abc import Callable

import numpy as np

from skboot._linalg.errors import coefficients_of_sums, jackknife_errors
from skboot._linalg.gram import packed_grams
from skboot._linalg.least_squares import LeastSquares, Reweighting
from skboot._linalg.penalty import Penalty
from skboot._solvers.base import DRAW_COST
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

    has_se = True

    def __init__(self, fit: LeastSquares, penalty: Penalty | None = None):
        super().__init__(fit.coef, fit.null_direction, penalty)
        self.fit = fit
        self.basis = fit.basis

    def kernel(self, draws: Draws) -> Kernel[Solutions]:
        """Return the function from a range of replicates to their fits."""
        n = draws.units.count
        width = sum(self.fit.theta.shape)
        if draws.replaces_responses:
            basis = self.fit.basis
            shift = draws.shift(basis.features * basis.weights[:, None])
            return Kernel(self._projection(shift), draws.n_bytes, n * (DRAW_COST + 2 * width))
        reweighting = Reweighting(self.fit, draws.units.codes, draws.fraction)

        def solve(batch: range) -> Solutions:
            counts = draws.unit_weights(batch)
            strength = self.strength(draws, counts)
            return Solutions(
                *reweighting(counts, strength), np.zeros(len(batch), dtype=bool), strength
            )

        n_bytes = draws.n_bytes + 40 * width**2 + draws.units.n_rows * (self.penalty is not None)
        return Kernel(solve, n_bytes, n * (DRAW_COST + width**2) + 10 * width**3)

    def series(self) -> Array:
        """Return the rows' scores."""
        return self.fit.scores()

    def derivatives(self, draws: Draws, batch: range, coef: Array) -> tuple[Array, None]:
        """Return each row's residuals, of shape (b, n_outputs, n_rows)."""
        fit = self.fit
        moved = (fit.coef - coef).reshape(-1, coef.shape[2])
        residuals = (moved[:, 1:] @ fit.X.T).reshape(*coef.shape[:2], -1)
        residuals += moved[:, :1].reshape(*coef.shape[:2], 1)
        residuals += fit.residuals.T
        if (responses := draws.responses(batch)) is not None:
            residuals += (responses - fit.Y).mT
        return residuals, None

    def error_kernel(self, draws: Draws) -> Kernel[Array]:
        """Return the function from a range of replicates, and their fits, to their errors.

        Groups and blocks enter through their Gram matrices, so their rows are not needed again.
        """
        fit = self.fit
        basis = self.fit.basis
        pieces = draws.independent_units
        if not draws.selects_rows or pieces.codes is None:
            return super().error_kernel(draws)
        rows = np.hstack([basis.rows(slice(None)), fit.residuals])
        sums = packed_grams(rows * np.sqrt(basis.weights)[:, None], draws.units.codes)

        by_piece = draws.piece_sums(sums)

        def find(batch: range, fits: Solutions) -> Array:
            penalty = basis.penalties(fits.strength.l2)[:, None] if fits.strength else basis.penalty
            combine = coefficients_of_sums(basis, penalty, penalty @ fit.theta)
            return jackknife_errors(combine, *by_piece(batch))

        cells = pieces.count * rows.shape[1] ** 2
        gathers_rows = draws.n_summands > pieces.count
        return Kernel(find, 100 * cells + sums.nbytes * gathers_rows, 200 * cells)

    def _projection(self, shift: Shift) -> Callable[[range], Solutions]:
        """New responses move the coefficients linearly, so a batch is one product."""
        basis = self.fit.basis
        centre = LeastSquares.on_basis(basis, self.fit.X, shift.fitted).coef

        def solve(batch: range) -> Solutions:
            sums = basis.mixed(shift.products(batch))
            coef = centre + np.tensordot(sums, basis.to_coef, axes=(2, 1))
            return Solutions(coef, self.fit.null_direction, np.zeros(len(batch), dtype=bool), None)

        return solve
