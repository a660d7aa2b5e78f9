"""The one run under every front end: jackknife, replicates and their standard errors."""

from dataclasses import dataclass, replace

from skboot._inference.evidence import Centring, Evidence, Provenance
from skboot._inference.jackknife import Jackknife
from skboot._inference.traits import Rule, Traits
from skboot._run.information import degrees_of_freedom, dominant_units
from skboot._run.options import Options
from skboot._run.studentize import WildFit, plan_studentizing
from skboot._solvers.base import Solver
from skboot._solvers.batch import Batch
from skboot.schemes._draws import Draws
from skboot.schemes._jackknife import jackknife
from skboot.schemes._units import Units

#: If a larger share of the replicates raise, the fault lies with the model, not the resamples.
_HOPELESS = 0.9
#: Bytes of replicates beyond which a run is refused.
_MOST_BYTES = 4 * 2**30


@dataclass(frozen=True, eq=False)
class Run:
    """What a run gave."""

    evidence: Evidence
    provenance: Provenance
    draws: Draws
    centring: Centring
    #: The solver's own output for the replicates and for the jackknife.
    batch: Batch
    deletions: Batch
    #: What the jackknife deleted.
    deleted_units: Units

    def rule(self, own: Rule) -> Rule:
        """Return the rule of ``method="auto"``: that of the draws, or else the statistic's own."""
        if self.draws.fraction < 1:
            return Rule.SUBSAMPLE
        if self.draws.reweights and own in (Rule.COEFFICIENTS, Rule.FUNCTION):
            return Rule.REWEIGHTED
        if self.draws.blocks is not None and own in (Rule.STATISTIC, Rule.COEFFICIENTS):
            return Rule.SERIAL
        return own

    def described(self, evidence: Evidence, traits: Traits) -> Evidence:
        """Add what is known of the statistic to some of this run's evidence."""
        allowances = [*evidence.traits.allowances, *traits.allowances]
        traits = replace(traits, rule=self.rule(traits.rule), allowances=allowances)
        return replace(evidence, traits=traits)


def resample(
    solver: Solver,
    draws: Draws,
    options: Options,
    recentre: bool = False,
    wild_fit: WildFit | None = None,
) -> Run:
    """Solve the draws, and gather the evidence.

    With `recentre`, the replicates' deviations are taken from their own mean.
    """
    check_size(draws.count, solver.observed.raw.size)
    # The jackknife comes first, since it tells whether the replicates need studentizing.
    left_out = jackknife(draws, options.n_resamples, options.streams)
    deletions = options.run(solver.task(left_out), left_out.count)
    deleted = deletions.as_values()
    influence = Jackknife(solver.observed.known()[0], deleted.known(), left_out.units.strata)
    df = degrees_of_freedom(solver, draws, influence)
    studentizing = plan_studentizing(solver, draws, df, options, wild_fit)

    batch = options.run(
        solver.task(draws, with_se=studentizing.by_solver), draws.count, progress=True
    )
    raise_if_hopeless(batch)
    centring = Centring(draws.rescale, recentre)
    raw = batch.as_values()
    evidence = Evidence(
        observed=solver.observed,
        resampled=replace(raw, raw=centring(solver.observed.raw, raw.raw)),
        jackknife=deleted if draws.fraction == 1 else None,
        jackknife_strata=influence.strata,
        df=df,
        traits=Traits(allowances=dominant_units(solver, draws, left_out.units, influence, df)),
    )
    provenance = Provenance(
        scheme=draws.label,
        n_rows=draws.units.n_rows,
        n_groups=None if draws.units.codes is None else draws.units.count,
        entropy=options.streams.entropy,
        raw_replicates=raw,
    )
    evidence = studentizing.add_to(evidence, batch)
    return Run(evidence, provenance, draws, centring, batch, deletions, left_out.units)


def check_size(count: int, n_components: int) -> None:
    """Refuse a run whose replicates would not fit in memory."""
    each = 8 * max(n_components, 1)
    if count * each > _MOST_BYTES:
        raise ValueError(
            f"{count} replicates of {n_components} components would take "
            f"{count * each / 2**30:.1f} GiB, above the limit of {_MOST_BYTES / 2**30:g} GiB. "
            f"Lower n_resamples to {_MOST_BYTES // each} or less, or compute fewer components."
        )


def raise_if_hopeless(batch: Batch) -> None:
    """Raise the commonest error if nearly all replicates failed."""
    count = len(batch.values)
    if (n_failed := batch.failures.counts.total()) > _HOPELESS * count:
        error = batch.failures.most_common()[0][0]
        error.add_note(f"{n_failed} of {count} bootstrap replicates failed.")
        raise error
