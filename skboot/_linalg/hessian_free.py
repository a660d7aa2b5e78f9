"""A wide or sparse linear model under many weightings of its rows at once.

A Hessian for each replicate would cost too much, so Newton's steps come from conjugate gradients,
which need only products with the design. Single precision finds the steps, and gradients in double
precision correct them. Replicates lie along the last axis, as sparse products want them.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skboot._linalg.conjugate import Coordinates, Product, conjugate_gradients, each, inner
from skboot._linalg.families import Family, Gaussian
from skboot._linalg.matrices import generic
from skboot._support.types import Array

#: The gradient at which a replicate is solved, relative to that of a typical resample.
_TOLERANCE = 1e-9
_MAX_STEPS = 50


@dataclass(frozen=True, eq=False)
class _Replicates:
    weights: Array
    #: One column serves all replicates.
    y: Array
    #: The penalty on each coefficient.
    ridge: Array

    def take(self, which: Array) -> "_Replicates":
        if len(which) == self.weights.shape[1]:
            return self
        return _Replicates(
            *(a.take(which, 1) if a.shape[1] > 1 else a for a in vars(self).values())
        )


class HessianFree:
    """Finds the optimum of each replicate, or marks it as unsolved.

    Parameters
    ----------
    X : ndarray or CSR matrix
    space : Coordinates
    family : Family
    y, weights : ndarray of shape (n_rows,)
    coef : ndarray of shape (width, 1 + n_features)
        Where each replicate starts. Coordinates are measured from it.
    ridge : float
    patient : bool
        Whether to work in double precision and for much longer, as no other method is left.
    """

    def __init__(
        self,
        X: Any,
        space: Coordinates,
        family: Family,
        y: Array,
        weights: Array,
        coef: Array,
        ridge: float,
        patient: bool = False,
    ):
        self.space = space
        self.family = family
        self.rough = space if patient else space.in_single_precision()
        self.dtype: type[np.floating] = np.float64 if patient else np.float32
        # A direct solve costs about as many dense products as the design's shorter side.
        budget = 20 if patient else 4 if sparse.issparse(X) else 1
        self.max_products = budget * max(500, min(X.shape))
        self.y = y
        self.weights = weights
        self.ridge = ridge
        eta = coef[:, 1:] @ X.T + coef[:, :1]
        self.coef = coef[..., None]
        self.eta = eta[..., None]
        noise = 3 * (generic(len(y)) - 1.5) * weights * family.gradient(eta, y)
        self.typical = np.linalg.norm(space.project(noise[..., None]))
        # Where the penalty alone holds a direction, a small gradient may hide a long way to go.
        weakest = 1.0 if space.white else ridge * (space.to_coef[1:] ** 2).sum(axis=0).max()
        self.tolerance = _TOLERANCE * np.clip(1e3 * weakest, 1e-4, 1)
        self.n_bytes = family.width * (50 * len(y) + 80 * coef.shape[1])
        self.cost = family.width * (2000 * len(y) + 100 * space.features.size)

    @np.errstate(all="ignore")
    def __call__(self, weights: Array, ridge: Array, y: Array | None) -> tuple[Array, Array]:
        """Return coefficients of shape (b, n_outputs, 1 + n_features), and which are unsolved.

        `weights` and any new responses `y` have shape (b, n_rows). `ridge`, of shape
        (b, n_features), multiplies each column's penalty.
        """
        replicates = _Replicates(
            np.multiply(weights.T, self.weights[:, None], order="C"),
            self.y[:, None] if y is None else np.ascontiguousarray(y.T),
            self.ridge * np.pad(ridge.T, [(1, 0), (0, 0)]),
        )
        theta, unsolved = self._minimize(replicates)
        theta[..., unsolved] = 0
        if self.space.white:
            unsolved |= self._nearly_singular(replicates, theta)
        coef = self.coef + each(self.space.to_coef, theta)
        return self.family.outputs @ coef.transpose(2, 0, 1), unsolved

    def solve_one(self, weights: Array) -> Array | None:
        """Return the coefficients under one weighting of the rows, unless they are unsolved."""
        coef, unsolved = self(weights[None], np.ones((1, self.coef.shape[1] - 1)), None)
        return None if unsolved[0] else coef[0]

    def is_promising(self) -> bool:
        """Try weights like a resample's, though none that loses a class, on half the budget."""
        trial = copy(self)
        trial.max_products //= 2
        return trial.solve_one(np.arange(len(self.y)) % 3 + 0.01) is not None

    def _minimize(self, replicates: _Replicates) -> tuple[Array, Array]:
        size = replicates.weights.shape[1]
        theta = np.zeros((self.family.width, self.space.to_coef.shape[1], size))
        step = np.zeros_like(theta)
        descent = np.zeros(size)
        first = None
        active = np.arange(size)
        unsolved = np.ones(size, dtype=bool)
        for _ in range(_MAX_STEPS):
            own = replicates.take(active)
            eta, gradient = self._gradient(own, theta.take(active, 2))
            length = np.sqrt(inner(gradient, gradient))
            first = np.fmax(length, self.typical) if first is None else first
            progress = length / first[active]
            unsolved[active] = ~(progress <= self.tolerance)
            # A step that ends steeply uphill was too long.
            overshot = ~(inner(gradient, step[..., active]) <= descent[active] / 2)
            back = active[overshot & unsolved[active]]
            step[..., back] /= 2
            descent[back] /= 2
            theta[..., back] -= step[..., back]

            which = np.flatnonzero(~overshot & unsolved[active])
            ahead = active[which]
            gradient = gradient.take(which, 2)
            step[..., ahead], stalled = self._solve(
                own, eta, which, -gradient, self._precision(progress[which])
            )
            descent[ahead] = -inner(gradient, step[..., ahead])
            theta[..., ahead] += step[..., ahead]
            if not len(active := np.union1d(back, ahead[~stalled])):
                break
        return theta, unsolved

    def _precision(self, progress: Array) -> Array:
        """Solve for a step only as well as the quadratic model holds, and as is still needed."""
        model_error = 0 if isinstance(self.family, Gaussian) else np.minimum(progress, 0.03)
        return np.maximum(np.maximum(model_error, 1e-5), 0.3 * self.tolerance / progress)

    def _gradient(self, replicates: _Replicates, theta: Array) -> tuple[Array, Array]:
        space = self.space
        eta = self.eta + space.dot(theta) if theta.any() else self.eta
        eta = np.broadcast_to(eta, np.broadcast_shapes(eta.shape, replicates.y.shape))
        scores = self.family.gradient(eta, replicates.y) * replicates.weights
        pull = replicates.ridge * (self.coef + each(space.to_coef, theta))
        return eta.astype(self.dtype), space.project(scores) + each(space.to_coef.T, pull)

    def _solve(
        self, replicates: _Replicates, eta: Array, which: Array, sides: Array, precision: Array
    ) -> tuple[Array, Array]:
        """Solve with the Hessians at `eta`, for the replicates `which`."""
        space = self.rough
        scale = np.ones((1, len(which)), dtype=self.dtype)
        if sparse.issparse(space.to_coef):  # a coordinate is a column, and follows its scaler
            relative = replicates.ridge[-sides.shape[1] :, which] / self.ridge
            scale = np.where(relative > 0, relative, 1).astype(self.dtype) ** -0.5

        def product_for(positions: Array) -> Product:
            own = replicates.take(chosen := which[positions])
            factors = scale.take(positions, 1)
            at = eta.take(chosen, 2) if eta.shape[2] > len(chosen) else eta
            bend = self.family.hessian(at, own.y, own.weights.astype(self.dtype))
            ridge = own.ridge.astype(self.dtype)

            def product(theta: Array) -> Array:
                theta = theta * factors
                pull = (
                    each(space.to_coef.T, ridge * each(space.to_coef, theta)) if self.ridge else 0
                )
                return (space.project(bend(space.dot(theta))) + pull) * factors

            return product

        longest = 1e3 if space.white else np.inf
        solution, stalled = conjugate_gradients(
            product_for, sides * scale, precision, longest, self.max_products, self.dtype
        )
        return solution * scale, stalled

    def _nearly_singular(self, replicates: _Replicates, theta: Array) -> Array:
        """Find lost rank and separation, where a small gradient proves nothing."""
        width, rank, size = theta.shape
        eta = self.eta.astype(self.dtype) + self.rough.dot(theta.astype(self.dtype))
        probe = np.repeat(generic(width * rank).reshape(width, rank, 1) - 1.5, size, axis=2)
        precision = np.full(size, 1e-4 / np.sqrt(rank))
        return self._solve(replicates, eta, np.arange(size), probe, precision)[1]


def flat_start(family: Family, y: Array, weights: Array, p: int, fit_intercept: bool) -> Array:
    """Return the coefficients of a model that has an intercept alone."""
    start = np.zeros((family.width, 1 + p))
    start[:, 0] = family.start(y, weights) * fit_intercept
    return start
