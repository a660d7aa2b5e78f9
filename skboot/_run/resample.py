"""The one run under every front end: jackknife, replicates and their standard errors."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skboot._inference.evidence import Centring, Evidence, Provenance
from skboot._inference.jackknife import Jackknife
from skboot._inference.traits import Rule, Traits
from skboot._inference.two_way import Excess, TwoWays
from skboot._linalg.leverage import Leverage
from skboot._run.calibrate_linear import calibrate_linear
from skboot._run.calibrate_opaque import with_estimated_se
from skboot._run.calibrate_statistic import (
    NESTED_SIZE,
    wants_own_se,
    with_nested_se,
    with_own_se,
)
from skboot._run.options import Options
from skboot._solvers.base import Solver
from skboot._solvers.batch import Batch
from skboot._support.types import Array
from skboot.schemes._draws import Draws
from skboot.schemes._jackknife import jackknife

#: If a larger share of the replicates raise, the fault lies with the model, not the resamples.
_HOPELESS = 0.9
#: Bytes of replicates beyond which a run is refused.
_MOST_BYTES = 4 * 2**30


@dataclass(frozen=True, eq=False)
class Run:
    """What a run gave."""

    evidence: Evidence
    #: The evidence for a statistic of the model, if there is one beside its terms.
    of_statistic: Evidence | None
    provenance: Provenance
    draws: Draws
    centring: Centring
    #: The solver's own output for the replicates and for the jackknife.
    batch: Batch
    deletions: Batch
    #: The jackknife's draws, whose units are what it deleted.
    deletion_draws: Draws
    #: Under two-way clustering, the draws of the cells alone, and the solver's output for them.
    cells: tuple[Draws, Batch] | None = None

    def rule(self, own: Rule) -> Rule:
        """Return the rule of ``method="auto"``: that of the draws, or else the statistic's own."""
        if self.draws.fraction < 1:
            return Rule.SUBSAMPLE
        if self.draws.keeps_every_row and own is Rule.COEFFICIENTS:
            return Rule.JACKKNIFED
        if self.draws.blocks is not None and own is Rule.STATISTIC:
            se = self.evidence.estimate_se
            # Blocks are too few to show two tails apart, and long ones lose part of the variance.
            return (
                Rule.JACKKNIFED
                if se is None or np.isnan(se[np.isfinite(self.evidence.estimate)]).any()
                else Rule.COEFFICIENTS
            )
        return own

    def described(self, evidence: Evidence, traits: Traits) -> Evidence:
        """Add what is known of the statistic to what the run has found of it."""
        found = evidence.traits
        unknown_range = all(np.isinf(bound).all() for bound in traits.bounds)
        traits = replace(
            traits,
            rule=self.rule(traits.rule),
            bounds=found.bounds if unknown_range else traits.bounds,
            allowances=[*found.allowances, *traits.allowances],
        )
        return replace(evidence, traits=traits)


