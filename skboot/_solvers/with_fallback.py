"""A batched solver whose unsolved replicates are refitted."""

from dataclasses import replace
from functools import partial

import numpy as np

from skboot._solvers.base import Solver
from skboot._solvers.engine import Batch, Task
from skboot.schemes._draws import Draws


class WithFallback(Solver):
    """Gives the batches of the refit solver, mostly by way of a batched one."""

    def __init__(self, batched: Solver, refit: Solver):
        self.batched = batched
        self.refit = refit
        self.point = refit.point
        self.basis = batched.basis
        self.n_outputs = batched.n_outputs
        self.has_errors = batched.has_errors
        self.has_extra_values = refit.has_extra_values

    def task(self, draws: Draws, *, errors: bool = False, keep_clones: bool = False) -> Task:
        """Return the task for `draws`."""
        fast, careful = (solver.task(draws, errors=errors) for solver in (self.batched, self.refit))
        return replace(fast, compute=partial(_compute, fast, careful))


def _compute(fast: Task, careful: Task, batch: range) -> Batch:
    solved = fast.compute(batch)
    arrays = solved.arrays
    for i in np.flatnonzero(arrays["unsolved"]):
        refitted = careful.compute(batch[i : i + 1])
        for key, (row,) in refitted.arrays.items():
            if key not in arrays or not arrays[key].flags.writeable:
                arrays[key] = np.zeros((len(batch), *row.shape), row.dtype) + arrays.get(key, False)
            arrays[key][i] = row
        solved.failures.update(refitted.failures)
        solved.warnings.update(refitted.warnings)
    return solved
