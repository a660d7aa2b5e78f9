"""Curves with their bands."""

from typing import Any, NamedTuple, Self

import numpy as np

from skboot._inference.curve_result import CurveResult
from skboot._support.types import Array
from skboot.plotting._canvas import literal, subplots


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
    """ROC, precision-recall or calibration curves, or their differences, each with its band.

    Parameters
    ----------
    kind : {"roc", "precision-recall", "calibration"}
    grid : ndarray of shape (n_points,)
    estimate : ndarray of shape (n_curves, n_points)
    limits : ndarray of shape (n_curves, n_points, 2)
    names : list of str
        One for each curve. An empty one has no entry in the legend.
    band : str, default=""
        What the legend calls the bands.
    differences : bool, default=False
        Whether the curves are differences between models.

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
    ):
        self.kind = kind
        self.grid = grid
        self.estimate = estimate
        self.limits = limits
        self.names = names
        self.band = band
        self.differences = differences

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
        """Plot a result of :func:`~skboot.bootstrap_curve`.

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
        order = np.argsort(result.grid)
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
        ).plot(ax, **line_settings)

    def plot(self, ax: Any = None, **line_settings: Any) -> Self:
        """Draw, on `ax` if it is given, and return the display."""
        ax = subplots() if ax is None else ax
        style = _STYLES[self.kind]
        self._reference(ax, style)
        self.lines_ = []
        self.bands_ = []
        marker = {"marker": "s", "markersize": 4} if len(self.grid) <= 25 else {}
        for name, estimate, limits in zip(
            literal(self.names), self.estimate, self.limits, strict=True
        ):
            known = ~np.isnan(estimate)  # a bin may be empty for this model
            # matplotlib hides a label that starts with an underscore.
            label = f" {name}" if name.startswith("_") else name or None
            (line,) = ax.plot(
                self.grid[known], estimate[known], **{"label": label} | marker | line_settings
            )
            self.lines_.append(line)
            self.bands_.append(
                ax.fill_between(
                    self.grid[known], *limits[known].T, color=line.get_color(), alpha=0.2, lw=0
                )
            )
        if self.band and self.band not in ax.get_legend_handles_labels()[1]:
            ax.fill_between([], [], [], color="0.5", alpha=0.3, lw=0, label=self.band)
        ax.set(xlabel=style.xlabel, xlim=(-0.01, 1.01))
        if self.differences:
            ax.set(ylabel=f"Difference in {style.ylabel.lower()}")
        else:
            ax.set(ylabel=style.ylabel, ylim=(-0.01, 1.01), aspect="equal")
        ax.legend(loc="best" if self.differences else style.legend)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _reference(self, ax: Any, style: _Style) -> None:
        if self.differences:
            ax.axhline(0, color="k", linestyle=":", linewidth=1)
        elif style.diagonal and style.diagonal not in ax.get_legend_handles_labels()[1]:
            ax.plot([0, 1], [0, 1], "k:", linewidth=1, label=style.diagonal)
