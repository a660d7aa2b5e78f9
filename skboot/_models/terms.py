"""Reading a replicate's coefficients in the units, order and classes of the full fit."""

from dataclasses import dataclass

import numpy as np

from skboot._linalg.matrices import generic
from skboot._models.alignment import Aligner, Alignment
from skboot._models.fitter import Fit
from skboot._prediction.predictors import StoredFit
from skboot._sklearn.classes import Classes
from skboot._sklearn.coefficients import get_coefficients, regressors_of
from skboot._sklearn.columns import names_after
from skboot._sklearn.penalties import is_penalised
from skboot._support.types import Array, Estimator


@dataclass
class Reading:
    """One fit's terms. Each array has shape (n_outputs, 1 + n_features), intercept first."""

    #: Finite, or NaN where the fit has no such term.
    values: Array
    null_direction: Array
    #: The direction in which the terms diverge, or 0.
    separation: Array
    #: Where the fit's preprocessing built other columns than the full fit's.
    incomparable: Array
    #: The map that was applied to the columns, if they needed one.
    alignment: Alignment | None = None


class Terms:
    """The coefficients, or else the feature importances, of a model.

    Parameters
    ----------
    full : Fit
    outputs : list of str, optional
        Names of the columns of y.

    Attributes
    ----------
    attribute : {"coef_", "feature_importances_", None}
    shape : tuple
        (n_outputs, 1 + n_features), or (0, 1) for a model with neither attribute.
    features, names : list of str
        Names of the features, and of all terms in flat order.
    """

    def __init__(self, full: Fit, outputs: list[str] | None = None):
        final = full.parts.final
        kinds = ("coef_", "feature_importances_")
        self.attribute = next((name for name in kinds if hasattr(final, name)), None)
        self.linear = self.attribute == "coef_"
        self.shape = self._raw(final).shape
        self.penalised = self.linear and is_penalised(final)
        self.has_intercept = self.linear and full.design.fit_intercept
        self.classes = Classes.of(final) if self.linear else None
        self.aligner = Aligner(full, self.shape, self.linear)
        self.constant = full.design.constant if self.penalised else None
        self.features = _feature_names(full, self.shape[1] - 1)
        self.names = self._names(self.classes.row_names() if self.classes else outputs)

    @property
    def reported(self) -> Array:
        """The flat positions of the terms, without the intercepts of a model that has none."""
        positions = np.arange(len(self.names)).reshape(self.shape)
        return positions[:, int(not self.has_intercept) :].ravel()

    def read(self, fit: Fit) -> Reading:
        """Express a fit in the full fit's terms."""
        values = self._raw(fit.parts.final)
        separation = fit.objective.separation if self.linear else None
        reading = Reading(
            values,
            null_direction=self.null_directions(fit) + np.zeros(values.shape),
            separation=np.zeros(values.shape) if separation is None else separation,
            incomparable=np.zeros(self.shape, dtype=bool),
        )
        if self.attribute and not self.aligner.idle:
            self._align_columns(reading, fit)
        if self.constant is not None:
            _clear_rounding(reading.values[:, 1:], self.constant)
            self._mark_lost(reading, fit.design.constant)
        if self.linear and fit.parts.targets:
            factor, offset = self.aligner.target_map(fit)
            reading.incomparable |= np.isnan(factor)
            reading.values = reading.values * factor + offset * np.eye(1, self.shape[1])
        if self.classes and len(seen := fit.parts.final.classes_) < len(self.classes.labels):
            self._align_classes(reading, self.classes, seen)
        return reading

    def null_directions(self, fit: Fit) -> Array:
        """Return a fit's null direction for each of its outputs, in its own columns."""
        if not self.linear or self.penalised or not fit.objective.null_direction.any():
            return np.zeros((1, 1))
        return np.outer(
            generic(len(get_coefficients(fit.parts.final))), fit.objective.null_direction
        )

    def open_direction(self, fit: Fit) -> Array:
        """Return where a fit's own coefficients are not identified, or run off to infinity."""
        separation = fit.objective.separation if self.linear else None
        return self.null_directions(fit) + (0 if separation is None else separation)

    def stored(self, fit: Fit, pairwise: bool) -> StoredFit:
        """Strip a fit down to what its predictions need."""
        direction = self.null_directions(fit)
        return StoredFit(
            fit.model, direction if direction.any() else None, fit.origin if pairwise else None
        )

    def _raw(self, final: Estimator) -> Array:
        if self.attribute is None:
            return np.empty((0, 1))
        if not self.linear:
            return np.append(0.0, final.feature_importances_)[None]
        if not hasattr(final, "coef_"):
            raise ValueError(f"The search chose {type(final).__name__}, which has no coefficients.")
        return get_coefficients(final)

    def _align_columns(self, reading: Reading, fit: Fit) -> None:
        align = reading.alignment = self.aligner(fit, reading.values.shape[1] - 1)
        reading.values = align(reading.values)
        reading.values[:, 1:][:, align.missing] = np.nan
        reading.null_direction, reading.separation = (
            align(a, cancel=True) for a in (reading.null_direction, reading.separation)
        )
        if not self.penalised:
            reading.null_direction += (
                generic(len(reading.null_direction))[:, None] * align.null_direction
            )
        reading.incomparable[:] = np.append(align.incomparable.any(), align.incomparable)

    def _mark_lost(self, reading: Reading, constant: Array) -> None:
        """A penalty makes the slope of a column that has become constant 0, which is no value."""
        assert self.constant is not None
        if (align := reading.alignment) is not None:
            constant = (constant[align.position] & (align.position >= 0)) | align.unseen
        reading.values[:, 1:][:, constant & ~self.constant] = np.nan

    def _align_classes(self, reading: Reading, classes: Classes, seen: Array) -> None:
        stack = np.stack([reading.values, reading.null_direction, reading.separation])
        placed, lost = classes.place(seen, stack, self.shape[0])
        reading.values, reading.null_direction, reading.separation = placed
        reading.values[lost] = np.nan
        if classes.softmax:
            # The rows sum to zero, so those without a penalty depend on the lost class.
            free = slice(int(self.has_intercept)) if self.penalised else slice(None)
            reading.null_direction[:, free] += generic(self.shape[1])[free] * np.e

    def _names(self, outputs: list[str] | None) -> list[str]:
        terms = ["intercept", *self.features]
        n_outputs = self.shape[0]
        if n_outputs == 1:
            return terms
        if outputs is None or len(outputs) != n_outputs:
            outputs = [f"y{k}" for k in range(n_outputs)]
        return [f"{output}:{term}" for output in outputs for term in terms]


def _clear_rounding(slopes: Array, constant: Array) -> None:
    """Do for a model with any objective what ``fold_constants`` does exactly for a known one."""
    if constant.any():
        sizes = np.nan_to_num(np.abs(slopes))
        slopes[constant & (sizes < 1e-9 * sizes.max(axis=1, keepdims=True))] = 0


def _feature_names(full: Fit, width: int) -> list[str]:
    final = full.parts.final
    regressors = regressors_of(final)
    n_columns = width if regressors is None else final.n_features_in_
    names = getattr(final, "feature_names_in_", None)
    names = names_after(full.parts.front, None) if names is None else names
    if names is None or len(names) != n_columns:
        names = [f"x{j}" for j in range(n_columns)]
    return [str(names[j]) for j in (range(width) if regressors is None else regressors)]
