"""The solver of a wrapped model: batched where it can be, and refitted where it has to be."""

from collections.abc import Iterator
from copy import copy, deepcopy
from functools import partial
from itertools import repeat

import numpy as np

from skboot._inference.values import Values
from skboot._models.fitter import Fit
from skboot._models.full_fit import Batched, FullFit
from skboot._models.statistic import ModelStatistic, ReplicateModel
from skboot._models.terms import Terms
from skboot._sklearn.coefficients import set_coefficients
from skboot._sklearn.structure import Steps
from skboot._solvers.base import LOOP_BATCH, Solver
from skboot._solvers.batch import Batch, Replicate
from skboot._solvers.engine import Task
from skboot._support.types import Array
from skboot.schemes._draws import Draws, Resample


class ModelSolver(Solver):
    """Gives each replicate's terms, followed by a statistic of its model.

    Parameters
    ----------
    full : FullFit
    batched : Batched, optional
        Without it, every replicate is refitted. With it, only those that it leaves unsolved.
    statistic : ModelStatistic, optional
    with_terms : bool, default=True
    keep_fits : bool, default=False
        Whether batches also hold the fitted clones.
    """

    def __init__(
        self,
        full: FullFit,
        batched: Batched | None,
        statistic: ModelStatistic | None = None,
        with_terms: bool = True,
        keep_fits: bool = False,
    ):
        self.fitter = full.fitter
        self.seconds = full.seconds
        self.batched = batched
        self.statistic = statistic
        self.terms = full.terms if with_terms else None
        self.keep_fits = keep_fits
        self.model = full.fit.model if batched and statistic else None
        self.linear = full.linear if with_terms else None
        self.n_outputs = full.terms.shape[0]
        parts = [_read_terms(full.terms, full.fit)] if with_terms else []
        first = _side_by_side(parts + ([statistic.observed] if statistic else []))
        direction = first.null_direction
        self.observed = Values.of(
            first.values[None], None if direction is None else direction[None]
        )

    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task for `draws`."""
        if self.batched is None:
            each = partial(self._each_refit, draws)
            return Task(partial(self._refitted, draws), LOOP_BATCH, None, each, self.seconds)
        fast = self.batched.solver.task(draws)
        compute = partial(self._batched, draws, fast)
        if self.statistic is None or not self.statistic.reads_data or fast.cost is None:
            return Task(compute, fast.batch_size, fast.cost)
        cost = fast.cost + 1000 * draws.units.n_rows
        return Task(compute, min(fast.batch_size, 16 * LOOP_BATCH), cost)

    def values_only(self) -> "ModelSolver":
        """Return the same solver, but one that keeps no fitted models."""
        solver = copy(self)
        solver.keep_fits = False
        return solver

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"linear": None}  # workers have no use for this copy of the design

    def _batched(self, draws: Draws, fast: Task, batch: range) -> Batch:
        assert self.batched is not None
        solved = fast.compute(batch)
        unsolved = solved.unsolved
        assert unsolved is not None
        if (check := self.batched.check) and draws.selects_rows:
            unsolved |= [not check(rows) for rows, *_ in draws.resamples(batch) if rows is not None]
        if (statistic := self.statistic) is not None:
            if statistic.needs_own_solution and solved.null_direction is not None:
                unsolved |= solved.null_direction.any(axis=1)
            solved = self._with_statistic(statistic, solved, unsolved, draws, batch)
        for i in np.flatnonzero(unsolved):
            solved.overwrite(np.array([i]), self._refitted(draws, batch[i : i + 1]))
        return solved

    def _with_statistic(
        self, statistic: ModelStatistic, solved: Batch, unsolved: Array, draws: Draws, batch: range
    ) -> Batch:
        """Evaluate it on a copy of the full fit, which is given each replicate's coefficients."""
        model = deepcopy(self.model)
        final = Steps.of(model).final
        coefficients = solved.values.reshape(len(batch), self.n_outputs, -1)
        directions = np.zeros_like(coefficients)
        if solved.null_direction is not None:
            directions = solved.null_direction.reshape(coefficients.shape)
        missing = Replicate(np.full_like(statistic.observed.values, np.nan))

        def compute(item: tuple[int, Resample]) -> Replicate:
            i, resample = item
            own = missing
            if not unsolved[i]:
                set_coefficients(final, np.nan_to_num(coefficients[i]))
                own = statistic(ReplicateModel(model, directions[i], resample, borrowed=True))
            if self.terms is None:
                return own
            return _side_by_side(
                [Replicate(solved.values[i], null_direction=directions[i].ravel()), own]
            )

        resamples = (
            draws.resamples(batch) if statistic.reads_data else repeat(Resample(), len(batch))
        )
        return Batch.of_each(compute, enumerate(resamples), self.observed.raw[0].shape)

    def _refitted(self, draws: Draws, batch: range) -> Batch:
        return Batch.join(list(self._each_refit(draws, batch)))

    def _each_refit(self, draws: Draws, batch: range) -> Iterator[Batch]:
        def compute(item: tuple[int, Resample]) -> Replicate:
            index, resample = item
            # The jackknife measures the effect of rows, so it holds the model's seed fixed.
            fit = self.fitter.refit(resample, index + 1 if draws.random else 0, draws.fraction)
            return self._read(fit, resample)

        for item in zip(batch, draws.resamples(batch), strict=True):
            yield Batch.of_each(compute, [item], self.observed.raw[0].shape)

    def _read(self, fit: Fit, resample: Resample) -> Replicate:
        terms = self.terms
        parts = [] if terms is None else [_read_terms(terms, fit)]
        if self.statistic is not None:
            direction = np.zeros(1) if terms is None else terms.open_direction(fit)
            model = deepcopy(fit.model) if self.keep_fits else fit.model
            parts.append(self.statistic(ReplicateModel(model, direction, resample)))
        replicate = _side_by_side(parts)
        if terms is None or not self.keep_fits:
            return replicate
        return replicate._replace(fit=terms.stored(fit, self.fitter.data.pairwise))


def _read_terms(terms: Terms, fit: Fit) -> Replicate:
    """Read a fit's terms, flat."""
    if terms.attribute is None:
        return Replicate(np.empty(0))
    reading = terms.read(fit)
    marks = (
        reading.null_direction,
        np.sign(reading.separation).astype(np.int8),
        reading.incomparable,
    )
    return Replicate(reading.values.ravel(), None, *(m.ravel() if m.any() else None for m in marks))


def _side_by_side(parts: list[Replicate]) -> Replicate:
    """Join the components of one replicate. A mark that only some have is zero in the others."""
    if len(parts) == 1:
        return parts[0]

    def joined(name: str) -> Array | None:
        arrays = [getattr(part, name) for part in parts]
        example = next((array for array in arrays if array is not None), None)
        if example is None:
            return None
        pairs = zip(parts, arrays, strict=True)
        return np.concatenate(
            [np.zeros(len(p.values), example.dtype) if a is None else a for p, a in pairs]
        )

    return Replicate(
        np.concatenate([part.values for part in parts]),
        None,
        joined("null_direction"),
        joined("separation"),
        joined("incomparable"),
    )
