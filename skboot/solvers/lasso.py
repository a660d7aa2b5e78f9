"""The batched solver for the lasso and the elastic net."""

from collections.abc import Callable

import numpy as np

from skboot._typing import Array
from skboot.linalg.gram import Grams
from skboot.linalg.lasso import elastic_net
from skboot.linalg.penalty import Penalty, Strength
from skboot.models.design import Design
from skboot.models.optimum import get_coefficients
from skboot.schemes._draws import Draws, ResponseDraws
from skboot.solvers.base import DRAW_COST
from skboot.solvers.linear import LinearSolver, Solutions


class LassoSolver(LinearSolver):
    """Works on each replicate's Gram matrix of the standardised columns."""

    def __init__(self, design: Design, penalty: Penalty):
        assert design.objective is not None
        coef, w = get_coefficients(design.estimator), design.weights
        super().__init__(coef, np.zeros_like(coef), penalty)
        self.objective, self.mean = design.objective, w @ design.X / w.sum() * design.fit_intercept
        self.scale = np.where(penalty.varies, np.sqrt(w @ (design.X - self.mean) ** 2 / w.sum()), 1)
        self.start, self.varies = coef[:, 1:] * self.scale, penalty.varies
        Y = design.Y
        self.offset = w @ Y / w.sum() * design.fit_intercept
        self.root = np.sqrt(w / w.sum())[:, None]
        self.rows = np.hstack([np.ones_like(self.root), design.X, Y - self.offset])
        self.columns = slice(1, 1 + len(self.scale))
        self.rows[:, self.columns] -= self.mean
        self.rows[:, self.columns] *= self.varies / self.scale
        self.rows *= self.root

    def kernel(self, draws: Draws) -> tuple[Callable[[range], Solutions], float, float]:
        """Return the function that solves a batch, and its bytes and operations a replicate."""
        (n, width), left = self.rows.shape, self.rows[:, : self.columns.stop]
        new_responses = isinstance(draws, ResponseDraws)
        grams = Grams(
            self.rows[:0] if new_responses else self.rows,
            None if new_responses else draws.units.codes,
        )
        fixed = left.T @ left

        def solve(batch: range) -> Solutions:
            counts = None if new_responses else draws.matrix(batch)
            if counts is None:
                Y = (np.stack(list(draws.each(batch))) - self.offset) * self.root
                gram, moments = np.tile(fixed, (len(batch), 1, 1)), np.tensordot(Y, left, (1, 0)).mT
            else:
                gram, moments = np.split(
                    grams(counts)[:, : self.columns.stop] / draws.fraction, [self.columns.stop], 2
                )
            strength = self.strength(draws, len(batch), counts)
            assert strength is not None
            return self._solve(gram, moments, strength)

        n_bytes = draws.n_bytes + n * (32 * self.n_outputs if new_responses else 1) + 60 * width**2
        return solve, n_bytes, n * (DRAW_COST + width**2) + 20 * width**3

    def _solve(self, gram: Array, moments: Array, strength: Strength) -> Solutions:
        """Solve, given the products of [1, X] with itself and with Y."""
        share = self.objective.fit_intercept / gram[:, :1, :1]
        means, mean_y = gram[:, 1:, :1] * share, moments[:, :1] * share
        moments = moments[:, 1:] - means * moments[:, :1]
        gram = gram[:, 1:, 1:] - means * gram[:, :1, 1:]
        idle = strength.lost | ~self.varies
        np.einsum("ijj->ij", gram)[...] += self.objective.l2 * strength.l2 / self.scale**2 + idle
        l1 = self.objective.l1 * strength.l1 / self.scale

        fits = [elastic_net(gram, moments[..., k], l1, start) for k, start in enumerate(self.start)]
        standard = np.stack([coef for coef, _ in fits], axis=1)
        slopes = standard / self.scale
        at_means = (standard @ means)[..., 0] + (slopes * self.mean).sum(axis=2)
        intercepts = self.offset + mean_y[:, 0] - at_means
        coef = np.concatenate([intercepts[..., None], slopes], axis=2)
        return Solutions(
            coef, np.zeros(1), np.any([doubtful for _, doubtful in fits], axis=0), strength
        )
