"""Whether, and how, each replicate gets its own standard error."""

from functools import partial

import numpy as np

from skboot._engine import Batch, Task
from skboot._typing import Array
from skboot.inference.auto import worth_studentizing
from skboot.inference.evidence import Evidence
from skboot.inference.jackknife import jackknife_df
from skboot.linalg.errors import effective_df
from skboot.linalg.leverage import POWERS
from skboot.linalg.wild_t import WildT
from skboot.models.pilot import LeastSquaresPilot
from skboot.schemes._base import Sample
from skboot.schemes._draws import Draws, MultiplierDraws, ResponseDraws, RowDraws
from skboot.solvers.base import Solver, batch_size

#: Resamples of each replicate, where nothing else gives its error.
NESTED_SIZE = 50


def degrees_of_freedom(solver: Solver, draws: Draws, deletions: Evidence) -> Array:
    """Count the independent pieces of information behind each standard error."""
    pieces, basis = draws.blocks or draws.units, solver.basis
    df = np.full(solver.point.raw.shape[1], float(max(pieces.count - len(pieces.by_stratum), 1)))
    if basis is None:
        return jackknife_df(deletions, df)
    if draws.pools_noise:
        return np.full_like(df, max(pieces.count - basis.rank, 1))
    own = effective_df(basis, None if pieces.codes is None else pieces.sum)
    own = np.tile(own, solver.n_outputs)
    df[: len(own)] = np.clip(own, 1, df[: len(own)])
    return df


def plan_errors(
    solver: Solver, sample: Sample, draws: Draws, df: Array, wish: bool | str
) -> str | None:
    """Choose the source of errors: the solver's "own", the "wild" t statistics, or "nested"."""
    if not wish:
        return None
    resamplable = isinstance(draws, RowDraws) and draws.redraw is not None
    wild = isinstance(draws, MultiplierDraws)
    if (
        wild
        and isinstance(sample.pilot, LeastSquaresPilot)
        and solver.basis is sample.pilot.fit.basis
    ):
        plan = "wild"
    elif solver.has_errors and (resamplable or isinstance(draws, ResponseDraws)):
        plan = "own"
    else:
        plan = None
    if wish == "auto":
        return plan if (resamplable or wild) and _worthwhile(solver, draws, df) else None
    if resamplable and (plan is None or solver.has_extra_values):
        return "nested"
    if plan is None:
        raise ValueError(
            f"Studentizing is not available for this fit under the scheme {draws.label}. Use "
            "scheme='pairs', 'cluster' or 'block', or leave out studentize=True and se=."
        )
    return plan


def _worthwhile(solver: Solver, draws: Draws, df: Array) -> bool:
    pieces = draws.blocks or draws.units
    if solver.basis is None:
        return worth_studentizing(pieces.count, df, 100 * draws.units.count * len(df))
    rank = solver.basis.rank
    cost = draws.units.count * rank**2 * solver.n_outputs
    if pieces.codes is not None and not isinstance(draws, MultiplierDraws):
        cost += 10 * pieces.count * rank**3  # a solve for each deleted piece
    return worth_studentizing(pieces.count, df, cost)


def wild_t_task(sample: Sample, draws: MultiplierDraws) -> tuple[WildT, Task]:
    """Return the t statistics of a least-squares pilot, and the task that evaluates them."""
    pilot = sample.pilot
    assert isinstance(pilot, LeastSquaresPilot)
    statistics = WildT(pilot.leverage, pilot.fit.residuals, POWERS[draws.form])
    n, rank = draws.units.count, pilot.fit.basis.rank
    size = batch_size(32 * n + 400 * rank)
    return statistics, Task(
        partial(_wild_t, statistics, draws), size, 12 * (n + 20) * rank * pilot.fit.coef.size
    )


def _wild_t(statistics: WildT, draws: MultiplierDraws, batch: range) -> Batch:
    errors, polynomials = statistics(draws.matrix(batch))
    return Batch({"errors": errors, "polynomials": polynomials})
