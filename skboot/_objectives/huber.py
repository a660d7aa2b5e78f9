"""Huber's loss with its own scale, as in ``HuberRegressor`` (Owen 2007).

With s the scale and r a residual, a row's loss is s + r**2 / s within epsilon * s, and goes on
linearly. It is convex in the coefficients and the scale together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.linear_model import HuberRegressor

from skboot._linalg.basis import Basis
from skboot._linalg.gram import Grams
from skboot._linalg.matrices import is_small
from skboot._linalg.penalty import Penalty
from skboot._objectives.base import NotBatchableError, Objective, Regularisation, Resampling
from skboot._objectives.design import Design
from skboot._sklearn.coefficients import get_coefficients, set_coefficients
from skboot._solvers.linear import Kernel, LinearSolver, Solutions
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws

_MOST_COLUMNS = 200
_MAX_STEPS = 400
#: Where about half the rows can be fitted exactly, the scale falls to 0. It stops at this share of
#: a typical least-squares residual.
_LEAST_SCALE = 1e-10


class Huber(Objective):
    """Solved by Newton's method or, on many columns or a constant y, by scikit-learn."""

    known = True
    learns_more = True
    parameters = frozenset({"epsilon", "max_iter", "alpha", "warm_start", "fit_intercept", "tol"})

    @classmethod
    def read(cls, estimator: Estimator) -> Regularisation | None:
        """Return the penalty of an estimator that minimises this loss."""
        return Regularisation(float(estimator.alpha)) if type(estimator) is HuberRegressor else None

    def fit(self, own_fit: Callable[[], object], like: Estimator = None) -> None:
        """Fit the estimator, given its own ``fit`` with the data filled in."""
        super().fit(own_fit)
        if (newton := self._newton) is not None:
            estimator = self.design.estimator
            set_coefficients(estimator, newton.coef)
            estimator.scale_ = float(newton.scale * newton.unit)
            estimator.outliers_ = np.abs(newton.residuals) > newton.scale * newton.epsilon

    def solves_itself(self) -> bool:
        """Tell whether Newton's method found the optimum."""
        return self._newton is not None

    def optimum(self) -> Array:
        """Return intercept and slopes, of shape (1, 1 + n_features)."""
        assert self._newton is not None
        return self._newton.coef

    def tight_settings(self) -> dict[str, object]:
        """Return settings under which scikit-learn's own solver has the time that it needs."""
        return {"max_iter": max(self.design.estimator.max_iter, 10_000)}

    @cached_property
    def null_direction(self) -> Array:
        """Where the data leave the coefficients open. The usual penalty is too slight to count."""
        if self._newton is None:
            return super().null_direction
        return self.design.basis.null_direction * (self.design.response.std() or 1.0)

    def batched(self, resampling: Resampling) -> LinearSolver:
        """Return the solver for whole batches."""
        if self._newton is None:
            raise NotBatchableError(
                f"Huber's loss is batched for up to {_MOST_COLUMNS} columns and a y that varies"
            )
        return HuberSolver(self._newton, self.design, self.null_direction[None], resampling.penalty)

    @cached_property
    def _newton(self) -> "HuberNewton | None":
        design = self.design
        X = design.X
        if X.shape[1] > _MOST_COLUMNS or (sparse.issparse(X) and not is_small(X)):
            return None
        epsilon = design.estimator.epsilon
        if design.Y.shape[1] > 1 or not np.isfinite(design.Y).all() or not epsilon > 1:
            return None
        newton = HuberNewton(self.basis, design.Y[:, 0], epsilon)
        return newton if newton.fit() else None


@dataclass
class _Points:
    """Each array has one replicate a row."""

    #: The coordinates, followed by the scale.
    position: Array
    value: Array
    #: Both times half the scale, which makes the Hessian about the identity.
    gradient: Array
    hessian: Array


