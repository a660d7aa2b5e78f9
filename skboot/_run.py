"""The one run under every front end: draws, replicates, jackknife and errors."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from skboot._checks import check_option
from skboot._engine import Batch, Task, run
from skboot._studentize import NESTED_SIZE, degrees_of_freedom, plan_errors, wild_t_task
from skboot._typing import Array, Seed
from skboot.inference.evidence import Centring, Evidence
from skboot.inference.restricted import NullImposed
from skboot.inference.values import Values, centre, spread
from skboot.linalg.wild_t import WildT
from skboot.schemes import Scheme
from skboot.schemes._base import Sample
from skboot.schemes._draws import Draws, MultiplierDraws, RowDraws, WeightDraws
from skboot.schemes._jackknife import jackknife
from skboot.schemes._names import as_scheme
from skboot.schemes._streams import Streams
from skboot.schemes._units import Units
from skboot.solvers.base import Solver

#: If a larger share of the replicates raise, the fault lies with the model, not the resamples.
_HOPELESS = 0.9


@dataclass(frozen=True)
class Options:
    """The resampling settings that all front ends share."""

    scheme: Scheme
    n_resamples: int
    studentize: bool | str
    n_jobs: int | None
    streams: Streams
    verbose: bool

    @classmethod
    def check(
        cls,
        scheme: str | Scheme,
        n_resamples: int,
        studentize: bool | str,
        n_jobs: int | None,
        random_state: Seed,
        verbose: bool,
    ) -> "Options":
        """Validate the settings."""
        if not isinstance(n_resamples, Integral) or n_resamples < 2:
            raise ValueError(f"n_resamples must be an integer of 2 or more; got {n_resamples!r}.")
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ValueError(f"n_jobs must be None or an integer other than 0; got {n_jobs!r}.")
        check_option("studentize", studentize, ["auto", True, False])
        streams = Streams.from_seed(random_state)
        return cls(as_scheme(scheme), int(n_resamples), studentize, n_jobs, streams, bool(verbose))

    def run(self, task: Task, count: int, progress: bool = False) -> Batch:
        """Run a task on the workers."""
        return run(task, count, self.n_jobs, self.verbose and progress)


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
    deleted: Units

    def kind(self, default: str) -> str:
        """Name the rule of ``method="auto"``: the scheme's if it has one, or else `default`."""
        if self.evidence.jackknife is None:
            return "subsample"
        if isinstance(self.draws, WeightDraws) and default in ("coefficients", "function"):
            return "reweighted"
        return (
            "serial" if self.draws.blocks and default in ("statistic", "coefficients") else default
        )


def resample(solver: Solver, sample: Sample, options: Options, *, keep: bool = False) -> Run:
    """Draw, solve and gather the evidence."""
    scheme, count, streams = options.scheme, options.n_resamples, options.streams
    draws = scheme.draw(sample, count, streams)
    deleted = jackknife(draws, count, streams)
    deletions = options.run(solver.task(deleted, keep=keep), deleted.count)
    evidence = Evidence(solver.point, solver.point, _values(deletions), deleted.units.strata)
    df = degrees_of_freedom(solver, draws, evidence)
    plan = plan_errors(solver, sample, draws, df, options.studentize)

    batch = options.run(solver.task(draws, errors=plan == "own", keep=keep), draws.count, True)
    raise_if_hopeless(batch, draws.count)
    centring, values = Centring(draws.rescale, sample.recentre), _values(batch)
    evidence = replace(
        evidence, draws=replace(values, raw=centring(solver.point.raw, values.raw)), df=df
    )
    if not scheme.accelerable:
        evidence = replace(evidence, jackknife=None, jackknife_strata=None)
    if plan == "own":
        error = solver.task(draws.identity(), errors=True).compute(range(1)).arrays["errors"][0]
        evidence = replace(evidence, error=error, errors=batch.arrays["errors"] * draws.rescale)
    elif plan == "nested":
        assert isinstance(draws, RowDraws)
        evidence = _with_nested_errors(evidence, solver, draws, options)
    elif plan == "wild":
        assert isinstance(draws, MultiplierDraws)
        evidence = _with_wild_errors(evidence, *wild_t_task(sample, draws), draws, options)
    return Run(evidence, draws, centring, batch, deletions, deleted.units)


def raise_if_hopeless(batch: Batch, count: int) -> None:
    """Raise the commonest error if nearly all replicates failed."""
    if (n_failed := batch.failures.counts.total()) > _HOPELESS * count:
        error = batch.failures.most_common()[0][0]
        error.add_note(f"{n_failed} of {count} bootstrap replicates failed.")
        raise error


def _values(batch: Batch) -> Values:
    raw = batch.arrays["values"]
    if "drift" in batch.arrays and (drift := batch.arrays["drift"]).any():
        drift = np.pad(drift, [(0, 0), (0, raw.shape[1] - drift.shape[1])])
        raw = np.where(drift == 0, raw, np.copysign(np.inf, drift))
    return Values.of(raw, batch.arrays.get("slack"))


def _with_nested_errors(
    evidence: Evidence, solver: Solver, draws: RowDraws, options: Options
) -> Evidence:
    nested = draws.nested(NESTED_SIZE, options.streams)
    inner = _values(options.run(solver.task(nested), nested.count, True)).known()
    errors = spread(*centre(inner.reshape(draws.count, NESTED_SIZE, -1).swapaxes(0, 1))[1:])
    return replace(evidence, error=evidence.moments()[1], errors=errors * draws.rescale**2)


def _with_wild_errors(
    evidence: Evidence, statistics: WildT, task: Task, draws: MultiplierDraws, options: Options
) -> Evidence:
    arrays = options.run(task, draws.count).arrays

    def widened(array: Array) -> Array:
        """Add NaN for the components of a user's statistic."""
        extra = evidence.point.raw.shape[1] - array.shape[-1]
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, extra)], constant_values=np.nan)

    polynomials = np.ascontiguousarray(widened(arrays["polynomials"]).transpose(1, 2, 0))
    return replace(
        evidence,
        error=widened(statistics.error),
        errors=widened(arrays["errors"]),
        null_imposed=NullImposed(polynomials, draws.exhaustive),
    )
