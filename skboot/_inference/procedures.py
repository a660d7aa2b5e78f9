"""A method as an interval and its dual test, two-sided or one-sided."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from skboot._inference import intervals
from skboot._inference.evidence import Evidence
from skboot._support.types import Array

#: The side on which each alternative lies.
SIDES = {"two-sided": 0, "greater": 1, "less": -1}


class Procedure(ABC):
    """An interval method on given evidence, for a given alternative."""

    def __init__(self, evidence: Evidence, side: int):
        self.evidence = evidence
        self.estimate = evidence.estimate
        self.allowances = evidence.traits.allowances
        self.side = side
        self.n_tails = 1 if side else 2

    @abstractmethod
    def limits(self, alpha: Array | float) -> tuple[Array, Array]:
        """Return lower and upper limits. A one-sided interval uses only one of them."""

    @abstractmethod
    def p_values(self, null: Array) -> Array:
        """Return the smallest alpha at which `null` lies outside the interval."""

    def _with_allowances(self, lower: Array, upper: Array, alpha: Array) -> tuple[Array, Array]:
        for allowance in self.allowances:
            low, high = allowance.reach(self.estimate, alpha, alpha / self.n_tails)
            lower = np.where(low < lower, low, lower)
            upper = np.where(high > upper, high, upper)
        return lower, upper

    def _invert(
        self,
        limits: Callable[[Array], tuple[Array, Array]],
        null: Array,
        smallest: float,
        largest: float = 1.0,
    ) -> Array:
        """Find each p-value by bisection, on a logarithmic scale."""

        def rejects(alpha: Array) -> Array:
            lower, upper = limits(alpha)
            return ((null < lower) & (self.side >= 0)) | ((null > upper) & (self.side <= 0))

        low = np.full(len(null), smallest)
        high = np.full(len(null), largest)
        at_once = rejects(low)
        for _ in range(50):
            middle = np.minimum(np.sqrt(low) * np.sqrt(high), largest)
            rejected = rejects(middle)
            low = np.where(rejected, low, middle)
            high = np.where(rejected, middle, high)
        return np.where(at_once, smallest, high)


class FromTails(Procedure):
    """A method that gives its limits as a function of the tail probability."""

    def __init__(self, evidence: Evidence, formula: intervals.Limits, side: int, smallest_p: float):
        super().__init__(evidence, side)
        self.formula = formula
        self.smallest_p = smallest_p
        self.count = evidence.count
        self.missing_below, self.missing_above = evidence.missing()

    def limits(self, alpha: Array | float) -> tuple[Array, Array]:
        """Return lower and upper limits."""
        alpha = np.asarray(alpha)
        tail = alpha / self.n_tails
        with np.errstate(invalid="ignore"):
            lower, upper = self._with_allowances(*self.formula(tail), alpha)
        # Whatever the formula, a tail that is wholly missing has no limit.
        rank = tail_rank(tail, self.count)
        return (
            np.where(self.missing_below >= rank, -np.inf, lower),
            np.where(self.missing_above >= rank, np.inf, upper),
        )

    def p_values(self, null: Array) -> Array:
        """Return the smallest alpha at which `null` lies outside the interval."""
        return self._invert(self.limits, null, self.smallest_p)


class Restricted(Procedure):
    """The wild bootstrap-t test with the null imposed, and the values that it accepts."""

    def __init__(self, evidence: Evidence, side: int):
        super().__init__(evidence, side)
        assert evidence.null_imposed is not None
        assert evidence.estimate_se is not None
        self.test = evidence.null_imposed
        self.se = evidence.estimate_se
        self.no_replicates = np.isnan(evidence.replicates).all(axis=0)

    def limits(self, alpha: Array | float) -> tuple[Array, Array]:
        """Return lower and upper limits, at one `alpha` for all components."""
        alpha = float(alpha)

        def margin(sign: int) -> Array:
            if self.side == -sign:
                return np.full(len(self.se), np.inf)
            critical = np.where(self.se == 0, 0, self.test.critical(alpha, sign, not self.side))
            return np.where(self.no_replicates, np.inf, critical * self.se)

        lower = self.estimate - margin(1)
        upper = self.estimate + margin(-1)
        return self._with_allowances(lower, upper, np.asarray(alpha))

    def p_values(self, null: Array) -> Array:
        """Return the test's p-values, or those of an allowance where they are larger."""
        with np.errstate(invalid="ignore", divide="ignore"):
            p_values = self.test.p_values((self.estimate - null) / self.se, self.side)
        if not self.allowances:
            return p_values
        # Starting from an empty interval leaves the allowances' own.
        empty = np.full(len(null), np.inf), np.full(len(null), -np.inf)
        allowed = self._invert(lambda alpha: self._with_allowances(*empty, alpha), null, 1e-100)
        return np.maximum(p_values, allowed)


def tail_rank(tail: Array | float, count: int) -> Array:
    """Return the rank, among `count` replicates, of the limit that leaves out `tail`."""
    return np.floor(np.maximum(tail * (count + 1) + 1e-9, 1))
