"""A user's statistic of the model, on top of a batched solver."""

from copy import deepcopy
from functools import partial

import numpy as np

from skboot._models.statistic import ModelStatistic
from skboot._sklearn.coefficients import set_coefficients
from skboot._sklearn.structure import Steps
from skboot._solvers.base import Solver
from skboot._solvers.engine import Batch, Task
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws


class WithStatistic(Solver):
    """Appends the statistic of a copy of the full fit that holds each replicate's coefficients."""

    def __init__(
        self, solver: Solver, model: Estimator, statistic: ModelStatistic, shape: tuple[int, ...]
    ):
        self.solver = solver
        self.statistic = statistic
        self.shape = shape
        self.has_errors = solver.has_errors
        self.basis = solver.basis
        self.n_outputs = solver.n_outputs
        self.has_extra_values = True
        self.model = model

    def task(self, draws: Draws, *, errors: bool = False, keep_clones: bool = False) -> Task:
        """Return the task for `draws`."""
        inner = self.solver.task(draws, errors=errors)
        return Task(partial(self._compute, inner), inner.batch_size, inner.cost)

    def _compute(self, inner: Task, batch: range) -> Batch:
        return self._append(inner.compute(batch))

    def _append(self, batch: Batch) -> Batch:
        model = deepcopy(self.model)
        final = Steps.of(model).final
        width = len(self.statistic.components.names)

        def compute(i: int) -> dict[str, Array]:
            coefficients, null_direction = (
                batch.arrays[key][i].reshape(self.shape) for key in ("values", "null_direction")
            )
            if batch.arrays["unsolved"][i]:
                return {}
            set_coefficients(final, np.nan_to_num(coefficients))
            return dict(
                zip(
                    ("values", "null_direction"), self.statistic(model, null_direction), strict=True
                )
            )

        missing = np.full(width, np.nan)
        blank = {"values": missing, "null_direction": np.zeros(width), "errors": missing}
        blank = {key: value for key, value in blank.items() if key in batch.arrays}
        extra = Batch.of_each(compute, range(len(batch.arrays["values"])), blank)
        for key, columns in extra.arrays.items():
            batch.arrays[key] = np.hstack([batch.arrays[key], columns])
        batch.failures.update(extra.failures)
        batch.warnings.update(extra.warnings)
        return batch
