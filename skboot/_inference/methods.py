"""Each method as an interval and its dual test, two-sided or one-sided."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from skboot._inference import intervals
from skboot._inference.evidence import Evidence
from skboot._inference.values import count_by_column
from skboot._support.checks import check_option
from skboot._support.types import Array

#: The side on which each alternative lies.
SIDES = {"two-sided": 0, "greater": 1, "less": -1}

#: The methods that need only a standard error, that allow for its degrees of freedom, that need
#: one for each replicate, and that need the jackknife.
FROM_SPREAD = ("normal", "t", "jackknife-t")
WIDENED = ("t", "expanded-bca", "expanded-percentile")
STUDENTIZED = ("studentized", "symmetric", "restricted")
JACKKNIFED = ("bca", "expanded-bca", "jackknife-t")
_FORMULAS: dict[str, Callable[[Evidence], intervals.Limits]] = {
    "normal": intervals.normal,
    "t": intervals.student,
    "jackknife-t": intervals.jackknife_t,
    "pivotal": intervals.pivotal,
    "basic": intervals.pivotal,
    "percentile": intervals.percentile,
    "bca": intervals.bca,
    "expanded-bca": partial(intervals.expanded, intervals.bca),
    "expanded-percentile": partial(intervals.expanded, intervals.percentile),
    "studentized": intervals.studentized,
    "symmetric": intervals.symmetric,
}


class Procedure(Protocol):
    """An interval method on given evidence, for a given alternative."""

    def limits(self, alpha: float) -> tuple[Array, Array]:
        """Return lower and upper limits. A one-sided interval uses only one of them."""

    def p_values(self, null: Array) -> Array:
        """Return the smallest alpha at which `null` lies outside the interval."""


def obstacle(evidence: Evidence, method: str) -> str | None:
    """Say why the evidence does not support a method, or return None."""
    if method in JACKKNIFED and evidence.jackknife is None:
        return "its theory does not cover subsamples. Use method='pivotal'"
    studentized = evidence.error is not None and not np.isnan(evidence.error).all()
    if method in ("studentized", "symmetric") and not studentized:
        return (
            "it needs a standard error for each replicate. Set studentize=True (and take a map "
            "or a contrast inside the statistic)"
        )
    if method == "restricted" and (evidence.null_imposed is None or not studentized):
        return (
            "it needs the coefficients of LinearRegression under scheme='wild' or "
            "'wild-cluster', with studentize=True"
        )
    return None


def procedure(evidence: Evidence, method: str, side: int, smallest_p: float) -> Procedure:
    """Set up a method, or raise with what it would need."""
    check_option("method", method, ["auto", *_FORMULAS, "restricted"])
    if reason := obstacle(evidence, method):
        raise ValueError(f"method={method!r} is not available: {reason}.")
    if method == "restricted":
        return _Restricted(evidence, side)
    formula = _FORMULAS["studentized" if method == "symmetric" and side else method]
    return _FromTails(evidence, formula(evidence), side, smallest_p)


class _FromTails:
    def __init__(self, evidence: Evidence, formula: intervals.Limits, side: int, smallest_p: float):
        self.formula = formula
        self.side = side
        self.smallest_p = smallest_p
        self.estimate = evidence.estimate
        self.unseen = evidence.unseen
        self.n_tails = 1 if side else 2
        replicates = evidence.replicates
        self.slots = len(replicates) + 1
        self.lost_below = count_by_column(~(replicates > -np.inf))
        self.lost_above = count_by_column(~(replicates < np.inf))

    def limits(self, alpha: Array | float) -> tuple[Array, Array]:
        tail = np.asarray(alpha) / self.n_tails
        with np.errstate(invalid="ignore"):
            lower, upper = self.formula(tail)
        if self.unseen is not None:
            lower, upper = self.unseen.widen(self.estimate, lower, upper, np.asarray(alpha), tail)
        # Whatever the formula, a tail that is wholly missing has no limit.
        rank = np.floor(np.maximum(tail * self.slots + 1e-9, 1))
        return (
            np.where(self.lost_below >= rank, -np.inf, lower),
            np.where(self.lost_above >= rank, np.inf, upper),
        )

    def p_values(self, null: Array) -> Array:
        def rejects(alpha: Array) -> Array:
            lower, upper = self.limits(alpha)
            return ((null < lower) & (self.side >= 0)) | ((null > upper) & (self.side <= 0))

        low = np.full(len(null), self.smallest_p)
        high = np.ones(len(null))
        at_once = rejects(low)
        for _ in range(50):
            middle = np.sqrt(low) * np.sqrt(high)
            rejected = rejects(middle)
            low = np.where(rejected, low, middle)
            high = np.where(rejected, middle, high)
        return np.where(at_once, self.smallest_p, high)


class _Restricted:
    def __init__(self, evidence: Evidence, side: int):
        assert evidence.null_imposed is not None
        assert evidence.error is not None
        self.test = evidence.null_imposed
        self.side = side
        self.estimate = evidence.estimate
        self.error = evidence.error
        self.blind = np.isnan(evidence.replicates).all(axis=0)

    def limits(self, alpha: float) -> tuple[Array, Array]:
        def margin(sign: int) -> Array:
            if self.side == -sign:
                return np.full(len(self.error), np.inf)
            critical = np.where(self.error == 0, 0, self.test.critical(alpha, sign, not self.side))
            return np.where(self.blind, np.inf, critical * self.error)

        return self.estimate - margin(1), self.estimate + margin(-1)

    def p_values(self, null: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            p_values = self.test.p_values((self.estimate - null) / self.error, self.side)
        return np.where(self.blind, 1.0, p_values)
