"""The one run under every front end: draws, replicates, jackknife and errors."""

from dataclasses import dataclass, replace

from skboot._inference.evidence import Centring, Evidence
from skboot._inference.jackknife import Jackknife
from skboot._run.options import Options
from skboot._run.studentize import Errors, degrees_of_freedom
from skboot._solvers.base import Solver, values_of
from skboot._solvers.engine import Batch
from skboot.schemes._base import SchemeInput
from skboot.schemes._draws import Draws, WeightDraws
from skboot.schemes._jackknife import jackknife
from skboot.schemes._units import Units

#: If a larger share of the replicates raise, the fault lies with the model, not the resamples.
_HOPELESS = 0.9


@dataclass(frozen=True, eq=False)
class Run:
    """What a run gave."""

    evidence: Evidence
    draws: Draws
    centring: Centring
    #: The solver's own output for the replicates and for the jackknife.
    batch: Batch
    deletions: Batch
    #: What the jackknife deleted.
    deleted_units: Units

    def kind(self, default: str) -> str:
        """Name the rule of ``method="auto"``: the scheme's if it has one, or else `default`."""
        if self.evidence.jackknife is None:
            return "subsample"
        if isinstance(self.draws, WeightDraws) and default in ("coefficients", "function"):
            return "reweighted"
        serial = self.draws.blocks is not None and default in ("statistic", "coefficients")
        return "serial" if serial else default


def resample(
    solver: Solver, sample: SchemeInput, options: Options, *, keep_clones: bool = False
) -> Run:
    """Draw, solve and gather the evidence."""
    draws = options.scheme.draw(sample, options.n_resamples, options.streams)
    left_out = jackknife(draws, options.n_resamples, options.streams)
    deletions = options.run(solver.task(left_out, keep_clones=keep_clones), left_out.count)
    deleted = values_of(deletions)
    strata = left_out.units.strata
    df = degrees_of_freedom(
        solver, draws, Jackknife(solver.point.known()[0], deleted.known(), strata)
    )
    errors = Errors.plan(solver, sample, draws, df, options)

    task = solver.task(draws, errors=errors.source == "own", keep_clones=keep_clones)
    batch = options.run(task, draws.count, progress=True)
    raise_if_hopeless(batch, draws.count)
    centring = Centring(draws.rescale, sample.recentre)
    values = values_of(batch)
    values = replace(values, raw=centring(solver.point.raw, values.raw))
    evidence = Evidence(
        solver.point, values, deleted if options.scheme.accelerable else None, strata, df=df
    )
    return Run(errors.add_to(evidence, batch), draws, centring, batch, deletions, left_out.units)


def raise_if_hopeless(batch: Batch, count: int) -> None:
    """Raise the commonest error if nearly all replicates failed."""
    if (n_failed := batch.failures.counts.total()) > _HOPELESS * count:
        error = batch.failures.most_common()[0][0]
        error.add_note(f"{n_failed} of {count} bootstrap replicates failed.")
        raise error
