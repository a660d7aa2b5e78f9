"""Covariances of many resamples at once, for studentizing."""

from collections.abc import Callable

import numpy as np

from skboot._linalg.basis import Basis
from skboot._linalg.gram import outer_products, triangle
from skboot._linalg.leverage import SATURATED
from skboot._linalg.matrices import chunks
from skboot._support.types import Array

_STORED_CELLS = 2**23
_PIECE_CELLS = 2**18


@np.errstate(all="ignore")
def jackknife_covariances(
    combine: Callable[[Array], Array],
    sums: Array,
    counts: Array,
    strata: Array | None,
    whole: bool = True,
) -> Array:
    """Jackknife a function of sums within each resample, by subtracting one unit at a time.

    Parameters
    ----------
    combine : callable
        Maps sums of shape (..., k) to statistics of shape (..., d).
    sums : ndarray of shape (n_units, k) or (b, n_units, k)
    counts : ndarray of shape (b, n_units)
        How often each resample holds each unit.
    strata : ndarray of shape (n_units,), optional
    whole : bool, default=True
        If False, only the variances are found.

    Returns
    -------
    ndarray of shape (b, d, d), or (b, d)
    """
    weights = counts[:, None].astype(float)
    deleted = np.where(counts[..., None] > 0, combine(weights @ sums - sums), 0.0)
    total = np.zeros(1)
    for units in [slice(None)] if strata is None else (strata == np.unique(strata)[:, None]):
        w = weights[..., units]
        size = w.sum(axis=2, keepdims=True)
        centred = deleted[:, units] - w @ deleted[:, units] / size
        total = total + (1 - 1 / size) * ((centred.mT * w) @ centred if whole else w @ centred**2)
    return total if whole else total[:, 0]


def invertible(hessians: Array) -> Array:
    """Raise the diagonals a little, in place, so that a resample short of rank gets through."""
    diagonals = np.einsum("...ii->...i", hessians)
    diagonals += 1e-10 + 1e-13 * np.abs(diagonals).max(axis=-1, keepdims=True)
    return hessians


class Sandwich:
    """The HC3 sandwich of a generalised linear model under many weightings of its rows.

    A row may stand for several observations, its `frequencies`, which share its weight.
    """

    def __init__(self, basis: Basis, frequencies: Array | None = None):
        self.frequencies = frequencies
        self.basis = basis
        self.rows = basis.rows(slice(None))
        self.first, self.second, self.position = triangle(basis.rank)
        n = len(self.rows)
        pairs = len(self.first)
        self.pieces = chunks(n, pairs, _PIECE_CELLS * (1 if pairs < 1024 else 16))
        self.stored = self._outer(slice(None)) if n * pairs <= _STORED_CELLS else None
        #: The rows that are worked on at once.
        self.height = min(self.pieces[0].stop, n)

    def __call__(
        self,
        counts: Array,
        gradients: Array,
        curvatures: Array | None = None,
    ) -> tuple[Array, Array]:
        """Return its bread and meat, of shape (b, 1 or n_outputs, rank, rank).

        `counts` and `curvatures` (None for least squares) have shape (b, n_rows), and `gradients`
        (b, n_outputs, n_rows). A single row of `counts` serves all b.
        """
        basis = self.basis
        bent = counts if curvatures is None else counts * curvatures
        hessian = sum(
            bent[:, rows].astype(float, copy=False) @ self._weighted(rows) for rows in self.pieces
        )
        inverse = np.linalg.inv(invertible(np.asarray(hessian)[:, self.position] + basis.penalty))
        # Where rank is lost, the rounding errors of one triangle cancel only with the other's.
        packed = (inverse + inverse.mT)[:, self.first, self.second] / (
            1 + (self.first == self.second)
        )
        meat = np.zeros(1)
        for rows in self.pieces:
            outer = self._weighted(rows)
            leverage = packed @ outer.T
            if curvatures is not None:
                leverage *= curvatures[:, rows]
            weights = basis.weights[rows]
            if self.frequencies is not None:
                leverage /= self.frequencies[rows]
                weights = weights / self.frequencies[rows]
            # Rows that were not drawn can pass 1; their count is 0.
            np.subtract(1, leverage, out=leverage)
            leverage[leverage < 1 - SATURATED] = np.inf
            scores = gradients[..., rows] / leverage[:, None]
            scores *= scores
            scores *= (counts[:, rows] * weights)[:, None]
            meat = meat + (scores.reshape(-1, len(outer)) @ outer)
        matrices = meat[:, self.position].reshape(*gradients.shape[:2], *self.position.shape)
        return inverse[:, None], matrices

    def _weighted(self, rows: slice) -> Array:
        return self._outer(rows) if self.stored is None else self.stored[rows]

    def _outer(self, rows: slice) -> Array:
        return outer_products(self.rows[rows] * np.sqrt(self.basis.weights[rows, None]))
