"""The unfitted model from which every fit is cloned."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, RidgeCV

from skboot._sklearn.structure import Steps, nested
from skboot._sklearn.weights import accept_weights, weight_parameters
from skboot._support.compat import has_callbacks
from skboot._support.types import Estimator


@dataclass(frozen=True, eq=False)
class Template:
    """A private copy of the user's model."""

    model: Estimator

    @classmethod
    def of(cls, estimator: Estimator) -> "Template":
        """Check that `estimator` can be refitted, and prepare a copy of it."""
        model = clone(estimator)
        _spell_out_defaults(model)
        _check_refittable(Steps.of(model))
        for step in nested(model):
            for name in {"copy", "copy_X", "copy_x"} & set(getattr(step, "__dict__", ())):
                setattr(step, name, True)
        accept_weights(model)
        return cls(model)

    def without_target_transformers(self) -> "Template":
        """Return the template for responses that are transformed already."""
        model = clone(self.model)
        for target in Steps.of(model).targets:
            target.set_params(transformer=None, func=None, inverse_func=None)
        return Template(model)

    def clone(self, seeds: list[int]) -> list[Estimator]:
        """Return a clone and then its nested steps, with a seed for each that is `unseeded`."""
        steps = list(nested(deepcopy(self.model) if self._copies_plainly else clone(self.model)))
        for place, seed in zip(self.unseeded, seeds, strict=True):
            steps[place].random_state = seed
        return steps

    @cached_property
    def unseeded(self) -> list[int]:
        """The places of the steps whose ``random_state`` is None."""
        steps = [step.get_params(deep=False) for step in nested(self.model)]
        return [i for i, params in enumerate(steps) if params.get("random_state", 0) is None]

    @cached_property
    def weight_parameters(self) -> list[str]:
        """The fit parameters that carry the weights."""
        return weight_parameters(self.model)

    @cached_property
    def _copies_plainly(self) -> bool:
        """Whether a copy is a clone. Copying skips slow looks at signatures."""
        parts = [self.model, *self.model.get_params().values()]
        cloners = [getattr(type(part), "__sklearn_clone__", None) for part in parts]
        callbacks = any(map(has_callbacks, nested(self.model)))
        return not callbacks and set(cloners) <= {None, BaseEstimator.__sklearn_clone__}


def _spell_out_defaults(model: Estimator) -> None:
    """Set the inner estimators that would otherwise be made inside ``fit``, out of reach."""
    for target in Steps.of(model).targets:
        target.regressor = LinearRegression() if target.regressor is None else target.regressor
    for step in list(nested(model)):
        if isinstance(step, StackingRegressor) and step.final_estimator is None:
            step.final_estimator = RidgeCV()


def _check_refittable(parts: Steps) -> None:
    if isinstance(parts.final, FrozenEstimator):
        raise ValueError(
            "A FrozenEstimator ignores refitting, so every standard error would be 0. Pass "
            "the unfrozen estimator; to score a fixed model, use bootstrap_metric."
        )
    if not all(search.refit for search in parts.searches):
        raise ValueError("A search with refit=False leaves no fitted model. Set refit=True.")
