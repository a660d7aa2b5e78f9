"""The rules behind ``method="auto"`` and ``studentize="auto"``.

They come from the study in ``benchmarks/coverage.py``; ``docs/intervals.md`` explains them.
"""

import numpy as np

from skboot._inference.evidence import Evidence
from skboot._inference.intervals import t_statistics
from skboot._inference.methods import obstacle
from skboot._support.text import listing
from skboot._support.types import Array
from skboot._support.warnings import warn
from skboot.exceptions import BootstrapWarning

#: For each kind of run, the methods in order of merit. The last one needs only the replicates.
PREFERENCES = {
    "statistic": ("studentized", "t", "expanded-bca", "expanded-percentile"),
    "quantile": ("t", "expanded-percentile"),
    "distribution": ("percentile",),
    "coefficients": ("restricted", "symmetric", "t"),
    "model": ("symmetric", "percentile"),
    "function": ("t",),
    "serial": ("symmetric", "t"),
    "selection": ("percentile",),
    "reweighted": ("jackknife-t",),
    "subsample": ("pivotal",),
}

_SMALL_SAMPLE = 150
_FEW_DF = 40
_AFFORDABLE = 2_000_000


def kind_of_map(kind: str) -> str:
    """Name the rule for a nonlinear function of the components, which may be skewed."""
    return "statistic" if kind in ("coefficients", "serial", "reweighted") else kind


def worth_studentizing(n_units: int, df: Array, cost: float) -> bool:
    """Decide for a statistic whose errors take `cost` operations a replicate."""
    return cost <= _AFFORDABLE and (n_units <= _SMALL_SAMPLE or bool((df < _FEW_DF).any()))


def choose_methods(evidence: Evidence, kind: str) -> Array:
    """Name, for each component, the first method that the evidence supports."""
    *better, last = PREFERENCES[kind]
    chosen = np.full(len(evidence.estimate), last, dtype=object)
    for method in reversed(better):
        if obstacle(evidence, method) is None:
            chosen[_suits(evidence, method)] = method
    # Components without an interval follow the others, so that the summary names one method.
    empty = np.isnan(evidence.replicates).all(axis=0)
    chosen[empty] = chosen[np.argmin(empty)]
    return chosen


def _suits(evidence: Evidence, method: str) -> Array:
    replicates = evidence.replicates
    if method == "t":
        # With so few units, even the most extreme replicate is not far enough out.
        n_units = len(evidence.jackknife.raw) if evidence.jackknife else np.inf
        return np.full(replicates.shape[1], n_units <= 6)
    if method == "expanded-bca":
        # The jackknife says nothing of a statistic that moves in jumps, such as a median.
        return _tied(evidence).mean(axis=0) < 0.02
    statistics, error = t_statistics(evidence)
    # In tied data, some resamples have no spread to divide by.
    broken = np.isfinite(replicates) & ~(np.abs(statistics) < 1e6)
    return (error > 0) & (broken.mean(axis=0) < 0.005)


def _tied(evidence: Evidence) -> Array:
    return np.abs(evidence.replicates - evidence.estimate) <= evidence.ties()


def refuse_extremes(evidence: Evidence, names: list[str]) -> Array:
    """Find and report the components that the bootstrap fails for. Raise if that is all."""
    if (edge := _on_the_edge(evidence)).any():
        message = (
            f"The bootstrap fails for {listing(np.array(names)[edge])}: as for a sample's "
            "maximum, many replicates equal the estimate and none passes it. Use "
            "scheme=Subsample(rate=...) from skboot.schemes; the end of a uniform distribution "
            "has rate=1."
        )
        if edge.all():
            raise ValueError(message)
        warn(BootstrapWarning(message))
    return edge


def _on_the_edge(evidence: Evidence) -> Array:
    """Find components that behave as a sample's maximum does.

    Many replicates equal the estimate, none passes it, and it hangs on a unit or two.
    """
    if evidence.jackknife is None:
        return np.zeros(len(evidence.estimate), dtype=bool)
    deviations = evidence.replicates - evidence.estimate
    ties = evidence.ties()
    one_sided = ~((deviations > ties).any(axis=0) & (deviations < -ties).any(axis=0))
    moved = (np.abs(evidence.jackknife.known() - evidence.estimate) > ties).sum(axis=0)
    few = (moved > 0) & (moved <= min(2, len(evidence.jackknife.raw) // 3))
    return one_sided & few & (_tied(evidence).mean(axis=0) > 0.25)
