"""What the batched solvers of linear models share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from skboot._inference.values import Values
from skboot._linalg.basis import Basis
from skboot._linalg.errors import Sandwich, sandwich_errors
from skboot._linalg.matrices import fold_constants
from skboot._linalg.penalty import Penalty, Strength
from skboot._solvers.base import Solver, batch_size
from skboot._solvers.batch import Batch
from skboot._solvers.engine import Task
from skboot._support.types import Array
from skboot.schemes._draws import Draws

T = TypeVar("T")


@dataclass(frozen=True)
class Kernel(Generic[T]):
    """A function of a batch, with what it takes for each replicate."""

    run: Callable[..., T]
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
    def kernel(self, draws: Draws) -> Kernel[Solutions]:
        """Return the function from a range of replicates to their fits."""

    def derivatives(self, draws: Draws, batch: range, coef: Array) -> tuple[Array, Array | None]:
        """Return each row's residuals, (b, n_outputs, n_rows), and curvatures if they are not 1."""
        raise NotImplementedError

    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task for `draws`."""
        solve = self.kernel(draws)
        if not with_se:
            return Task(partial(self._compute, solve, None), batch_size(solve.n_bytes), solve.cost)
        find = self.error_kernel(draws)
        size = batch_size(solve.n_bytes + find.n_bytes)
        cost = (solve.cost or 0) + (find.cost or 0)
        return Task(partial(self._compute, solve, find), size, cost)

    def error_kernel(self, draws: Draws) -> Kernel[Array]:
        """Return the function from a range of replicates, and their fits, to their errors."""
        assert self.basis is not None
        n = draws.units.n_rows
        rank = self.basis.rank
        if draws.units.codes is None and draws.blocks is None:
            sandwich = Sandwich(self.basis)
            n_bytes = (40 * n + 260 * sandwich.height) * self.n_outputs + 40 * rank**2
            return Kernel(
                partial(self._row_errors, draws, sandwich), n_bytes, n * (300 + 3 * rank**2)
            )
        find = partial(self._piece_errors, draws, self.basis)
        return Kernel(find, 40 * n * self.n_outputs, 10 * n * rank**2)

    def strength(self, draws: Draws, counts: Array) -> Strength | None:
        """Return a batch's penalties, given its units' weights."""
        if self.penalty is None:
            return None
        if draws.replaces_responses:
            return self.penalty.unchanged(len(counts))
        return self.penalty(draws.units.spread(counts), draws.fraction)

    def _compute(self, solve: Kernel[Solutions], find: Kernel[Array] | None, batch: range) -> Batch:
        fits = solve.run(batch)
        se = None
        if find is not None:
            with np.errstate(all="ignore"):
                se = find.run(batch, fits).reshape(len(batch), -1)
        if self.penalty is not None:
            fold_constants(fits.coef, self.penalty.X, ~self.penalty.varies)
        if fits.strength is not None:
            np.copyto(fits.coef[..., 1:], np.nan, where=fits.strength.lost[:, None])
        solved = Batch(fits.coef.reshape(len(batch), -1), se, unsolved=fits.unsolved)
        if fits.null_direction.any():
            directions = fits.null_direction + np.zeros_like(fits.coef)
            solved.null_direction = directions.reshape(len(batch), -1)
        return solved

    def _row_errors(self, draws: Draws, sandwich: Sandwich, batch: range, fits: Solutions) -> Array:
        counts = draws.unit_weights(batch[:1] if draws.replaces_responses else batch)
        penalties = sandwich.basis.penalties(fits.strength.l2) if fits.strength else None
        return sandwich(counts, *self.derivatives(draws, batch, fits.coef), penalties)

    def _piece_errors(self, draws: Draws, basis: Basis, batch: range, fits: Solutions) -> Array:
        residuals, curvatures = self.derivatives(draws, batch, fits.coef)
        penalties = (
            basis.penalties(fits.strength.l2) if fits.strength else [basis.penalty] * len(batch)
        )
        everyone = np.arange(draws.units.n_rows)
        drawn = (everyone if each.rows is None else each.rows for each in draws.resamples(batch))
        errors = []
        for i, (rows, pieces) in enumerate(zip(drawn, draws.pieces(batch), strict=True)):
            own = replace(
                basis,
                features=basis.rows(rows),
                mix=None,
                weights=basis.weights[rows],
                penalty=penalties[i],
            )
            bent = None if curvatures is None else curvatures[i, rows]
            errors.append(
                sandwich_errors(own, residuals[i].T[rows], bent, pieces.codes, pieces.strata)
            )
        return np.stack(errors)
