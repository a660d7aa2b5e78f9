"""Limits and p-values of flat evidence, under any combination of the options."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from numbers import Real

import numpy as np

from skboot._inference.auto import choose_methods
from skboot._inference.curve import Curve
from skboot._inference.evidence import TAIL, Evidence
from skboot._inference.few import Supplemented, own_share
from skboot._inference.joint import ADJUSTMENTS, Family, MaxT, largest_by_rank
from skboot._inference.methods import METHODS, Method
from skboot._inference.procedures import SIDES, FromTails, Procedure, tail_rank
from skboot._inference.traits import Rule
from skboot._support.checks import check_option
from skboot._support.types import Array

#: The p-value to which "auto" continues beyond the last replicate, as 1,999 of them resolve it.
_SMALLEST_P = 0.001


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
    """One method, or one for each component under "auto", against one alternative.

    Parameters
    ----------
    evidence : Evidence
    method, alternative : str
    refused : ndarray of bool, optional
        The components that are to get no limits.

    Attributes
    ----------
    methods : ndarray of str
        The name of each component's method.
    working : Evidence
        What the methods are applied to: the components, their logarithms or their expansions.
    traits : Traits
        What was assumed. A method that is asked for by name is its formula and no more.
    """

    def __init__(
        self, evidence: Evidence, method: str, alternative: str, refused: Array | bool = False
    ):
        check_option("method", method, ["auto", *METHODS])
        check_option("alternative", alternative, SIDES)
        self.side = SIDES[alternative]
        self.automatic = method == "auto"
        self.traits = evidence.traits if self.automatic else evidence.traits.formula_alone()
        self._unknown = np.isnan(evidence.estimate) | refused
        self._own = replace(evidence, traits=self.traits)
        self.working, self._curve = self._working_scale(method)
        if (two_ways := self.working.two_ways) is not None:
            self.working = replace(self.working, df=two_ways.df(self.working.df))
        if self.automatic:
            self.methods = self._choose()
        else:
            _check_available(method, self.working)
            self.methods = np.full(len(self._unknown), method, dtype=object)

    @property
    def smallest_alpha(self) -> float:
        """The error rate below which a limit would lie beyond the last replicate."""
        one_tail = self.side or set(self.methods) <= {"restricted"}
        return (1 if one_tail else 2) / (self.working.count + 1)

    @property
    def smallest_p(self) -> float:
        """The same for p-values. A formula that is asked for by name is followed to its end."""
        if self._supplemented:
            return min(self.smallest_alpha, _SMALLEST_P)
        by_formula = not self.automatic and METHODS[self.methods[0]].from_spread
        return 1e-100 if by_formula else self.smallest_alpha

    def own_shares(self) -> Array:
        """Return the weight of each component's method, beside the cheap bootstrap."""
        shares = np.ones(len(self.methods))
        for columns, _ in self._procedures:
            shares[columns] = self._own_share(METHODS[self.methods[columns[0]]])
        return shares

    def conf_int(self, alpha: float, family: Family | None = None) -> Array:
        """Return limits of shape (n_components, 2); simultaneous ones, given their `family`."""
        check_alpha(alpha)
        by_ranks = not self._where(lambda method: method.from_spread).all()
        if by_ranks and self._exhaustive and alpha < self._n_tails / self.working.count:
            raise ValueError(
                f"So few groups have only {self.working.count} patterns of signs, which cannot "
                f"resolve alpha={alpha:g}. Use WildCluster(weights='webb'), which has more."
            )
        if by_ranks and not self._supplemented:
            check_enough(self.working.count, alpha, self.smallest_alpha)
        limits = self._pointwise(alpha) if family is None else self._joint(alpha, family)
        limits = self._on_own_scale(limits)
        if self._curve is not None:  # a function may lack values where its expansion has them
            lost = np.column_stack(self._own.missing()) >= tail_rank(
                alpha / self._n_tails, self._own.count
            )
            limits = np.where(lost, [-np.inf, np.inf], limits)
        if self.side:
            limits[:, int(self.side > 0)] = self.side * np.inf
        limits[self._unknown] = np.nan
        return np.clip(limits.T, *self.traits.bounds).T

    def family(self) -> Family:
        """Describe the components for limits that are to cover them together."""
        if self._is_curve:
            return Family(largest_by_rank(self.working, self.side), len(self.methods))
        return Family(self._max_t.pivots.max(axis=1), len(self.methods))

    def p_values(self, null: Array, adjust: str | None = None) -> Array:
        """Return the p-value of each component's null value; NaN where it has no interval."""
        check_option("adjust", adjust, [None, "stepdown", *ADJUSTMENTS])
        low, high = self.traits.bounds
        impossible = ((null < low) & (self.side >= 0)) | ((null > high) & (self.side <= 0))
        null = self.on_working_scale(null)
        p_values = np.empty(len(null))
        for columns, procedure in self._procedures:
            p_values[columns] = procedure.p_values(null[columns])
        p_values[impossible] = self.smallest_p if self.automatic else self.smallest_alpha
        missing = self._own.missing()
        if self._curve is not None:
            against = np.where(null < self.working.estimate, *missing)
            p_values = np.clip(p_values, self._n_tails * against / (self._own.count + 1), 1)
        if adjust == "stepdown":
            p_values = self._max_t.stepdown(null, p_values)
        # With both tails missing, a p-value would only measure how many replicates are.
        unbounded = np.minimum(*missing) >= tail_rank(TAIL, self.working.count)
        p_values = np.where(self._unknown | unbounded | np.isnan(null), np.nan, p_values)
        return ADJUSTMENTS[adjust](p_values) if adjust in ADJUSTMENTS else p_values

    def widened(self, alpha: float) -> dict[str, Array]:
        """Return the note of each allowance, with the components whose limit it has set."""
        notes = {}
        for allowance in self.working.traits.allowances:
            tail = np.asarray(alpha / self._n_tails)
            reach = allowance.reach(self.working.estimate, np.asarray(alpha), tail)
            notes[allowance.note] = (np.column_stack(reach) == self._pointwise(alpha)).any(axis=1)
        return notes

    def monte_carlo_error(self, alpha: float) -> Array:
        """Estimate the standard deviation of the limits from one seed to another."""

        def limits(share: float) -> Array:
            return self._on_own_scale(self._pointwise(alpha * share))

        count = self.working.count
        # The share of replicates beyond a limit is binomial.
        tails = np.where(self._where(lambda method: method.folded), 1, 2)
        noise = np.sqrt(alpha * (tails - alpha) / count)
        with np.errstate(invalid="ignore"):
            from_ranks = np.abs(limits(0.6) - limits(1.4)).mean(axis=1) * noise / (0.8 * alpha)
            from_spread = np.diff(limits(1))[:, 0] / np.sqrt(8 * count)
        by_spread = self._where(lambda method: method.from_spread) | (self.own_shares() < 1)
        error = np.where(by_spread, from_spread, from_ranks)
        return np.zeros_like(error) if self._exhaustive else error

    def on_working_scale(self, null: Array) -> Array:
        """Carry a value for each component over to `working`."""
        if self._curve is not None:
            return self._curve.backward(null, self.working.estimate)
        return np.log(np.maximum(null, np.finfo(float).tiny)) if self.traits.log_scale else null

    def _working_scale(self, method: str) -> tuple[Evidence, Curve | None]:
        own = self._own
        linearisation = own.linearisation
        if linearisation is None or not (self.automatic or METHODS[method].studentized):
            return own.on_log_scale() if self.traits.log_scale else own, None
        expansion = linearisation.evidence
        if not self.automatic:
            expansion = replace(expansion, traits=self.traits)
        return expansion, Curve(own, linearisation)

    def _choose(self) -> Array:
        methods = choose_methods(self.working)
        linearisation = self._own.linearisation
        if linearisation is None or linearisation.smooth.all():
            return methods
        return np.where(linearisation.smooth, methods, choose_methods(self._own))

    @property
    def _n_tails(self) -> int:
        return 1 if self.side else 2

    @property
    def _exhaustive(self) -> bool:
        """Whether the replicates are all that there are, so that more would change nothing."""
        test = self.working.null_imposed
        return test is not None and test.exhaustive

    @property
    def _is_curve(self) -> bool:
        return self._own.traits.rule is Rule.CURVE

    @property
    def _supplemented(self) -> bool:
        return self.automatic and not self._exhaustive

    def _own_share(self, method: Method) -> float:
        share = own_share(self.working.count, method.enough) if self._supplemented else 1.0
        return share if method.formula else float(share == 1)  # a test has no limits to mix

    @cached_property
    def _procedures(self) -> list[tuple[Array, Procedure]]:
        procedures = []
        for name in dict.fromkeys(self.methods):
            columns = np.flatnonzero(self.methods == name)
            everything = len(columns) == len(self.methods)
            part = self.working if everything else self.working.take(columns)
            procedures.append((columns, self._procedure(METHODS[name], part)))
        return procedures

    def _procedure(self, method: Method, evidence: Evidence) -> Procedure:
        share = self._own_share(method)
        if not share:
            return FromTails(evidence, method.cheap(evidence), self.side, self.smallest_p)
        own = method.procedure(evidence, self.side, self.smallest_p)
        if not self._supplemented:
            return own
        resolved = 0.0 if method.from_spread else self.smallest_alpha
        return Supplemented(own, method.cheap, share, resolved, self.smallest_p)

    def _where(self, holds: Callable[[Method], bool]) -> Array:
        """Find the components whose method has a property."""
        found = np.zeros(len(self.methods), dtype=bool)
        for columns, _ in self._procedures:
            found[columns] = holds(METHODS[self.methods[columns[0]]])
        return found

    def _on_own_scale(self, limits: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            if self._curve is not None:
                bounds = self.working.traits.bounds
                return self._curve.forward(np.clip(limits.T, *bounds).T)
            return np.exp(limits) if self.traits.log_scale else limits

    def _pointwise(self, alpha: float) -> Array:
        limits = np.empty((len(self.methods), 2))
        for columns, procedure in self._procedures:
            limits[columns] = np.column_stack(procedure.limits(alpha))
        return limits

    @cached_property
    def _max_t(self) -> MaxT:
        return MaxT(
            self.working,
            studentize=self._where(lambda method: method.studentized),
            widened=self._where(lambda method: method.widened),
            side=self.side,
            one_scale=self.traits.one_scale,
        )

    def _joint(self, alpha: float, family: Family) -> Array:
        critical = family.critical(alpha)
        if critical is None:
            return self._pointwise(alpha / family.size)
        if self._is_curve:
            return self._pointwise(min(family.level(alpha, self._n_tails), alpha))
        wider = self._max_t.limits(critical)
        by_level = ~self._where(lambda method: method.studentized or method.widened)
        if by_level.any() and not self.traits.one_scale:
            # These methods keep their own shape, at the level that the critical value stands for.
            wider[by_level] = self._pointwise(family.level(alpha, self._n_tails))[by_level]
        return _envelope(self._pointwise(alpha), wider)


def _check_available(name: str, evidence: Evidence) -> None:
    need = METHODS[name].need
    if need is not None and not need.is_met(evidence):
        raise ValueError(f"method={name!r} is not available: {need.remedy}.")


def _envelope(first: Array, second: Array) -> Array:
    return np.column_stack([np.fmin(first[:, 0], second[:, 0]), np.fmax(first[:, 1], second[:, 1])])
