"""What every solver offers."""

from abc import ABC, abstractmethod

from skboot._inference.values import Values
from skboot._linalg.basis import Basis
from skboot._solvers.engine import Task
from skboot._support.types import Array
from skboot.schemes._draws import Draws

#: Replicates at once where each is a Python call; few, so that an interrupt acts soon.
LOOP_BATCH = 16
#: Rough operations to draw one random number, and to count or look it up.
DRAW_COST = 100
_BATCH_BYTES = 2**25


class Solver(ABC):
    """Evaluates one flat statistic on the data and on any draws."""

    #: The statistic on the data.
    observed: Values
    #: Whether tasks can give each replicate's standard errors.
    has_se = False
    #: The design, if the leading values are a linear model's coefficients.
    basis: Basis | None = None
    #: How many sets of coefficients there are.
    n_outputs = 1
    #: Whether a user's statistic follows them, which the solver's standard errors do not cover.
    has_extra_values = False

    @abstractmethod
    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task that turns any range of `draws` into a batch."""

    def values_only(self) -> "Solver":
        """Return the same solver, but one that keeps no fitted models."""
        return self

    def series(self) -> Array | None:
        """Return the columns whose serial dependence matters, if the solver knows them best."""
        return None


def batch_size(bytes_each: float, most: int = 1024) -> int:
    """Choose how many replicates to handle at once, given the memory that each takes."""
    # Long data get more room, since every batch has to pass over all of their rows.
    room = _BATCH_BYTES * (2 if bytes_each > 2**19 else 1)
    return int(min(max(room // max(bytes_each, 1), 1), most))
