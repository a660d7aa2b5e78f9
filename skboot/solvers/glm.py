"""The batched solver for logistic, Poisson, Gamma and Tweedie regression."""

from collections.abc import Callable

import numpy as np

from skboot._typing import Array
from skboot.linalg.basis import generic
from skboot.linalg.batched_newton import BatchedNewton
from skboot.linalg.gram import weighted_sums
from skboot.linalg.penalty import Penalty
from skboot.models.design import Design
from skboot.schemes._draws import Draws, ResponseDraws
from skboot.solvers.linear import LinearSolver, Solutions


class GlmSolver(LinearSolver):
    """Runs Newton's method on all replicates of a batch together."""

    def __init__(self, design: Design, penalty: Penalty | None):
        self.slack = np.outer(generic(len(design.glm.coef)), design.slack)
        super().__init__(design.glm.coef, self.slack, penalty)
        self.design_basis, self.family = design.basis, design.family
        self.y = design.response.ravel()
        self.newton = BatchedNewton(design.basis, self.family, self.y, design.glm)
        self.has_errors = self.family.outputs.shape[1] == 1
        self.basis = design.basis if self.has_errors else None
        self.X, self.classes = design.X, None
        if hasattr(design.estimator, "classes_"):
            self.classes = (self.y[:, None] == np.arange(self.y.max() + 1)) * design.weights[
                :, None
            ]
        self.balanced = getattr(design.estimator, "class_weight", None) == "balanced"
        self.sample_weight = design.own_weights

    def kernel(self, draws: Draws) -> tuple[Callable[[range], Solutions], float, float]:
        """Return the function that solves a batch, and its bytes and operations a replicate."""
        basis, n, size = self.design_basis, len(self.y), self.newton.start.size
        none = np.broadcast_to(basis.penalty, (draws.count, *basis.penalty.shape))

        def solve(batch: range) -> Solutions:
            counts, weights, y = self._data(draws, batch)
            strength = self.strength(draws, len(batch), counts)
            # Scaling the penalty down is the same as scaling a subsample's weights up.
            penalty = draws.fraction * strength.matrices(basis) if strength else none[: len(batch)]
            theta, doubtful = self.newton(weights, penalty, y)
            doubtful |= self._lacks_a_class(weights, y)
            theta[doubtful] = self.newton.start
            return Solutions(
                self.family.outputs @ theta @ basis.to_coef.T, self.slack, doubtful, strength
            )

        wide = self.balanced or isinstance(draws, ResponseDraws)
        n_bytes = (16 if wide else 0) * n + 2 * draws.n_bytes + 40 * size**2
        return solve, n_bytes, n * (1500 + size**2)

    def derivatives(self, draws: Draws, batch: range, coef: Array) -> tuple[Array, Array]:
        """Return each row's residuals, of shape (b, 1, n_rows), and its curvatures."""
        counts, _, y = self._data(draws, batch)
        eta, y = (coef[:, 0, 1:] @ self.X.T + coef[:, :, 0])[None], self.y if y is None else y
        residuals = -self.family.gradient(eta, y)[0]
        curvatures = self.family.curvature(eta, y)[0, 0]
        if self.balanced and counts is not None:
            factors = self._rebalance(draws.units.spread(counts))
            residuals, curvatures = residuals * factors, curvatures * factors
        return residuals[:, None], curvatures

    def _data(self, draws: Draws, batch: range) -> tuple[Array | None, Array, Array | None]:
        """Return the units' counts, the rows' weights, and any new responses."""
        drawn = draws.matrix(batch)
        if isinstance(draws, ResponseDraws):
            y = drawn.reshape(len(batch), -1)
            return None, np.ones(y.shape, dtype=np.uint8), y
        weights = draws.units.spread(drawn)
        return drawn, weights * self._rebalance(weights) if self.balanced else weights, None

    def _rebalance(self, counts: Array) -> Array:
        """Return the factors that turn the full fit's balanced class weights into a replicate's."""
        assert self.classes is not None
        totals = weighted_sums(counts, self.classes)
        mean = weighted_sums(counts, self.sample_weight[:, None]) / totals.shape[1]
        return (mean / np.where(totals > 0, totals, np.inf))[:, self.y]

    def _lacks_a_class(self, weights: Array, y: Array | None) -> Array:
        if self.classes is None:
            return ~((weights @ self.y if y is None else y.sum(axis=1)) > 0)
        if y is None:
            return (weighted_sums(weights, self.classes) == 0).any(axis=1)
        return ~np.all([(y == k).any(axis=1) for k in range(self.classes.shape[1])], axis=0)
