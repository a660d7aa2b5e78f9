"""How many independent units stand behind each standard error."""

import numpy as np

from skboot._inference.allowances import Allowance, DominantUnit
from skboot._inference.jackknife import Jackknife
from skboot._linalg.errors import effective_df, variance_shares
from skboot._solvers.base import Solver
from skboot._support.types import Array
from skboot.schemes._draws import Draws
from skboot.schemes._units import Units


def degrees_of_freedom(solver: Solver, draws: Draws, jackknife: Jackknife) -> Array:
    """Count the independent pieces of information behind each standard error."""
    units = draws.independent_units
    basis = solver.basis
    df = np.full(solver.observed.raw.shape[1], units.df)
    if basis is None:
        return jackknife.df(df)
    if draws.pools_noise:
        return np.full_like(df, max(units.count - basis.rank, 1))
    own = np.tile(effective_df(basis, None if units.codes is None else units.sum), solver.n_outputs)
    df[: len(own)] = np.clip(own, 1, df[: len(own)])
    return df


def dominant_units(
    solver: Solver, draws: Draws, deleted: Units, jackknife: Jackknife, df: Array
) -> list[Allowance]:
    """Find the coefficients whose variance is mostly that of one row or group.

    The fit is drawn to such a unit, so its residuals can hide its noise altogether, as they do
    for the one treated group of demeaned data. The other units' deletions still show theirs.
    """
    basis = solver.basis
    if basis is None or draws.pools_noise or draws.fraction < 1:
        return []
    n_terms = len(basis.to_coef)
    # A unit with over half of the variance leaves fewer than 4 degrees of freedom.
    columns = np.flatnonzero(df[: n_terms * solver.n_outputs] < 4)
    se = np.full(len(df), np.nan)
    for column in columns:
        shares = deleted.sum(variance_shares(basis, int(column) % n_terms))
        top = shares.argmax()
        if 0.5 < shares[top] < 1 - 1e-8:
            others = np.delete(jackknife.values[:, column], top) - jackknife.estimate[column]
            # The allowance grows with the unit's share, and is whole from three quarters.
            weight = min(4 * shares[top] - 2, 1)
            se[column] = weight * np.sqrt(others @ others / (1 - shares[top]))
    if np.isnan(se).all():
        return []
    return [DominantUnit(se, np.full(len(df), max(deleted.count - 2.0, 1.0)))]
