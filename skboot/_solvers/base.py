"""What every solver offers."""

from abc import ABC, abstractmethod

import numpy as np

from skboot._inference.values import Values
from skboot._linalg.basis import Basis
from skboot._solvers.engine import Batch, Task
from skboot.schemes._draws import Draws

#: Replicates at once where each is a Python call; few, so that an interrupt acts soon.
LOOP_BATCH = 16
#: Rough operations to draw one random number, and to count or look it up.
DRAW_COST = 100
_BATCH_BYTES = 2**25


class Solver(ABC):
    """Evaluates one flat statistic on the data and on any draws.

    A task's batches hold "values", and may hold "null_direction", "errors" and entries of the solver's own.
    """

    #: The statistic on the data.
    point: Values
    #: Whether tasks can give each replicate's standard errors.
    has_errors = False
    #: The design, if the leading values are a linear model's coefficients.
    basis: Basis | None = None
    #: How many sets of coefficients there are.
    n_outputs = 1
    #: Whether a user's statistic follows them, which the solver's errors do not cover.
    has_extra_values = False

    @abstractmethod
    def task(self, draws: Draws, *, errors: bool = False, keep_clones: bool = False) -> Task:
        """Return the task for `draws`. With `keep_clones`, batches also hold the fitted models."""


def values_of(batch: Batch) -> Values:
    """Read a solver's batch. A term that drifts is infinite."""
    raw = batch.arrays["values"]
    if "separation" in batch.arrays and (separation := batch.arrays["separation"]).any():
        separation = np.pad(separation, [(0, 0), (0, raw.shape[1] - separation.shape[1])])
        raw = np.where(separation == 0, raw, np.copysign(np.inf, separation))
    return Values.of(raw, batch.arrays.get("null_direction"))


def batch_size(bytes_each: float, most: int = 1024) -> int:
    """Choose how many replicates to handle at once, given the memory that each takes."""
    # Long data get more room, since every batch has to pass over all of their rows.
    room = _BATCH_BYTES * (2 if bytes_each > 2**19 else 1)
    return int(min(max(room // max(bytes_each, 1), 1), most))
