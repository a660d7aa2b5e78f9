"""A statistic of each replicate's fitted model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import ClassVar, NamedTuple

from skboot._inference.components import Components, name_of
from skboot._inference.values import change
from skboot._sklearn.coefficients import get_coefficients, set_coefficients
from skboot._sklearn.structure import Steps
from skboot._solvers.batch import Replicate
from skboot._support.types import Array, Estimator, Value
from skboot.schemes._draws import Resample


class ReplicateModel(NamedTuple):
    """A replicate's fitted model, which a statistic may change."""

    model: Estimator
    #: Where its final estimator's coefficients are not identified, or zero.
    null_direction: Array
    #: Its data, if the statistic reads them.
    resample: Resample = Resample()
    #: Whether it is a copy of the full fit that holds the replicate's coefficients.
    borrowed: bool = False


class ModelStatistic(ABC):
    """What a solver computes from each model, beside its terms."""

    #: The flat value on the full fit.
    observed: Replicate
    #: Whether it reads the resample.
    reads_data: ClassVar[bool] = False
    #: Whether it needs the very solution that a refit gives, where there are many.
    needs_own_solution: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, replicate: ReplicateModel) -> Replicate:
        """Return the flat value, and how it changes along the null direction."""


class UserStatistic(ModelStatistic):
    """The ``statistic`` of a wrapper, in the form that it has on the full fit."""

    def __init__(self, function: Callable[[Estimator], Value], full: Estimator, direction: Array):
        if not callable(function):
            raise TypeError(f"statistic must be a function of the fitted model; got {function!r}.")
        self.function = function
        self.components = Components.of(function(deepcopy(full)), name_of(function))
        self.observed = self(ReplicateModel(deepcopy(full), direction))

    def __call__(self, replicate: ReplicateModel) -> Replicate:
        """Return the flat value, and how it changes along the null direction."""
        if not replicate.null_direction.any():
            return Replicate(self._flat(replicate.model))
        final = Steps.of(replicate.model).final
        moved = get_coefficients(final) + replicate.null_direction
        value = self._flat(replicate.model)
        set_coefficients(final, moved)
        return Replicate(value, null_direction=change(value, self._flat(replicate.model)))

    def _flat(self, model: Estimator) -> Array:
        return self.components.flatten(self.function(model))
