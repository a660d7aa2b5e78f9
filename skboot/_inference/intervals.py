"""Interval methods, as functions from evidence to limits.

A method returns a function of the tail probability, which gives the lower and the upper limit
that each leave out that much. One-sided limits and p-values are all read from that function.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from skboot._inference.evidence import Evidence
from skboot._inference.jackknife import Jackknife
from skboot._inference.quantiles import Quantiles
from skboot._inference.values import root_mean_square
from skboot._support.types import Array

Limits = Callable[[Array], tuple[Array, Array]]

#: The share of replicates without a standard error at which studentizing is given up.
BROKEN_SHARE = 0.005
#: BCa's bias correction, in standard errors, up to which 1,999 replicates hold both 95% limits.
_MOST_BIAS = 0.6
#: How often a curve's steps count against its spread: twice to first order, and this as measured.
_STEPS_COUNT = 3


def normal(evidence: Evidence) -> Limits:
    """The estimate plus or minus z standard errors."""
    estimate = evidence.estimate
    se = evidence.moments()[1]
    return lambda tail: (estimate + ndtri(tail) * se, estimate - ndtri(tail) * se)


def student(evidence: Evidence, se: Array | None = None) -> Limits:
    """The normal interval with Student's t in place of z."""
    se = evidence.moments()[1] if se is None else se
    return _t_limits(evidence.estimate, se, with_replicates(evidence.df, evidence.count))


def cheap(evidence: Evidence) -> Limits:
    """The t interval from the root mean square of the deviations (Lam 2022).

    They are measured from the estimate, so each replicate is a degree of freedom.
    """
    size = root_mean_square(evidence.replicates - evidence.estimate)
    return _t_limits(evidence.estimate, size, with_replicates(evidence.df, evidence.count + 1))


def cheap_studentized(evidence: Evidence) -> Limits:
    """The same for t statistics, whose size already holds the noise of their standard errors."""
    statistics, error = t_statistics(evidence)
    return _cheap_t(evidence, root_mean_square(statistics) * error)


def cheap_restricted(evidence: Evidence) -> Limits:
    """The same for the t statistics under a null value near the limits."""
    test = evidence.null_imposed
    assert test is not None
    near = 2 * root_mean_square(test.statistics(np.zeros(len(evidence.estimate))))
    size = root_mean_square(np.vstack([test.statistics(near), test.statistics(-near)]))
    return _cheap_t(evidence, size * evidence.estimate_se)


def _cheap_t(evidence: Evidence, se: Array) -> Limits:
    # The heavier the tails of the t statistics, the less each says of their size.
    return _t_limits(evidence.estimate, se, evidence.count / (1 + 1 / evidence.df))


def jackknife_alone(evidence: Evidence) -> Limits:
    """The t interval with the jackknife's standard error, which needs no replicates."""
    jackknife = Jackknife.of(evidence)
    df = np.minimum(evidence.df, len(jackknife.values) - 1)
    return _t_limits(evidence.estimate, jackknife.error(), df)


def with_replicates(df: Array | float, count: int) -> Array | float:
    """Lower the data's degrees of freedom for the noise of `count` replicates (Lam 2022)."""
    return 1 / (1 / df + 1 / (count - 1))


def jackknife_t(evidence: Evidence) -> Limits:
    """The t interval, with the jackknife's standard error where that is the larger."""
    return student(evidence, np.maximum(evidence.moments()[1], Jackknife.of(evidence).error()))


def percentile(evidence: Evidence) -> Limits:
    """Quantiles of the replicates."""
    quantiles = Quantiles(evidence.replicates)
    return lambda tail: (quantiles.lower(tail), quantiles.upper(tail))


def pivotal(evidence: Evidence) -> Limits:
    """Quantiles of the replicates, reflected about the estimate."""
    return _reflected(evidence.estimate, evidence.replicates - evidence.estimate, np.ones(1))


def studentized(evidence: Evidence) -> Limits:
    """The equal-tailed bootstrap-t."""
    return _reflected(evidence.estimate, *t_statistics(evidence))


