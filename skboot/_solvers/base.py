"""What every solver offers."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from skboot._inference.values import Values
from skboot._linalg.basis import Basis
from skboot._linalg.least_squares import LeastSquares
from skboot._solvers.engine import Task
from skboot._support.types import Array, Matrix
from skboot.schemes._draws import Draws
from skboot.schemes._streams import Streams

#: Replicates at once where each is a Python call; few, so that an interrupt acts soon.
LOOP_BATCH = 16
#: Rough operations to draw one random number, and to count or look it up.
DRAW_COST = 100
_BATCH_BYTES = 2**25


class LinearFit(NamedTuple):
    """The full fit of a linear model that has sandwich standard errors."""

    basis: Basis
    X: Matrix
    #: The responses, and minus the gradient of each row's loss, of shape (n_rows, n_outputs).
    y: Array
    residuals: Array
    #: The linear predictor, in the same shape.
    eta: Array
    #: "binomial", a Tweedie power, or None for least squares.
    family: str | float | None = None
    #: Whether the model has fixed effects, which the coefficients leave out.
    absorbs: bool = False

    @classmethod
    def of_least_squares(cls, fit: LeastSquares) -> "LinearFit":
        """Describe a least-squares or ridge fit."""
        return cls(fit.basis, fit.X, fit.Y, fit.residuals, fit.Y - fit.residuals)


class Solver(ABC):
    """Evaluates one flat statistic on the data and on any draws."""

    #: The statistic on the data.
    observed: Values
    #: Whether tasks can give each replicate's standard errors.
    has_se = False
    #: The fit, if the leading values are a linear model's coefficients.
    linear: LinearFit | None = None
    #: Whether it calls a function of which nothing is known.
    opaque = False

    @abstractmethod
    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task that turns any range of `draws` into a batch."""

    def values_only(self) -> "Solver":
        """Return the same solver, but one that keeps no fitted models."""
        return self

    def quickest(self, draws: Draws, streams: Streams) -> Draws:
        """Return draws with the law of these pairs draws, which tell no more than it reads."""
        return draws

    def series(self) -> Array | None:
        """Return the columns whose serial dependence matters, if the solver knows them best."""
        return None


def batch_size(bytes_each: float, most: int = 1024) -> int:
    """Choose how many replicates to handle at once, given the memory that each takes."""
    # Long data get more room, since every batch has to pass over all of their rows.
    room = _BATCH_BYTES * (2 if bytes_each > 2**19 else 1)
    return int(min(max(room // max(bytes_each, 1), 1), most))
