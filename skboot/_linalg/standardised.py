"""A dense design in standard units, in which each penalty still acts on one coordinate."""

import numpy as np

from skboot._linalg.centred import Centred
from skboot._linalg.gram import weighted_sums
from skboot._linalg.imputation import Imputation
from skboot._linalg.penalty import Penalty, Strength
from skboot._support.types import Array


class Standardised:
    """The columns that all replicates share, and the map from them to each replicate's own.

    A replicate's imputed column is the full fit's, plus a multiple of the indicator of its gaps.

    Attributes
    ----------
    rows : ndarray of shape (n_rows, width)
        Ones, the standardised columns, and those indicators.
    to_coef : ndarray of shape (1 + n_features, 1 + n_features)
        Maps coefficients of the first two to intercept and slopes.
    """

    def __init__(self, X: Array, penalty: Penalty, imputation: Imputation | None):
        self.penalty = penalty
        self.imputation = imputation
        shares = penalty.weights / penalty.weights.sum()
        centred = Centred.of(X, shares, penalty.fit_intercept)
        self.scale = np.where(penalty.varies, np.sqrt(centred.squares()), 1)
        columns = centred.stored * (penalty.varies / self.scale)
        self.gappy = np.arange(0) if imputation is None else imputation.gappy
        gaps = np.zeros(X.shape, dtype=bool) if imputation is None else imputation.imputed
        gaps = gaps[:, self.gappy]
        self.rows = np.column_stack([np.ones(len(X)), columns, gaps])
        self.to_coef = np.diag(np.append(1, 1 / self.scale))
        self.to_coef[0, 1:] = -centred.mean / self.scale
        self._fills = columns[gaps.argmax(axis=0), self.gappy]
        self._shares = shares[:, None]

    def of_replicates(self, counts: Array, fraction: float) -> tuple[Array, Strength, Array]:
        """Return the maps, of shape (b, width, 1 + n_features), and the strengths of the penalty.

        The third array marks the replicates in which an imputed column has become constant.
        """
        size = len(self.to_coef)
        maps = np.tile(np.eye(self.rows.shape[1], size), (len(counts), 1, 1))
        if self.imputation is None:
            return maps, self.penalty(counts, fraction), np.zeros(len(counts), dtype=bool)
        shifts = np.nan_to_num(self.imputation.shifts(counts, self.gappy)) / self.scale[self.gappy]
        maps[:, size:, 1 + self.gappy] = shifts[:, None] * np.eye(len(self.gappy))

        moments = np.hstack([self.rows, self.rows[:, 1:size] ** 2]) * self._shares
        sums = weighted_sums(counts, moments)
        means, missing, squares = np.split(sums / sums[:, :1], [size, maps.shape[1]], axis=1)
        means[:, 1 + self.gappy] += missing * shifts
        squares[:, self.gappy] += missing * shifts * (2 * self._fills + shifts)
        variances = squares - means[:, 1:] ** 2 * self.penalty.fit_intercept
        strength = self.penalty.from_moments(counts, sums[:, :1] / fraction, variances)
        return maps, strength, (variances[:, self.gappy] < 1e-7).any(axis=1)
