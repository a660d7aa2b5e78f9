"""A user's statistic of the fitted model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skboot._inference.components import Components, name_of
from skboot._inference.values import change
from skboot._sklearn.coefficients import get_coefficients, set_coefficients
from skboot._sklearn.structure import Steps
from skboot._support.types import Array, Estimator


class ModelStatistic:
    """Evaluates `function` on fitted models, in the form that it has on the full fit."""

    def __init__(self, function: Callable[[Estimator], Any], full: Estimator):
        if not callable(function):
            raise TypeError(f"statistic must be a function of the fitted model; got {function!r}.")
        self.function = function
        self.components = Components.of(function(full), name_of(function))

    def __call__(self, model: Estimator, null_direction: Array) -> tuple[Array, Array]:
        """Return the flat value, and how it changes along the final estimator's null direction."""
        value = self._flat(model)
        if not null_direction.any():
            return value, np.zeros_like(value)
        final = Steps.of(model).final
        coefficients = get_coefficients(final)
        set_coefficients(final, coefficients + null_direction)
        try:
            return value, change(value, self._flat(model))
        finally:
            set_coefficients(final, coefficients)

    def _flat(self, model: Estimator) -> Array:
        return self.components.flatten(self.function(model)).copy()
