"""The batched solver for generalised linear models, and for wide ridge regression."""

from typing import Protocol

import numpy as np

from skboot._linalg.centred import Centred
from skboot._linalg.conjugate import Coordinates
from skboot._linalg.families import Family, Gaussian, Tweedie
from skboot._linalg.gram import weighted_sums
from skboot._linalg.hessian_free import HessianFree, flat_start
from skboot._linalg.matrices import MAX_COLUMNS, generic
from skboot._linalg.penalty import Penalty
from skboot._objectives.base import NotBatchableError, Objective
from skboot._sklearn.coefficients import get_coefficients
from skboot._solvers.linear import Kernel, LinearSolver, Solutions
from skboot._support.types import Array
from skboot.schemes._draws import Draws


class Optimiser(Protocol):
    """What the solver has to know of its method's needs, for each replicate."""

    @property
    def n_bytes(self) -> int:
        """The memory."""

    @property
    def cost(self) -> float | None:
        """The operations, as in ``Task``."""

    def __call__(self, weights: Array, ridge: Array, y: Array | None) -> tuple[Array, Array]:
        """Return the coefficients of a batch, and which are unsolved."""


class NewtonSolver(LinearSolver):
    """Runs Newton's method on all replicates of a batch together, with or without Hessians."""

    def __init__(
        self,
        objective: Objective,
        family: Family,
        newton: Optimiser,
        penalty: Penalty | None,
    ):
        design = objective.design
        coef = get_coefficients(design.estimator)
        self.null_direction = np.outer(generic(len(coef)), objective.null_direction)
        super().__init__(coef, self.null_direction, penalty)
        self.X = design.X
        self.y = design.response.ravel()
        self.family = family
        self.newton = newton
        self.classes = None
        if hasattr(design.estimator, "classes_"):
            indicators = self.y[:, None] == np.arange(self.y.max() + 1)
            self.classes = indicators * design.weights[:, None]
        self.balanced = getattr(design.estimator, "class_weight", None) == "balanced"
        self.sample_weight = design.own_weights

    def kernel(self, draws: Draws) -> Kernel:
        """Return the function from a range of replicates to their fits."""

        def solve(batch: range) -> Solutions:
            return self._solve(draws, *self._data(draws, batch))

        in_floats = self.balanced or draws.replaces_responses
        n_bytes = 16 * len(self.y) * in_floats + 2 * draws.n_bytes + self.newton.n_bytes
        return Kernel(solve, n_bytes, self.newton.cost)

    def _solve(self, draws: Draws, counts: Array, weights: Array, y: Array | None) -> Solutions:
        strength = self.strength(draws, counts)
        # Scaling the penalty down is the same as scaling a subsample's weights up.
        ridge = (
            draws.fraction * strength.l2 if strength else np.ones((len(counts), self.X.shape[1]))
        )
        coef, unsolved = self.newton(weights, ridge, y)
        unsolved |= self._lacks_a_class(weights, y)
        return Solutions(coef, self.null_direction, unsolved, strength)

    def _data(self, draws: Draws, batch: range) -> tuple[Array, Array, Array | None]:
        """Return the units' weights, the rows' weights, and any new responses."""
        counts = draws.unit_weights(batch)
        weights = draws.units.spread(counts)
        if (responses := draws.responses(batch)) is not None:
            return counts, weights, responses.reshape(len(batch), -1)
        return counts, weights * self._rebalance(weights) if self.balanced else weights, None

    def _rebalance(self, counts: Array) -> Array:
        """Return the factors that turn the full fit's balanced class weights into a replicate's."""
        assert self.classes is not None
        totals = weighted_sums(counts, self.classes)
        mean = weighted_sums(counts, self.sample_weight[:, None]) / totals.shape[1]
        return (mean / np.where(totals > 0, totals, np.inf))[:, self.y]

    def _lacks_a_class(self, weights: Array, y: Array | None) -> Array:
        """Find where the intercept diverges: a class is lost, or every count is zero."""
        if isinstance(self.family, Tweedie):
            totals = weighted_sums(weights, self.y[:, None]) if y is None else y
            return ~totals.any(axis=1)
        if self.classes is None:
            return np.zeros(len(weights), dtype=bool)
        if y is None:
            return (weighted_sums(weights, self.classes) == 0).any(axis=1)
        if self.classes.shape[1] == 2:  # then y may be a share
            return ~((y > 0).any(axis=1) & (y < 1).any(axis=1))
        return ~np.all([(y == k).any(axis=1) for k in range(self.classes.shape[1])], axis=0)


def hessian_free(objective: Objective, family: Family, penalty: Penalty | None) -> HessianFree:
    """Set up conjugate gradients from the full fit, or raise if they would not converge."""
    design = objective.design
    X = design.X
    y = design.response.ravel()
    weights = design.weights
    coef = family.outputs.T @ get_coefficients(design.estimator)
    eta = coef[:, 1:] @ X.T + coef[:, :1]
    curvature = family.mean_curvature(eta, y)
    ridge = objective.ridge
    (n, p) = X.shape
    fit_intercept = design.fit_intercept
    if penalty is None or p <= min(n, MAX_COLUMNS):
        space = Coordinates.whitened(objective.basis, curvature)
        return HessianFree(X, space, family, y, weights, coef, ridge)
    centred = Centred.of(X, weights * curvature, fit_intercept)
    space = Coordinates.wide(centred, fit_intercept, ridge, not penalty.standardised.any())
    if n < p and isinstance(family, Gaussian):
        # The full fit leans on rows that a replicate lacks, and only the penalty would undo that.
        coef = flat_start(family, y, weights, p, fit_intercept)
    newton = HessianFree(X, space, family, y, weights, coef, ridge)
    if not newton.is_promising():
        raise NotBatchableError("the design is too wide and ill-conditioned")
    return newton
