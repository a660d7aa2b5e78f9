"""Least squares with fixed effects absorbed."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from skboot._data.features import Feature
from skboot._data.labels import labels_of
from skboot._data.tables import column_names, is_frame, take
from skboot._linalg.effects import Effects
from skboot._linalg.least_squares import LeastSquares
from skboot._linalg.within import solve_within
from skboot._storage.state import Stored
from skboot._support.codes import first_rows, number_labels
from skboot._support.compat import check_sample_weight, safe_indexing
from skboot._support.public import public
from skboot._support.text import listing
from skboot._support.types import Array, Table
from skboot._support.warnings import warn
from skboot.exceptions import BootstrapWarning

#: ``{}`` stands for the regressors' names.
ABSORBED = (
    "{} cannot be identified: the fixed effects absorb it, alone or with other columns. Drop a "
    "column that is constant within the levels of an effect, or one dummy of each full set."
)


@public("skboot")
class FixedEffectsRegression(Stored, RegressorMixin, BaseEstimator):
    """Least squares with an effect for each level of some columns, which is absorbed.

    The slopes are those of the same model with dummies, in time that grows with the rows alone.

    Parameters
    ----------
    absorb : str, int or list of them, optional
        The columns of X, by name or position, whose levels get effects. They may hold labels of
        any type. All other columns are regressors. Without any, there is only an intercept.

    Attributes
    ----------
    coef_ : ndarray of shape (n_regressors,)
        The slopes of the other columns; NaN where the effects absorb one.
    slopes_ : ndarray of shape (n_regressors,)
        The same with a number in every place: the solution that `predict` uses.
    regressors_ : ndarray of shape (n_regressors,)
        The positions of those columns in X.
    effects_ : dict of dict
        The effect of each level of each absorbed column. A set's mean over the rows is 0, which
        `predict` also takes for a level that it has not seen.
    constant_ : float
        What a prediction holds beside the slopes and the effects.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from skboot import FixedEffectsRegression
    >>> X = [["a", 1.0], ["a", 2.0], ["b", 1.0], ["b", 3.0]]
    >>> model = FixedEffectsRegression(absorb=0).fit(X, [2.0, 4.0, 12.0, 16.0])
    >>> model.coef_.round(6), model.predict([["b", 2.0]]).round(6)
    (array([2.]), array([14.]))
    """

    #: As in scikit-learn's linear models, this says that the slopes are not shrunk.
    penalty = None

    def __init__(self, absorb: str | int | Sequence[str | int] | None = None):
        self.absorb = absorb

    @property
    def coef_(self) -> Array:
        """The slopes; NaN where the data do not identify one."""
        check_is_fitted(self)
        return np.where(self._identified, self.slopes_, np.nan)

    def fit(self, X: Table, y: Table, sample_weight: Table = None) -> Self:
        """Fit the slopes and the effects.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        self._solve(X, y, sample_weight)
        if not self._identified.all():
            names = getattr(
                self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]
            )
            lost = listing(names[j] for j in self.regressors_[~self._identified])
            warn(BootstrapWarning(ABSORBED.format(lost)))
        return self

    def predict(self, X: Table) -> Array:
        """Predict from the slopes and the effects.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        X = self._table(X, reset=False)
        predictions = self._numbers(X) @ self.slopes_ + self.constant_
        for column, effects in zip(self._absorbed(X), self.effects_.values(), strict=True):
            codes, levels = _levels(column)
            if {isinstance(own, str) for own in levels}.isdisjoint(
                isinstance(own, str) for own in effects
            ):
                raise ValueError(
                    f"The levels of {column.name!r} are text in only one of fit and predict, so "
                    "none of them has an effect. Give them one type."
                )
            predictions += np.array([effects.get(level, 0.0) for level in levels])[codes]
        return predictions

    def _solve(self, X: Table, y: Table, sample_weight: Table) -> LeastSquares:
        """Set the fitted attributes, and return the fit to the demeaned columns."""
        validate_data(self, X, y, skip_check_array=True)
        X = self._table(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=float, input_name="y"), warn=True)
        check_consistent_length(X, y)
        weights = check_sample_weight(sample_weight, y, dtype=float, ensure_non_negative=True)
        if not weights.all():  # a level with no weight is one that was not seen
            rows = np.flatnonzero(weights)
            if not len(rows):
                raise ValueError("Every sample weight is zero, which leaves no rows.")
            X, y, weights = take(X, rows), y[rows], weights[rows]
        absorbed = self._absorbed(X)
        self.regressors_ = np.setdiff1d(np.arange(X.shape[1]), [own.position for own in absorbed])
        if not len(self.regressors_):
            raise ValueError("absorb names every column of X, which leaves no regressor.")
        sets = {column.name: _levels(column) for column in absorbed}
        codes = [own for own, _ in sets.values()]
        effects = Effects(codes or [np.zeros(len(y), dtype=np.intp)], weights)
        numbers = self._numbers(X)
        fit = solve_within(numbers, y[:, None], effects)

        self.slopes_ = fit.coef[0, 1:]
        self._identified = fit.basis.null_direction[1:] == 0
        left = y - numbers @ self.slopes_
        self.constant_ = float(np.average(left, weights=weights))
        found = effects.by_set(effects.fit(left[:, None] - self.constant_)[:, 0])
        self.effects_ = {}
        for (name, (own, levels)), values in zip(sets.items(), found, strict=False):
            centred = values - np.average(values[own], weights=weights)
            self.effects_[name] = dict(zip(levels, centred.tolist(), strict=True))
        return fit

    def _table(self, X: Table, reset: bool) -> Table:
        if not is_frame(X):
            listed = isinstance(X, list | tuple)  # or the numbers beside labels would become text
            X = check_array(X, dtype=object if listed else None, ensure_all_finite=False)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _absorbed(self, X: Table) -> list[Feature]:
        if self.absorb is None or (np.ndim(self.absorb) and not len(self.absorb)):  # type: ignore[arg-type]
            return []
        return list({own.position: own for own in Feature.each(X, self.absorb)}.values())

    def _numbers(self, X: Table) -> Array:
        columns = safe_indexing(X, self.regressors_.tolist(), axis=1)
        try:
            return check_array(columns, dtype=float, estimator=self, input_name="X", order="C")
        except ValueError as error:
            names = listing(column_names(columns) or map(str, self.regressors_))
            error.add_note(
                f"The regressors, {names}, must be numbers. Encode or absorb any labels."
            )
            raise


def _levels(column: Feature) -> tuple[Array, list[object]]:
    """Return each row's level as a number, and the levels."""
    labels = labels_of(column.column, f"The absorbed column {column.name!r}", column.X.shape[0])
    if labels.dtype.kind in "mM":  # so that a date is one level in any unit
        labels = labels.astype(f"{labels.dtype.kind}8[us]")
    codes = number_labels(labels)
    return codes, labels[first_rows(codes)].tolist()
