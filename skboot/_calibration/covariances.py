"""The calibration of a few components, from each replicate's stored covariance of them."""

from dataclasses import dataclass

import numpy as np

from skboot._inference.calibration import Calibration
from skboot._linalg.matrices import distances
from skboot._storage.state import stored_as
from skboot._support.types import Array


@stored_as("covariance calibrator")
@dataclass(frozen=True, eq=False)
class CovarianceCalibrator:
    """One formula's covariance on the data, and on each resample."""

    on_data: Array
    resampled: Array

    @property
    def size(self) -> int:
        """The number of components."""
        return len(self.on_data)

    def calibrate(self, weights: Array, influence: Array | None) -> Calibration:
        """Return the standard errors of the rows of `weights`."""

        def errors(covariances: Array) -> Array:
            used = weights != 0
            # A component without a value voids only the combinations that use it.
            void = np.isnan(covariances.diagonal(0, -2, -1)) @ used.T
            variances = np.vecdot(weights @ np.nan_to_num(covariances), weights)
            return np.where(void, np.nan, np.sqrt(np.maximum(variances, 0)))

        with np.errstate(all="ignore"):
            return Calibration(None, errors(self.on_data), errors(self.resampled))

    def df(self, weights: Array) -> Array:
        """Return infinity, since covariances do not tell the degrees of freedom."""
        return np.full(len(weights), np.inf)

    def joint_test(self, weights: Array, gap: Array, deviations: Array) -> tuple[float, Array]:
        """Return the studentized Wald statistic of a `gap` from the null, and each replicate's."""
        on_data, resampled = (
            weights @ np.nan_to_num(c) @ weights.T for c in (self.on_data, self.resampled)
        )
        return distances(gap[None], on_data[None])[0], distances(deviations, resampled)
