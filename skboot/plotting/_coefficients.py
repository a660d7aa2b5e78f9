"""A forest plot of the coefficients."""

from collections.abc import Callable
from itertools import compress
from typing import Any, Self

import numpy as np

from skboot._support.types import Array, Estimator
from skboot.plotting._canvas import edges, literal, plain_log_axis, subplots


class CoefficientDisplay:
    """Each estimate with its interval. An infinite limit runs to the edge and ends in an arrow.

    Parameters
    ----------
    names : list of str
    estimate : ndarray of shape (n_terms,)
    limits : ndarray of shape (n_terms, 2)
    label : str, default=""
        The label of the axis.
    null : float, default=0.0
        Where to draw the line of no effect.
    log : bool, default=False
        Whether the axis is logarithmic, as it is for ``transform=np.exp``.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        names: list[str],
        estimate: Array,
        limits: Array,
        label: str = "",
        null: float = 0.0,
        log: bool = False,
    ):
        self.names = names
        self.estimate = estimate
        self.limits = limits
        self.label = label
        self.null = null
        self.log = log

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        *,
        alpha: float = 0.05,
        method: str = "auto",
        transform: Callable[[Array], Array] | None = None,
        intercept: bool = False,
        ax: Any = None,
    ) -> Self:
        """Plot the rows of a fitted model's summary.

        Parameters
        ----------
        estimator : BootstrapRegressor or BootstrapClassifier
        alpha, method, transform
            As in :meth:`~skboot.BootstrapResult.summary`.
        intercept : bool, default=False
            Whether to show intercepts, which are often on another scale.
        ax : matplotlib Axes, optional

        Returns
        -------
        CoefficientDisplay
        """
        summary = estimator.summary(alpha, method=method, transform=transform)
        table = summary.columns
        shown = np.ones(len(summary.names), dtype=bool)
        if not intercept and estimator.statistic is None and hasattr(estimator, "coef_"):
            by_output = shown.reshape(len(np.atleast_2d(estimator.coef_)), -1)
            by_output[:, : -len(estimator.coef_names_)] = False
        names = list(compress(summary.names, shown))
        limits = np.c_[table["lower"], table["upper"]]
        label = f"Estimate and {100 * (1 - alpha):g}% interval"
        null = 0.0 if transform is None else float(transform(np.zeros(1))[0])
        display = cls(
            names, table["estimate"][shown], limits[shown], label, null, transform is np.exp
        )
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw, on `ax` if it is given, and return the display."""
        rows = np.arange(len(self.names))
        ax = subplots(figsize=(7, 1.2 + 0.24 * len(rows))) if ax is None else ax
        ends, unbounded = self._ends()
        ax.axvline(self.null, color="0.6", linewidth=0.8)
        ax.hlines(rows, *ends.T, color="C0")
        ax.plot(self.estimate, rows, "o", color="C0", markersize=5)
        for end, marked, arrow in zip(ends.T, unbounded.T, "<>", strict=True):
            ax.plot(end[marked], rows[marked], arrow, color="C0")
        for row in rows[np.isnan(self.limits).any(axis=1)]:
            ax.text(self.null, row, " no interval", color="0.4", fontsize="small", va="center")
        ax.set_yticks(rows, literal(self.names))
        ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel=self.label)
        if self.log:
            plain_log_axis(ax)
        ax.spines[["right", "top"]].set_visible(False)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _ends(self) -> tuple[Array, Array]:
        """Return where each line ends, and which ends stand for no limit."""
        parts: tuple[Any, ...] = (self.null, self.estimate, self.limits)
        with np.errstate(divide="ignore"):
            null, estimate, limits = (np.log(part) if self.log else part for part in parts)
        ends = np.clip(limits, *edges(null, estimate, limits))
        return np.exp(ends) if self.log else ends, np.isinf(limits)
