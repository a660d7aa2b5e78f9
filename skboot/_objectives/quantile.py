"""The check loss of quantile regression, with or without an L1 penalty."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import QuantileRegressor

from skboot._linalg.matrices import is_small
from skboot._linalg.penalty import Penalty
from skboot._linalg.simplex import Simplex, Vertices
from skboot._objectives.base import NotBatchableError, Objective, Regularisation, Resampling
from skboot._objectives.design import Design
from skboot._sklearn.coefficients import get_coefficients, set_coefficients
from skboot._solvers.base import DRAW_COST
from skboot._solvers.linear import Kernel, LinearSolver, Solutions
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws

_MOST_COLUMNS = 300
#: The noise that puts tied responses in general position, beside a typical residual.
_JITTER = 1e-9


class CheckLoss(Objective):
    """Solved by the simplex method or, where that does not apply, by scikit-learn."""

    known = True
    takes_counts = True
    parameters = frozenset({"quantile", "alpha", "fit_intercept", "solver"})

    @classmethod
    def read(cls, estimator: Estimator) -> Regularisation | None:
        """Return the penalty of an estimator that minimises this loss."""
        if type(estimator) is not QuantileRegressor:
            return None
        return Regularisation(l1=float(estimator.alpha), per_weight=True)

    def fit(self, own_fit: Callable[[], object], like: Estimator = None) -> None:
        """Fit the estimator, given its own ``fit`` with the data filled in."""
        design = self.design
        if not self._adopt_attributes(like):  # a tiny fit checks the settings and sets attributes
            design.estimator.fit(np.zeros((1, design.X.shape[1])), np.zeros_like(design.y[:1]))
        programme = self._programme
        if programme is None:
            own_fit()
        else:
            set_coefficients(design.estimator, programme.coefficients(programme.solution.rows))

    def batched(self, resampling: Resampling) -> LinearSolver:
        """Return the solver for whole batches."""
        penalty = resampling.penalty
        if self._programme is None:
            raise NotBatchableError(
                f"quantile regression is batched for up to {_MOST_COLUMNS} columns, which under a "
                "penalty must not be collinear"
            )
        coef = get_coefficients(self.design.estimator)
        return QuantileSolver(self._programme, coef, self.null_direction[None], penalty)

    @cached_property
    def _programme(self) -> "Programme | None":
        design = self.design
        X = design.X
        if X.shape[1] > _MOST_COLUMNS or (sparse.issparse(X) and not is_small(X)):
            return None
        basis = design.basis
        if not basis.rank or (self.regularisation and basis.null_direction.any()):
            return None
        programme = Programme(design, self.regularisation.l1)
        return programme if programme.solution.optimal[0] else None


class Programme:
    """The linear programme of one design, with its solution on all the rows.

    A penalty is a further row for each slope, whose response is 0 and whose quantile is a half.
    """

    def __init__(self, design: Design, alpha: float):
        basis = design.basis
        y = design.Y[:, 0]
        rows = basis.rows(slice(None))
        self.to_coef = basis.to_coef
        self.weights = design.weights
        # A slope's row is as long as a typical one, and its weight makes up for that.
        slopes = self.to_coef[1:] if alpha else self.to_coef[:0]
        lengths = np.linalg.norm(slopes, axis=1) * np.sqrt(self.weights.sum())
        self.penalty_weights = 2 * alpha * self.weights.sum() * lengths
        self.quantiles = np.repeat([design.estimator.quantile, 0.5], [len(y), len(slopes)])
        Z = np.vstack([rows, slopes / lengths[:, None]])
        self.y = np.append(y, np.zeros(len(slopes)))

        order = np.roll(self.to_coef, -1, axis=0)  # the intercept changes with a step's centring
        order = order / np.maximum(np.linalg.norm(order, axis=1, keepdims=True), 1e-300)
        noise = np.random.default_rng(0).uniform(-1, 1, len(Z))
        weights = self.row_weights(np.ones((1, len(y))), np.ones((1, len(slopes))))
        start = linalg.qr(Z.T, mode="r", pivoting=True)[1][None, : basis.rank].astype(np.intp)
        pilot = (self.weights * y) @ rows
        # The search works on a pilot's residuals, which set the size of the jitter. An outlier
        # inflates those of least squares, so the first solution is the pilot of a second.
        for _ in range(2):
            residuals = self.y - Z @ pilot
            self.jitter = _JITTER * _typical(residuals, rounding=1e-12 * (abs(Z) @ abs(pilot)))
            self.simplex = Simplex(Z, residuals + self.jitter * noise, order, self.weights.sum())
            self.solution = self.simplex.descend(weights, (weights * self.quantiles) @ Z, start)
            start = self.solution.rows
            pilot = self.simplex.coordinates(start, self.y)[0]

    def row_weights(self, factors: Array, l1: Array) -> Array:
        """Return the weights of all rows, given factors for the data's and for the penalty."""
        weights = factors * self.weights
        if not len(self.penalty_weights):
            return weights
        return np.hstack([weights, l1 * self.penalty_weights])

    def coefficients(self, vertices: Array) -> Array:
        """Return the intercept and slopes at each vertex, with exact zeros under a penalty."""
        coordinates = self.simplex.coordinates(vertices, self.y)
        coef = coordinates @ self.to_coef.T
        if len(self.penalty_weights):
            sizes = np.abs(coordinates @ self.simplex.Z[len(self.weights) :].T)
            rounding = self.jitter + 1e-13 * np.abs(self.y[vertices]).max(axis=1, keepdims=True)
            coef[:, 1:] *= sizes > rounding
        return coef


