"""Softmax regression on many classes, one fit at a time.

A Hessian then costs as much as many gradients. So the steps are L-BFGS's, on top of the last
Hessian, which is formed anew whenever the steps since then have cost as much as it does.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from skboot._linalg.basis import Basis
from skboot._linalg.matrices import chunks, generic
from skboot._support.types import Array

MOST_TERMS = 2000
#: The distance from the optimum, in standard errors, at which a fit is solved.
_TOLERANCE = 1e-8
_MAX_STEPS = 400
_MEMORY = 12


def information(columns: Array, weights: Array, proba: Array) -> Array:
    """Return the Hessian for all classes, given the rows and probabilities as columns."""
    n_classes, n = proba.shape
    rank = len(columns)
    matrix = np.zeros((n_classes * rank,) * 2)
    own = np.einsum("kakb->kab", matrix.reshape(n_classes, rank, n_classes, rank))
    for rows in chunks(n, len(matrix), 2**21):
        rooted = columns[:, rows] * np.sqrt(weights[rows])
        products = (proba[:, None, rows] * rooted).reshape(len(matrix), -1)
        matrix -= products @ products.T
        own += (products @ rooted.T).reshape(own.shape)
    return matrix


class _Problem:
    """One weighting of the rows. Coordinates have shape (n_classes, rank)."""

    def __init__(self, columns: Array, y: Array, weights: Array, penalty: Array):
        self.columns = columns
        self.weights = weights
        self.weighted = (columns * weights).T
        self.observed = np.stack([np.bincount(y, column) for column in self.weighted.T], axis=1)
        self.penalty = penalty

    def evaluate(self, theta: Array) -> tuple[float, Array, Array]:
        """Return the objective, its flat gradient, and the probabilities."""
        proba = theta @ self.columns
        proba -= (top := proba.max(axis=0))
        np.exp(proba, out=proba)
        proba *= 1 / (total := proba.sum(axis=0))
        pull = theta @ self.penalty
        value = self.weights @ (top + np.log(total)) + np.vdot(theta, pull / 2 - self.observed)
        return value, (proba @ self.weighted - self.observed + pull).ravel(), proba

    def factor(self, proba: Array) -> Array | None:
        """Factor the Hessian, which as a preconditioner needs only single precision."""
        size = len(proba)
        rank = len(self.penalty)
        single = (part.astype(np.float32) for part in (self.columns, self.weights, proba))
        matrix = information(*single)
        blocks = matrix.reshape(size, rank, size, rank)
        np.einsum("kakb->kab", blocks)[...] += self.penalty + 1e-6 / size * np.eye(rank)
        np.einsum("kala->kla", blocks)[...] += 1 / size**2  # a shift of all classes changes nothing
        factor, failed = dpotrf(matrix.T, overwrite_a=True, clean=False)
        return None if failed else factor

    @np.errstate(all="ignore")
    def minimize(self, theta: Array, factor: Array | None, tolerance: float) -> Array | None:
        """Return the optimum, or None. `factor` is that of a Hessian to begin with."""
        size, rank = theta.shape
        price = 2 + size * rank**2 / (8 * rank + 240)  # a Hessian's, in gradients
        due = 0 if factor is None else price / 4
        theta = theta - theta.mean(axis=0)
        value, gradient, proba = self.evaluate(theta)
        pairs: list[tuple[Array, Array, float]] = []
        for step_number in range(_MAX_STEPS):
            if step_number >= due:
                factor = self.factor(proba)
                pairs.clear()
                due = step_number + price
            if factor is None:
                return None
            step = _direction(factor, pairs, gradient)
            if (gain := -gradient @ step) < tolerance**2:
                return theta - theta.mean(axis=0) if gain > -(tolerance**2) else None
            for halvings in range(50):
                lower, moved, proba = self.evaluate(theta + step.reshape(size, rank))
                if lower <= value + 1e-13 * (abs(value) + self.weights.sum()):
                    due -= halvings
                    break
                step /= 2
            change = moved - gradient
            if (curvature := step @ change) > 0:
                pairs = [*pairs[-_MEMORY:], (step, change, 1 / curvature)]
            theta = theta + step.reshape(size, rank)
            value = lower
            gradient = moved
        return None


def _direction(factor: Array, pairs: list[tuple[Array, Array, float]], gradient: Array) -> Array:
    """Run the two loops of L-BFGS (Nocedal and Wright 2006, algorithm 7.4)."""
    direction = -gradient
    sizes = []
    for step, change, inverse in reversed(pairs):
        sizes.append(inverse * (step @ direction))
        direction -= sizes[-1] * change
    direction = dpotrs(factor, direction)[0]
    for (step, change, inverse), size in zip(pairs, reversed(sizes), strict=True):
        direction += (size - inverse * (change @ direction)) * step
    return direction


@dataclass(frozen=True, eq=False)
class Softmax:
    """The optimum on the data, from which each replicate starts."""

    basis: Basis
    columns: Array
    y: Array
    theta: Array
    factor: Array | None

    @classmethod
    def fit(cls, basis: Basis, y: Array, start: Array | None = None) -> "Softmax | None":
        """Find it for the class numbers `y`, or return None."""
        columns = np.ascontiguousarray(basis.rows(slice(None)).T)
        problem = _Problem(columns, y, basis.weights, basis.penalty)
        if start is None:
            logs = np.log(np.maximum(np.bincount(y, basis.weights), 1e-9)) * basis.fit_intercept
            start = np.outer(logs - logs.mean(), columns @ basis.weights)
        theta = problem.minimize(start, None, _TOLERANCE * np.sqrt(basis.weights.mean()))
        if theta is None:
            return None
        return cls(basis, columns, y, theta, problem.factor(problem.evaluate(theta)[2]))

    @property
    def coef(self) -> Array:
        """Intercepts and slopes, of shape (n_classes, 1 + n_features)."""
        return self.theta @ self.basis.to_coef.T

    @property
    def n_bytes(self) -> int:
        """The memory of a replicate, overstated so that batches are short."""
        return 2**23

    @property
    def cost(self) -> float:
        """The operations of a replicate."""
        return len(self.y) * self.theta.size * (self.theta.size + 100)

    def __call__(self, weights: Array, ridge: Array, y: Array | None) -> tuple[Array, Array]:
        """Return the coefficients of a batch, NaN for a lost class, and which are unsolved."""
        responses = [self.y] * len(weights) if y is None else y
        fits = list(map(self._solve, weights, responses, self.basis.penalties(ridge)))
        theta = np.stack([self.theta if fit is None else fit for fit in fits])
        return theta @ self.basis.to_coef.T, np.array([fit is None for fit in fits])

    def _solve(self, factors: Array, y: Array, penalty: Array) -> Array | None:
        rows = np.flatnonzero(factors)
        seen, numbers = np.unique(y[rows], return_inverse=True)
        whole = len(seen) == len(self.theta)
        weights = (factors * self.basis.weights)[rows]
        problem = _Problem(self.columns.take(rows, axis=1), numbers, weights, penalty)
        penalised = self.basis.ridge > 0
        if not (len(seen) > 2 if penalised else whole):
            return None
        tolerance = _TOLERANCE * np.sqrt(self.basis.weights.mean())
        found = problem.minimize(self.theta[seen], self.factor if whole else None, tolerance)
        if found is None or not (penalised or self._is_determined(problem, found)):
            return None
        theta = np.full_like(self.theta, np.nan)
        theta[seen] = found
        return theta

    def _is_determined(self, problem: _Problem, theta: Array) -> bool:
        """Rule out lost rank and separation, which leave the Hessian a direction without weight."""
        factor = problem.factor(problem.evaluate(theta)[2])
        if factor is None:
            return False
        weakest = dpotrs(factor, generic(theta.size) - 1.5)[0]
        stretch = np.linalg.norm(dpotrs(factor, weakest)[0]) / np.linalg.norm(weakest)
        return bool(stretch < 1e5 * len(theta))
