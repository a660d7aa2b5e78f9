"""The batched solver for least squares and ridge regression."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skboot._engine import Batch, Task
from skboot._typing import Array
from skboot.inference.values import Values
from skboot.linalg.errors import Sandwich, coefficients_of_sums, jackknife_errors
from skboot.linalg.gram import packed_grams, weighted_sums
from skboot.linalg.least_squares import LeastSquares, Reweighting
from skboot.schemes._draws import Draws, MultiplierDraws, NoiseDraws, ResponseDraws, RowDraws
from skboot.solvers.base import Solver, batch_size

#: Maps a batch and its coefficients to their standard errors.
Errors = Callable[[range, Array], Array]


class LeastSquaresSolver(Solver):
    """Solves all replicates of a batch with a few matrix products.

    Parameters
    ----------
    fit : LeastSquares
        The solution on the data.
    """

    has_errors = True

    def __init__(self, fit: LeastSquares):
        self.fit, self.basis, self.n_outputs = fit, fit.basis, len(fit.coef)
        self.point = Values.of(fit.coef.reshape(1, -1), fit.slack.reshape(1, -1))

    def task(self, draws: Draws, *, errors: bool = False, keep: bool = False) -> Task:
        """Return the task for `draws`."""
        n, width = draws.units.count, sum(self.fit.theta.shape)
        if isinstance(draws, ResponseDraws):
            solve, cost = self._projection(draws), n * (60 + 2 * width)
            size = batch_size(
                n * (1 if isinstance(draws, MultiplierDraws) else 8) * len(self.fit.coef)
            )
        else:
            reweighting = Reweighting(self.fit, draws.units.codes, draws.fraction)
            solve, cost = partial(_reweighted, reweighting, draws), n * (150 + width**2) + width**3
            size = batch_size(n * (1 if isinstance(draws, RowDraws) else 8) + 40 * width**2)
        find_errors = self._errors(draws) if errors else None
        if errors:
            pieces = width**2 * (n if draws.units.codes is not None or draws.blocks else 0)
            size = batch_size(
                max(400 * (len(self.fit.Y) if draws.units.codes is None else n), 32 * pieces), size
            )
            cost = 4 * cost + 50 * pieces
        return Task(partial(_compute, solve, find_errors), size, cost)

    def _projection(self, draws: ResponseDraws) -> Callable[[range], tuple[Array, Array]]:
        """New responses move the coefficients linearly, so a batch is one product."""
        assert isinstance(draws, MultiplierDraws | NoiseDraws)
        basis, slack = self.fit.basis, self.fit.slack
        centre = LeastSquares.on_basis(basis, self.fit.X, draws.fitted).coef
        w = basis.weights[:, None]
        if isinstance(draws, MultiplierDraws):
            scores = [
                draws.units.sum(basis.features * (w * e)) for e in draws.residuals.T[..., None]
            ]
        else:
            scores = [basis.features * w]

        def solve(batch: range) -> tuple[Array, Array]:
            drawn = draws.matrix(batch)
            if isinstance(draws, MultiplierDraws):
                sums = np.stack([weighted_sums(drawn, part) for part in scores], axis=1)
            else:
                sums = np.stack([drawn[..., k] @ scores[0] for k in range(len(centre))], axis=1)
            coef = centre + np.tensordot(basis.mixed(sums), basis.to_coef, axes=(2, 1))
            return coef, np.broadcast_to(slack, coef.shape)

        return solve

    def _errors(self, draws: Draws) -> Errors:
        """HC3 errors for independent rows, and jackknife errors for groups and blocks."""
        fit, basis, units = self.fit, self.fit.basis, draws.units
        if isinstance(draws, RowDraws) and (units.codes is not None or draws.blocks):
            rows = (
                np.hstack([basis.rows(slice(None)), fit.residuals])
                * np.sqrt(basis.weights)[:, None]
            )
            sums = packed_grams(rows, units.codes)
            combine = coefficients_of_sums(basis, fit.theta)
            return lambda batch, coef: jackknife_errors(combine, *draws.sums(batch, sums))

        sandwich = Sandwich(basis)

        def errors(batch: range, coef: Array) -> Array:
            moved = np.nan_to_num(coef) - fit.coef
            slopes = moved[..., 1:].reshape(-1, coef.shape[2] - 1)
            residuals = fit.residuals.T - (
                (slopes @ fit.X.T).reshape(*coef.shape[:2], -1) + moved[..., :1]
            )
            if isinstance(draws, RowDraws):
                return sandwich(draws.matrix(batch), residuals)
            residuals += np.stack([(Y - fit.Y).T for Y in draws.each(batch)])
            return sandwich(np.ones((1, units.n_rows)), residuals)

        return errors


def _reweighted(reweighting: Reweighting, draws: Draws, batch: range) -> tuple[Array, Array]:
    return reweighting(draws.matrix(batch))


def _compute(
    solve: Callable[[range], tuple[Array, Array]], find_errors: Errors | None, batch: range
) -> Batch:
    coef, slack = solve(batch)
    arrays = {"values": coef, "slack": slack}
    if find_errors is not None:
        arrays["errors"] = find_errors(batch, coef)
    return Batch({key: array.reshape(len(batch), -1) for key, array in arrays.items()})
