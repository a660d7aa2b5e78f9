"""A fitted curve with its bands."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from skboot._data.features import Feature
from skboot._data.tables import as_table, column_names, numeric_columns, take
from skboot._support.compat import safe_indexing
from skboot._support.types import Array, Estimator, Table
from skboot.plotting._canvas import edges, escaped, literal, subplots


class PredictionBandDisplay:
    """A fitted curve, its confidence band, and the band for new observations.

    Parameters
    ----------
    x, prediction : ndarray of shape (n_points,)
        With `x` in rising order.
    confidence : ndarray of shape (n_points, 2)
    interval : ndarray of shape (n_points, 2), optional
    points : tuple of two arrays, optional
        Observations to show.
    feature : str, default=""
    alpha : float, default=0.05
    response : str, default=""
        The label of the y axis.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        x: Array,
        prediction: Array,
        confidence: Array,
        interval: Array | None = None,
        points: tuple[Array, Array] | None = None,
        feature: str = "",
        alpha: float = 0.05,
        response: str = "",
    ):
        self.x = x
        self.prediction = prediction
        self.confidence = confidence
        self.interval = interval
        self.points = points
        self.feature = feature
        self.alpha = alpha
        self.response = response

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Table,
        y: Table = None,
        *,
        feature: int | str = 0,
        alpha: float = 0.05,
        simultaneous: bool = False,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted model's predictions at the rows of X, against one feature.

        If the other features scatter those predictions, it plots the partial dependence, which
        averages over them. That has no band for new observations.

        Parameters
        ----------
        estimator : BootstrapRegressor with one output, or binary BootstrapClassifier
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,), optional
            Observations to show.
        feature : int or str, default=0
        alpha, simultaneous
            As in ``predict_conf_int``.
        ax : matplotlib Axes, optional

        Returns
        -------
        PredictionBandDisplay
        """
        X = as_table(X)
        x = numeric_columns(safe_indexing(X, feature, axis=1))[:, 0]
        rows = take(X, order := np.argsort(x))
        classifier = is_classifier(estimator)
        prediction = estimator.predict_proba(rows)[:, 1:] if classifier else estimator.predict(rows)
        if np.isnan(x).all() or prediction.size != len(x):
            raise ValueError("The plot needs a numeric feature, and one output or two classes.")
        own_name = str(getattr(y, "name", None) or "")
        response = f"Probability of {estimator.classes_[1]}" if classifier else own_name
        if y is not None:
            y = np.ravel(y) == estimator.classes_[1] if classifier else np.ravel(y)
        names = column_names(X) or [f"x{j}" for j in range(X.shape[1])]
        name = feature if isinstance(feature, str) else names[feature]
        interval = None
        if _is_scattered(estimator, Feature.each(rows, name)[0], prediction.ravel()):
            from skboot.inspection import partial_dependence

            found = partial_dependence(
                estimator,
                X,
                name,
                grid=np.linspace(np.nanmin(x), np.nanmax(x), 40)
                if len(np.unique(x)) > 40
                else None,
            )
            curve = (
                found.grid.astype(float),
                found.estimate,
                found.conf_int(alpha, simultaneous=simultaneous),
            )
            response = f"{response or 'Prediction'}, averaged over the rest"
        else:
            confidence = estimator.predict_conf_int(rows, alpha, simultaneous=simultaneous)
            interval = (
                None if classifier else estimator.predict_interval(rows, alpha).reshape(-1, 2)
            )
            curve = x[order], prediction.ravel(), confidence.reshape(len(x), -1, 2)[:, -1]
        return cls(*curve, interval, None if y is None else (x, y), name, alpha, response).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw, on `ax` if it is given, and return the display."""
        ax = subplots() if ax is None else ax
        level = f"{100 * (1 - self.alpha):g}%"
        bands = [] if self.interval is None else [(self.interval, 0.13, "prediction")]
        bands.append((self.confidence, 0.35, "confidence"))
        low, high = edges(self.prediction, *(limits for limits, *_ in bands))
        for limits, shade, name in bands:
            ends = np.clip(limits, low, high).T  # an infinite limit fills the plot
            ax.fill_between(
                self.x, *ends, color="C0", alpha=shade, lw=0, label=f"{level} {name} band"
            )
        ax.plot(self.x, self.prediction, color="C0", label="fit")
        if self.points is not None:
            ax.plot(*self.points, ".", color="0.25", markersize=4)
        ax.set(xlabel=literal([self.feature])[0], ylabel=escaped(self.response))
        ax.legend(frameon=False)
        ax.spines[["right", "top"]].set_visible(False)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def _is_scattered(estimator: Estimator, feature: Feature, prediction: Array) -> bool:
    """Tell whether other features make the predictions zigzag, given the rows in rising order."""
    x = feature.values
    turns = np.diff(np.sign(np.diff(prediction)[np.diff(prediction) != 0])) != 0
    if turns.sum() <= len(turns) / 4:  # as where the others are functions of this one
        return False
    alone = feature.set_in(np.zeros(len(x), dtype=int), x, keep_type=True)
    said = (
        estimator.predict_proba(alone)[:, 1]
        if is_classifier(estimator)
        else estimator.predict(alone)
    )
    return not np.allclose(said.ravel(), prediction, rtol=1e-9, atol=0)
