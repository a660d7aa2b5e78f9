"""Whether, and how, each replicate gets its own standard error."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from skboot._inference.auto import worth_studentizing
from skboot._inference.evidence import Evidence
from skboot._inference.restricted import NullImposed
from skboot._inference.values import centre, spread
from skboot._linalg.leverage import POWERS, Leverage
from skboot._linalg.wild_t import Statistics, WildT
from skboot._run.options import Options
from skboot._solvers.base import Solver, batch_size
from skboot._solvers.batch import Batch
from skboot._solvers.engine import Task
from skboot._support.types import Array
from skboot.schemes._draws import Draws
from skboot.schemes._streams import stack

#: Resamples of each replicate, where nothing else gives its standard error.
NESTED_SIZE = 50


class WildFit(NamedTuple):
    """The least-squares fit from which wild responses were built."""

    leverage: Leverage
    residuals: Array


@dataclass(frozen=True, eq=False)
class Studentizing:
    """A source of the replicates' standard errors. This base class is that of none."""

    solver: Solver
    draws: Draws
    options: Options

    #: Whether the solver is to compute them along with the replicates.
    by_solver: ClassVar[bool] = False

    def add_to(self, evidence: Evidence, batch: Batch) -> Evidence:
        """Return the evidence with the standard errors of the estimate and of each replicate."""
        return evidence


class _BySolver(Studentizing):
    """The solver's own formula: a sandwich, a jackknife, or the user's ``se``."""

    by_solver = True

    def add_to(self, evidence: Evidence, batch: Batch) -> Evidence:
        task = self.solver.values_only().task(self.draws.identity(), with_se=True)
        on_data = task.compute(range(1))
        if on_data.se is None:
            raise on_data.failures.most_common()[0][0]
        assert batch.se is not None
        return replace(
            evidence, estimate_se=on_data.se[0], replicate_se=batch.se * self.draws.rescale
        )


class _Nested(Studentizing):
    """The spread of each replicate's own resamples."""

    def add_to(self, evidence: Evidence, batch: Batch) -> Evidence:
        nested = self.draws.nested(NESTED_SIZE, self.options.streams)
        assert nested is not None
        task = self.solver.values_only().task(nested)
        inner = self.options.run(task, nested.count, progress=True).as_values().known()
        inner = inner.reshape(self.draws.count, NESTED_SIZE, -1).swapaxes(0, 1)
        replicate_se = spread(*centre(inner)[1:]) * self.draws.rescale**2
        return replace(evidence, estimate_se=evidence.moments()[1], replicate_se=replicate_se)


@dataclass(frozen=True, eq=False)
class _WildT(Studentizing):
    """The wild bootstrap's t statistics for least squares, with and without the null imposed."""

    fit: WildFit

    def add_to(self, evidence: Evidence, batch: Batch) -> Evidence:
        settings = self.draws.wild
        assert settings is not None
        wild = WildT(*self.fit, POWERS[settings.form])
        estimate_se, replicate_se, polynomials = (
            _padded(np.concatenate(arrays, axis=-1), len(evidence.estimate))
            for arrays in zip(*map(self._run, wild), strict=True)
        )
        by_term = np.ascontiguousarray(polynomials.transpose(1, 2, 0))
        return replace(
            evidence,
            estimate_se=estimate_se,
            replicate_se=replicate_se,
            null_imposed=NullImposed(by_term, settings.exhaustive),
        )

    def _run(self, statistics: Statistics) -> tuple[Array, Array, Array]:
        n = self.draws.units.count
        size = batch_size(24 * n + 400 * statistics.rank)
        cost = 12 * (n + 20) * statistics.rank * len(statistics.terms)
        task = Task(partial(_wild_t, statistics, self.draws), size, cost)
        batch = self.options.run(task, self.draws.count)
        assert batch.se is not None
        return np.array([term.error for term in statistics.terms]), batch.se, batch.values


def plan_studentizing(
    solver: Solver, draws: Draws, df: Array, options: Options, wild_fit: WildFit | None
) -> Studentizing:
    """Choose the source, before any replicate is solved."""
    run = solver, draws, options
    if not options.studentize:
        return Studentizing(*run)
    can_nest = draws.nested(NESTED_SIZE, options.streams) is not None
    direct: Studentizing | None = None
    if draws.wild and wild_fit and solver.basis is wild_fit.leverage.basis:
        direct = _WildT(*run, wild_fit)
    elif solver.has_se and (can_nest or draws.replaces_responses):
        direct = _BySolver(*run)
    if options.studentize == "auto":
        helps = (can_nest or draws.wild) and _worthwhile(solver, draws, df)
        return direct if direct and helps else Studentizing(*run)
    if can_nest and (direct is None or solver.has_extra_values):
        return _Nested(*run)
    if direct is None:
        raise ValueError(
            f"Studentizing is not available for this fit under the scheme {draws.label}. Use "
            "scheme='pairs', 'cluster' or 'block', or leave out studentize=True and se=."
        )
    return direct


def _worthwhile(solver: Solver, draws: Draws, df: Array) -> bool:
    units = draws.independent_units
    if units.stratified and units.count < 10 * len(units.by_stratum):
        return False  # a resample of a small stratum shows little of its spread, and of two none
    if solver.basis is None:
        return worth_studentizing(units.count, df, 100 * draws.units.count * len(df))
    rank = solver.basis.rank
    cost = draws.units.count * rank**2 * solver.n_outputs
    if units.codes is not None and not draws.wild:
        cost += 10 * units.count * rank**3  # a solve for each deleted group or block
    return worth_studentizing(units.count, df, cost)


def _padded(array: Array, width: int) -> Array:
    """Add NaN along the last axis, for the components of a user's statistic."""
    extra = np.full((*array.shape[:-1], width - array.shape[-1]), np.nan)
    return np.concatenate([array, extra], axis=-1)


def _wild_t(statistics: Statistics, draws: Draws, batch: range) -> Batch:
    se, polynomials = statistics(stack(draws.pages, batch))
    return Batch(polynomials, se)
