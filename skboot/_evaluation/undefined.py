"""Keeping a metric's meaning on a resample, and recognising where it has no value."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from skboot._support.types import Array, Value
from skboot._support.warnings import record, warn
from skboot.metrics._known import unwrap

#: scikit-learn's warnings of a stand-in value that are plain UserWarnings. Each has a test.
STAND_INS = ("No positive class found", "y_pred contains classes not", "A single label was")
#: Metrics that have a value for each class, which ``average`` may combine.
_BY_CLASS = (metrics.precision_score, metrics.recall_score, metrics.f1_score, metrics.fbeta_score)
_AVERAGED = (*_BY_CLASS, metrics.jaccard_score)
#: Metrics of predicted labels that would otherwise take their classes from each resample.
_LABELLED = (*_AVERAGED, metrics.confusion_matrix, metrics.cohen_kappa_score)


def with_fixed_classes(
    metric: Callable[..., Value], y: Array, predictions: Array
) -> Callable[..., Value]:
    """Make one of scikit-learn's metrics keep the classes of the data in every resample."""
    function, keywords = unwrap(metric)
    if y.size != len(y) or predictions.size != len(y) or function not in _LABELLED:
        return metric
    fixed: dict[str, object] = {"labels": np.union1d(y, predictions)}
    if function in _BY_CLASS and keywords.get("average", "binary") is None:
        fixed["zero_division"] = np.nan  # so that each class is missing on its own
    return partial(function, **fixed | keywords)


class Definedness:
    """Decides on which resamples a metric has a value.

    Parameters
    ----------
    metric : callable or None
        None, or anyone's but scikit-learn's, is known only by the warnings that it raises.
    y : ndarray
        The truth on all rows.
    """

    def __init__(self, metric: Callable[..., Value] | None, y: Array):
        function, keywords = (None, {}) if metric is None else unwrap(metric)
        self.known = str(getattr(function, "__module__", "")).startswith("sklearn.metrics")
        macro = function in _AVERAGED and keywords.get("average") == "macro"
        #: Whether every class counts alike, so that the score means something else without one.
        self.needs_all = macro or function is metrics.balanced_accuracy_score
        self.needs_two = function is metrics.matthews_corrcoef
        self.y = y
        self.labels = keywords.get("labels")

    def score(self, compute: Callable[[], Value], y: Array) -> Value:
        """Return the score of a resample whose truth is `y`, with NaN for any stand-in value."""
        with record() as caught:
            value = compute()
        stand_ins = [warning for warning in caught if _is_stand_in(warning)]
        for warning in caught:
            if warning not in stand_ins:
                warn(warning)
        if isinstance(value, Mapping):
            return (
                {key: _without_zeros(part) for key, part in value.items()} if stand_ins else value
            )
        doubt_of_classes = self.needs_all or (
            bool(stand_ins) and not self.known and np.ndim(value) == 0
        )
        if (doubt_of_classes and self._lacks_a_class(y)) or (
            self.needs_two and len(np.unique(y)) < 2
        ):
            return np.nan
        return _without_zeros(value) if stand_ins else value

    def _lacks_a_class(self, y: Array) -> bool:
        lost = np.setdiff1d(self.y, y) if y.size == len(y) else np.empty(0)
        return bool(
            len(lost) if self.labels is None else np.isin(lost, np.asarray(self.labels)).any()
        )


def _is_stand_in(warning: Warning) -> bool:
    return isinstance(warning, UndefinedMetricWarning) or str(warning).startswith(STAND_INS)


def _without_zeros(value: Value) -> Value:
    """A stand-in is 0. Where the score is not, it stood in for one class of an average."""
    return np.where(np.equal(value, 0), np.nan, value)[()]