class HuberNewton:
    """Damped Newton steps for many weightings at once, measured from the latest full fit."""

    def __init__(self, basis: Basis, y: Array, epsilon: float):
        self.basis = basis
        self.epsilon = epsilon
        self.total = basis.weights.sum()
        self.rows = basis.rows(slice(None))
        self.grams = Grams(self.rows)
        self.y = y
        theta = (basis.weights * y) @ self.rows
        residuals = y - self.rows @ theta
        #: The unit of y, in which the scale is near 1.
        self.unit = float(np.mean(np.abs(residuals)))
        if self.unit < 1e-12 * np.abs(y).max():  # an exact fit
            self.unit = float(y.std())
        self.theta = theta / (self.unit or 1.0)
        self.residuals = residuals / (self.unit or 1.0)
        self.scale = 1.0

    @property
    def coef(self) -> Array:
        """The intercept and slopes of the full fit."""
        return self.unit * (self.basis.to_coef @ self.theta)[None]

    def fit(self) -> bool:
        """Move from least squares to the optimum on the data, and tell whether there is one."""
        if not self.unit > 1e-12 * np.abs(self.y).max():
            return False
        position, unsolved = self._minimize(
            self.basis.weights[None], self.basis.penalty[None], None
        )
        self.theta = self.theta + position[0, :-1]
        self.residuals = self.residuals - self.rows @ position[0, :-1]
        self.scale = position[0, -1]
        return not unsolved[0]

    def __call__(self, weights: Array, penalties: Array, y: Array | None) -> tuple[Array, Array]:
        """Return the coefficients of a batch, and which are unsolved."""
        residuals = None if y is None else self.residuals + (y - self.y) / self.unit
        position, unsolved = self._minimize(weights, penalties, residuals)
        coef = self.unit * (self.theta + position[:, :-1]) @ self.basis.to_coef.T
        return coef[:, None], unsolved

    @np.errstate(all="ignore")
    def _minimize(self, weights: Array, penalties: Array, own: Array | None) -> tuple[Array, Array]:
        size = len(weights)

        def evaluate(which: Array, position: Array) -> _Points:
            residuals = self.residuals if own is None else own[which]
            return self._evaluate(position, weights[which], penalties[which], residuals)

        root = np.sqrt(self.total)
        active = np.arange(size)
        start = np.append(
            np.zeros(len(self.theta)), (self.scale if self.scale > 2 * _LEAST_SCALE else 0.1) * root
        )
        at = evaluate(active, np.tile(start, (size, 1)))
        damping = np.full(size, 1e-3)
        unsolved = np.ones(size, dtype=bool)
        for _ in range(_MAX_STEPS):
            matrix = at.hessian[active] + damping[active, None, None] * np.eye(len(start))
            scale = at.position[active, -1]
            # A falling scale waits for the coefficients, or it would trap them at a kink.
            lagging = np.linalg.norm(at.gradient[active, :-1], axis=1) > 1e-3 * scale / root
            least = (scale < _LEAST_SCALE * root) & (at.gradient[active, -1] > 0)
            matrix[least | (lagging & (scale < 0.5 * start[-1])), -1, -1] = 1e30
            step = np.linalg.solve(matrix, at.gradient[active, :, None])[..., 0]
            step *= np.minimum(0.8 * scale / np.abs(step[:, -1]), 1)[:, None]
            # Short of a kink the loss is smooth, so the step after a tiny one would be nothing.
            done = (np.abs(step).max(axis=1) < 1e-7 * scale + 1e-13 * root) & (
                damping[active] < 1e-7
            )
            done &= ~lagging
            at.position[active[done]] -= step[done]
            unsolved[active[done]] = False
            going = ~done & np.isfinite(step).all(axis=1)
            if not len(active := active[going]):
                break
            trial = evaluate(active, at.position[active] - step[going])
            better = trial.value <= at.value[active] + 1e-14 * np.abs(at.value[active])
            for name, array in vars(trial).items():
                getattr(at, name)[active[better]] = array[better]
            damping[active] = np.maximum(damping[active] * np.where(better, 0.03, 10), 1e-13)
        at.position[:, -1] /= root
        return at.position, unsolved

    def _evaluate(self, position: Array, weights: Array, penalties: Array, start: Array) -> _Points:
        """The last coordinate is the scale times the root of the total weight."""
        root = np.sqrt(self.total)
        scale = position[:, -1:] / root
        residuals = start - position[:, :-1] @ self.rows.T
        clipped = np.clip(residuals, -self.epsilon * scale, self.epsilon * scale)
        pulls = weights * clipped
        inside = weights * (clipped == residuals)
        squares = np.vecdot(pulls, clipped)[:, None]
        total = weights.sum(axis=1, keepdims=True)
        theta = self.theta + position[:, :-1]
        penalties = penalties * self.unit
        shrinkage = (penalties @ theta[..., None])[..., 0]
        loss = total * scale + (2 * np.vecdot(pulls, residuals)[:, None] - squares) / scale

        gradient = np.empty_like(position)
        gradient[:, :-1] = scale * shrinkage - pulls @ self.rows
        gradient[:, -1:] = (total * scale - squares / scale) / (2 * root)
        hessian = np.empty((*position.shape, position.shape[1]))
        hessian[:, :-1, :-1] = self.grams(inside) + scale[..., None] * penalties
        inside *= clipped
        hessian[:, -1, :-1] = hessian[:, :-1, -1] = inside @ self.rows / (scale * root)
        hessian[:, -1, -1] = np.vecdot(inside, clipped) / (scale[:, 0] * root) ** 2
        return _Points(position, loss[:, 0] + np.vecdot(theta, shrinkage), gradient, hessian)


class HuberSolver(LinearSolver):
    """Starts every replicate from the full fit."""

    def __init__(
        self, newton: HuberNewton, design: Design, null_direction: Array, penalty: Penalty | None
    ):
        super().__init__(get_coefficients(design.estimator), null_direction, penalty)
        self.newton = newton
        self.null_direction = null_direction
        self.spans = Grams(design.basis.rows(slice(None)))

    def kernel(self, draws: Draws) -> Kernel:
        """Return the function that solves a batch."""
        basis = self.newton.basis
        n = len(basis.weights)

        def solve(batch: range) -> Solutions:
            counts = draws.unit_weights(batch)
            weights = draws.units.spread(counts) * (basis.weights / draws.fraction)
            strength = self.strength(draws, counts)
            factors = np.ones((len(batch), 1)) if strength is None else strength.l2
            y = draws.responses(batch)
            coef, unsolved = self.newton(
                weights, basis.penalties(factors), y if y is None else y[..., 0]
            )
            lost_rank = np.linalg.eigvalsh(self.spans(weights))[:, 0] < 1e-7
            return Solutions(coef, self.null_direction, unsolved | lost_rank, strength)

        return Kernel(solve, 200 * n + 100 * basis.rank**2, n * (1000 + 6 * basis.rank**2))
