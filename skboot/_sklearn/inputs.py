"""What a fitted model does with the columns that it is given."""

import numpy as np
from sklearn.compose import ColumnTransformer

from skboot._data.features import Feature
from skboot._data.tables import missing
from skboot._sklearn.inner_validation import HISTOGRAM_BOOSTING
from skboot._sklearn.structure import Steps, nested
from skboot._support.compat import input_positions
from skboot._support.types import Estimator


def is_dropped(model: Estimator, feature: Feature) -> bool:
    """Tell whether a leading ColumnTransformer passes over a column."""
    first = next(iter(Steps.of(model).front), None)
    if not isinstance(first, ColumnTransformer):
        return False
    used = (input_positions(first, name) for name, step, _ in first.transformers_ if step != "drop")
    return not any(feature.position in positions for positions in used)


def encoded_levels(model: Estimator, feature: Feature) -> list[object] | None:
    """Return the levels, if the model takes a column for a category, even if it holds numbers."""
    parts = Steps.of(model)
    seen = set(feature.values[~missing(feature.values)].tolist())
    for step in nested([getattr(step, "estimator", step) for step in parts.front]):
        names = getattr(step, "feature_names_in_", None)
        for j, categories in enumerate(getattr(step, "categories_", [])):
            levels = categories[~missing(categories)].tolist()
            if seen == set(levels) if names is None else names[j] == feature.name:
                return levels
    native = getattr(parts.final, "is_categorical_", None)
    if not parts.front and native is not None and np.asarray(native)[feature.position]:
        return sorted(seen)
    return None


def has_jumps(model: Estimator) -> bool:
    """Tell whether a model is known to hold trees or neighbours, whatever else it holds."""
    parts = Steps.of(model)  # a selector's trees only choose the columns
    steps = nested(parts.final)
    return any(
        hasattr(type(step), "feature_importances_")
        or hasattr(step, "n_neighbors")
        or isinstance(step, HISTOGRAM_BOOSTING)
        for step in steps
    ) and not hasattr(parts.final, "coef_")
