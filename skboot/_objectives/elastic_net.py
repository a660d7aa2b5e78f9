"""Squared error with an L1 penalty: the lasso and the elastic net."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn import linear_model as lm

from skboot._linalg.active_set import MAX_SUPPORT, fit_elastic_net
from skboot._linalg.centred import Centred
from skboot._linalg.families import Gaussian
from skboot._linalg.gram import Grams
from skboot._linalg.lasso import elastic_net
from skboot._linalg.matrices import dense, scale_rows, side_by_side
from skboot._linalg.penalty import Penalty, Strength
from skboot._objectives.base import NotBatchableError, Objective, Regularisation, Resampling
from skboot._objectives.design import Design
from skboot._objectives.proximal_solver import ProximalSolver
from skboot._objectives.squared_error import SQUARED_ERROR_PARAMETERS, read_squared_error
from skboot._sklearn.coefficients import get_coefficients
from skboot._solvers.base import DRAW_COST
from skboot._solvers.linear import Kernel, LinearSolver, Solutions
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws

#: Columns up to which a Gram matrix for each replicate is the faster method, as measured.
_MOST_FOR_GRAMS = 300


class ElasticNet(Objective):
    """Solved by an active set or, where that finds no optimum, by tight coordinate descent."""

    known = True
    takes_counts = True
    squared = True
    parameters = SQUARED_ERROR_PARAMETERS

    @classmethod
    def read(cls, estimator: Estimator) -> Regularisation | None:
        """Return the penalty of an estimator that minimises this loss."""
        penalty = read_squared_error(estimator)
        return penalty if penalty is not None and penalty.l1 else None

    def solves_itself(self) -> bool:
        """Tell whether the active set found the optimum."""
        return self._active_set is not None

    def optimum(self) -> Array:
        """Return intercept and slopes, of shape (n_outputs, 1 + n_features)."""
        assert self._active_set is not None
        estimator = self.design.estimator
        if isinstance(estimator, lm.ElasticNet):
            estimator.dual_gap_ = np.zeros_like(estimator.dual_gap_)[()]
        return self._active_set

    def tight_settings(self) -> dict[str, object]:
        """Return settings under which scikit-learn's own solver reaches the optimum."""
        return {"tol": 1e-10, "max_iter": max(self.design.estimator.max_iter, 100_000)}

    def batched(self, resampling: Resampling) -> LinearSolver:
        """Return the solver for whole batches."""
        penalty = resampling.penalty
        assert penalty is not None
        design = self.design
        n, p = design.X.shape
        if p <= min(max(n // 2, 50), _MOST_FOR_GRAMS):
            return LassoSolver(design, self.regularisation, penalty)
        if np.count_nonzero(design.estimator.coef_) > 0.7 * MAX_SUPPORT * design.Y.shape[1]:
            raise NotBatchableError("the model selects too many features")
        return WideLassoSolver(design, self.regularisation, penalty)

    def batched_with_imputer(self, resampling: Resampling) -> LinearSolver:
        """Return the same where imputed cells move."""
        return ProximalSolver(self, Gaussian(), resampling)

    @cached_property
    def _active_set(self) -> Array | None:
        design = self.design
        n, p = design.X.shape
        start = self.start(design.Y.shape[1])
        if start is None or np.count_nonzero(start) > 0.4 * n:  # too many for the distinct rows
            start = np.zeros((design.Y.shape[1], 1 + p))
        return fit_elastic_net(
            design.X,
            design.Y,
            design.weights / design.weights.sum(),
            design.fit_intercept,
            np.full(p, self.regularisation.l1),
            np.full(p, self.regularisation.l2),
            start[:, 1:],
        )


class LassoSolver(LinearSolver):
    """Works on each replicate's Gram matrix of the standardised columns."""

    penalty: Penalty

    def __init__(self, design: Design, regularisation: Regularisation, penalty: Penalty):
        coef = get_coefficients(design.estimator)
        shares = design.weights / design.weights.sum()
        super().__init__(coef, np.zeros_like(coef), penalty)
        centred = Centred.of(design.X, shares, design.fit_intercept)
        self.regularisation = regularisation
        self.fit_intercept = design.fit_intercept
        self.origin = centred.mean - centred.rest
        self.scale = np.where(penalty.varies, np.sqrt(centred.squares()), 1)
        self.start = coef[:, 1:] * self.scale
        self.offset = shares @ design.Y * design.fit_intercept
        self.root = np.sqrt(shares)[:, None]
        columns = centred.stored * (penalty.varies / self.scale)
        rows = side_by_side(np.ones_like(self.root), columns, design.Y - self.offset)
        self.rows = scale_rows(rows, self.root[:, 0])

    def kernel(self, draws: Draws) -> Kernel:
        """Return the function that solves a batch."""
        n, width = self.rows.shape
        n_bytes = draws.n_bytes + n + 60 * width**2
        cost = n * (DRAW_COST + width**2) + 100 * width**3
        if draws.replaces_responses:
            return Kernel(self._on_responses(draws), n_bytes + 32 * n * self.n_outputs, cost)
        grams = Grams(self.rows, draws.units.codes)
        size = width - self.n_outputs

        def solve(batch: range) -> Solutions:
            counts = draws.unit_weights(batch)
            gram, moments = np.split(grams(counts)[:, :size] / draws.fraction, [size], 2)
            share = gram[:, 0, :1]
            means = gram[:, 0, 1:] / share
            squares = gram.diagonal(0, 1, 2)[:, 1:] / share
            variances = squares - means**2 * self.fit_intercept
            strength = self.penalty.from_moments(draws.units.spread(counts), share, variances)
            return self._solve(gram, moments, strength)

        return Kernel(solve, n_bytes, cost)

    def _on_responses(self, draws: Draws) -> Callable[[range], Solutions]:
        left = self.rows[:, : -self.n_outputs]
        gram = dense(left.T @ left)

        def solve(batch: range) -> Solutions:
            Y = (draws.responses(batch) - self.offset) * self.root
            moments = np.stack([output @ left for output in Y.transpose(2, 0, 1)], axis=2)
            grams = np.broadcast_to(gram, (len(batch), *gram.shape))
            return self._solve(grams, moments, self.penalty.unchanged(len(batch)))

        return solve

    def _solve(self, gram: Array, moments: Array, strength: Strength) -> Solutions:
        """Solve, given the products of [1, X] with itself and with Y."""
        share = self.fit_intercept / gram[:, :1, :1]
        means = gram[:, 1:, :1] * share
        mean_y = moments[:, :1] * share
        moments = moments[:, 1:] - means * moments[:, :1]
        gram = gram[:, 1:, 1:] - means * gram[:, :1, 1:]
        idle = strength.lost | ~self.penalty.varies
        np.einsum("ijj->ij", gram)[...] += (
            self.regularisation.l2 * strength.l2 / self.scale**2 + idle
        )
        l1 = self.regularisation.l1 * strength.l1 / self.scale

        fits = [elastic_net(gram, moments[..., k], l1, start) for k, start in enumerate(self.start)]
        standard = np.stack([coef for coef, _ in fits], axis=1)
        slopes = standard / self.scale
        at_means = (standard @ means)[..., 0] + (slopes * self.origin).sum(axis=2)
        intercepts = self.offset + mean_y[:, 0] - at_means
        coef = np.concatenate([intercepts[..., None], slopes], axis=2)
        unsolved = np.any([unsolved for _, unsolved in fits], axis=0)
        return Solutions(coef, np.zeros(1), unsolved, strength)


class WideLassoSolver(LinearSolver):
    """Solves one replicate at a time, on its distinct rows and from the full fit's solution."""

    def __init__(self, design: Design, regularisation: Regularisation, penalty: Penalty):
        self.coef = get_coefficients(design.estimator)
        super().__init__(self.coef, np.zeros_like(self.coef), penalty)
        self.X = design.X
        self.Y = design.Y
        self.regularisation = regularisation
        self.fit_intercept = design.fit_intercept
        self.shares = design.weights / design.weights.sum()

    def kernel(self, draws: Draws) -> Kernel:
        """Return the function that solves a batch. It is mostly Python, so it has no cost."""

        def solve(batch: range) -> Solutions:
            counts = draws.unit_weights(batch)
            factors = draws.units.spread(counts) / draws.fraction
            drawn = draws.responses(batch)
            responses = [self.Y] * len(batch) if drawn is None else list(drawn)
            strength = self.strength(draws, counts)
            assert strength is not None
            fits = list(map(self._solve, factors, responses, strength.l1, strength.l2))
            coef = np.stack([self.coef if fit is None else fit for fit in fits])
            return Solutions(coef, np.zeros(1), np.array([fit is None for fit in fits]), strength)

        return Kernel(solve, max(32 * (self.Y.size + self.coef.size), 2**19), None)

    def _solve(self, factors: Array, Y: Array, l1: Array, l2: Array) -> Array | None:
        rows = np.flatnonzero(factors)
        start = self.coef[:, 1:]
        if np.count_nonzero(start) > 0.7 * len(rows):  # these rows cannot support so many
            start = np.zeros_like(start)
        return fit_elastic_net(
            self.X[rows],
            Y[rows],
            (factors * self.shares)[rows],
            self.fit_intercept,
            self.regularisation.l1 * l1,
            self.regularisation.l2 * l2,
            start,
        )
