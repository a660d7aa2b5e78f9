"""Least squares and ridge regression, for one weighting of the rows or for many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from skboot._linalg.basis import Basis, orthonormalize, unstandardise_direction
from skboot._linalg.gram import Grams
from skboot._linalg.matrices import constant_columns, generic, scale_rows, side_by_side
from skboot._linalg.penalty import Strength
from skboot._support.types import Array


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The minimum of ``sum(weights * residuals**2) + ridge * sum(slopes**2)``."""

    X: Any
    Y: Array
    basis: Basis
    #: The solution in the basis' coordinates, of shape (rank, n_outputs).
    theta: Array
    residuals: Array

    @classmethod
    def solve(
        cls, X: Any, Y: Array, weights: Array | None, fit_intercept: bool, ridge: float = 0.0
    ) -> "LeastSquares":
        """Fit `Y`, of shape (n_rows, n_outputs)."""
        return cls.on_basis(
            orthonormalize(X, weights, fit_intercept=fit_intercept, ridge=ridge), X, Y
        )

    @classmethod
    def on_basis(cls, basis: Basis, X: Any, Y: Array) -> "LeastSquares":
        """Fit `Y`, given the basis of `X`."""
        w = basis.weights[:, None]
        theta = np.zeros((basis.rank, Y.shape[1]))
        residuals = basis.effects.demean(Y) if basis.effects else Y
        for _ in range(3):  # each pass corrects the rounding errors of the one before
            step = basis.project(w * residuals) - basis.penalty @ theta
            theta = theta + step
            residuals = residuals - basis.dot(step)
        return cls(X, Y, basis, theta, residuals)

    @cached_property
    def coef(self) -> Array:
        """Intercept and slopes, of shape (n_outputs, 1 + n_features)."""
        return (self.basis.to_coef @ self.theta).T

    @cached_property
    def null_direction(self) -> Array:
        """A null direction for each output, large enough to show beside the coefficients."""
        if not self.basis.null_direction.any():
            return np.zeros_like(self.coef)
        spread = self.Y.std(axis=0)
        return np.outer(
            np.where(spread > 0, spread, 1) * generic(len(spread)), self.basis.null_direction
        )

    def scores(self) -> Array:
        """Return each row's contribution to the normal equations, one column an equation."""
        residuals = self.basis.weights[:, None] * self.residuals
        rows = self.basis.rows(slice(None)) @ self.basis.to_coef.T
        rows[:, 0] = 1  # the intercept's own would depend on where the columns' origin is
        return (rows[:, None] * residuals[..., None]).reshape(len(rows), -1)

    def reweighted(self, factors: Array, l2: Array | None) -> tuple[Array, Array]:
        """Solve afresh, with each row's weight and each column's penalty times its factor."""
        basis = self.basis
        rows = np.flatnonzero(factors)
        unit = np.ones(len(basis.to_coef)) if l2 is None else np.append(1, l2**-0.5)
        X = self.X[rows] if l2 is None else self.X[rows] @ sparse.diags_array(unit[1:])
        weights = basis.weights[rows] * factors[rows]
        fit = self.solve(X, self.Y[rows], weights, basis.fit_intercept, basis.ridge)
        return fit.coef * unit, fit.null_direction


class Reweighting:
    """Solves a least-squares problem under many weightings of its units at once.

    Parameters
    ----------
    fit : LeastSquares
    codes : ndarray of shape (n_rows,), optional
        The unit of each row. None makes each row a unit.
    fraction : float, default=1.0
        The share of the data in a resample. The penalty shrinks with it, to keep its strength.
    """

    def __init__(self, fit: LeastSquares, codes: Array | None = None, fraction: float = 1.0):
        self.fit = fit
        self.codes = codes
        self.fraction = fraction
        basis = fit.basis
        self.probe = generic(basis.rank)[:, None] - 1.5
        rows = scale_rows(
            side_by_side(basis.features, fit.residuals), np.sqrt(basis.weights / fraction)
        )
        self.grams = Grams(rows, codes)
        #: Rough operations for a replicate, beside those of its Gram matrix.
        self.cost = 10 * rows.shape[1] ** 3

    def __call__(self, weights: Array, strength: Strength | None) -> tuple[Array, Array]:
        """Return coefficients and null direction, both of shape (b, n_outputs, 1 + n_features)."""
        fit = self.fit
        basis = self.fit.basis
        gram, moment = self._equations(weights)
        penalty = basis.penalty if strength is None else basis.penalties(strength.l2)
        probes = np.broadcast_to(self.probe, (len(weights), *self.probe.shape))
        sides = np.concatenate([moment - penalty @ fit.theta, probes], axis=2)
        # The jitter lets a singular matrix through, and the probe then gives it away.
        solved = np.linalg.solve(gram + (penalty + 1e-13 * np.eye(basis.rank)), sides)
        coef = fit.coef + np.tensordot(solved[..., :-1], basis.to_coef, axes=(1, 1))
        null_direction = np.zeros_like(coef) + fit.null_direction
        for i in np.flatnonzero(~(np.abs(solved[..., -1]).max(axis=1, initial=0) < 1e4)):
            l2 = None if strength is None else strength.l2[i]
            coef[i], null_direction[i] = self._alone(weights[i], l2, gram[i], moment[i])
        return coef, null_direction

    def _alone(
        self, weights: Array, l2: Array | None, gram: Array, moment: Array
    ) -> tuple[Array, Array]:
        """Solve one replicate whose equations are singular, or nearly so."""
        return self.fit.reweighted(self._factors(weights), l2)

    def _factors(self, weights: Array) -> Array:
        return (weights if self.codes is None else weights[self.codes]) / self.fraction

    def _equations(self, weights: Array) -> tuple[Array, Array]:
        basis = self.fit.basis
        grams = self.grams(weights)
        width = basis.features.shape[1]
        mixed = basis.mixed(grams[..., :width]).mT
        return basis.mixed(mixed[..., :width]), mixed[..., width:]


def solve_iteratively(
    X: sparse.csr_array, Y: Array, weights: Array, fit_intercept: bool
) -> tuple[Array, Array]:
    """Return coefficients and null direction for a sparse design too wide for a Gram matrix."""
    share = weights / weights.sum()
    root = np.sqrt(weights)
    mean = share @ X * fit_intercept
    offset = share @ Y * fit_intercept
    varies = ~constant_columns(X, fit_intercept)
    scale = np.sqrt(np.where(varies, share @ X**2 - mean**2, 1.0))
    unit = varies / scale
    design = LinearOperator(
        X.shape,
        matvec=lambda b: root * (X @ (b * unit) - mean @ (b * unit)),
        rmatvec=lambda r: ((root * r) @ X - mean * (root @ r)) * unit,
        dtype=float,
    )

    def solve(response: Array) -> Array:
        limit = 50 * X.shape[1]
        return lsqr(design, response, atol=1e-14, btol=1e-14, conlim=0, iter_lim=limit)[0]

    slopes = np.stack([solve(root * y) * unit for y in (Y - offset).T])
    probe = generic(X.shape[1])
    null_direction = unstandardise_direction(probe - solve(design @ probe), scale, mean, 1e-6)
    return np.column_stack([offset - slopes @ mean, slopes]), null_direction
