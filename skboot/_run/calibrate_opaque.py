"""Studentizing a function of which nothing is known, with few more calls of it.

To first order the statistic is a mean of the jackknife's pseudo-values, and a mean has a cheap
standard error in every replicate. That is enough to rank the replicates' t statistics. Only those
in the tails decide a limit, so only they are jackknifed in earnest.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from skboot._inference.auto import moves_in_jumps
from skboot._inference.derive import agree
from skboot._inference.evidence import Evidence
from skboot._inference.few import ENOUGH
from skboot._inference.jackknife import Jackknife
from skboot._inference.values import Values, centre
from skboot._run.calibrate_statistic import is_wanted, with_own_se
from skboot._run.options import Options
from skboot._solvers.base import Solver
from skboot._solvers.functional import SumsSolver
from skboot._support.types import Array
from skboot.schemes._draws import Draws, RowDraws

#: The most calls that are added, for each replicate.
_BUDGET = 3.8
#: The share of the replicates that is worth jackknifing, over both tails.
_TAILS = 0.3
#: From this many units, or degrees of freedom, the first order is enough.
_MANY_UNITS = 200
_MANY_DF = 30


def with_estimated_se(
    evidence: Evidence, solver: Solver, draws: Draws, options: Options
) -> Evidence:
    """Add standard errors for the components that are smooth enough to have a jackknife."""
    influence = evidence.influence()
    df = np.broadcast_to(evidence.df, len(evidence.estimate))
    one_at_a_time = (
        influence is not None and len(influence) == draws.units.size and not draws.blocks
    )
    if influence is None or not one_at_a_time or not is_wanted(draws, df, options):
        return evidence
    expansion = _expansion(evidence, influence, draws, options)
    linear = agree(expansion, evidence)
    smooth = np.isfinite(influence).all(axis=0) & (linear | _follows(expansion, evidence))
    if not smooth.any():
        return evidence
    assert expansion.estimate_se is not None
    assert expansion.replicate_se is not None
    estimate_se = np.where(smooth, Jackknife.of(evidence).error(), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        replicate_se = expansion.replicate_se * (estimate_se / expansion.estimate_se)
    curved = smooth & ~linear
    if (needy := curved & (df < _MANY_DF)).any() and draws.units.count < _MANY_UNITS:
        replicate_se = _refined(evidence, replicate_se, needy, solver, draws, options)
    # A bootstrap-t limit knows no range. What is curved and never nears 0 is taken to end there.
    positive = curved & (evidence.replicates > 0).all(axis=0)
    low = np.where(positive & (evidence.count >= ENOUGH), 0.0, -np.inf)
    return replace(
        evidence,
        estimate_se=estimate_se,
        replicate_se=replicate_se,
        source=expansion.source if smooth.all() else None,
        traits=replace(evidence.traits, bounds=(low, np.inf)),
    )


def _expansion(evidence: Evidence, influence: Array, draws: Draws, options: Options) -> Evidence:
    """Return the evidence for the first-order expansion, with its standard errors."""
    units = draws.units
    pseudo_values = np.empty_like(influence)
    for members in units.by_stratum:
        pseudo_values[members] = -(1 - 1 / len(members)) * centre(influence[members])[1]
    # Each row holds its unit's share, which the solver adds up again.
    by_row = units.spread((pseudo_values / units.sizes[:, None]).T).T
    estimate = np.nan_to_num(evidence.estimate)
    solver = SumsSolver(estimate, by_row, partial(np.add, estimate))
    batch = options.run(solver.task(draws, with_se=True), draws.count)
    origin = solver.observed.raw
    expansion = Evidence(solver.observed, Values(origin + draws.rescale * (batch.values - origin)))
    return with_own_se(expansion, solver, draws, batch)


def _follows(expansion: Evidence, evidence: Evidence) -> Array:
    """Find the components that their expansion describes, as it does not a median or a count."""
    one, other = (centre(each.replicates)[1].T for each in (expansion, evidence))
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = np.vecdot(one, other) / np.sqrt(np.vecdot(one, one) * np.vecdot(other, other))
    # Tied data make any jackknife look as if it moved in jumps.
    return (correlation > np.where(moves_in_jumps(evidence), 0.95, 0.7)) & ~evidence.biased()


def _refined(
    evidence: Evidence, rough: Array, needy: Array, solver: Solver, draws: Draws, options: Options
) -> Array:
    """Jackknife the replicates in the tails, and correct the others' `rough` errors to match."""
    deviations = evidence.replicates - evidence.estimate
    with np.errstate(invalid="ignore", divide="ignore"):
        ranks = (deviations / rough)[:, needy].argsort(axis=0).argsort(axis=0)
    outermost = np.argsort(np.minimum(ranks, draws.count - 1 - ranks).min(axis=1), kind="stable")
    counts = draws.unit_weights(range(draws.count))
    calls = np.count_nonzero(counts[outermost], axis=1).cumsum()
    chosen = outermost[calls <= _BUDGET * draws.count][: int(_TAILS * draws.count * needy.sum())]
    if not len(chosen):
        return rough
    exact = _jackknifed(counts[chosen], solver, draws, options)
    refined = rough.copy()
    with np.errstate(invalid="ignore", divide="ignore"):
        # What the first order misses grows with the deviation, at its own rate on each side.
        rates = np.log(exact / rough[chosen]) / deviations[chosen]
        for k in np.flatnonzero(needy):
            for side in (deviations[:, k] < 0, deviations[:, k] > 0):
                known = rates[side[chosen] & np.isfinite(rates[:, k]), k]
                refined[side, k] *= (
                    np.exp(np.median(known) * deviations[side, k]) if len(known) else 1
                )
    refined[chosen] = np.where(np.isnan(rough[chosen]) | np.isnan(exact), refined[chosen], exact)
    return refined


def _jackknifed(counts: Array, solver: Solver, draws: Draws, options: Options) -> Array:
    """Return the jackknife standard errors of the resamples that hold units so often."""
    units = draws.units
    resample, deleted = np.nonzero(counts)

    def pages(batch: range) -> Iterator[Array]:
        left = counts[resample[batch.start : batch.stop]].astype(np.intp)
        left[np.arange(len(batch)), deleted[batch.start : batch.stop]] -= 1
        yield np.repeat(np.tile(np.arange(units.count), len(batch)), left.ravel()).reshape(
            len(batch), -1
        )

    deletions = RowDraws(units, len(deleted), pages, draws.label, aligned=units.strata is None)
    found = options.run(solver.task(deletions), deletions.count, progress=True).values
    values = np.zeros((*counts.shape, found.shape[1]))
    values[resample, deleted] = found
    variance = np.zeros(1)
    for members in units.by_stratum:
        weights = counts[:, None, members] / len(members)
        with np.errstate(invalid="ignore"):
            centred = values[:, members] - weights @ values[:, members]
            variance = variance + (len(members) - 1) * (weights @ centred**2)[:, 0]
    return np.sqrt(variance)
