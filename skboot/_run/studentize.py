"""Whether, and how, each replicate gets its own standard error."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skboot._inference.auto import worth_studentizing
from skboot._inference.evidence import Evidence
from skboot._inference.jackknife import Jackknife
from skboot._inference.restricted import NullImposed
from skboot._inference.values import centre, spread
from skboot._linalg.errors import effective_df
from skboot._linalg.leverage import POWERS
from skboot._linalg.wild_t import Statistics, WildT
from skboot._models.pilot import LeastSquaresPilot
from skboot._run.options import Options
from skboot._solvers.base import Solver, batch_size, values_of
from skboot._solvers.engine import Batch, Task
from skboot._support.types import Array
from skboot.schemes._base import SchemeInput
from skboot.schemes._draws import Draws, MultiplierDraws, ResponseDraws, RowDraws

#: Resamples of each replicate, where nothing else gives its error.
NESTED_SIZE = 50


def degrees_of_freedom(solver: Solver, draws: Draws, jackknife: Jackknife) -> Array:
    """Count the independent pieces of information behind each standard error."""
    pieces = draws.blocks or draws.units
    basis = solver.basis
    df = np.full(solver.point.raw.shape[1], float(max(pieces.count - len(pieces.by_stratum), 1)))
    if basis is None:
        return jackknife.df(df)
    if draws.pools_noise:
        return np.full_like(df, max(pieces.count - basis.rank, 1))
    own = effective_df(basis, None if pieces.codes is None else pieces.sum)
    own = np.tile(own, solver.n_outputs)
    df[: len(own)] = np.clip(own, 1, df[: len(own)])
    return df


@dataclass(frozen=True, eq=False)
class Errors:
    """Where the replicates' errors come from."""

    #: The solver's "own", the "wild" t statistics, "nested" resamples, or None.
    source: str | None
    solver: Solver
    sample: SchemeInput
    draws: Draws
    options: Options

    @classmethod
    def plan(
        cls, solver: Solver, sample: SchemeInput, draws: Draws, df: Array, options: Options
    ) -> "Errors":
        """Choose the source, before any replicate is solved."""
        resamplable = isinstance(draws, RowDraws) and draws.redraw is not None
        source = _direct_source(solver, sample, draws, resamplable) if options.studentize else None
        if options.studentize == "auto":
            helps = resamplable or isinstance(draws, MultiplierDraws)
            source = source if helps and _worthwhile(solver, draws, df) else None
        elif options.studentize and resamplable and (source is None or solver.has_extra_values):
            source = "nested"
        elif options.studentize and source is None:
            raise ValueError(
                f"Studentizing is not available for this fit under the scheme {draws.label}. Use "
                "scheme='pairs', 'cluster' or 'block', or leave out studentize=True and se=."
            )
        return cls(source, solver, sample, draws, options)

    def add_to(self, evidence: Evidence, batch: Batch) -> Evidence:
        """Return the evidence with the errors of the estimate and of each replicate."""
        if self.source == "own":
            on_data = self.solver.task(self.draws.identity(), errors=True).compute(range(1))
            errors = batch.arrays["errors"] * self.draws.rescale
            return replace(evidence, error=on_data.arrays["errors"][0], errors=errors)
        if self.source == "nested":
            return replace(evidence, error=evidence.moments()[1], errors=self._nested())
        return self._with_wild(evidence) if self.source else evidence

    def _nested(self) -> Array:
        assert isinstance(self.draws, RowDraws)
        nested = self.draws.nested(NESTED_SIZE, self.options.streams)
        batch = self.options.run(self.solver.task(nested), nested.count, progress=True)
        inner = values_of(batch).known().reshape(self.draws.count, NESTED_SIZE, -1)
        return spread(*centre(inner.swapaxes(0, 1))[1:]) * self.draws.rescale**2

    def _with_wild(self, evidence: Evidence) -> Evidence:
        pilot = self.sample.pilot
        draws = self.draws
        assert isinstance(pilot, LeastSquaresPilot)
        assert isinstance(draws, MultiplierDraws)
        wild = WildT(pilot.leverage, pilot.fit.residuals, POWERS[draws.form])
        error, errors, polynomials = (
            _padded(np.concatenate(arrays, axis=-1), len(evidence.estimate))
            for arrays in zip(*map(self._run_wild, wild), strict=True)
        )
        test = NullImposed(np.ascontiguousarray(polynomials.transpose(1, 2, 0)), draws.exhaustive)
        return replace(evidence, error=error, errors=errors, null_imposed=test)

    def _run_wild(self, statistics: Statistics) -> tuple[Array, ...]:
        draws = self.draws
        n = self.draws.units.count
        rank = statistics.rank
        size = batch_size(24 * n + 400 * rank)
        cost = 12 * (n + 20) * rank * len(statistics.terms)
        batch = self.options.run(Task(partial(_wild_t, statistics, draws), size, cost), draws.count)
        return np.array([term.error for term in statistics.terms]), *batch.arrays.values()


def _direct_source(
    solver: Solver, sample: SchemeInput, draws: Draws, resamplable: bool
) -> str | None:
    pilot = sample.pilot
    unpenalised = isinstance(pilot, LeastSquaresPilot) and solver.basis is pilot.fit.basis
    if unpenalised and isinstance(draws, MultiplierDraws):
        return "wild"
    if solver.has_errors and (resamplable or isinstance(draws, ResponseDraws)):
        return "own"
    return None


def _worthwhile(solver: Solver, draws: Draws, df: Array) -> bool:
    pieces = draws.blocks or draws.units
    if solver.basis is None:
        return worth_studentizing(pieces.count, df, 100 * draws.units.count * len(df))
    rank = solver.basis.rank
    cost = draws.units.count * rank**2 * solver.n_outputs
    if pieces.codes is not None and not isinstance(draws, MultiplierDraws):
        cost += 10 * pieces.count * rank**3  # a solve for each deleted piece
    return worth_studentizing(pieces.count, df, cost)


def _padded(array: Array, width: int) -> Array:
    """Add NaN along the last axis, for the components of a user's statistic."""
    extra = np.full((*array.shape[:-1], width - array.shape[-1]), np.nan)
    return np.concatenate([array, extra], axis=-1)


def _wild_t(statistics: Statistics, draws: Draws, batch: range) -> Batch:
    errors, polynomials = statistics(draws.matrix(batch))
    return Batch({"errors": errors, "polynomials": polynomials})
