"""A generalised linear model under many weightings of its rows at once.

Every replicate starts from the full fit and forms its Hessian there. After that an iteration needs
gradients alone, which are two matrix products for the whole batch. Single precision does most of
the work, and double precision finishes it.
"""

from dataclasses import dataclass

import numpy as np

from skboot._linalg.basis import Basis
from skboot._linalg.families import Family, Gaussian
from skboot._linalg.gram import Grams, weighted_sums
from skboot._linalg.matrices import chunks
from skboot._linalg.newton import Optimum
from skboot._support.types import Array

#: Each precision, with the error (in standard errors, roughly) at which it hands over.
_PHASES: tuple[tuple[type, float], ...] = ((np.float32, 1e-5), (np.float64, 1e-7))
_MAX_STEPS = 25
_SLOW = 0.3


@dataclass
class State:
    """The replicates of a batch. Each array has one replicate a row."""

    weights: Array
    y: Array | None
    penalty: Array
    theta: Array
    inverse: Array
    #: The factor by which an iteration shrinks the error.
    rate: Array
    unsolved: Array


class BatchedNewton:
    """Finds the optimum of each replicate, or marks it as unsolved.

    Parameters
    ----------
    basis : Basis
        Dense.
    family : Family
    y : ndarray of shape (n_rows,)
    optimum : Optimum
        The solution on the data.
    """

    def __init__(self, basis: Basis, family: Family, y: Array, optimum: Optimum):
        self.basis = basis
        self.family = family
        self.y = y
        self.start = optimum.theta.T
        self.rows: dict[type, Array] = {
            kind: np.ascontiguousarray(basis.features.T, kind) for kind, _ in _PHASES
        }
        self.weighted = self.rows
        rooted = basis.features
        if (basis.weights != 1).any():
            self.weighted = {k: (rows * basis.weights).astype(k) for k, rows in self.rows.items()}
            rooted = rooted * np.sqrt(basis.weights)[:, None]
        self.grams = Grams(rooted)
        self.scores = basis.weights * family.gradient(optimum.eta, y)
        self.curvature = family.curvature(optimum.eta, y)
        self.unit = np.average(self.curvature[0, 0], weights=basis.weights)
        # The length of a step that moves the linear predictor by 1 in a typical row.
        self.long = np.sqrt(basis.weights.sum())
        self.standard_error = self.long / np.sqrt(len(y))
        self.n_bytes = 40 * self.start.size**2
        self.cost = len(y) * (1500 + self.start.size**2)

    def __call__(self, weights: Array, ridge: Array, y: Array | None) -> tuple[Array, Array]:
        """Return coefficients of shape (b, n_outputs, 1 + n_features), and which are unsolved.

        `weights` and any new responses `y` have shape (b, n_rows). `ridge`, of shape
        (b, n_features), multiplies each column's penalty.
        """
        return self._solve(self._state(weights, ridge, y))

    def _state(self, weights: Array, ridge: Array, y: Array | None) -> State:
        size = len(weights)
        theta = np.tile(self.start, (size, 1, 1))
        inverse = np.empty((size, *[self.start.size] * 2))
        unsolved = np.zeros(size, dtype=bool)
        return State(
            weights, y, self.basis.penalties(ridge), theta, inverse, np.ones(size), unsolved
        )

    @np.errstate(all="ignore")
    def _solve(self, state: State) -> tuple[Array, Array]:
        theta = state.theta
        self._invert(state, np.arange(len(theta)), self.curvature[:, :, None])
        first = None
        if state.y is None:  # at the start, all replicates share their rows' gradients
            features = self.basis.features
            sums = [weighted_sums(state.weights, features, own[None]) for own in self.scores]
            first = np.stack(sums, axis=1) + theta @ state.penalty
        # A quadratic takes one step, and leaves single precision nothing to do.
        for precision, tolerance in _PHASES[isinstance(self.family, Gaussian) :]:
            self._iterate(state, precision, tolerance * self.standard_error, first)
            first = None
        theta[state.unsolved] = self.start
        return self.family.outputs @ theta @ self.basis.to_coef.T, state.unsolved

    def _iterate(
        self, state: State, precision: type, tolerance: float, known: Array | None
    ) -> None:
        active = np.flatnonzero(~state.unsolved)
        last = np.full(len(state.theta), np.nan)
        for _ in range(_MAX_STEPS):
            if not len(active):
                return
            gradient = self._gradient(state, active, precision) if known is None else known[active]
            gradient = gradient.reshape(len(active), -1, 1)
            known = None
            step, length = self._step(state, active, gradient)
            state.theta[active] -= step * np.minimum(self.long / length, 1)[:, None, None]
            measured = length / last[active]
            state.rate[active] = np.where(
                np.isnan(measured), state.rate[active], np.clip(measured, 0.01, 1)
            )
            last[active] = length
            state.unsolved[active] = ~np.isfinite(length)
            going = length * state.rate[active] > tolerance
            if len(slow := active[going & (measured > _SLOW)]):
                eta = state.theta[slow].swapaxes(0, 1) @ self.rows[np.float64]
                self._invert(state, slow, self.family.curvature(eta, self._y(state, slow)))
            active = active[going & ~state.unsolved[active]]
        state.unsolved[active] = True

    def _step(self, state: State, active: Array, gradient: Array) -> tuple[Array, Array]:
        """Return what to subtract from each replicate's coordinates, and its length."""
        step = (state.inverse[active] @ gradient).reshape(len(active), *self.start.shape)
        return step, np.sqrt(np.einsum("ijk,ijk->i", step, step))

    def _y(self, state: State, active: Array, rows: slice = slice(None)) -> Array:
        return self.y[rows] if state.y is None else state.y[active, rows]

    def _gradient(self, state: State, active: Array, precision: type) -> Array:
        theta = state.theta[active]
        width = len(self.start)
        flat: Array = theta.swapaxes(0, 1).reshape(width * len(active), -1).astype(precision)
        everyone = len(active) == len(state.theta)
        total = np.zeros(flat.shape)
        for rows in chunks(len(self.y), len(flat), 2**16):
            eta = (flat @ self.rows[precision][:, rows]).reshape(width, len(active), -1)
            gradients = self.family.gradient(eta, self._y(state, active, rows))
            gradients *= state.weights[:, rows] if everyone else state.weights[active, rows]
            total += gradients.reshape(len(flat), -1) @ self.weighted[precision][:, rows].T
        return total.reshape(width, len(active), -1).swapaxes(0, 1) + theta @ state.penalty[active]

    def _hessians(self, state: State, which: Array, curvature: Array) -> Array:
        (width, rank) = self.start.shape
        weights = state.weights[which]
        hessian = np.empty((len(which), width, rank, width, rank))
        for a in range(width):
            for b in range(a + 1):
                block = self.grams(weights, curvature[a, b]) + (a == b) * state.penalty[which]
                hessian[:, a, :, b] = hessian[:, b, :, a] = block
        return np.nan_to_num(hessian.reshape(len(which), width * rank, -1), posinf=0, neginf=0)

    def _invert(self, state: State, which: Array, curvature: Array) -> None:
        hessian = self._hessians(state, which, curvature)
        # The jitter lets a singular matrix through, and the inverse's size then gives it away.
        state.inverse[which] = inverse = np.linalg.inv(
            hessian + 1e-13 * self.unit * np.eye(self.start.size)
        )
        state.unsolved[which] = ~(
            np.abs(np.einsum("ijj->ij", inverse)).max(axis=1) * self.unit < 1e7
        )
