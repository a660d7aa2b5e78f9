"""Validation errors along a path of penalties, for many problems at once."""

from dataclasses import dataclass

import numpy as np

from skboot._linalg.active_set import KKT_TOLERANCE, tilted
from skboot._linalg.lasso import elastic_net
from skboot._linalg.matrices import chunks
from skboot._support.types import Array

#: Rounds in which all wrong signs are mended at once, before the slow and sure method.
_QUICK_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Quadratics:
    """Least-squares problems, as the products of their centred columns with themselves and y."""

    gram: Array
    moment: Array
    #: The means of the columns and of y, which are zero without an intercept.
    means: Array

    @classmethod
    def of(cls, products: Array, fit_intercept: bool) -> "Quadratics":
        """Start from the products of [1, X, y], and divide by the total weight."""
        products = products / products[:, :1, :1]
        means = products[:, 0, 1:] * fit_intercept
        centred = products[:, 1:, 1:] - means[:, :, None] * means[:, None]
        gram = centred[:, :-1, :-1].copy()
        diagonal = np.einsum("ijj->ij", gram)
        idle = diagonal < 1e-12
        diagonal += idle
        return cls(gram, centred[:, :-1, -1] * ~idle, means)

    def errors(self, products: Array) -> Array:
        """Return the quadratic forms in [-slopes, 1] of the mean squared error on other rows."""
        products = products / products[:, :1, :1]
        own = products[:, 0, 1:]
        gap = own - self.means
        return products[:, 1:, 1:] - own[:, :, None] * own[:, None] + gap[:, :, None] * gap[:, None]

    def solve(self, l1: Array, l2: Array) -> tuple[Array, Array]:
        """Return the slopes under each column's penalties, and which are unsolved."""
        gram = _plus_diagonal(self.gram, l2)
        if l1.any():
            return elastic_net(gram, self.moment, l1, np.zeros(l1.shape[1]))
        slopes = np.linalg.solve(gram, self.moment[..., None])[..., 0]
        return slopes, ~np.isfinite(slopes).all(axis=1)


def path_errors(fits: Quadratics, errors: Array, alphas: Array, l1: Array, l2: Array) -> Array:
    """Return each problem's error at each of its `alphas`, which multiply `l1` and `l2`.

    Under an L1 penalty they have to fall. An error is NaN where no optimum was found.
    """
    path = _Path(fits, tilted(l1), l2)
    found = np.empty(alphas.shape)
    for out, alpha in zip(found.T, alphas.T, strict=True):
        slopes = path.at(alpha[:, None]) if l1.any() else fits.solve(l1, alpha[:, None] * l2)[0]
        form = np.column_stack([-slopes, np.ones(len(slopes))])
        out[:] = np.vecdot(form, (errors @ form[..., None])[..., 0])
    return found


class _Path:
    """Follows the elastic net. While its signs hold, the lasso is linear in the penalty."""

    def __init__(self, fits: Quadratics, l1: Array, l2: Array):
        self.fits = fits
        self.l1 = l1
        self.l2 = l2
        self.signs = np.zeros(l1.shape)
        #: The slopes and the pulls on them, each as its value at no penalty and its rate.
        self.lines = np.zeros((2, 2, *l1.shape))
        self.lines[0, 1] = fits.moment

    def at(self, alpha: Array) -> Array:
        """Return the slopes at the next penalty."""
        if self.l2.any():
            self._solve(np.flatnonzero(self.signs.any(axis=1)), alpha)
        slopes, wanted = self._check(slice(None), alpha)
        pending = np.flatnonzero((wanted != self.signs).any(axis=1))
        wanted = wanted[pending]
        for _ in range(_QUICK_ROUNDS):
            if not len(pending):
                return slopes
            self.signs[pending] = wanted
            self._solve(pending, alpha)
            slopes[pending], wanted = self._check(pending, alpha)
            wrong = (wanted != self.signs[pending]).any(axis=1)
            pending = pending[wrong]
            wanted = wanted[wrong]
        if len(pending):
            fits = self.fits
            part = Quadratics(fits.gram[pending], fits.moment[pending], fits.means)
            found, failed = part.solve((alpha * self.l1)[pending], (alpha * self.l2)[pending])
            self.signs[pending] = np.sign(found)
            self._solve(pending, alpha)
            slopes[pending] = np.where(failed[:, None], np.nan, found)
        return slopes

    def _check(self, which: Array | slice, alpha: Array) -> tuple[Array, Array]:
        """Return the slopes, and the signs that the optimality conditions call for."""
        slopes, pulls = self.lines[0][:, which] + alpha[which] * self.lines[1][:, which]
        signs = self.signs[which]
        enters = np.abs(pulls) > alpha[which] * self.l1[which] * (1 + KKT_TOLERANCE)
        return slopes, np.where(signs == 0, np.sign(pulls) * enters, signs * (slopes * signs > 0))

    def _solve(self, which: Array, alpha: Array) -> None:
        signs = self.signs[which]
        used = signs != 0
        gram = self.fits.gram[which]
        moment = self.fits.moment[which]
        matrix = gram * (used[:, :, None] & used[:, None, :])
        ridge = alpha[which] * self.l2[which]
        np.einsum("ijj->ij", matrix)[...] += np.where(used, ridge + 1e-14, 1.0)
        slopes = np.linalg.solve(matrix, np.stack([moment * used, -self.l1[which] * signs], axis=2))
        pulls = -gram @ slopes
        pulls[..., 0] += moment
        self.lines[:, :, which] = np.stack([slopes, pulls]).transpose(3, 0, 1, 2)


def leave_one_out(
    rows: Array, y: Array, weights: Array, maps: Array, products: Array, alphas: Array, l2: Array
) -> Array:
    """Return ridge regression's weighted sum of squared errors, each row left out in turn.

    A replicate's columns are ``rows @ maps``; `products` are theirs and y's, and `alphas`
    multiply `l2`. One decomposition serves all of them. The result has shape (b, n_alphas).
    """
    middle = np.sqrt(alphas.min() * alphas.max())
    whiten = np.linalg.inv(np.linalg.cholesky(_plus_diagonal(products[:, :-1, :-1], middle * l2)))
    values, vectors = np.linalg.eigh((whiten * l2[:, None]) @ whiten.mT)
    axes = vectors.mT @ whiten
    shrink = 1 / (1 + (alphas[:, None] - middle) * values[:, None])
    axes_of_rows = axes @ maps.mT
    coefficients = (shrink * (axes @ products[:, :-1, -1:]).mT) @ axes_of_rows
    columns = np.ascontiguousarray(rows.T)
    y = np.broadcast_to(y, weights.shape)
    totals = np.zeros((len(weights), len(alphas)))
    for part in chunks(len(rows), max(shrink.shape[1:]), 2**16):
        block = columns[:, part]
        for some in chunks(len(weights), max(shrink.shape[1:]) * block.shape[1], 2**16):
            w = weights[some, None, part]
            scores = axes_of_rows[some] @ block
            spare = shrink[some] @ np.square(scores, out=scores)
            spare *= w
            spare -= 1
            errors = coefficients[some] @ block
            errors -= y[some, None, part]
            errors /= spare
            totals[some] += np.vecdot(np.square(errors, out=errors), w)
    return totals


def _plus_diagonal(matrices: Array, diagonals: Array) -> Array:
    matrices = matrices.copy()
    np.einsum("ijj->ij", matrices)[...] += diagonals
    return matrices
