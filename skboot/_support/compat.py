"""Every private import from scikit-learn, and every difference between its versions."""

from sklearn.impute._base import _BaseImputer as BaseImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils.validation import _check_sample_weight as check_sample_weight
from sklearn.utils.validation import _num_samples as num_samples

from skboot._support.types import Estimator

__all__ = [
    "HAS_NEWTON_CD",
    "BaseImputer",
    "BaseSearchCV",
    "check_sample_weight",
    "has_callbacks",
    "input_positions",
    "logistic_penalty",
    "num_samples",
    "safe_indexing",
    "unset_weight_requests",
]

#: 1.10 has Newton solvers for L1 penalties, which ``solver="auto"`` picks.
HAS_NEWTON_CD = LogisticRegression().solver == "auto"


def logistic_penalty(model: Estimator) -> tuple[float, float]:
    """Return the strength and L1 share of a LogisticRegression's penalty.

    1.9 spells them ``C``, ``penalty`` and ``l1_ratio``; 1.10 ``alpha`` and ``l1_ratio``.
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
