"""Errors and bands of a linear function, from its coefficients' covariance alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skboot._data.tables import row_chunks
from skboot._inference.evidence import Centring
from skboot._inference.joint import Family, externally_studentized
from skboot._prediction.predictors import LinearFits, ModelFits
from skboot._support.compat import num_samples
from skboot._support.types import Array, Matrix, Table


@dataclass(frozen=True, eq=False)
class LinearBand:
    """Spares predicting with every replicate at every row."""

    full: LinearFits
    #: Each replicate's coefficients less the full fit's, of shape (n_outputs, b, 1 + n_features).
    deviations: Array

    @classmethod
    def of(
        cls,
        full: LinearFits | ModelFits,
        fits: LinearFits | ModelFits,
        centring: Centring,
        any_link: bool = False,
    ) -> "LinearBand | None":
        """Return the shortcut, if the function is linear and no replicate lacks a term.

        With `any_link`, it is that of the linear predictor.
        """
        if not isinstance(full, LinearFits) or not isinstance(fits, LinearFits):
            return None
        point = full.coefficients.raw
        values = fits.coefficients
        if (
            (fits.link != "identity" and not any_link)
            or fits.refitted
            or values.null_direction is not None
            or not np.isfinite(values.raw).all()
        ):
            return None
        deviations = centring(point, values.raw) - point
        return cls(full, deviations.reshape(len(fits), fits.n_outputs, -1).swapaxes(0, 1))

    def estimate_and_error(self, X: Table) -> tuple[Array, Array]:
        """Return predictions and their standard errors, both of shape (n_rows, n_outputs)."""
        coefficients = self.full.coefficients.raw.reshape(self.full.n_outputs, -1)
        parts = [
            (design @ coefficients.T, self._error(design))
            for design in self._designs(X, 4 * coefficients.size)
        ]
        estimates, errors = zip(*parts, strict=True)
        return np.concatenate(estimates), np.concatenate(errors)

    def family(self, X: Table) -> Family:
        """Describe the rows for a band that is to cover them together."""
        count = self.deviations.shape[1]
        largest = np.zeros(count)
        for design in self._designs(X, count):
            for moves, error in zip(self.deviations, self._error(design).T, strict=True):
                pivots = (design * (1 / np.where(error > 0, error, np.inf))[:, None]) @ moves.T
                largest = np.maximum(largest, np.abs(pivots, out=pivots).max(axis=0))
        size = num_samples(X) * self.full.n_outputs
        return Family(externally_studentized(largest, count), size)

    @cached_property
    def _factors(self) -> Array:
        """A triangular factor of each output's covariance."""
        centred = self.deviations - self.deviations.mean(axis=1, keepdims=True)
        return np.linalg.qr(centred, mode="r") / np.sqrt(centred.shape[1] - 1)

    def _error(self, design: Matrix) -> Array:
        return np.column_stack([np.linalg.norm(design @ r.T, axis=1) for r in self._factors])

    def _designs(self, X: Table, cells_a_row: int) -> Iterator[Matrix]:
        return map(self.full.design, row_chunks(X, cells_a_row))
