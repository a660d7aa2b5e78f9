"""The strength of a penalty on each column, under many weightings of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skboot._linalg.centred import Centred
from skboot._linalg.gram import weighted_sums
from skboot._linalg.matrices import chunks, constant_columns
from skboot._support.types import Array


@dataclass(frozen=True, eq=False)
class Strength:
    """A batch's penalties, relative to the full fit's. Each array has shape (b, n_features)."""

    l2: Array
    l1: Array
    #: The columns that vary in the data, but not in the replicate.
    lost: Array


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
        self.weights = weights
        self.fit_intercept = fit_intercept
        self.per_weight = per_weight
        self.varies = ~constant_columns(X, fit_intercept)
        # Only a column with ties can become constant.
        self.watched = np.flatnonzero(self.varies & (standardised | _has_ties(X)))
        self.X = X
        self.standardised = standardised & self.varies
        self.columns = X if len(self.watched) == X.shape[1] else X[:, self.watched]
        share = weights / weights.sum() * fit_intercept
        self.mean = 0.0 if sparse.issparse(X) else share @ self.columns
        if sparse.issparse(X):
            self.columns = Centred.of(self.columns, weights, fit_intercept).stored
        self.variance = self._variance(np.ones((1, len(weights))), weights.sum())

    def unchanged(self, size: int) -> Strength:
        """Return the strength for replicates that keep every row."""
        ones = np.ones((size, len(self.varies)))
        return Strength(ones, ones, ones == 0)

    def __call__(self, counts: Array, fraction: float = 1.0) -> Strength:
        """Return the strength for each row of `counts`, of shape (b, n_rows)."""
        if not self.per_weight and not len(self.watched):
            return self.unchanged(len(counts))
        total = weighted_sums(counts, self.weights[:, None])
        variances = np.ones((len(counts), len(self.varies)))
        if len(self.watched):
            variances[:, self.watched] = self._variance(counts, total) / self.variance
        return self.from_moments(counts, total / fraction / self.weights.sum(), variances)

    def from_moments(self, counts: Array, share: Array, variances: Array) -> Strength:
        """Return the strength, given total weights and variances relative to the data's."""
        lost = (variances < 1e-7) & self.varies
        for i in np.flatnonzero(lost.any(axis=1)):  # so little may be rounding, or real
            columns = np.flatnonzero(lost[i])
            lost[i, columns] = constant_columns(
                self.X[:, columns][counts[i] > 0], self.fit_intercept
            )
        ratio = np.where(self.standardised & ~lost, np.maximum(variances, 1e-30), 1.0)
        factor = share if self.per_weight else 1.0
        return Strength(factor * ratio, factor * np.sqrt(ratio), lost)

    def _variance(self, counts: Array, total: Array | float) -> Array:
        first, second = np.zeros((2, len(counts), len(self.watched)))
        is_sparse = sparse.issparse(self.columns)
        width, cells = (len(counts), 2**22) if is_sparse else (max(first.shape), 2**17)
        for rows in chunks(len(self.weights), width, cells):
            w = counts[:, rows] * self.weights[rows]
            x = self.columns[rows]
            x = x if is_sparse else x - self.mean
            first += w @ x
            second += w @ x**2
        return second / total - (first / total) ** 2 * self.fit_intercept


def _has_ties(X: Any) -> Array | bool:
    if sparse.issparse(X) or len(X) < 30:
        return True
    few = np.sort(
        X[np.random.default_rng(0).choice(len(X), min(len(X), 200), replace=False)], axis=0
    )
    return (few[1:] == few[:-1]).any(axis=0)
