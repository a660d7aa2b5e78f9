"""Softmax regression on many classes, one fit at a time.

A Hessian then costs as much as many gradients. So the steps are L-BFGS's, on top of the Hessian's
blocks within classes. The whole of it is formed only once the steps have cost more than it does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from skboot._linalg.basis import Basis
from skboot._linalg.matrices import chunks, generic
from skboot._support.types import Array

_MOST_FOR_WHOLE = 2000
#: The distance from the optimum, in standard errors, at which a fit is solved.
_TOLERANCE = 1e-8
_MAX_STEPS = 1000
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


#: Multiplies a flat gradient by the inverse of a Hessian.
Inverse = Callable[[Array], Array]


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

    def inverse(self, proba: Array, whole: bool) -> Inverse | None:
        """Invert the Hessian, which as a preconditioner needs only single precision."""
        size = len(proba)
        rank = len(self.penalty)
        columns, weights, proba = (
            a.astype(np.float32) for a in (self.columns, self.weights, proba)
        )
        own = self.penalty + 1e-6 / size * np.eye(rank)
        if not whole:
            rooted = (columns * root for root in np.sqrt(weights * proba * (1 - proba)))
            return partial(_by_class, np.linalg.inv([part @ part.T + own for part in rooted]))
        matrix = information(columns, weights, proba)
        blocks = matrix.reshape(size, rank, size, rank)
        np.einsum("kakb->kab", blocks)[...] += own
        np.einsum("kala->kla", blocks)[...] += 1 / size**2  # a shift of all classes changes nothing
        factor, failed = dpotrf(matrix.T, overwrite_a=True, clean=False)
        return None if failed else partial(_by_factor, factor)

    @np.errstate(all="ignore")
    def minimize(self, theta: Array, inverse: Inverse | None, tolerance: float) -> Array | None:
        """Return the optimum, or None. `inverse` is that of a Hessian to begin with."""
        size, rank = theta.shape
        price = 2 + size * rank**2 / (8 * rank + 240)  # a Hessian's, in gradients
        due = 0 if inverse is None else 2 + rank / 4
        theta = theta - theta.mean(axis=0)
        value, gradient, proba = self.evaluate(theta)
        pairs: list[tuple[Array, Array, float]] = []
        for step_number in range(_MAX_STEPS):
            if step_number >= due:
                whole = step_number > 30 + price and theta.size <= _MOST_FOR_WHOLE
                inverse = self.inverse(proba, whole)
                pairs.clear()
                due = step_number + (price if whole else 10 + rank)
            if inverse is None:
                return None
            step = _direction(inverse, pairs, gradient)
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
                pairs = [*pairs[-_MEMORY:], (step, change, curvature)]
            theta = theta + step.reshape(size, rank)
            value = lower
            gradient = moved
        return None


def _by_factor(factor: Array, gradient: Array) -> Array:
    return dpotrs(factor, gradient)[0]


def _by_class(blocks: Array, gradient: Array) -> Array:
    step = blocks @ gradient.reshape(len(blocks), -1, 1)
    return (step - step.mean(axis=0)).ravel()


def _direction(inverse: Inverse, pairs: list[tuple[Array, Array, float]], gradient: Array) -> Array:
    """Run the two loops of L-BFGS (Nocedal and Wright 2006, algorithm 7.4)."""
    direction = -gradient
    sizes = []
    for step, change, curvature in reversed(pairs):
        sizes.append(step @ direction / curvature)
        direction -= sizes[-1] * change
    direction = inverse(direction)
    for (step, change, curvature), size in zip(pairs, reversed(sizes), strict=True):
        direction += (size - change @ direction / curvature) * step
    return direction


@dataclass(frozen=True, eq=False)
class Softmax:
    """The optimum on the data, from which each replicate starts."""

    basis: Basis
    columns: Array
    y: Array
    theta: Array
    inverse: Inverse | None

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
        return cls(
            basis, columns, y, theta, problem.inverse(problem.evaluate(theta)[2], whole=False)
        )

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
        found = problem.minimize(self.theta[seen], self.inverse if whole else None, tolerance)
        if found is None or not (penalised or self._is_determined(problem, found)):
            return None
        theta = np.full_like(self.theta, np.nan)
        theta[seen] = found
        return theta

    def _is_determined(self, problem: _Problem, theta: Array) -> bool:
        """Rule out lost rank and separation, which leave the Hessian a direction without weight."""
        inverse = problem.inverse(problem.evaluate(theta)[2], whole=True)
        if inverse is None:
            return False
        weakest = inverse(generic(theta.size) - 1.5)
        stretch = np.linalg.norm(inverse(weakest)) / np.linalg.norm(weakest)
        return bool(stretch < 1e5 * len(theta))
