"""Predictions of many fits at once, of shape (n_fits, n_rows, n_outputs)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.utils.validation import check_array

from skboot._data.tables import as_design, copy, in_double_precision, take
from skboot._inference.values import Values, cancel
from skboot._linalg.matrices import chunks, dense, with_ones
from skboot._sklearn.imputers import imputed_cells
from skboot._sklearn.structure import Steps
from skboot._storage.state import stored_as
from skboot._support.compat import num_samples
from skboot._support.types import Array, Estimator, Matrix, Positions, Table


@stored_as("linear fits")
@dataclass(frozen=True, eq=False)
class LinearFits:
    """Linear models, as one matrix with a fit's flat coefficients in each row."""

    coefficients: Values
    n_outputs: int
    #: "identity", "log" or "logit" (softmax, for several outputs).
    link: str
    #: The full fit, whose preprocessing they share.
    model: Estimator
    #: Of shape (n_fits, n_features): how far each fit's imputed values lie from the full fit's.
    shifts: Array | None = None

    @property
    def refitted(self) -> bool:
        """Whether the fits differ in their steps too."""
        return self.shifts is not None

    def __len__(self) -> int:
        return len(self.coefficients.raw)

    def take(self, fits: slice) -> "LinearFits":
        """Return some of the fits."""
        direction = self.coefficients.null_direction
        values = Values(self.coefficients.raw[fits], None if direction is None else direction[fits])
        return replace(
            self, coefficients=values, shifts=None if self.shifts is None else self.shifts[fits]
        )

    def __call__(self, X: Table) -> Array:
        """Predict with each model."""
        return self.at(
            self.design(X), None if self.shifts is None else imputed_cells(self.model, X)
        )

    def at(self, design: Matrix, imputed: Array | None = None) -> Array:
        """Do so given the design and, if the fits have `shifts`, its `imputed` cells."""
        null_direction = self.coefficients.null_direction
        eta = self._unflatten(self.rows() @ design.T)
        if imputed is not None:
            eta += self._unflatten((self.rows()[:, 1:] * self.shifts) @ imputed.T)
        if null_direction is not None:
            moved = self._unflatten(cancel(null_direction.reshape(-1, design.shape[1]), design.T))
            if self.link == "logit" and self.n_outputs > 1:  # a common shift changes no probability
                moved = np.abs(moved - moved[..., :1]) > 1e-6 * np.abs(moved)
            eta[moved != 0] = np.nan
        return self._mean(eta)

    def own_rows(self, X: Table, fit: Array) -> Array:
        """Predict each row with the fit that `fit` names for it; of shape (n_rows, n_outputs)."""
        design = self.design(X)
        if self.shifts is not None:
            design = dense(design)
            design[:, 1:] += self.shifts[fit] * imputed_cells(self.model, X)
        coefficients = self.rows().reshape(len(self), self.n_outputs, -1)
        eta = np.empty((len(fit), self.n_outputs))
        for rows in chunks(*design.shape):
            for k in range(self.n_outputs):
                eta[rows, k] = (design[rows] * coefficients[fit[rows], k]).sum(axis=1)
        return self._mean(eta)

    def design(self, X: Table) -> Matrix:
        """Return the columns that the coefficients multiply."""
        return with_ones(as_design(Steps.of(self.model).transform(in_double_precision(X))))

    def rows(self) -> Array:
        """Return the coefficients, with one row for each output of each fit."""
        rows = self.coefficients.raw.reshape(len(self) * self.n_outputs, -1)
        # A penalty makes the slope of a lost column 0. A NaN intercept marks a lost fit or class.
        return np.hstack([rows[:, :1], np.nan_to_num(rows[:, 1:])])

    def _unflatten(self, products: Array) -> Array:
        return products.reshape(len(self), self.n_outputs, -1).swapaxes(1, 2)

    def _mean(self, eta: Array) -> Array:
        if self.link == "identity":
            return eta
        if self.link == "log":
            with np.errstate(over="ignore"):
                return np.exp(eta)
        if self.n_outputs == 1:
            with np.errstate(over="ignore", divide="ignore"):
                odds = np.exp(eta)
                return np.concatenate([1 / (1 + odds), 1 / (1 + 1 / odds)], axis=-1)
        lost = np.isnan(eta)
        return np.where(lost, np.nan, softmax(np.where(lost, -1e300, eta), axis=-1))


@stored_as("stored fit")
@dataclass(frozen=True, eq=False)
class StoredFit:
    """A fitted model, with what else its predictions need."""

    model: Estimator
    #: Directions in which the final estimator's coefficients are not identified.
    null_direction: Array | None = None
    #: For a precomputed kernel, the columns that the model expects.
    columns: Array | None = None

    def inputs(self, X: Table) -> Table:
        """Return X as the model expects it."""
        return kernel_columns(X, self.columns)

    def unidentified(self, X: Table) -> Array:
        """Find the rows whose prediction the training data left open."""
        if self.null_direction is None:
            return np.zeros(num_samples(X), dtype=bool)
        design = as_design(Steps.of(self.model).transform(self.inputs(X)))
        return cancel(self.null_direction, with_ones(design).T).any(axis=0)


@stored_as("model fits")
@dataclass(frozen=True, eq=False)
class ModelFits:
    """Any models, as fitted clones. A replicate that failed is None."""

    fits: list[StoredFit | None]
    method: str
    n_outputs: int
    classes: Array | None

    refitted: ClassVar = True

    def __len__(self) -> int:
        return len(self.fits)

    def take(self, fits: slice) -> "ModelFits":
        """Return some of the fits."""
        return replace(self, fits=self.fits[fits])

    def __call__(self, X: Table) -> Array:
        """Predict with each model."""
        predictions = np.full((len(self), num_samples(X), self.n_outputs), np.nan)
        for out, fit in zip(predictions, self.fits, strict=True):
            self._predict(fit, X, out)
        return predictions

    def own_rows(self, X: Table, fit: Array) -> Array:
        """Predict each row with the fit that `fit` names for it; of shape (n_rows, n_outputs)."""
        predictions = np.full((len(fit), self.n_outputs), np.nan)
        for index in np.unique(fit):
            rows = np.flatnonzero(fit == index)
            predictions[rows] = replace(self, fits=[self.fits[index]])(take(X, rows))[0]
        return predictions

    def _predict(self, fit: StoredFit | None, X: Table, out: Array) -> None:
        if fit is None:
            return
        columns: Positions = slice(None)
        if self.classes is not None and len(fit.model.classes_) < len(self.classes):
            if self.method != "predict_proba":
                return
            columns = np.isin(self.classes, fit.model.classes_)
        out[:, columns] = np.reshape(
            getattr(fit.model, self.method)(fit.inputs(copy(X))), (len(out), -1)
        )
        out[fit.unidentified(X)] = np.nan


def kernel_columns(X: Table, columns: Array | None) -> Table:
    """Keep the columns of a precomputed kernel that stand for a model's training rows."""
    return X if columns is None else check_array(X, accept_sparse="csr")[:, columns]
