"""The t statistics of the wild bootstrap for least squares, with and without the null imposed.

A coefficient is ``a' W y``. A replicate multiplies residuals u by v, one multiplier a unit. Its
coefficient moves by ``v . n`` and its units' scores are ``v * s - A (C' v)``, where n, s, A and C
are sums within units that do not depend on v. Every squared standard error is a sum of squared
scores, and so comes from a few products of the multipliers with those sums.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from skboot._typing import Array
from skboot.linalg.least_squares import LeastSquares
from skboot.linalg.leverage import Leverage

_STORED_CELLS = 2**24
#: The products of scores that are needed. Residuals 0 and 1 are those under the null, as a
#: constant and a multiple of the t statistic; 2 are those without it.
_FIRST, _SECOND = np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2])


@dataclass(frozen=True, eq=False)
class _Term:
    error: float
    #: Rows whose products with the multipliers are needed.
    linear: Array
    #: Rows whose products with their squares are.
    quadratic: Array


class WildT:
    """Evaluates every coefficient's t statistics for batches of multipliers.

    Parameters
    ----------
    fit : LeastSquares
        Without a penalty.
    leverage : Leverage
    by_unit : callable
        Adds up the rows of each unit.
    power : float
        0, 0.5 or 1. Residuals are multiplied by ``(I - H) ** -power`` both where they are drawn
        and in the standard errors, which are thus HC1 (CR1), HC2 (CR2) or HC3 (CR3).

    Attributes
    ----------
    error : ndarray of shape (n_outputs * (1 + n_features),)
        The standard errors on the data.
    """

    def __init__(
        self, fit: LeastSquares, leverage: Leverage, by_unit: Callable[[Array], Array], power: float
    ):
        self.fit, self.leverage, self.by_unit, self.power = fit, leverage, by_unit, power
        self.rows = fit.basis.rows(slice(None))
        n, rank = self.rows.shape
        n_units = len(by_unit(np.ones((n, 1))))
        small_sample = n_units / (n_units - 1) * (n - 1) / (n - rank)
        self.factor = 1.0 if power else small_sample
        fits = n_units * 6 * rank * fit.coef.size <= _STORED_CELLS
        self.stored = list(self._terms()) if fits else None
        self.error = np.array([term.error for term in self.stored or self._terms()])

    def __call__(self, multipliers: Array) -> tuple[Array, Array]:
        """Return each replicate's errors, and its polynomials for ``NullImposed``."""
        v, rank = multipliers.T.astype(float), self.rows.shape[1]
        squares = v * v
        out = np.empty((len(self.error), 6, len(multipliers)))
        for term, numbers in zip(self.stored or self._terms(), out, strict=True):
            products = term.linear @ v
            moves, mixed = products[2:].reshape(2, 3, rank, -1)
            sums = term.quadratic @ squares
            for total, i, j in zip(sums, _FIRST, _SECOND, strict=True):
                total += np.einsum("ij,ij->j", moves[i], mixed[j])
                total += np.einsum("ij,ij->j", moves[j], mixed[i])
            sums[1] *= 2
            numbers[:2], numbers[2:] = products[:2], self.factor * sums
        return np.sqrt(np.maximum(out[:, 5].T, 0)), out[:, :5].T

    def _terms(self) -> Iterator[_Term]:
        basis, z, power = self.fit.basis, self.rows, self.power
        w = basis.weights[:, None]
        for e in self.fit.residuals.T[..., None]:
            plain = self.leverage.adjust(e, power)
            for direction in basis.to_coef:
                norm = np.linalg.norm(direction) or 1.0
                a = z @ direction[:, None]
                scores = w * self.leverage.adjust(a, power)
                error = float(np.sqrt(self.factor) * np.linalg.norm(self.by_unit(scores * e)))
                imposed = np.hstack([e, a * error / norm**2])
                if power:
                    imposed = self.leverage.adjust(imposed, power, without=direction / norm)
                u = np.hstack([imposed, plain])
                s, A = self.by_unit(scores * u).T, self.by_unit(scores * z)
                C = np.stack([self.by_unit(w * column[:, None] * z).T for column in u.T])
                mixed = (A.T @ A) @ C / 2 - s[:, None] * A.T
                linear = np.vstack([self.by_unit(w * a * imposed).T, *C, *mixed])
                yield _Term(error, linear, s[_FIRST] * s[_SECOND])
