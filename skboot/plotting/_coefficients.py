"""A forest plot of the coefficients."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from skboot._inference.components import Terms
from skboot._inference.result import BootstrapResult
from skboot._support.types import Array, Estimator
from skboot.plotting._canvas import edges, literal, plain_log_axis, subplots

_MOST_TERMS = 40
_SHOWN = 30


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
        Whether the axis is logarithmic, as it is for ratios and ``transform=np.exp``.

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
        cls, estimator: Estimator, *, terms: Terms = None, intercept: bool = False, **settings: Any
    ) -> Self:
        """Plot the rows of a fitted model's summary.

        Parameters
        ----------
        estimator : BootstrapRegressor or BootstrapClassifier
        terms : list of str or int, optional
            As in :meth:`from_result`.
        intercept : bool, default=False
            Whether to show intercepts, which are often on another scale, unless `terms` are named.
        **settings
            `alpha`, `method`, `simultaneous`, `transform` and `ax`, as in :meth:`from_result`.

        Returns
        -------
        CoefficientDisplay
        """
        result = estimator.result_
        if (
            terms is None
            and not intercept
            and estimator.statistic is None
            and hasattr(estimator, "coef_")
        ):
            n_outputs = len(np.atleast_2d(estimator.coef_))
            shown = np.ones(len(result.names), dtype=bool).reshape(n_outputs, -1)
            shown[:, : -len(estimator.coef_names_)] = False
            result = result.select(shown.ravel())
        return cls.from_result(result, terms=terms, **settings)

    @classmethod
    def from_result(
        cls,
        result: BootstrapResult,
        *,
        terms: Terms = None,
        alpha: float = 0.05,
        method: str = "auto",
        simultaneous: bool = False,
        transform: Callable[[Array], Array] | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the components of any result, such as effects or importances.

        Parameters
        ----------
        result : BootstrapResult
        terms : list of str or int, optional
            The components to show. By default all or, of more than 40, the 30 that lie farthest
            from the null.
        alpha, method, transform
            As in :meth:`~skboot.BootstrapResult.summary`.
        simultaneous : bool, default=False
            Whether the limits are to cover all of `terms` together; without them, all components.
        ax : matplotlib Axes, optional

        Returns
        -------
        CoefficientDisplay
        """
        result = result if terms is None else result.select(terms)
        null = result._evidence.traits.null
        label = f"Estimate and {100 * (1 - alpha):g}% {'simultaneous ' * simultaneous}interval"
        shown = np.arange(len(result.names))
        if terms is None and len(shown) > _MOST_TERMS:
            distance = np.nan_to_num(np.abs(np.ravel(result.estimate) - (null or 0)), nan=-1)
            shown = np.argsort(-distance, kind="stable")[:_SHOWN]
            shown = shown[np.argsort(-np.ravel(result.estimate)[shown], kind="stable")]
            label += f"; the {_SHOWN} largest of {len(distance)}"
        summary = result.select(shown).summary(alpha, method=method, transform=transform)
        limits = np.c_[summary.columns["lower"], summary.columns["upper"]]
        if simultaneous:
            limits = result.conf_int(alpha, method=method, simultaneous=True).reshape(-1, 2)[shown]
            limits = limits if transform is None else np.sort(transform(limits))
        log = transform is np.exp or (transform is None and null == 1 and not (limits < 0).any())
        at = np.full(1, null or 0.0)
        line = float((at if transform is None else transform(at))[0])
        return cls(summary.names, summary.columns["estimate"], limits, label, line, log).plot(ax)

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
