"""The t statistics of the wild bootstrap for least squares, with and without the null imposed.

A coefficient is ``a' W y``. A replicate multiplies residuals u by v, one multiplier a unit. Its
coefficient moves by ``v . n`` and its units' scores are ``v * s - A (C' v)``, where n, s, A and C
are sums within units that do not depend on v. Every squared standard error is a sum of squared
scores, and so comes from a few products of the multipliers with those sums.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from skboot._linalg.leverage import Leverage
from skboot._linalg.matrices import distances, indicator
from skboot._support.types import Array

STORED_CELLS = 2**22
#: The products of scores that are needed. Residuals 0 and 1 are those under the null, as a
#: constant and a multiple of the t statistic; 2 are those without it.
_FIRST = np.array([0, 0, 1, 2])
_SECOND = np.array([0, 1, 1, 2])


@dataclass(frozen=True, eq=False)
class _Term:
    error: float
    #: Rows whose products with the multipliers are needed.
    linear: Array
    #: Rows whose products with their squares are.
    quadratic: Array


@dataclass(frozen=True, eq=False)
class Statistics:
    """The t statistics of some coefficients."""

    terms: list[_Term]
    rank: int
    #: The small-sample correction of a variance.
    factor: float

    @property
    def errors(self) -> Array:
        """The standard errors on the data."""
        return np.array([term.error for term in self.terms])

    @property
    def n_bytes(self) -> int:
        """The memory that a replicate takes."""
        return 24 * self.terms[0].linear.shape[1] + 400 * self.rank + 48 * len(self.terms)

    @property
    def cost(self) -> float:
        """The operations that it takes."""
        return 12 * (self.terms[0].linear.shape[1] + 20) * self.rank * len(self.terms)

    def __call__(self, multipliers: Array) -> tuple[Array, Array]:
        """Return each replicate's errors, and its polynomials for ``NullImposed``."""
        v = multipliers.T.astype(float)
        squares = v * v
        out = np.empty((len(self.terms), 6, len(multipliers)))
        for term, numbers in zip(self.terms, out, strict=True):
            products = term.linear @ v
            moves, mixed = products[2:].reshape(2, 3, self.rank, -1)
            sums = term.quadratic @ squares
            for total, i, j in zip(sums, _FIRST, _SECOND, strict=True):
                total += np.einsum("ij,ij->j", moves[i], mixed[j])
                total += np.einsum("ij,ij->j", moves[j], mixed[i])
            sums[1] *= 2
            numbers[:2] = products[:2]
            numbers[2:] = self.factor * sums
        return np.sqrt(np.maximum(out[:, 5].T, 0)), out[:, :5].T


class WildT:
    """Prepares the t statistics of all coefficients, as many at a time as fit in memory.

    Parameters
    ----------
    leverage : Leverage
        Of a design without a penalty.
    residuals : ndarray of shape (n_rows, n_outputs)
    power : float
        0, 0.5 or 1. Residuals are multiplied by ``(I - H) ** -power`` both where they are drawn
        and in the standard errors, which are thus HC1 (CR1), HC2 (CR2) or HC3 (CR3).
    n : int
        The number of rows, before any groups were compressed.
    """

    def __init__(self, leverage: Leverage, residuals: Array, power: float, n: int):
        rank = leverage.basis.rank
        self.power = power
        self.leverage = leverage
        self.residuals = residuals
        self.rows = self.leverage.basis.rows(slice(None))
        codes = self.leverage.codes
        self.members = None if codes is None else indicator(codes)
        n_units = n if codes is None else codes.max() + 1
        self.factor = 1.0 if power else n_units / (n_units - 1) * (n - 1) / (n - rank)
        self.at_once = max(STORED_CELLS // (6 * rank * n_units), 1)

    def __iter__(self) -> Iterator[Statistics]:
        terms = self._terms()
        while some := list(islice(terms, self.at_once)):
            yield Statistics(some, self.rows.shape[1], self.factor)

    def joint(self, gap: Array, multipliers: Iterable[Array]) -> tuple[float, Array]:
        """Test that all coefficients lie `gap` below their estimates, with that null imposed.

        Returns the Wald statistic of the one output, and that of each replicate.
        """
        basis = self.leverage.basis
        directions = basis.to_coef.T
        w = basis.weights[:, None]
        a = self.rows @ directions
        scores = w * self.leverage.adjust(a, self.power)
        imposed = self.residuals + a @ np.linalg.solve(directions.T @ directions, gap[:, None])
        free = np.linalg.qr(directions, mode="complete")[0][:, len(gap) :]
        if self.power and free.size:
            rest = replace(basis, features=self.rows @ free, to_coef=np.zeros((1, free.shape[1])))
            imposed = Leverage(rest, self.leverage.codes).adjust(imposed, self.power)
        own_scores = self._by_unit(scores * imposed)
        to_fit = self._by_unit(w * imposed * self.rows)
        of_fit = self._by_unit((scores[:, :, None] * self.rows[:, None]).reshape(len(a), -1))
        of_fit = of_fit.reshape(len(to_fit) * len(gap), -1)
        statistics = []
        for v in multipliers:
            moves = v @ to_fit
            by_unit = v[..., None] * own_scores - (moves @ of_fit.T).reshape(*v.shape, -1)
            statistics.append(distances(moves @ directions, self.factor * by_unit.mT @ by_unit))
        on_data = self._by_unit(scores * self.residuals)
        return distances(gap[None], self.factor * (on_data.T @ on_data)[None])[0], np.concatenate(
            statistics
        )

    def _by_unit(self, values: Array) -> Array:
        return values if self.members is None else self.members @ values

    def _terms(self) -> Iterator[_Term]:
        basis = self.leverage.basis
        z = self.rows
        power = self.power
        w = basis.weights[:, None]
        for e in self.residuals.T[..., None]:
            plain = self.leverage.adjust(e, power)
            for direction in basis.to_coef:
                a = z @ direction[:, None]
                scores = w * self.leverage.adjust(a, power)
                error = float(np.sqrt(self.factor) * np.linalg.norm(self._by_unit(scores * e)))
                imposed = residuals_to_draw(self.leverage, e, a, direction, error, power)
                u = np.hstack([imposed, plain])
                s = self._by_unit(scores * u).T
                A = self._by_unit(scores * z)
                C = np.stack([self._by_unit(w * column[:, None] * z).T for column in u.T])
                mixed = (A.T @ A) @ C / 2 - s[:, None] * A.T
                linear = np.vstack([self._by_unit(w * a * imposed).T, *C, *mixed])
                yield _Term(error, linear, s[_FIRST] * s[_SECOND])


def residuals_to_draw(
    leverage: Leverage, e: Array, a: Array, direction: Array, error: float, power: float
) -> Array:
    """Return the residuals under the null, as a constant and a multiple of the t statistic."""
    norm = np.linalg.norm(direction) or 1.0
    imposed = np.hstack([e, a * error / norm**2])
    return leverage.adjust(imposed, power, without=direction / norm) if power else imposed
