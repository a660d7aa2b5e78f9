"""The elastic net for one problem of any width, by an active-set method.

Given which coefficients are not zero, and their signs, the optimum is a linear solve. Columns leave
when their sign would change, and enter when the optimality conditions call for them. On correlated
columns this takes a few dozen solves where coordinate descent takes thousands of passes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv

from skboot._linalg.centred import Centred
from skboot._linalg.matrices import MAX_COLUMNS, dense, generic
from skboot._support.types import Array

#: With more coefficients than this in the model, coordinate descent is the faster method.
MAX_SUPPORT = 800
KKT_TOLERANCE = 1e-11
#: Below this Cholesky pivot, rounding in the Gram matrix shows in the solution.
SOUND_PIVOT = 1e-4


@dataclass(frozen=True, eq=False)
class Gram:
    """The quadratic term, as a matrix whose diagonal is near 1."""

    matrix: Array
    #: A bound on its rank.
    rank: float = np.inf

    def block(self, used: Array) -> Array:
        """Return a copy of some rows and columns."""
        return self.matrix.take(used, axis=0).take(used, axis=1)

    def times(self, used: Array, values: Array) -> Array:
        """Multiply by the vector that has `values` at `used`."""
        return values @ self.matrix.take(used, axis=0)


class _Columns:
    """The same, for a design too wide to form it."""

    def __init__(self, centred: Centred, norm: Array, ridge: Array):
        self.columns = centred.stored.T * np.sqrt(centred.weights) * (1 / norm[:, None])
        self.columns = (
            sparse.csr_array(self.columns)
            if centred.is_sparse
            else np.ascontiguousarray(self.columns)
        )
        self.rest = centred.rest * np.sqrt(centred.weights.sum()) / norm
        self.ridge = ridge
        self.rank = np.inf if ridge.any() else len(centred.weights)

    def block(self, used: Array) -> Array:
        part = self.columns[used]
        rest = self.rest[used]
        return dense(part @ part.T) - np.outer(rest, rest) + np.diag(self.ridge[used])

    def times(self, used: Array, values: Array) -> Array:
        product = self.columns @ (values @ self.columns[used])
        product[used] += self.ridge[used] * values
        return product - self.rest * (self.rest[used] @ values)


def fit_elastic_net(
    X: Any, Y: Array, weights: Array, fit_intercept: bool, l1: Array, l2: Array, start: Array
) -> Array | None:
    """Return intercept and slopes for each output, or None if no optimum was confirmed.

    The objective is half the weighted sum of squares, plus each column's `l1` and half its `l2`
    penalty. `start`, of shape (n_outputs, n_features), is a guess at the slopes.
    """
    (n, p) = X.shape
    centred = Centred.of(X, weights, fit_intercept)
    offset = weights @ Y / weights.sum() * fit_intercept
    norm = np.sqrt(centred.squares() + l2)
    norm[norm == 0] = 1.0
    quadratic: Gram | _Columns
    if p <= min(n, MAX_COLUMNS):
        quadratic = Gram((centred.gram() + np.diag(l2)) / np.outer(norm, norm))
    else:
        quadratic = _Columns(centred, norm, l2 / norm**2)
    moments = (weights * (Y - offset).T) @ centred.stored / norm
    slopes = np.empty(start.shape)
    for k, moment in enumerate(moments):
        standard, pivot = minimize(quadratic, moment, l1 / norm, start[k] * norm)
        if not pivot:
            return None
        slopes[k] = standard / norm
        if pivot < 10 * SOUND_PIVOT:
            used = np.flatnonzero(standard)
            inverse = np.linalg.pinv(quadratic.block(used)) / np.outer(norm[used], norm[used])
            _refine(slopes[k], inverse, centred, Y[:, k] - offset[k], l1, l2)
    return np.column_stack([offset - slopes @ centred.mean, slopes])


def _refine(coef: Array, inverse: Array, centred: Centred, y: Array, l1: Array, l2: Array) -> None:
    """Recover from the residuals, in place, the digits that the Gram matrix lost."""
    used = np.flatnonzero(coef)
    signs = np.sign(coef)
    for _ in range(3):
        errors = centred.weights * (y - centred.stored @ coef + centred.rest @ coef)
        coef[used] += inverse @ (errors @ centred.stored - l1 * signs - l2 * coef)[used]


def tilted(l1: Array) -> Array:
    """Raise each column's penalty a hair above the one before.

    Where several solutions are optimal, as between a dummy and its complement, searching under
    this penalty picks the one with the earlier columns, wherever the search starts.
    """
    ramp = generic(l1.shape[-1]).cumsum()
    return l1 * (1 + 1e-6 * ramp / ramp[-1])


def minimize(
    quadratic: Gram | _Columns, moment: Array, l1: Array, start: Array
) -> tuple[Array, float]:
    """Minimise ``b' quadratic b / 2 - moment' b + l1' |b|``.

    Also returns the least Cholesky pivot of the columns in use, or 0 if no optimum was found.
    """
    used = np.flatnonzero(start)
    values = start[used]
    signs = np.sign(start[used])
    penalty = tilted(l1)
    # Once the columns in use nearly span the rows, a round can only exchange one.
    for _ in range(200 + 4 * min(len(moment), MAX_SUPPORT)):
        side = moment[used] - penalty[used] * signs
        kept, values, pivot = _descend(quadratic.block(used), side, values, signs)
        used = used[kept]
        signs = signs[kept]
        pull = moment - quadratic.times(used, values)
        excess = np.abs(pull) / penalty
        excess[used] = 0
        entering = np.flatnonzero(excess > 1 + KKT_TOLERANCE)
        if not pivot or len(used) > MAX_SUPPORT:
            break
        if not len(entering):
            side = moment[used] - l1[used] * signs
            coef = np.zeros(len(moment))
            kept, values, pivot = _descend(quadratic.block(used), side, values, signs)
            coef[used[kept]] = values
            return coef, pivot
        room = max(min((quadratic.rank - len(used)) / 2, len(used) + 20), 1)
        entering = entering[np.argsort(-excess[entering])[: int(room)]]
        used = np.append(used, entering)
        signs = np.append(signs, np.sign(pull[entering]))
        values = np.append(values, np.zeros(len(entering)))
    return start, 0.0


def _descend(matrix: Array, side: Array, values: Array, signs: Array) -> tuple[Array, Array, float]:
    """Drop columns until the solution on the rest has the given signs.

    Returns their positions, that solution, and the least Cholesky pivot (0 on failure).
    """
    kept = np.arange(len(side))
    matrix.flat[:: len(side) + 1] += 1e-13  # a singular block then gives a long step, not an error
    while len(kept):
        factor, exact, failed = dposv(matrix, side)
        if failed:
            return kept, values, 0.0
        if (exact * signs > 0).all():
            return kept, exact, factor.diagonal().min()
        values, stay = _step(matrix, side, values, exact, signs)
        matrix = Gram(matrix).block(stay)
        kept = kept[stay]
        side = side[stay]
        values = values[stay]
        signs = signs[stay]
    return kept, values, 1.0


def _step(
    matrix: Array, side: Array, values: Array, exact: Array, signs: Array
) -> tuple[Array, Array]:
    """Move toward `exact`, past as many changes of sign as still lowers the objective."""

    def objective(point: Array) -> float:
        return point @ (matrix @ point / 2 - side)

    flips = exact * signs <= 0
    now = objective(values)
    reach = np.full(len(values), np.inf)
    reach[flips] = values[flips] / np.where(values == exact, 1, values - exact)[flips]
    first = reach.min()
    for length in (1.0, 0.5, 0.25, 0.1, first):
        length = max(length, first)
        point = np.where(reach > length, values + length * (exact - values), 0.0)
        if length == first or objective(point) < now:
            break
    return point, np.flatnonzero(reach > length)
