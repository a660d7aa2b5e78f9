"""The steps of composite estimators."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.feature_selection import RFE, SelectorMixin, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import get_tags

from skboot._support.compat import BaseSearchCV
from skboot._support.types import Estimator, Table


def nested(value: object) -> Iterator[Estimator]:
    """Yield every estimator in `value`, outermost first, except frozen ones."""
    if isinstance(value, list | tuple | dict):
        parts = value.values() if isinstance(value, dict) else value
    elif isinstance(value, type | FrozenEstimator) or not hasattr(value, "get_params"):
        return
    else:
        yield value
        parts = list(getattr(value, "__dict__", {}).values())
    for part in parts:
        if not isinstance(part, str | int | float | None):
            yield from nested(part)


@dataclass
class Steps:
    """A model, fitted or not, as the steps that lead to its final estimator."""

    final: Estimator
    #: The transformers of X, in order.
    front: list[Estimator] = field(default_factory=list)
    targets: list[TransformedTargetRegressor] = field(default_factory=list)
    searches: list[Estimator] = field(default_factory=list)
    #: Steps that add or drop training rows and leave the columns alone, as imbalanced-learn's do.
    samplers: list[Estimator] = field(default_factory=list)

    @classmethod
    def of(cls, model: Estimator) -> "Steps":
        """Look through pipelines, searches, target transformers and feature elimination."""
        parts = cls(model)
        while True:
            model = parts.final
            if isinstance(model, Pipeline):
                for _, step in model.steps[:-1]:
                    if not isinstance(step, str | None):
                        (parts.samplers if _is_sampler(step) else parts.front).append(step)
                parts.final = model.steps[-1][1]
            elif isinstance(model, BaseSearchCV):
                parts.searches.append(model)
                parts.final = getattr(model, "best_estimator_", model.estimator)
            elif isinstance(model, TransformedTargetRegressor):
                parts.targets.append(model)
                parts.final = getattr(model, "regressor_", model.regressor)
            elif isinstance(model, RFE):
                parts.front.append(model)
                parts.final = getattr(model, "estimator_", model.estimator)
            else:
                return parts

    @property
    def supervised(self) -> list[Estimator]:
        """The steps that learn from y."""
        return [*self.samplers, *(step for step in nested(self.front) if _needs_y(step))]

    def transform(self, X: Table) -> Table:
        """Return X as the final estimator sees it."""
        for step in self.front:
            X = step.transform(X)
        return X


def finals(model: Estimator) -> list[Estimator]:
    """List the estimators that may come last in an unfitted model, a search's candidates too."""
    parts = Steps.of(model)
    grids = [
        getattr(s, "param_grid", getattr(s, "param_distributions", {})) for s in parts.searches
    ]
    return [parts.final, *(step for step in nested(grids) if hasattr(step, "predict"))]


def is_built_in(model: Estimator) -> bool:
    """Tell whether an estimator is scikit-learn's own, and no subclass with other behaviour."""
    return type(model).__module__.startswith("sklearn.")


def is_selector(step: Estimator) -> bool:
    """Tell whether a step chooses features. VarianceThreshold only drops those that are lost."""
    return isinstance(step, SelectorMixin) and not isinstance(step, VarianceThreshold)


def has_fixed_columns(step: ColumnTransformer) -> bool:
    """Tell whether columns are chosen by name, position or type, and never by their values."""
    selectors = [columns for *_, columns in step.transformers if callable(columns)]
    return all(type(selector) is make_column_selector for selector in selectors)


def _needs_y(step: Estimator) -> bool:
    if is_selector(step) or isinstance(step, TargetEncoder) or hasattr(step, "predict_proba"):
        return True
    return hasattr(step, "__sklearn_tags__") and get_tags(step).target_tags.required


def _is_sampler(step: Estimator) -> bool:
    return hasattr(step, "fit_resample") and not hasattr(step, "transform")
