"""The rules behind ``method="auto"`` and ``studentize="auto"``.

They come from the study in ``benchmarks/coverage.py``; ``docs/intervals.md`` explains them.
"""

import numpy as np

from skboot._inference.evidence import Evidence
from skboot._inference.intervals import BROKEN_SHARE, t_statistics
from skboot._inference.methods import METHODS
from skboot._inference.traits import Rule
from skboot._support.text import listing
from skboot._support.types import Array
from skboot._support.warnings import warn
from skboot.exceptions import BootstrapWarning

#: For each rule, the methods in order of merit. The last one needs only the replicates.
PREFERENCES = {
    Rule.COEFFICIENTS: ("restricted", "symmetric", "t"),
    Rule.STATISTIC: ("studentized", "t", "expanded-bca", "expanded-percentile"),
    Rule.IRREGULAR: ("percentile",),
    Rule.CURVE: ("expanded-percentile",),
    Rule.JACKKNIFED: ("jackknife-t",),
    Rule.SUBSAMPLE: ("pivotal",),
}

ON_THE_EDGE = (
    "The bootstrap fails for {}: as for a sample's maximum, many replicates equal the estimate "
    "and none passes it. Use scheme=Subsample(rate=...) from skboot.schemes; the end of a uniform "
    "distribution has rate=1."
)

_SMALL_SAMPLE = 150
_FEW_DF = 40
_AFFORDABLE = 2_000_000


def worth_studentizing(n_units: int, small_strata: bool, df: Array, cost: float) -> bool:
    """Decide for a statistic whose standard errors take `cost` operations a replicate."""
    if small_strata:  # a resample of one shows little of its spread, and of two units none
        return False
    return cost <= _AFFORDABLE and (n_units <= _SMALL_SAMPLE or bool((df < _FEW_DF).any()))


def choose_methods(evidence: Evidence) -> Array:
    """Name, for each component, the first method that the evidence supports."""
    *better, last = PREFERENCES[evidence.traits.rule]
    chosen = np.full(len(evidence.estimate), last, dtype=object)
    for method in reversed(better):
        if METHODS[method].is_available(evidence):
            chosen[_suits(evidence, method)] = method
    # Components without an interval follow the others, so that the summary names one method.
    empty = np.isnan(evidence.replicates).all(axis=0)
    chosen[empty] = chosen[np.argmin(empty)]
    return chosen


def _suits(evidence: Evidence, method: str) -> Array:
    if method == "t":
        # With so few units, even the most extreme replicate is not far enough out.
        n_units = len(evidence.jackknife.raw) if evidence.jackknife else np.inf
        return np.full(len(evidence.estimate), n_units <= 6)
    if method == "expanded-bca":
        # The jackknife says nothing of a statistic that moves in jumps, such as a median. Only a
        # large bias is then still worth correcting.
        bias, se = evidence.moments()
        continuous = ~moves_in_jumps(evidence) | (np.abs(bias) > se / 2)
        return continuous & (_tied(evidence).mean(axis=0) < 0.02)
    return suits_studentizing(evidence)


def suits_studentizing(evidence: Evidence) -> Array:
    """Find the components whose replicates have a standard error to divide by."""
    replicates = evidence.replicates
    statistics, error = t_statistics(evidence)
    # In tied data, some resamples have no spread to divide by.
    broken = np.isfinite(replicates) & ~(np.abs(statistics) < 1e6)
    return (error > 0) & (broken.mean(axis=0) < BROKEN_SHARE)


def moves_in_jumps(evidence: Evidence) -> Array:
    """Find the components for which most deletions give the same value as another does."""
    assert evidence.jackknife is not None
    deleted = np.sort(evidence.jackknife.known(), axis=0)
    with np.errstate(invalid="ignore"):
        return (np.diff(deleted, axis=0) > evidence.ties()).mean(axis=0) < 1 / 3


def _tied(evidence: Evidence) -> Array:
    return np.abs(evidence.replicates - evidence.estimate) <= evidence.ties()


def report_extremes(evidence: Evidence, names: list[str], refuse: bool) -> Array:
    """Find the components that the bootstrap fails for, and warn; or raise if none is left."""
    if (edge := on_the_edge(evidence)).any():
        message = ON_THE_EDGE.format(listing(np.array(names)[edge]))
        if refuse and edge.all():
            raise ValueError(message)
        warn(BootstrapWarning(message))
    return edge & refuse


def on_the_edge(evidence: Evidence) -> Array:
    """Find components that behave as a sample's maximum does.

    Many replicates equal the estimate, none passes it, and it hangs on a unit or two.
    """
    if evidence.jackknife is None or not np.any(evidence.traits.arbitrary):
        return np.zeros(len(evidence.estimate), dtype=bool)
    deviations = evidence.replicates - evidence.estimate
    ties = evidence.ties()
    one_sided = ~((deviations > ties).any(axis=0) & (deviations < -ties).any(axis=0))
    moved = (np.abs(evidence.jackknife.known() - evidence.estimate) > ties).sum(axis=0)
    few = (moved > 0) & (moved <= min(2, len(evidence.jackknife.raw) // 3))
    return evidence.traits.arbitrary & one_sided & few & (_tied(evidence).mean(axis=0) > 0.25)
