"""Intervals for new observations."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from skboot._data.tables import numeric_columns, row_chunks, take
from skboot._inference.inference import check_alpha
from skboot._prediction.bands import Bands
from skboot._prediction.noise import Noise
from skboot._prediction.predictors import StoredFit
from skboot._sklearn.structure import Steps
from skboot._storage.state import stored_as
from skboot._support.types import Array, Table

#: Rows of the training data from which the errors are learned.
MOST_ROWS = 5000
_MOST_FEATURES = 100
_MOST_FITS = 50
#: A confidence band is taken to lie within this many times the normal one.
_HOW_FAR = 15


@stored_as("new observations")
@dataclass(frozen=True, eq=False)
class NewObservations:
    """Out-of-sample errors, widened where the fit is less sure than on the training data."""

    full: StoredFit
    #: The fits whose spread says how sure a prediction is.
    bands: Bands
    noise: list[Noise]
    #: For each output, a high standard error on the training data, relative to the noise's scale.
    usual_error: Array
    #: The confidence band for the mean, which the limits are to hold. Format 1 has none.
    of_mean: Bands | None = None

    @classmethod
    def fit(
        cls, full: StoredFit, bands: Bands, X: Table, errors: Array, shrink: float
    ) -> "NewObservations | None":
        """Learn from the errors of fits that did not see these rows.

        A training row's standard error is `shrink` times that of a new row like it.
        """
        known = np.isfinite(errors).all(axis=1)
        if known.mean() < 0.5:
            return None
        features = _features(full, X, bands.full(X)[0])
        noise = [Noise.fit(features[known], column) for column in errors[known].T]
        few = np.arange(0, len(errors), -(-len(errors) // 200))
        se = bands.standard_error(take(X, few), _MOST_FITS).reshape(len(few), -1)
        relative = np.nan_to_num(se) / np.column_stack([n.scale(features[few]) for n in noise])
        return cls(full, bands, noise, np.sort(relative, axis=0)[len(few) * 9 // 10] / shrink)

    def limits(self, X: Table, alpha: float) -> Array:
        """Return limits of shape (n_rows, *shape, 2)."""
        check_alpha(alpha)
        margins = np.array([noise.margins(alpha) for noise in self.noise])
        parts = [self._limits(part, margins, alpha) for part in row_chunks(X, _MOST_FEATURES)]
        return np.clip(np.concatenate(parts), *self.bands.bounds).reshape(-1, *self.bands.shape, 2)

    def _limits(self, X: Table, margins: Array, alpha: float) -> Array:
        estimate = self.bands.full(X)[0]
        varies = any(noise.factors for noise in self.noise)
        features = _features(self.full, X, estimate) if varies else estimate
        scale = np.column_stack([noise.scale(features) for noise in self.noise])
        se = self.bands.standard_error(X, _MOST_FITS).reshape(scale.shape)
        se = np.where(np.isnan(se), np.inf, se)
        excess = np.maximum(se**2 - (self.usual_error * scale) ** 2, 0)
        squares = (scale * np.diff(margins)[:, 0] / 2) ** 2
        if len(unsure := np.flatnonzero(excess.any(axis=1))):
            df = self.bands.degrees_of_freedom(take(X, unsure)).reshape(len(unsure), -1)
            squares[unsure] += stdtrit(df, alpha / 2) ** 2 * excess[unsure]
        middle = estimate + scale * margins.mean(axis=1)
        limits = middle[..., None] + np.sqrt(squares)[..., None] * [-1, 1]

        # Where the fit's own error is most of the whole, its calibrated band can be the wider one.
        room = np.minimum(estimate - limits[..., 0], limits[..., 1] - estimate)
        near = self._near_the_band(X, se, room, alpha)
        if self.of_mean and len(near) and self.of_mean.is_steady(alpha):
            band = self.of_mean.conf_int(take(X, near), alpha, "auto", False)
            # It is infinite where the replicates lack a level, which these errors do not.
            band = np.where(np.isinf(band), np.nan, band).reshape(len(near), -1, 2)
            limits[near, :, 0] = np.fmin(limits[near, :, 0], band[..., 0])
            limits[near, :, 1] = np.fmax(limits[near, :, 1], band[..., 1])
        return limits

    def _near_the_band(self, X: Table, se: Array, room: Array, alpha: float) -> Array:
        """Find the rows whose confidence band, which is costly, may reach as far as `room`."""
        near = np.flatnonzero((_HOW_FAR * -ndtri(alpha / 2) * se > room).any(axis=1))
        if not len(near):
            return near
        # A bootstrap-t band has heavier tails than Student's, hence the margins.
        df = self.bands.degrees_of_freedom(take(X, near)).reshape(len(near), -1)
        reach = 1.75 * -stdtrit(df / 6, alpha / 2) * se[near]
        return near[~(reach <= room[near]).all(axis=1)]


def _features(full: StoredFit, X: Table, predictions: Array) -> Array:
    """Gather what the noise may depend on: the predictions, the input, and the final design."""
    if full.columns is not None:  # a kernel's columns are no features
        return predictions
    parts = Steps.of(full.model)
    tables = [X, parts.transform(X)] if parts.front else [X]
    narrow = [table for table in tables if np.prod(table.shape[1:]) <= _MOST_FEATURES]
    return np.hstack([predictions, *map(numeric_columns, narrow)])
