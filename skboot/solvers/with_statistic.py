"""A user's statistic of the model, on top of a batched solver."""

from copy import deepcopy
from functools import partial

import numpy as np

from skboot._engine import Batch, Task
from skboot._typing import Array, Estimator
from skboot.models.coefficients import set_coefficients
from skboot.models.statistic import ModelStatistic
from skboot.models.structure import Anatomy
from skboot.schemes._draws import Draws
from skboot.solvers.base import Solver


class WithStatistic(Solver):
    """Appends the statistic of a copy of the full fit that holds each replicate's coefficients."""

    def __init__(
        self, solver: Solver, model: Estimator, statistic: ModelStatistic, shape: tuple[int, ...]
    ):
        self.solver, self.statistic, self.shape = solver, statistic, shape
        self.has_errors, self.basis = solver.has_errors, solver.basis
        self.n_outputs, self.has_extra_values = solver.n_outputs, True
        self.model = model

    def task(self, draws: Draws, *, errors: bool = False, keep_clones: bool = False) -> Task:
        """Return the task for `draws`."""
        inner = self.solver.task(draws, errors=errors)
        return Task(partial(self._compute, inner), inner.batch_size, inner.cost)

    def _compute(self, inner: Task, batch: range) -> Batch:
        return self._append(inner.compute(batch))

    def _append(self, batch: Batch) -> Batch:
        model = deepcopy(self.model)
        final, width = Anatomy.of(model).final, len(self.statistic.components.names)

        def compute(i: int) -> dict[str, Array]:
            coefficients, slack = (
                batch.arrays[key][i].reshape(self.shape) for key in ("values", "slack")
            )
            if batch.arrays["doubtful"][i]:
                return {}
            set_coefficients(final, np.nan_to_num(coefficients))
            return dict(zip(("values", "slack"), self.statistic(model, slack), strict=True))

        missing = np.full(width, np.nan)
        blank = {"values": missing, "slack": np.zeros(width), "errors": missing}
        blank = {key: value for key, value in blank.items() if key in batch.arrays}
        extra = Batch.of_each(compute, range(len(batch.arrays["values"])), blank)
        for key, columns in extra.arrays.items():
            batch.arrays[key] = np.hstack([batch.arrays[key], columns])
        batch.failures.update(extra.failures)
        batch.warnings.update(extra.warnings)
        return batch
