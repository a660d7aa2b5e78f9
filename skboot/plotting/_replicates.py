"""Histograms of the replicates."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skboot._inference.result import BootstrapResult
from skboot._support.types import Array, Estimator
from skboot.plotting._canvas import literal, subplots

_MOST_PANELS = 12


class ReplicateDisplay:
    """The distribution of each component's replicates, with its estimate and limits.

    Parameters
    ----------
    names : list of str
    estimate : ndarray of shape (n_components,)
    replicates : ndarray of shape (n_resamples, n_components)
    limits : ndarray of shape (n_components, 2)
    alpha : float, default=0.05

    Attributes
    ----------
    ax_ : matplotlib Axes, or an array of them for several components
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        names: list[str],
        estimate: Array,
        replicates: Array,
        limits: Array,
        alpha: float = 0.05,
    ):
        self.names = names
        self.estimate = estimate
        self.replicates = replicates
        self.limits = limits
        self.alpha = alpha

    @classmethod
    def from_result(
        cls,
        result: BootstrapResult,
        terms: Sequence[str | int] | None = None,
        *,
        alpha: float = 0.05,
        method: str = "auto",
        ax: Any = None,
    ) -> Self:
        """Plot a result.

        Parameters
        ----------
        result : BootstrapResult
        terms : sequence of str or int, optional
            The components to show; by default the first twelve.
        alpha, method
            As in :meth:`~skboot.BootstrapResult.conf_int`.
        ax : matplotlib Axes or array of them, optional
            One for each component. A single one is divided among several.

        Returns
        -------
        ReplicateDisplay
        """
        total = len(result.names)
        part = result.select(range(min(total, _MOST_PANELS)) if terms is None else terms)
        limits = part.conf_int(alpha, method=method)
        display = cls(part.names, part.estimate, part.replicates, limits, alpha).plot(ax)
        if terms is None and total > _MOST_PANELS:
            display.figure_.suptitle(f"The first {_MOST_PANELS} of {total}; choose with terms=")
        return display

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, terms: Sequence[str | int] | None = None, **settings: Any
    ) -> Self:
        """Plot a fitted model's ``result_``. The other arguments are those of `from_result`."""
        return cls.from_result(estimator.result_, terms, **settings)

    def plot(self, ax: Any = None) -> Self:
        """Draw, on `ax` if it is given, and return the display."""
        axes = self._axes(ax)
        for j, (panel, title) in enumerate(zip(axes, literal(self.names), strict=True)):
            self._draw(panel, j)
            panel.set_title(title, fontsize="medium")
        axes[0].legend(edgecolor="none", framealpha=0.9, fontsize="small")
        self.ax_ = axes if len(axes) > 1 else axes[0]
        self.figure_ = axes[0].figure
        return self

    def _axes(self, ax: Any) -> Array:
        count = len(self.names)
        if ax is not None and np.size(ax) == count:
            return np.ravel(ax)
        if ax is not None and np.size(ax) > 1:
            raise ValueError(f"Pass one Axes, or one for each of the {count} components.")
        columns = min(count, 3)
        rows = -(-count // columns)
        size = 1 + 3.4 * columns, 0.6 + 2.2 * rows
        ax = subplots(figsize=size) if ax is None else np.ravel(ax)[0]
        figure = ax.figure
        grid = ax.get_subplotspec().subgridspec(rows, columns)
        ax.remove()
        return np.array([figure.add_subplot(grid[j]) for j in range(count)])

    def _draw(self, ax: Any, j: int) -> None:
        values = self.replicates[:, j]
        finite = values[np.isfinite(values)]
        if len(finite):
            if np.ptp(finite) <= 1e-9 * np.abs(finite).max():  # rounding would break the bins
                finite[:] = finite[0]
            ax.hist(finite, bins=40, color="C0", alpha=0.55)
        ax.axvline(self.estimate[j], color="black", label="estimate")
        label = f"{100 * (1 - self.alpha):g}% limits"
        for limit in self.limits[j][np.isfinite(self.limits[j])]:
            ax.axvline(limit, color="C3", linestyle="--", label=label)
            label = "_shown"
        if lost := len(values) - len(finite):
            ax.set_xlabel(f"{lost} replicates have no finite value", fontsize="small")
        ax.set_yticks([])
        ax.locator_params(axis="x", nbins=5)
        ax.spines[["left", "right", "top"]].set_visible(False)
