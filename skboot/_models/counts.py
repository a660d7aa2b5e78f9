"""The models for which a weight of k is known to be the same as k copies of a row."""

from collections.abc import Callable

import numpy as np
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from skboot._objectives import recognise
from skboot._sklearn.structure import Steps, has_fixed_columns, nested
from skboot._sklearn.weights import wants_weights
from skboot._solvers.caller import parameters, takes_data
from skboot._support.types import Estimator, Value
from skboot.schemes._base import Scheme

#: Steps that treat a row alike however often it comes.
_BY_ROW = (Pipeline, FeatureUnion, pre.PolynomialFeatures, pre.Normalizer, pre.Binarizer)


def takes_counts(model: Estimator, statistic: Callable[..., Value] | None, scheme: Scheme) -> bool:
    """Tell whether a fit may work on counted rows. Otherwise they are repeated."""
    parts = Steps.of(model)
    if not scheme._draws_counts or parts.searches or parts.targets or parts.samplers:
        return False
    if (
        callable(statistic)
        and takes_data(statistic)
        and "sample_weight" not in parameters(statistic)
    ):
        return False
    weighted = [parts.final, *(step for step in parts.front if type(step) is pre.StandardScaler)]
    if not all(map(wants_weights, weighted)):
        return False
    # Only a scaler that is a step of the pipeline itself is given the weights.
    others = [step for step in parts.front if type(step) is not pre.StandardScaler]
    return recognise(parts.final)[0].takes_counts and all(map(_ignores_counts, nested(others)))


def _ignores_counts(step: Estimator) -> bool:
    kind = type(step)
    if kind in (pre.OneHotEncoder, pre.OrdinalEncoder):
        return step.min_frequency is None and step.max_categories is None
    if kind is pre.FunctionTransformer:
        return step.func is None or isinstance(step.func, np.ufunc)
    if kind is pre.SplineTransformer:
        return not isinstance(step.knots, str) or step.knots == "uniform"
    if kind is ColumnTransformer:
        return has_fixed_columns(step)
    return kind in _BY_ROW
