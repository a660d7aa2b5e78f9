"""Recognising the resamples on which a metric has no value."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skboot._support.warnings import record, warn

_STAND_INS = ("No positive class found", "y_pred contains classes not", "A single label was")
_PER_ROW = {
    "accuracy_score",
    "zero_one_loss",
    "hamming_loss",
    "log_loss",
    "brier_score_loss",
    "dcg_score",
    "ndcg_score",
}


def defined(compute: Callable[[], Any]) -> Any:
    """Return a score, or NaN where scikit-learn puts in a stand-in value and warns."""
    with record() as caught:
        value = compute()
    undefined = [
        w for w in caught if isinstance(w, UndefinedMetricWarning) or str(w).startswith(_STAND_INS)
    ]
    for warning in caught:
        if warning not in undefined:
            warn(warning)
    if not undefined or isinstance(value, Mapping):
        return value
    return np.nan if np.ndim(value) == 0 else np.where(value == 0, np.nan, value)


def needs_every_class(metric: Any) -> bool:
    """Tell whether `metric` is one of scikit-learn's that mean something else without a class."""
    function = getattr(metric, "func", metric)
    of_classes = getattr(function, "__module__", "").endswith(
        ("metrics._classification", "metrics._ranking")
    )
    return of_classes and function.__name__ not in _PER_ROW
