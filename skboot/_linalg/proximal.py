"""Newton's method under an L1 penalty: each step is the lasso of the local quadratic."""

from dataclasses import dataclass

import numpy as np

from skboot._linalg.active_set import KKT_TOLERANCE, fit_elastic_net, tilted
from skboot._linalg.basis import Basis
from skboot._linalg.batched_newton import BatchedNewton, State
from skboot._linalg.families import Family
from skboot._linalg.lasso import elastic_net
from skboot._linalg.newton import Optimum
from skboot._linalg.standardised import Standardised
from skboot._support.types import Array, Matrix

_MAX_STEPS = 100


@np.errstate(over="ignore", invalid="ignore")
def minimize_l1(
    X: Matrix,
    y: Array,
    weights: Array,
    family: Family,
    fit_intercept: bool,
    l1: Array,
    l2: Array,
    coef: Array,
) -> Array | None:
    """Go from `coef`, of shape (1, 1 + n_features), to one fit's optimum; None if that fails."""

    def evaluate(coef: Array) -> tuple[Array, float]:
        slopes = coef[0, 1:]
        eta = (X @ slopes + coef[0, 0])[None]
        return eta, weights @ family.loss(eta, y) + l1 @ abs(slopes) + l2 @ slopes**2 / 2

    eta, value = evaluate(coef)
    for _ in range(_MAX_STEPS):
        curvature = family.curvature(eta, y)[0, 0]
        curvature = np.maximum(curvature, 1e-9 * curvature.max())
        working = (eta - family.gradient(eta, y) / curvature).T
        goal = fit_elastic_net(X, working, weights * curvature, fit_intercept, l1, l2, coef[:, 1:])
        if goal is None:
            return None
        moved, lower = evaluate(goal)
        if np.abs(moved - eta).max() < 1e-6:  # the next step would be its square
            return goal
        for _ in range(60):
            if lower <= value + 1e-13 * abs(value):
                break
            goal = (coef + goal) / 2
            moved, lower = evaluate(goal)
        coef = goal
        eta = moved
        value = lower
    return None


@dataclass
class _ProximalState(State):
    """Here `inverse` is that of `reduced`, on the coefficients in use."""

    #: From each replicate's own coefficients to `theta`.
    maps: Array
    l1: Array
    signs: Array
    #: The Hessian for `theta`, and for those coefficients.
    hessian: Array
    reduced: Array


class ProximalNewton(BatchedNewton):
    """The same for a batch, with or without an L1 penalty, on columns that an imputer may move.

    Parameters
    ----------
    columns : Standardised
    family : Family
        With one linear predictor.
    y, weights : ndarray of shape (n_rows,)
    coef : ndarray of shape (1 + n_features,)
        The solution on the data.
    l1, l2 : float
        The penalties on the summed loss.
    """

    def __init__(
        self,
        columns: Standardised,
        family: Family,
        y: Array,
        weights: Array,
        coef: Array,
        l1: float,
        l2: float,
    ):
        root = np.sqrt(weights.sum())
        extra = len(columns.gappy)
        to_coef = np.pad(columns.to_coef, [(0, 0), (0, extra)]) / root
        theta = np.pad(np.linalg.solve(columns.to_coef, coef) * root, (0, extra))[:, None]
        rows = columns.rows / root
        none = np.empty(0)
        penalty = l2 * to_coef[1:].T @ to_coef[1:]
        basis = Basis(rows, None, weights, to_coef, penalty, none, none, none, False, l2)
        super().__init__(basis, family, y, Optimum(coef, none, theta, (rows @ theta).T, 0))
        self.l1 = l1 / (columns.scale * root * self.unit)
        self.fitted = np.append(columns.penalty.fit_intercept, columns.penalty.varies)
        self.n_bytes *= 3

    def solve(
        self, weights: Array, ridge: Array, lasso: Array, y: Array | None, maps: Array
    ) -> tuple[Array, Array]:
        """Do as a call does, given also the factors of the L1 penalty and the columns' maps."""
        size, width, own = maps.shape
        state = _ProximalState(
            **vars(self._state(weights, ridge, y)),
            maps=maps * self.fitted,
            l1=np.pad(self.l1 * lasso, [(0, 0), (1, 0)]),
            signs=np.tile(np.sign(self.start[0, :own]), (size, 1)),
            hessian=np.empty((size, width, width)),
            reduced=np.empty((size, own, own)),
        )
        state.inverse = np.empty_like(state.reduced)
        return self._solve(state)

    def _invert(self, state: State, which: Array, curvature: Array) -> None:
        assert isinstance(state, _ProximalState)
        maps = state.maps[which]
        state.hessian[which] = hessian = self._hessians(state, which, curvature) / self.unit
        state.reduced[which] = maps.mT @ hessian @ maps + np.diag(~self.fitted)
        self._invert_in_use(state, which)

    def _invert_in_use(self, state: _ProximalState, which: Array) -> None:
        used = (state.signs[which] != 0) | (state.l1[which] == 0)
        both = used[:, :, None] & used[:, None, :]
        matrix = state.reduced[which] * both
        np.einsum("ijj->ij", matrix)[...] += np.where(used, 1e-14, 1.0)
        inverse = np.linalg.inv(matrix) * both
        # A singular matrix gives no step, and so leaves its replicate unsolved.
        inverse[~(np.abs(np.einsum("ijj->ij", inverse)).max(axis=1) < 1e7)] = np.nan
        state.inverse[which] = inverse

    def _step(self, state: State, active: Array, gradient: Array) -> tuple[Array, Array]:
        assert isinstance(state, _ProximalState)
        theta = state.theta[active].mT
        maps = state.maps[active]
        hessian = state.hessian[active]
        moment = (maps.mT @ (hessian @ theta - gradient / self.unit))[..., 0]
        goal = self._lasso(state, active, moment, theta[:, : moment.shape[1], 0])
        step = theta - maps @ goal[..., None]
        return step.mT, np.sqrt(np.abs(step.mT @ hessian @ step))[:, 0, 0]

    def _lasso(self, state: _ProximalState, active: Array, moment: Array, now: Array) -> Array:
        """Minimise the quadratics. After a step or two, the signs of the last one mostly hold."""
        l1 = state.l1[active]
        signs = state.signs[active]
        search = tilted(l1)
        sides = moment[..., None] - np.stack([l1, search], axis=2) * signs[..., None]
        goal, trial = (state.inverse[active] @ sides).transpose(2, 0, 1)
        if not l1.any():
            return goal
        pull = np.abs(moment - (state.reduced[active] @ trial[..., None])[..., 0])
        holds = np.where(signs == 0, pull <= search * (1 + KKT_TOLERANCE), trial * signs > 0)
        again = np.flatnonzero(~(holds | (l1 == 0)).all(axis=1) & np.isfinite(moment).all(axis=1))
        if len(which := active[again]):
            found, failed = elastic_net(state.reduced[which], moment[again], l1[again], now[again])
            state.signs[which] = np.sign(found)
            self._invert_in_use(state, which)
            goal[again] = np.where(failed[:, None], np.nan, found)
        return goal
