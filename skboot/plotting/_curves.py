"""Curves with their bands."""

from typing import Any, NamedTuple, Self

import numpy as np

from skboot._inference.curve_result import CurveResult
from skboot._support.types import Array
from skboot.plotting._canvas import edges, escaped, literal, subplots


class _Style(NamedTuple):
    xlabel: str
    ylabel: str
    #: What the diagonal stands for, if it is drawn.
    diagonal: str | None
    legend: str


_STYLES = {
    "roc": _Style("False positive rate", "True positive rate", "Chance level", "lower right"),
    "precision-recall": _Style("Recall", "Precision", None, "lower left"),
    "calibration": _Style(
        "Predicted probability", "Fraction of positives", "Perfectly calibrated", "upper left"
    ),
}


class CurveDisplay:
    """Curves or their differences, each with its band. A category's levels get error bars.

    Parameters
    ----------
    kind : {"roc", "precision-recall", "calibration", "partial-dependence"}
    grid : ndarray of shape (n_points,)
    estimate : ndarray of shape (n_curves, n_points)
    limits : ndarray of shape (n_curves, n_points, 2)
    names : list of str
        One for each curve. An empty one has no entry in the legend.
    band : str, default=""
        What the legend calls the bands.
    differences : bool, default=False
        Whether the curves are differences between models, or from a reference.
    labels : pair of str, optional
        For the axes of a partial dependence.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
    bands_ : list of matplotlib artists
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        kind: str,
        grid: Array,
        estimate: Array,
        limits: Array,
        names: list[str],
        band: str = "",
        differences: bool = False,
        labels: tuple[str, str] | None = None,
    ):
        self.kind = kind
        self.grid = grid
        self.estimate = estimate
        self.limits = limits
        self.names = names
        self.band = band
        self.differences = differences
        self.labels = labels

    @classmethod
    def from_result(
        cls,
        result: CurveResult,
        *,
        alpha: float = 0.05,
        method: str = "auto",
        simultaneous: bool = False,
        name: str = "",
        ax: Any = None,
        **line_settings: Any,
    ) -> Self:
        """Plot a result of :func:`~skboot.bootstrap_curve`, or a partial dependence.

        Parameters
        ----------
        result : CurveResult
        alpha, method, simultaneous
            As in ``conf_int``.
        name : str, default=""
            The legend's name for a single curve.
        ax : matplotlib Axes, optional
            It may already hold one of scikit-learn's displays.
        **line_settings
            Passed to matplotlib's ``plot``.

        Returns
        -------
        CurveDisplay
        """
        order = np.argsort(
            np.arange(len(result.grid)) if result.grid.dtype == object else result.grid
        )
        limits = result.conf_int(alpha, method=method, simultaneous=simultaneous)
        band = f"{100 * (1 - alpha):g}% {'simultaneous' if simultaneous else 'pointwise'} band"
        return cls(
            result.kind,
            result.grid[order],
            np.atleast_2d(result.estimate)[:, order],
            limits.reshape(-1, len(order), 2)[:, order],
            result.models or [name],
            band,
            result._differences,
            result._labels,
        ).plot(ax, **line_settings)

    def plot(self, ax: Any = None, **line_settings: Any) -> Self:
        """Draw, on `ax` if it is given, and return the display."""
        ax = subplots() if ax is None else ax
        style = _STYLES.get(self.kind)
        self._reference(ax, style)
        self.lines_: list[Any] = []
        self.bands_: list[Any] = []
        by_level = style is None and (self.grid.dtype == object or len(self.grid) <= 2)
        ends = np.clip(self.limits, *edges(self.estimate, self.limits))  # no limit fills the plot
        for k, name in enumerate(literal(self.names)):
            # matplotlib hides a label that starts with an underscore.
            settings = {
                "label": f" {name}" if name.startswith("_") else name or None
            } | line_settings
            (self._levels if by_level else self._curve)(ax, k, ends[k], settings)
        if style is None:
            ax.set_xlabel(literal([self.labels[0]])[0] if self.labels else "")
            ax.set_ylabel(escaped(self.labels[1]) if self.labels else "")
            ax.spines[["right", "top"]].set_visible(False)
        elif self.differences:
            ax.set(
                xlabel=style.xlabel,
                xlim=(-0.01, 1.01),
                ylabel=f"Difference in {style.ylabel.lower()}",
            )
        else:
            ax.set(
                xlabel=style.xlabel,
                ylabel=style.ylabel,
                xlim=(-0.01, 1.01),
                ylim=(-0.01, 1.01),
                aspect="equal",
            )
        if self.band and self.band not in ax.get_legend_handles_labels()[1]:
            if by_level:
                ax.plot([], [], color="0.5", label=self.band.replace("band", "limits"))
            else:
                ax.fill_between([], [], [], color="0.5", alpha=0.3, lw=0, label=self.band)
        ax.legend(loc=style.legend if style and not self.differences else "best")
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _curve(self, ax: Any, k: int, limits: Array, settings: dict[str, Any]) -> None:
        known = ~np.isnan(self.estimate[k])  # a bin may be empty for this model
        marker = {"marker": "s", "markersize": 4} if len(self.grid) <= 25 else {}
        (line,) = ax.plot(self.grid[known], self.estimate[k, known], **marker | settings)
        self.lines_.append(line)
        self.bands_.append(
            ax.fill_between(
                self.grid[known], *limits[known].T, color=line.get_color(), alpha=0.2, lw=0
            )
        )

    def _levels(self, ax: Any, k: int, limits: Array, settings: dict[str, Any]) -> None:
        places = np.arange(len(self.grid))
        beside = places + 0.4 * ((k + 0.5) / len(self.names) - 0.5)
        (line,) = ax.plot(beside, self.estimate[k], "o", **settings)
        self.lines_.append(line)
        self.bands_.append(ax.vlines(beside, *limits.T, color=line.get_color()))
        ax.set_xticks(
            places,
            literal(
                [f"{level:g}" if isinstance(level, float) else str(level) for level in self.grid]
            ),
        )
        ax.set_xlim(-0.5, len(places) - 0.5)

    def _reference(self, ax: Any, style: _Style | None) -> None:
        if self.differences:
            ax.axhline(0, color="k", linestyle=":", linewidth=1)
        elif style and style.diagonal and style.diagonal not in ax.get_legend_handles_labels()[1]:
            ax.plot([0, 1], [0, 1], "k:", linewidth=1, label=style.diagonal)
