"""The strength of a penalty on each column, under many weightings of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skboot._typing import Array
from skboot.linalg.basis import Basis, chunks, constant_columns
from skboot.linalg.gram import weighted_sums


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
        self.weights, self.fit_intercept, self.per_weight = weights, fit_intercept, per_weight
        self.varies = ~constant_columns(X, fit_intercept)
        # Only a column with ties can become constant.
        self.watched = np.flatnonzero(self.varies & (standardised | _has_ties(X)))
        self.X = X if len(self.watched) == X.shape[1] else X[:, self.watched]
        self.standardised = standardised[self.watched]
        self.mean = 0.0 if sparse.issparse(X) else weights @ self.X / weights.sum() * fit_intercept
        self.variance = self._variance(np.ones((1, len(weights))), weights.sum())

    def unchanged(self, size: int) -> Strength:
        """Return the strength for replicates that keep every row."""
        ones = np.ones((size, len(self.varies)))
        return Strength(ones, ones, ones == 0)

    def __call__(self, counts: Array, fraction: float = 1.0) -> Strength:
        """Return the strength for each row of `counts`, of shape (b, n_rows)."""
        ratio = np.ones((len(counts), len(self.varies)))
        lost = ratio == 0
        if not self.per_weight and not len(self.watched):
            return Strength(ratio, ratio, lost)
        total = weighted_sums(counts, self.weights[:, None])
        if len(self.watched):
            own = self._variance(counts, total) / self.variance
            gone = own < 1e-7
            for i in np.flatnonzero(gone.any(axis=1)):  # so little may be rounding, or real
                columns = np.flatnonzero(gone[i])
                gone[i, columns] = constant_columns(
                    self.X[:, columns][counts[i] > 0], self.fit_intercept
                )
            ratio[:, self.watched] = np.where(self.standardised & ~gone, np.maximum(own, 1e-30), 1)
            lost[:, self.watched] = gone
        share = total / fraction / self.weights.sum() if self.per_weight else 1.0
        return Strength(share * ratio, share * np.sqrt(ratio), lost)

    def _variance(self, counts: Array, total: Array | float) -> Array:
        first, second = np.zeros((2, len(counts), len(self.watched)))
        is_sparse = sparse.issparse(self.X)
        for rows in chunks(
            len(self.weights), max(len(counts), len(self.watched)), 2**22 if is_sparse else 2**17
        ):
            w, x = counts[:, rows] * self.weights[rows], self.X[rows]
            x = x if is_sparse else x - self.mean
            first += w @ x
            second += w @ (x * x)
        return second / total - (first / total) ** 2 * self.fit_intercept


def _has_ties(X: Any) -> Array | bool:
    if sparse.issparse(X) or len(X) < 30:
        return True
    few = np.sort(
        X[np.random.default_rng(0).choice(len(X), min(len(X), 200), replace=False)], axis=0
    )
    return (few[1:] == few[:-1]).any(axis=0)
