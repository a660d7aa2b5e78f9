"""What the batched solvers of linear models share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from skboot._inference.values import Values
from skboot._linalg.matrices import fold_constants
from skboot._linalg.penalty import Penalty, Strength
from skboot._solvers.base import Solver, batch_size
from skboot._solvers.batch import Batch
from skboot._solvers.engine import Task
from skboot._support.types import Array
from skboot.schemes._draws import Draws


class Kernel(NamedTuple):
    """The function that solves a range of replicates, with what it takes for each."""

    solve: Callable[[range], "Solutions"]
    n_bytes: float
    #: As in ``Task``.
    cost: float | None


@dataclass(frozen=True, eq=False)
class Solutions:
    """The fits of a batch. Each array has one replicate a row."""

    #: Of shape (b, n_outputs, 1 + n_features).
    coef: Array
    null_direction: Array
    #: The replicates to hand to the refit solver.
    unsolved: Array
    #: None in a model without a penalty.
    strength: Strength | None


class LinearSolver(Solver):
    """Base class of the batched solvers.

    Parameters
    ----------
    coef, null_direction : ndarray of shape (n_outputs, 1 + n_features)
        The solution on the data.
    penalty : Penalty, optional
    """

    def __init__(self, coef: Array, null_direction: Array, penalty: Penalty | None):
        self.observed = Values.of(coef.reshape(1, -1), null_direction.reshape(1, -1))
        self.n_outputs = len(coef)
        self.penalty = penalty

    @abstractmethod
    def kernel(self, draws: Draws) -> Kernel:
        """Return the function from a range of replicates to their fits."""

    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task for `draws`."""
        kernel = self.kernel(draws)
        return Task(partial(self._compute, kernel), batch_size(kernel.n_bytes), kernel.cost)

    def strength(self, draws: Draws, counts: Array) -> Strength | None:
        """Return a batch's penalties, given its units' weights."""
        if self.penalty is None:
            return None
        if draws.replaces_responses:
            return self.penalty.unchanged(len(counts))
        return self.penalty(draws.units.spread(counts), draws.fraction)

    def _compute(self, kernel: Kernel, batch: range) -> Batch:
        fits = kernel.solve(batch)
        if self.penalty is not None:
            fold_constants(fits.coef, self.penalty.X, ~self.penalty.varies)
        if fits.strength is not None:
            np.copyto(fits.coef[..., 1:], np.nan, where=fits.strength.lost[:, None])
        solved = Batch(fits.coef.reshape(len(batch), -1), unsolved=fits.unsolved)
        if fits.null_direction.any():
            directions = fits.null_direction + np.zeros_like(fits.coef)
            solved.null_direction = directions.reshape(len(batch), -1)
        return solved
