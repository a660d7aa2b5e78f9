"""Bringing the pigeonhole bootstrap's replicates to the variance of two-way clustering."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skboot._inference.evidence import Evidence
from skboot._inference.values import centre
from skboot._linalg.two_way import kept_share, shrinkage
from skboot._run.options import Options
from skboot._solvers.base import Solver
from skboot._solvers.batch import Batch
from skboot._support.types import Array
from skboot.schemes._draws import Draws
from skboot.schemes._pairs import with_replacement
from skboot.schemes._streams import Purpose

#: Replicates for each component from which their covariance is known well enough to be used.
_FOR_COVARIANCE = 15


class Shrunk(NamedTuple):
    """Replicates at the right variance."""

    values: Array
    #: The share of each component's variance that independent cells would have, and their number.
    share_of_cells: Array
    cells_df: float

    def with_df(self, evidence: Evidence, columns: slice) -> Evidence:
        """Raise the degrees of freedom toward the cells', where those make up the variance.

        The groups' own variances hold the cells' too, so their noise fades only near the end.
        """
        weight = self.share_of_cells[columns] ** 4
        df = 1 / ((1 - weight) / evidence.df + weight / self.cells_df)
        return replace(evidence, df=df, source=None)


def shrunk(batch: Batch, solver: Solver, draws: Draws, options: Options) -> Shrunk:
    """Return the replicates' values, without the variance between cells that they hold twice over.

    A second run, which draws the cells alone, measures it. For a sum over G x H groups, the
    replicates' variance is (1 - 1/G)(1 - 1/H) times the sum of the two ways' and the cells'.
    """
    ways = draws.independent_units
    assert ways.other_way is not None
    streams = options.streams.another(Purpose.CELLS)
    cells = with_replacement(draws.units, draws.count, streams, "cells")
    task = solver.values_only().task(cells)
    of_cells = options.run(task, cells.count, progress=True, stage="cells").values
    factor = 1 / ((1 - 1 / ways.count) * (1 - 1 / ways.other_way.count))

    origin = solver.observed.raw[0]
    deviations = batch.values - origin
    drawn, cell = (_scaled(each) for each in (batch.values, of_cells))
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = np.nan_to_num((cell**2).sum(axis=0) / (drawn**2).sum(axis=0), nan=1, posinf=1)
    moved = deviations * kept_share(shares, factor, factor + 1)
    # Components that always have a value are shrunk together, so that their contrasts are right.
    whole = np.isfinite(deviations).all(axis=0) & np.isfinite(of_cells).all(axis=0)
    if _FOR_COVARIANCE * whole.sum() <= draws.count:
        matrix = shrinkage(drawn[:, whole], cell[:, whole], factor, factor + 1)
        moved[:, whole] = deviations[:, whole] @ matrix
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = (cell**2).sum(axis=0) / (_scaled(moved) ** 2).sum(axis=0)
    values = np.where(np.isfinite(origin), origin + moved, batch.values)
    return Shrunk(values, np.clip(np.nan_to_num(shares), 0, 1), draws.units.df)


def _scaled(values: Array) -> Array:
    """Return deviations from the mean whose squares add up to the variance."""
    _, deviations, count = centre(values)
    return deviations / np.sqrt(np.maximum(count - 1, 1))
