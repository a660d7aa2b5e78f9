"""A forest plot of the coefficients."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from skboot._typing import Array, Estimator
from skboot.plotting._canvas import literal, subplots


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

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self, names: list[str], estimate: Array, limits: Array, label: str = "", null: float = 0.0
    ):
        self.names = names
        self.estimate = estimate
        self.limits = limits
        self.label = label
        self.null = null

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
        names, table = np.array(summary.names), summary.columns
        shown = np.array([intercept or name.split(":")[-1] != "intercept" for name in names])
        limits = np.column_stack([table["lower"], table["upper"]])
        label = f"Estimate and {100 * (1 - alpha):g}% interval"
        null = 0.0 if transform is None else float(transform(np.zeros(1))[0])
        return cls(
            names[shown].tolist(), table["estimate"][shown], limits[shown], label, null
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw, on `ax` if it is given, and return the display."""
        rows = np.arange(len(self.names))
        ax = subplots(figsize=(7, 1.2 + 0.24 * len(rows))) if ax is None else ax
        known = np.r_[self.null, self.estimate, self.limits.ravel()]
        known = known[np.isfinite(known)]
        edges = np.array([known.min(), known.max()]) + 0.06 * (np.ptp(known) or 1) * np.array(
            [-1, 1]
        )
        ends = np.clip(self.limits, *edges)
        ax.axvline(self.null, color="0.6", linewidth=0.8)
        ax.hlines(rows, *ends.T, color="C0")
        ax.plot(self.estimate, rows, "o", color="C0", markersize=5)
        for side, arrow in enumerate("<>"):
            unbounded = np.isinf(self.limits[:, side])
            ax.plot(ends[unbounded, side], rows[unbounded], arrow, color="C0")
        ax.set_yticks(rows, [literal(name) for name in self.names])
        ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel=self.label)
        ax.spines[["right", "top"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self