def resample(
    solver: Solver,
    draws: Draws,
    options: Options,
    n_own: int | None = None,
    recentre: bool = False,
    wild_leverage: Leverage | None = None,
) -> Run:
    """Solve the draws, and gather the evidence.

    Parameters
    ----------
    solver, draws, options
    n_own : int, optional
        How many of the values are a model's own terms, if a statistic of the model follows them.
    recentre : bool, default=False
        Whether the replicates' deviations are taken from their own mean.
    wild_leverage : Leverage, optional
        That of the least-squares fit from which wild responses were built.
    """
    check_size(draws.count, solver.observed.raw.size)
    if options.studentize is True and not (solver.linear and draws.replaces_responses):
        _check_can_nest(draws)  # before the work, if it is sure to come to that
    delete = partial(_deletions, solver, draws)
    # The jackknife comes first, since it tells whether the replicates need studentizing. Under a
    # deadline it has to wait, as its size follows their number.
    deletions = delete(options) if options.deadline == np.inf else None
    own_se = deletions is not None and wants_own_se(solver, draws, deletions.df, options)
    nests = options.studentize is True and solver.linear is None and not own_se
    two_way = draws.crossing is not None
    task = solver.task(draws, with_se=own_se)
    batch = options.run_in_time(task, draws.count, 1 / (1 + NESTED_SIZE * nests + two_way))
    raise_if_hopeless(batch)
    if (count := len(batch.values)) < draws.count:
        draws = replace(draws, count=count)
        options = replace(options, n_resamples=count)
    deletions = deletions or delete(options)
    centring = Centring(draws.rescale, recentre)
    raw = batch.as_values()
    evidence = Evidence(
        observed=solver.observed,
        resampled=replace(raw, raw=centring(solver.observed.raw, raw.raw)),
        jackknife=deletions.batch.as_values() if draws.fraction == 1 else None,
        jackknife_strata=deletions.draws.strata_of_deletions,
        df=deletions.df,
    )

    cells = None
    if (crossing := draws.crossing) is not None:
        of_cells = replace(crossing.cells, count=count)
        cells = of_cells, options.run(solver.task(of_cells), count, progress=True, stage="cells")
        excess = Excess(crossing.factor, crossing.surplus, of_cells.units.df)
        evidence = evidence.in_two_ways(TwoWays(raw, cells[1].as_values(), excess))
    extra = None
    if solver.linear is not None:
        if n_own is not None:
            evidence, extra = evidence.take(slice(n_own)), evidence.take(slice(n_own, None))
        evidence = calibrate_linear(
            evidence, solver.linear, draws, batch, deletions.draws, options, wild_leverage
        )
    elif own_se:
        evidence = with_own_se(evidence, solver, draws, batch)
    elif solver.opaque and options.studentize == "auto":
        evidence = with_estimated_se(evidence, solver, draws, options)
    if options.studentize is True and evidence.estimate_se is None:
        _check_can_nest(draws)
        evidence = with_nested_se(evidence, solver, draws, options)
    if solver.linear is None and n_own is not None:
        evidence, extra = evidence.take(slice(n_own)), evidence.take(slice(n_own, None))

    provenance = Provenance(
        scheme=draws.label,
        n_rows=draws.units.n_observations or draws.units.n_rows,
        n_groups=None if draws.units.codes is None or two_way else draws.units.count,
        remarks=draws.units.remarks,
        entropy=options.streams.entropy,
    )
    return Run(
        evidence,
        extra,
        provenance,
        draws,
        centring,
        batch,
        deletions.batch,
        deletions.draws,
        cells,
    )


class _Deletions(NamedTuple):
    batch: Batch
    draws: Draws
    #: The degrees of freedom of each component's standard error.
    df: Array


def _deletions(solver: Solver, draws: Draws, options: Options) -> _Deletions:
    count = options.n_resamples
    most = options.most_deletions(count) if options.most_deletions else draws.units.size
    left_out = jackknife(draws, count, options.streams, most)
    stage = f"jackknife of {left_out.count}"
    batch = options.run(solver.task(left_out), left_out.count, stage=stage)
    values = Jackknife(
        solver.observed.known()[0], batch.as_values().known(), left_out.strata_of_deletions
    )
    df = values.df(np.full(len(values.estimate), draws.independent_units.df))
    return _Deletions(batch, left_out, df)


def _check_can_nest(draws: Draws) -> None:
    if not draws.can_nest:
        raise ValueError(
            f"Studentizing is not available for this fit under the scheme {draws.label}. Use "
            "scheme='pairs', 'cluster' (in one way) or 'block', drop any rows of weight 0 in "
            "strata, or leave out studentize=True and se=."
        )


def most_replicates(n_components: int) -> int:
    """Return how many replicates fit in memory."""
    return _MOST_BYTES // (8 * max(n_components, 1))


def check_size(count: int, n_components: int) -> None:
    """Refuse a run whose replicates would not fit in memory."""
    if count > (most := most_replicates(n_components)):
        size = 8 * count * n_components
        raise ValueError(
            f"{count} replicates of {n_components} components would take {size / 2**30:.1f} GiB, "
            f"above the limit of {_MOST_BYTES / 2**30:g} GiB. Lower n_resamples to {most} or less, "
            "or compute fewer components."
        )


def raise_if_hopeless(batch: Batch) -> None:
    """Raise the commonest error if nearly all replicates failed."""
    count = len(batch.values)
    if (n_failed := batch.failures.counts.total()) > _HOPELESS * count:
        error = batch.failures.most_common()[0][0]
        error.add_note(f"{n_failed} of {count} bootstrap replicates failed.")
        raise error
