"""The strength of a penalty on each column, under many weightings of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skboot._typing import Array
from skboot.linalg.basis import Basis, chunks, constant_columns


@dataclass(frozen=True, eq=False)
class Strength:
    """A batch's penalties, relative to the full fit's. Each array has shape (b, n_features)."""

    l2: Array
    l1: Array
    #: The columns that vary in the data, but not in the replicate.
    lost: Array

    def matrices(self, basis: Basis) -> Array:
        """Return each replicate's ridge penalty in the basis' coordinates."""
        if (self.l2 == 1).all():
            return np.broadcast_to(basis.penalty, (len(self.l2), *basis.penalty.shape))
        slopes = basis.to_coef[1:]
        return basis.ridge * (slopes.T * self.l2[:, None]) @ slopes


class Penalty:
    """Follows a penalty from the data to their resamples.

    A scaler that is refitted leaves a linear model the same but for the penalty. So in the full
    fit's units, it multiplies each column's L2 penalty by that column's variance.

    Parameters
    ----------
    X : ndarray or CSR matrix
    weights : ndarray of shape (n_rows,)
    fit_intercept : bool
    per_weight : bool
        Whether the penalty is proportional to the total weight.
    standardised : ndarray of shape (n_features,)
        Which columns are standardised afresh in each replicate.
    """

    def __init__(
        self, X: Any, weights: Array, fit_intercept: bool, per_weight: bool, standardised: Array
    ):
        self.X, self.weights, self.fit_intercept = X, weights, fit_intercept
        self.per_weight, self.standardised = per_weight, standardised
        self.varies = ~constant_columns(X, fit_intercept)
        self.mean = 0.0 if sparse.issparse(X) else weights @ X / weights.sum() * fit_intercept
        self.variance = np.where(self.varies, self._variance(np.ones((1, len(weights))))[0][0], 1)

    def unchanged(self, size: int) -> Strength:
        """Return the strength for replicates that keep every row."""
        ones = np.ones((size, len(self.varies)))
        return Strength(ones, ones, ones == 0)

    def __call__(self, counts: Array, fraction: float = 1.0) -> Strength:
        """Return the strength for each row of `counts`, of shape (b, n_rows)."""
        variance, total = self._variance(counts)
        ratio = variance / self.variance
        lost = (ratio < 1e-7) & self.varies
        for i in np.flatnonzero(lost.any(axis=1)):  # so small a variance may be rounding, or real
            columns = np.flatnonzero(lost[i])
            lost[i, columns] = constant_columns(
                self.X[:, columns][counts[i] > 0], self.fit_intercept
            )
        ratio = np.where(self.standardised & self.varies & ~lost, np.maximum(ratio, 1e-30), 1.0)
        share = total / fraction / self.weights.sum() if self.per_weight else 1.0
        return Strength(share * ratio, share * np.sqrt(ratio), lost)

    def _variance(self, counts: Array) -> tuple[Array, Array]:
        first, second = np.zeros((2, len(counts), len(self.varies)))
        total = np.zeros((len(counts), 1))
        is_sparse = sparse.issparse(self.X)
        for rows in chunks(len(self.weights), len(counts), 2**22 if is_sparse else 2**17):
            w, x = counts[:, rows] * self.weights[rows], self.X[rows]
            x = x if is_sparse else x - self.mean
            first += w @ x
            second += w @ (x * x)
            total += w.sum(axis=1, keepdims=True)
        return second / total - (first / total) ** 2 * self.fit_intercept, total
