"""Inference on several components at once."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.special import fdtrc, ndtri, stdtr, stdtrit

from skboot._inference.evidence import TAIL, Evidence
from skboot._inference.few import FEW
from skboot._inference.intervals import BROKEN_SHARE, t_statistics, widen
from skboot._inference.quantiles import Quantiles
from skboot._inference.values import centre
from skboot._support.public import public
from skboot._support.types import Array


@public("skboot")
class WaldTest(NamedTuple):
    """The outcome of a joint test.

    Attributes
    ----------
    statistic : float
        The squared distance from the null, in the metric of the estimate's covariance.
    pvalue : float
    df : int
        The number of independent restrictions.
    """

    statistic: float
    pvalue: float
    df: int


class Family(NamedTuple):
    """Components that are to be covered together."""

    #: Each replicate's largest t statistic.
    largest: Array
    size: int

    def union(self, other: "Family") -> "Family":
        """Return the family of both."""
        return Family(np.maximum(self.largest, other.largest), self.size + other.size)

    def critical(self, alpha: float) -> float | None:
        """Return the critical value, or None where it lies beyond the last replicate.

        Bonferroni's bound then has to do.
        """
        count = len(self.largest)
        if count <= FEW or alpha * (count + 1) < 1 - 1e-9:
            return None
        return max(float(Quantiles(self.largest[:, None]).upper(np.asarray(alpha))[0]), 0.0)

    def level(self, alpha: float, n_tails: int) -> float:
        """Return the error rate at which each component alone has to be covered."""
        critical = self.critical(alpha)
        tail = 0.0 if critical is None else float(stdtr(len(self.largest) - 1, -critical))
        return max(n_tails * tail, alpha / self.size)


def externally_studentized(pivots: Array, count: int) -> Array:
    """Divide each deviation by the spread of the others, given it over that of all `count`.

    The estimate's own error is no part of the spread, so only then are the two alike.
    """
    own_part = np.minimum(pivots**2 / count, 0.75)  # or a lone outlier would have no spread left
    return pivots * np.sqrt((1 - 1 / count) / (1 - own_part))


class MaxT:
    """The distribution of the largest t statistic.

    Parameters
    ----------
    evidence : Evidence
    studentize : ndarray of bool
        The components whose replicates are divided by their own errors. The others are divided
        by the bootstrap standard error.
    widened : ndarray of bool
        The components that allow for the standard error's degrees of freedom.
    side : int
        1 against greater values, -1 against less, 0 against both.
    one_scale : bool
        Whether all components share one scale, as in the Kolmogorov-Smirnov band.
    """

    def __init__(
        self,
        evidence: Evidence,
        studentize: Array,
        widened: Array,
        side: int,
        one_scale: bool = False,
    ):
        self.estimate = evidence.estimate
        self.side = side
        self.df = np.where(widened, evidence.df, np.inf)
        self.scale = np.ones_like(self.estimate) if one_scale else evidence.moments()[1]
        with np.errstate(invalid="ignore", divide="ignore"):
            pivots = (evidence.replicates - self.estimate) / self.scale
        if not one_scale:
            pivots = externally_studentized(pivots, evidence.count)
        if studentize.any():
            statistics, error = t_statistics(evidence)
            pivots = np.where(studentize, statistics, pivots)
            self.scale = np.where(studentize, error, self.scale)
        # A component without pointwise limits makes no claim, so it costs the others nothing.
        claims = (~np.isfinite(pivots)).mean(axis=0) < TAIL
        self.pivots = np.where(claims, np.nan_to_num(self._directed(pivots), nan=np.inf), -np.inf)

    def limits(self, critical: float) -> Array:
        """Return the symmetric limits at a critical value; NaN for a component without spread."""
        margin = np.where(self.df < np.inf, widen(min(critical, 30), self.df), critical)
        margin *= np.where(self.scale > 0, self.scale, np.nan)
        return self.estimate[:, None] + np.outer(margin, [-1, 1])

    def stepdown(self, null: Array, unadjusted: Array) -> Array:
        """Adjust p-values for the family-wise error rate (Romano and Wolf 2016)."""
        with np.errstate(invalid="ignore", divide="ignore"):
            observed = self._directed((self.estimate - null) / self.scale)
        tail = stdtr(self.df, -np.abs(observed) / np.sqrt(1 + 1 / self.df))
        narrowed = np.where(self.df < np.inf, -np.sign(observed) * ndtri(tail), observed)
        observed = np.nan_to_num(narrowed, nan=-np.inf)
        rising = np.argsort(observed)
        largest = np.maximum.accumulate(self.pivots[:, rising], axis=1)
        p_values = ((largest >= observed[rising]).sum(axis=0) + 1) / (len(largest) + 1)
        adjusted = np.empty_like(p_values)
        adjusted[rising] = np.maximum.accumulate(p_values[::-1])[::-1]
        # Beyond the last replicate, Holm's bound goes on.
        beyond = adjusted * (len(largest) + 1) < 1.5
        return np.maximum(
            np.where(beyond, np.fmin(adjusted, holm(unadjusted)), adjusted), unadjusted
        )

    def _directed(self, statistics: Array) -> Array:
        return self.side * statistics if self.side else np.abs(statistics)


def holm(p_values: Array) -> Array:
    """Adjust p-values for the family-wise error rate, under any dependence. NaN is no test."""
    order = np.argsort(p_values)
    remaining = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(remaining * p_values[order])
    return np.minimum(adjusted, 1)


def false_discovery(p_values: Array) -> Array:
    """Adjust p-values for the false discovery rate (Benjamini and Hochberg 1995)."""
    order = np.argsort(p_values)
    scaled = p_values[order] * np.count_nonzero(~np.isnan(p_values)) / (np.arange(len(order)) + 1)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.fmin.accumulate(scaled[::-1])[::-1]
    return adjusted


ADJUSTMENTS = {"holm": holm, "fdr": false_discovery}


def largest_by_rank(evidence: Evidence, side: int) -> Array:
    """Return each replicate's most extreme rank among the components, as a t statistic.

    Unlike a deviation, a rank is no larger for a component with a lumpy or skewed law. A missing
    value counts against its own component's limits, and so not here.
    """
    count = evidence.count
    least = np.full(count, 0.5)
    for column in evidence.replicates.T:
        known = np.flatnonzero(np.isfinite(column))
        order = known[column[known].argsort()]
        ordered = column[order]
        above = len(order) - ordered.searchsorted(ordered, "left")
        below = ordered.searchsorted(ordered, "right")
        beyond = {0: np.minimum(above, below), 1: above, -1: below}[side]
        # The truth is no part of the replicates, so one of them is ranked among the others.
        least[order] = np.minimum(least[order], (beyond - 0.5) / count)
    return -stdtrit(count - 1, least)


def wald(evidence: Evidence, null: Array) -> WaldTest:
    """Test that all components equal `null`."""
    replicates = evidence.replicates
    each_df = np.broadcast_to(evidence.df, len(null))
    complete = np.isfinite(replicates).all(axis=1)
    if complete.mean() < 0.5:
        raise ValueError("Most replicates have no value for one of these terms. Leave it out.")
    deviations = replicates[complete] - replicates[complete].mean(axis=0)
    scale = deviations.std(axis=0, ddof=1)
    if not (scale > evidence.ties()).all():
        raise ValueError("One of these terms is the same in every replicate. Leave it out.")
    if evidence.two_ways is not None:
        deviations = centre(evidence.two_ways.jointly(evidence.estimate)[complete])[1]
    _, singular, axes = np.linalg.svd(deviations / scale, full_matrices=False)
    rank = int((singular > 1e-7 * singular[0]).sum())
    distance = (evidence.estimate - null) / scale
    along = axes[:rank] @ distance
    if rank > each_df.max() or not np.allclose(along @ axes[:rank], distance, atol=1e-6):
        raise ValueError(
            f"The replicates cannot support a joint test of {len(null)} terms: there are too few "
            "rows, groups or replicates, or the restrictions contradict each other. Test fewer, "
            "or use p_values(adjust='stepdown')."
        )
    statistic = float(np.sum((along / singular[:rank]) ** 2) * (len(deviations) - 1))
    independent = np.sort(qr(axes[:rank], mode="r", pivoting=True)[1][:rank])
    if (
        studentized := _studentized_wald(evidence.take(independent), null[independent])
    ) is not None:
        return studentized
    # Hotelling's distribution allows for the noise in the covariance, from data and replicates.
    df = 1 / (1 / _pooled(each_df[independent]) + 1 / (len(deviations) - 1))
    tail = _hotelling(statistic, rank, df)
    return WaldTest(statistic, float(min(tail + (~complete).mean(), 1.0)), rank)


def _studentized_wald(evidence: Evidence, null: Array) -> WaldTest | None:
    """Compare the statistic with each replicate's, all in the metric of their own covariance."""
    source = evidence.source
    if source is None or evidence.estimate_se is None:
        return None
    deviations = evidence.replicates - evidence.estimate
    found = source.calibrator.joint_test(source.in_full(), evidence.estimate - null, deviations)
    if found is None or not np.isfinite(found[0]):
        return None
    statistic, replicates = found
    # As for one term, replicates without a covariance rule the method out.
    if (np.isfinite(deviations).all(axis=1) & ~(replicates < 1e12)).mean() >= BROKEN_SHARE:
        return None
    extreme = int(np.count_nonzero(~(replicates < statistic * (1 - 1e-9))))
    exhaustive = evidence.null_imposed is not None and evidence.null_imposed.exhaustive
    if exhaustive:
        return WaldTest(float(statistic), max(extreme, 2) / len(replicates), len(null))
    pvalue = (extreme + 1) / (len(replicates) + 1)
    if not extreme:  # beyond the last replicate, the tail is taken to fall as Hotelling's does
        df = _pooled(np.broadcast_to(evidence.df, len(null)))
        pvalue *= _hotelling(statistic, len(null), df) / max(
            _hotelling(replicates.max(), len(null), df), 1e-300
        )
    return WaldTest(float(statistic), float(pvalue), len(null))


def _hotelling(statistic: float, rank: int, df: float) -> float:
    """Return the tail probability of a squared distance whose covariance has `df`."""
    spare = max(df - rank + 1, 0.5)
    return float(fdtrc(rank, spare, statistic * spare / (rank * df)))


def _pooled(df: Array) -> float:
    """Return the Wishart degrees of freedom that match a covariance matrix's total noise.

    A variance has noise 2 / df, and a covariance that of the better known of its two terms.
    """
    noise = np.minimum.outer(1 / df, 1 / df)
    return float((noise.size + len(df)) / max(noise.sum() + noise.trace(), 1e-300))
