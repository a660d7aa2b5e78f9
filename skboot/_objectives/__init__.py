"""The losses that skboot solves to their optimum, one fit or a batch at a time."""

from collections.abc import Callable
from functools import cache, partial
from inspect import signature
from numbers import Integral

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import validate_data

from skboot._data.tables import as_floats
from skboot._objectives.base import Objective, Regularisation
from skboot._objectives.design import Design
from skboot._objectives.elastic_net import ElasticNet
from skboot._objectives.glm import Logistic, OwnLogistic, Tweedie
from skboot._objectives.huber import Huber
from skboot._objectives.quantile import CheckLoss
from skboot._objectives.squared_error import SquaredError
from skboot._objectives.tuned import Tuned
from skboot._objectives.within import Within
from skboot._panels.regression import FixedEffectsRegression
from skboot._sklearn.penalties import has_fixed_penalty
from skboot._support.checks import changed_parameters
from skboot._support.compat import has_callbacks
from skboot._support.types import Array, Estimator, Table

#: A new batched model is a subclass of `Objective`, listed here.
OBJECTIVES: tuple[type[Objective], ...] = (
    SquaredError,
    ElasticNet,
    Logistic,
    Tweedie,
    CheckLoss,
    Huber,
    Tuned,
)


def recognise(estimator: Estimator) -> tuple[type[Objective], Regularisation]:
    """Return an estimator's objective and penalty, unless that would override a setting."""
    if type(estimator) is FixedEffectsRegression:
        return Within, Regularisation()
    if not isinstance(estimator, LogisticRegression) and not _is_linear(type(estimator)):
        return Objective, Regularisation()
    for kind in OBJECTIVES:
        try:
            regularisation = kind.read(estimator)
        except (TypeError, ValueError, ZeroDivisionError):  # the estimator's own fit will say why
            break
        if regularisation is not None:
            if changed_parameters(estimator) <= kind.parameters and not _stops_early(estimator):
                return kind, regularisation
            break
    return OwnLogistic if isinstance(estimator, LogisticRegression) else Objective, Regularisation()


def is_known(estimator: Estimator) -> bool:
    """Tell whether skboot solves an estimator to its optimum."""
    return recognise(estimator)[0].known


def fit_final(
    estimator: Estimator,
    fit: Callable[..., Estimator],
    X: Table,
    y: Table,
    params: dict[str, Table],
    fraction: float = 1.0,
    like: Estimator = None,
    start: Array | None = None,
) -> Objective:
    """Fit a model's final estimator by its own `fit` or, if its objective is known, exactly."""
    kind, regularisation = recognise(estimator)
    weights = params.get("sample_weight")
    if fraction != 1 and has_fixed_penalty(estimator):
        own = np.ones(len(y)) if weights is None else as_floats(weights)
        params = params | {"sample_weight": own / fraction}
    table = kind.table(estimator, X)
    objective = kind(
        Design(estimator, X, table, np.asarray(y), weights, fraction), regularisation, start
    )
    objective.fit(partial(fit, table, y, **params), like)
    if kind.known and not isinstance(X, np.ndarray):
        validate_data(estimator, X, skip_check_array=True)  # records the feature names
    return objective


def _is_linear(kind: type) -> bool:
    return kind.__module__.startswith("sklearn.linear_model")


def _stops_early(estimator: Estimator) -> bool:
    """Tell whether the user has lowered ``max_iter``, or set a callback that may stop the fit."""
    cap = getattr(estimator, "max_iter", None)
    lowered = isinstance(cap, Integral) and int(cap) < _default_cap(estimator.__class__)
    return lowered or has_callbacks(estimator)


@cache
def _default_cap(kind: type) -> int:
    return signature(kind).parameters["max_iter"].default or 0
