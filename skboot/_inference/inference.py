"""Limits and p-values of flat evidence, under any combination of the options."""

from dataclasses import replace
from functools import cached_property
from numbers import Real

import numpy as np
from scipy.special import ndtr

from skboot._inference.auto import choose_methods
from skboot._inference.evidence import Evidence
from skboot._inference.joint import MaxT
from skboot._inference.methods import FROM_SPREAD, SIDES, STUDENTIZED, WIDENED, procedure
from skboot._inference.quantiles import Quantiles
from skboot._support.checks import check_option
from skboot._support.types import Array


def check_alpha(alpha: float) -> None:
    """Raise unless `alpha` is an error rate."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 0.5; got {alpha!r}.")
    if alpha > 0.5:
        raise ValueError(
            f"alpha={alpha} looks like a confidence level. For a {alpha:.0%} interval, pass "
            f"alpha={1 - alpha:.6g}."
        )


def check_enough(count: int, alpha: float, smallest: float) -> None:
    """Raise if `count` replicates, which resolve an alpha of `smallest`, are too few."""
    if alpha < smallest * (1 - 1e-9):
        raise ValueError(
            f"{count} replicates are too few for alpha={alpha:g}: the limits would lie beyond "
            f"the last one. Set n_resamples to {np.ceil(2 / alpha - 1):.0f} or, better, to "
            f"{np.ceil(100 / alpha - 1):.0f}."
        )


class Inference:
    """One method, or one for each component under "auto", against one alternative."""

    def __init__(
        self,
        evidence: Evidence,
        method: str,
        alternative: str,
        kind: str,
        refused: Array | bool = False,
    ):
        check_option("alternative", alternative, SIDES)
        self.side = SIDES[alternative]
        self.automatic = method == "auto"
        self._one_scale = self.automatic and kind == "distribution"
        if not self.automatic:  # a named method is its formula and no more
            evidence = replace(evidence, bounds=(-np.inf, np.inf), unseen=None)
        self.evidence = evidence
        self.unknown = np.isnan(evidence.estimate) | refused
        if self.automatic:
            self.methods = choose_methods(evidence, kind)
        else:
            self.methods = np.full(len(self.unknown), method, dtype=object)
        self.parts = []
        for name in dict.fromkeys(self.methods):
            columns = np.flatnonzero(self.methods == name)
            part = evidence if len(columns) == len(self.methods) else evidence.take(columns)
            self.parts.append((columns, procedure(part, name, self.side, self.smallest_p)))

    @property
    def smallest_alpha(self) -> float:
        """The error rate below which a limit would lie beyond the last replicate."""
        one_tail = self.side or set(self.methods) <= {"restricted"}
        return (1 if one_tail else 2) / (len(self.evidence.draws.raw) + 1)

    @property
    def smallest_p(self) -> float:
        """The same for p-values. A formula that is asked for by name is followed to its end."""
        by_formula = not self.automatic and self.methods[0] in FROM_SPREAD
        return 1e-100 if by_formula else self.smallest_alpha

    def conf_int(self, alpha: float, largest_t: Array | None = None) -> Array:
        """Return limits of shape (n_components, 2); simultaneous ones, given `largest_t`."""
        check_alpha(alpha)
        if not set(self.methods) <= set(FROM_SPREAD):
            check_enough(len(self.evidence.draws.raw), alpha, self.smallest_alpha)
        limits = self._pointwise(alpha) if largest_t is None else self._joint(alpha, largest_t)
        if self.side:
            limits[:, int(self.side > 0)] = self.side * np.inf
        limits[self.unknown] = np.nan
        return np.clip(limits, *self.evidence.bounds)

    def largest_t(self) -> Array:
        """Return each replicate's largest t statistic."""
        return self._max_t.pivots.max(axis=1)

    def p_values(self, null: Array, adjust: str | None = None) -> Array:
        """Return the p-value of each component's null value."""
        check_option("adjust", adjust, [None, "stepdown"])
        p_values = np.empty(len(null))
        for columns, part in self.parts:
            p_values[columns] = part.p_values(null[columns])
        low, high = self.evidence.bounds
        impossible = ((null < low) & (self.side >= 0)) | ((null > high) & (self.side <= 0))
        p_values[impossible] = self.smallest_alpha
        if adjust:
            p_values = self._max_t.stepdown(null, p_values)
        return np.where(self.unknown | np.isnan(null), np.nan, p_values)

    def monte_carlo_error(self, alpha: float) -> Array:
        """Estimate the standard deviation of the limits from one seed to another."""
        null_imposed = self.evidence.null_imposed
        count = len(self.evidence.draws.raw)
        exact = (self.methods == "restricted") & bool(null_imposed and null_imposed.exhaustive)
        # The share of replicates beyond a limit is binomial.
        tails = np.where(np.isin(self.methods, ["symmetric", "restricted"]), 1, 2)
        noise = np.sqrt(alpha * (tails - alpha) / count)
        with np.errstate(invalid="ignore"):
            wide = self._pointwise(alpha * 0.6)
            narrow = self._pointwise(alpha * 1.4)
            from_ranks = np.abs(wide - narrow).mean(axis=1) * noise / (0.8 * alpha)
            from_spread = np.diff(self._pointwise(alpha))[:, 0] / np.sqrt(8 * count)
        error = np.where(np.isin(self.methods, FROM_SPREAD), from_spread, from_ranks)
        return np.where(exact, 0.0, error)

    def _pointwise(self, alpha: float) -> Array:
        limits = np.empty((len(self.methods), 2))
        for columns, part in self.parts:
            limits[columns] = np.column_stack(part.limits(alpha))
        return limits

    @cached_property
    def _max_t(self) -> MaxT:
        studentize = np.isin(self.methods, STUDENTIZED)
        return MaxT(
            self.evidence, studentize, np.isin(self.methods, WIDENED), self.side, self._one_scale
        )

    def _joint(self, alpha: float, largest_t: Array) -> Array:
        critical = max(Quantiles(largest_t[:, None]).upper(np.asarray(alpha))[0], 0.0)
        wider = self._max_t.limits(critical)
        by_level = ~np.isin(self.methods, STUDENTIZED + WIDENED)
        if by_level.any() and not self._one_scale:
            # These methods keep their own shape, at the level that the critical value stands for.
            level = max(float(ndtr(-critical)), 1e-300) * (1 if self.side else 2)
            wider[by_level] = self._pointwise(level)[by_level]
        return _envelope(self._pointwise(alpha), wider)


def _envelope(first: Array, second: Array) -> Array:
    return np.column_stack([np.fmin(first[:, 0], second[:, 0]), np.fmax(first[:, 1], second[:, 1])])
