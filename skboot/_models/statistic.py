"""A statistic of each replicate's fitted model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import ClassVar, NamedTuple

import numpy as np

from skboot._inference.components import Components, name_of
from skboot._inference.values import change
from skboot._models.full_fit import FullFit
from skboot._sklearn.coefficients import get_coefficients, set_coefficients
from skboot._sklearn.structure import Steps
from skboot._solvers.batch import Replicate
from skboot._solvers.caller import parameters, takes_data
from skboot._support.types import Array, Estimator, Value
from skboot.schemes._base import row_scheme_for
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
    reads_data = False
    #: Whether it needs the very solution that a refit gives, where there are many.
    needs_own_solution: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, replicate: ReplicateModel) -> Replicate:
        """Return the flat value, and how it changes along the null direction."""


class UserStatistic(ModelStatistic):
    """The ``statistic`` of a wrapper, in the form that it has on the full fit.

    One that requires three arguments also gets the replicate's own X and y.
    """

    def __init__(self, function: Callable[..., Value], full: FullFit):
        if not callable(function):
            raise TypeError(f"statistic must be a function of the fitted model; got {function!r}.")
        self.function = function
        self.fitter = full.fitter
        self.reads_data = takes_data(function)
        self.takes_weights = "sample_weight" in parameters(function)
        if self.reads_data and full.draws.reweights and not self.takes_weights:
            raise ValueError(
                f"scheme={full.draws.label!r} reweights the rows, so a statistic of the data "
                "has to take sample_weight=None too. Add that, or use "
                f"scheme={row_scheme_for(full.options.scheme)!r}."
            )
        model = full.fit.model
        self.components = Components.of(self._call(deepcopy(model), Resample()), name_of(function))
        self.observed = self(ReplicateModel(deepcopy(model), full.terms.open_direction(full.fit)))

    def __call__(self, replicate: ReplicateModel) -> Replicate:
        """Return the flat value, and how it changes along the null direction."""
        if not replicate.null_direction.any():
            return Replicate(self._flat(replicate))
        final = Steps.of(replicate.model).final
        moved = get_coefficients(final) + replicate.null_direction
        value = self._flat(replicate)
        set_coefficients(final, moved)
        return Replicate(value, null_direction=change(value, self._flat(replicate)))

    def _flat(self, replicate: ReplicateModel) -> Array:
        return self.components.flatten(self._call(replicate.model, replicate.resample))

    def _call(self, model: Estimator, resample: Resample) -> Value:
        if not self.reads_data:
            return self.function(model)
        data = self.fitter.training_data(resample)
        y = data.y
        if resample.responses is not None:  # they were drawn on the scale of the final estimator
            for transformer in reversed(self.fitter.target_transformers):
                y = np.reshape(transformer.inverse_transform(y.reshape(len(y), -1)), data.y.shape)
        weights = (
            {"sample_weight": data.weights}
            if self.takes_weights and data.weights is not None
            else {}
        )
        return self.function(model, data.X, y, **weights)
