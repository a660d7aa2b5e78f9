"""Every private import from scikit-learn, and every difference between its versions."""

from collections.abc import Callable
from functools import partial

from sklearn.impute._base import _BaseImputer as BaseImputer
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model._coordinate_descent import LinearModelCV
from sklearn.linear_model._stochastic_gradient import BaseSGD
from sklearn.model_selection._search import BaseSearchCV
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._set_output import _wrap_data_with_container
from sklearn.utils.validation import _check_sample_weight as check_sample_weight
from sklearn.utils.validation import _num_samples as num_samples

from skboot._support.types import Array, Estimator, Table, Value

__all__ = [
    "HAS_NEWTON_CD",
    "TARGET_ENCODER_TAKES_SPLITS",
    "BaseImputer",
    "BaseSGD",
    "BaseSearchCV",
    "LinearModelCV",
    "as_output_of",
    "check_sample_weight",
    "has_callbacks",
    "input_positions",
    "logistic_penalty",
    "metric_of",
    "num_samples",
    "safe_indexing",
    "sign_of",
    "unset_weight_requests",
    "with_metric",
]

#: 1.10 has Newton solvers for L1 penalties, which ``solver="auto"`` picks.
HAS_NEWTON_CD = LogisticRegression().solver == "auto"
#: Before 1.9, its ``cv`` could only be a number of folds.
TARGET_ENCODER_TAKES_SPLITS = "cv_object" in TargetEncoder._parameter_constraints["cv"]


def logistic_penalty(model: Estimator) -> tuple[float, float]:
    """Return the strength and L1 share of a LogisticRegression's penalty.

    Up to 1.9 they are spelt ``C``, ``penalty`` and ``l1_ratio``; from 1.10,
    ``alpha`` and ``l1_ratio``.
    """
    penalty = getattr(model, "penalty", "deprecated")
    if penalty is None:
        return 0.0, 0.0
    inverse = getattr(model, "C", "deprecated")
    strength = model.alpha if isinstance(inverse, str) else 1 / inverse
    return strength, {"l1": 1.0, "l2": 0.0}.get(penalty, model.l1_ratio or 0.0)


def input_positions(transformer: Estimator, name: str) -> list[int]:
    """Return the positions of the columns that a branch of a fitted ColumnTransformer takes."""
    return transformer._transformer_to_input_indices[name]


def unset_weight_requests(step: Estimator) -> list[str]:
    """List the methods of an estimator that have no say yet on the routing of sample_weight."""
    if not hasattr(step, "_get_metadata_request"):
        return []
    request = step._get_metadata_request()
    methods = ("fit", "score")
    return [m for m in methods if getattr(request, m).requests.get("sample_weight", False) is None]


def has_callbacks(estimator: Estimator) -> bool:
    """Tell whether callbacks are set on an estimator. Its clones share them."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def as_output_of(transformer: Estimator, values: Array, X: Table) -> Table:
    """Put `values` in the container that ``set_output`` asks of a fitted transformer."""
    return _wrap_data_with_container("transform", values, X, transformer)


def metric_of(scorer: object) -> Callable[..., Value] | None:
    """Return the metric, with its keywords, behind a scorer that ``make_scorer`` made."""
    function = getattr(scorer, "_score_func", None)
    return None if function is None else partial(function, **getattr(scorer, "_kwargs", {}))


def sign_of(scorer: object) -> float:
    """Return -1 for such a scorer that negates its metric, and otherwise 1."""
    return float(getattr(scorer, "_sign", 1))


def with_metric(scorer: Estimator, metric: Callable[..., Value]) -> Callable[..., Value]:
    """Change such a scorer's metric. It still picks the positive class by the one that it had."""
    positive = scorer._get_pos_label()
    scorer._get_pos_label = lambda: positive
    scorer._score_func = metric
    return scorer