def symmetric(evidence: Evidence) -> Limits:
    """The bootstrap-t from absolute values."""
    statistics, error = t_statistics(evidence)
    estimate = evidence.estimate
    quantiles = Quantiles(np.abs(statistics))

    def limits(tail: Array) -> tuple[Array, Array]:
        margin = _times(quantiles.upper(2 * tail), error)
        return estimate - margin, estimate + margin

    return limits


def bca(evidence: Evidence) -> Limits:
    """Efron's bias-corrected and accelerated quantiles.

    A large bias would push both limits onto the last replicate. So beyond a point the correction
    goes on as a shift, of the size that it has for normal replicates.
    """
    quantiles = Quantiles(evidence.replicates)
    ties = evidence.ties()
    deviations = evidence.replicates - evidence.estimate
    below = ((deviations < -ties).sum(axis=0) + (deviations <= ties).sum(axis=0)) / 2
    count = np.maximum(quantiles.size - quantiles.missing, 1)
    bias = ndtri(np.clip(below, 0.5, count - 0.5) / count)
    z0 = np.clip(bias, -_MOST_BIAS, _MOST_BIAS)
    with np.errstate(invalid="ignore"):
        rest = evidence.estimate - quantiles.lower(ndtr(z0))
    shift = np.where((bias != z0) & np.isfinite(rest), 2 * rest, 0.0)
    a = Jackknife.of(evidence).acceleration(ties)

    def level(z: Array) -> Array:
        return ndtr(z0 + (z0 + z) / np.maximum(1 - a * (z0 + z), 1e-12))

    def limits(tail: Array) -> tuple[Array, Array]:
        z = ndtri(tail)
        return quantiles.lower(level(z)) + shift, quantiles.upper(1 - level(-z)) + shift

    return limits


def expanded(method: Callable[[Evidence], Limits], evidence: Evidence) -> Limits:
    """Widen a method as Student's t widens z, and for the plug-in variance (Hesterberg 2015)."""
    limits = method(evidence)
    factor = _smoothing(evidence)
    return lambda tail: limits(_tail_of(factor * widen(ndtri(tail), evidence.df)))


def _smoothing(evidence: Evidence) -> Array | float:
    """Return the factor for the critical value of a point on a step curve.

    Its replicates slide along the steps, which add to their spread and average out of their centre.
    """
    if evidence.traits.roughness is None:
        return 1.0
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.nan_to_num(evidence.traits.roughness / evidence.moments()[1] ** 2)
    return 1 / np.sqrt(1 + _STEPS_COUNT * np.minimum(share, 0.5))


def widen(z: Array | float, df: Array | float) -> Array:
    """Return the critical value that stands for `z` at `df` degrees of freedom."""
    return -np.sign(z) * np.sqrt(1 + 1 / df) * stdtrit(df, ndtr(-np.abs(z)))


def t_statistics(evidence: Evidence) -> tuple[Array, Array]:
    """Return each replicate's deviation over its own error, and the estimate's error."""
    assert evidence.estimate_se is not None
    assert evidence.replicate_se is not None
    deviations = evidence.replicates - evidence.estimate
    with np.errstate(invalid="ignore", divide="ignore"):
        statistics = np.where(np.isinf(deviations), deviations, deviations / evidence.replicate_se)
    return np.where(np.abs(deviations) <= evidence.ties(), 0.0, statistics), evidence.estimate_se


def _tail_of(z: Array) -> Array:
    """Return the normal tail probability, short of where it would round to 0 or 1."""
    return ndtr(np.clip(z, -37, 8))


def _reflected(estimate: Array, pivots: Array, scale: Array) -> Limits:
    quantiles = Quantiles(pivots)
    return lambda tail: (
        estimate - _times(quantiles.upper(tail), scale),
        estimate - _times(quantiles.lower(tail), scale),
    )


def _times(quantile: Array, scale: Array) -> Array:
    """Multiply, so that an infinite quantile stays infinite at any scale."""
    return quantile * np.where(np.isinf(quantile), 1.0, scale)


def _t_limits(estimate: Array, se: Array, df: Array | float) -> Limits:
    def limits(tail: Array) -> tuple[Array, Array]:
        margin = np.where(se == 0, 0, stdtrit(df, tail) * se)
        return estimate + margin, estimate - margin

    return limits