def _typical(residuals: Array, rounding: Array) -> float:
    """Return a size that neither outliers nor a majority of exact fits can distort."""
    sizes = np.abs(residuals)
    real = sizes[sizes > rounding]
    return float(np.median(real)) if len(real) else rounding.max() or 1e-100


class QuantileSolver(LinearSolver):
    """Searches among the rows near the full fit, taking the others to stay on their side of it.

    That is checked, and the search widens where it fails (Portnoy and Koenker 1997).
    """

    def __init__(
        self, programme: Programme, coef: Array, null_direction: Array, penalty: Penalty | None
    ):
        super().__init__(coef, null_direction, penalty)
        self.programme = programme
        self.null_direction = null_direction
        simplex = programme.simplex
        (vertex,) = programme.solution.rows
        residuals = simplex.y - simplex.Z @ simplex.coordinates(vertex[None], simplex.y)[0]
        # A row of high leverage moves farther from one resample to the next.
        distance = np.abs(residuals) / np.maximum(np.linalg.norm(simplex.Z, axis=1), 1e-300)
        distance[len(programme.weights) :] = 0
        distance[vertex] = -1
        self.by_distance = np.argsort(distance, kind="stable")
        self.rank_of = np.argsort(self.by_distance)
        self.below = residuals < 0
        n, rank = simplex.Z.shape
        quantile = programme.quantiles[0]
        self.n_near = int(5 * np.sqrt(quantile * (1 - quantile) * n * rank)) + 4 * rank

    def kernel(self, draws: Draws) -> Kernel:
        """Return the function that solves a batch."""
        n, rank = self.programme.simplex.Z.shape

        def solve(batch: range) -> Solutions:
            counts = draws.unit_weights(batch)
            strength = self.strength(draws, counts)
            l1 = np.ones(1) if strength is None else strength.l1
            factors = draws.units.spread(counts) / draws.fraction
            vertices = self._search(self.programme.row_weights(factors, l1))
            coef = self.programme.coefficients(vertices.rows)[:, None]
            return Solutions(coef, self.null_direction, ~vertices.optimal, strength)

        n_bytes = draws.n_bytes + 24 * n + 40 * self.n_near + 40 * rank**2
        return Kernel(solve, n_bytes, n * (DRAW_COST + 6 * rank) + 300 * rank * self.n_near)

    def _search(self, weights: Array) -> Vertices:
        size, n = weights.shape
        start = self.programme.solution.rows.repeat(size, axis=0)
        found = Vertices(start, np.zeros(size, dtype=bool))
        pending = np.arange(size)
        n_near = self.n_near
        while True:
            vertices = self._among(n_near, weights, found.rows[pending])
            found.rows[pending] = vertices.rows
            found.optimal[pending] = vertices.optimal
            if n_near >= n or vertices.optimal.all():
                return found
            pending, weights = pending[~vertices.optimal], weights[~vertices.optimal]
            n_near *= 3

    def _among(self, n_near: int, weights: Array, start: Array) -> Vertices:
        """Find the best vertices among the nearest rows, and tell if they are the best of all."""
        whole = self.programme.simplex
        near = self.by_distance[:n_near]
        far = self.rank_of >= n_near
        pull = weights @ ((self.programme.quantiles - (self.below & far))[:, None] * whole.Z)
        part = replace(whole, Z=whole.Z[near], y=whole.y[near])
        rows, optimal = part.descend(weights.take(near, axis=1), pull, self.rank_of[start])
        below = part.coordinates(rows, part.y) @ whole.Z.T > whole.y
        crossed = (below != self.below) & far & (weights > 0)
        return Vertices(near[rows], optimal & ~crossed.any(axis=1))
