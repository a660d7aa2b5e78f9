"""Inner validation that keeps all copies of a row, and all rows of a group, on one side.

Otherwise a model is validated on rows that it was trained on, and tuning favours memorising.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.model_selection import (
    GroupKFold,
    ShuffleSplit,
    StratifiedShuffleSplit,
)
from sklearn.multioutput import ClassifierChain, RegressorChain
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from skboot._data.tables import as_table, take
from skboot._sklearn.interception import settings
from skboot._sklearn.lineage import Lineage
from skboot._sklearn.splits import split_units, splitter_of
from skboot._support.compat import num_samples
from skboot._support.types import Array, Estimator, Table

_SETTINGS = ("cv", "early_stopping", "n_iter_no_change", "probability", "oob_score")


def may_validate(estimator: Estimator) -> bool:
    """Tell whether some setting of the estimator makes it hold out rows."""
    return any(name in getattr(estimator, "__dict__", ()) for name in _SETTINGS)


class LeakFree:
    """Fits estimators that hold out rows, for one replicate."""

    def __init__(self, lineage: Lineage, seed: int):
        self.lineage = lineage
        self.seed = seed

    def __call__(
        self, estimator: Estimator, fit: Callable[..., Any], X: Table, y: Table, **params: Any
    ) -> Any:
        """Stand in for `fit`."""
        strategy = self._strategy(estimator, num_samples(X), params)
        if strategy is None:
            return fit(X, y, **params)
        rows = self.lineage.identify(estimator, num_samples(X), y)
        return strategy(estimator, fit, rows, as_table(X), y, params)

    def _strategy(self, estimator: Estimator, n_rows: int, params: dict[str, Any]) -> Any:
        independent = self.lineage.independent
        cv = getattr(estimator, "cv", "none")
        if isinstance(estimator, RidgeCV | RidgeClassifierCV) and cv is None:
            if self.lineage.groups is not None:
                return self._leave_groups_out
            return None if independent else self._merge_copies
        if isinstance(estimator, ClassifierChain | RegressorChain) and cv is None:
            return None
        if not isinstance(cv, str):
            return None if independent and n_rows != len(self.lineage.y) else self._split
        if independent or "X_val" in params or not _holds_out(estimator, n_rows):
            return None
        return self._hold_out if has_fit_parameter(estimator, "X_val") else self._merge_copies

    def _split(
        self, estimator: Estimator, fit: Any, rows: Array, X: Table, y: Table, params: Any
    ) -> Any:
        """Hand the estimator its own splits, made on the distinct rows or groups."""
        splits = split_units(splitter_of(estimator, y, self.seed), self.lineage, rows, y)
        self.lineage.subsets += [rows[train] for train, _ in splits]
        with settings(estimator, cv=splits):
            return fit(X, y, **params)

    def _leave_groups_out(
        self, estimator: Estimator, fit: Any, rows: Array, X: Table, y: Table, params: Any
    ) -> Any:
        """Replace RidgeCV's leave-one-out by up to ten folds of groups."""
        if getattr(estimator, "alpha_per_target", False) or estimator.store_cv_results:
            raise ValueError(
                "With groups, RidgeCV has to leave out groups rather than rows, which rules out "
                "alpha_per_target and store_cv_results. Turn them off."
            )
        default = None if is_classifier(estimator) else "neg_mean_squared_error"
        splits = split_units(GroupKFold(10), self.lineage, rows, y)
        with settings(estimator, cv=splits, scoring=estimator.scoring or default):
            return fit(X, y, **params)

    def _hold_out(
        self, estimator: Estimator, fit: Any, rows: Array, X: Table, y: Table, params: Any
    ) -> Any:
        """Pass the validation set of early stopping explicitly."""
        stratify = is_classifier(estimator) and self.lineage.groups is None
        kind = StratifiedShuffleSplit if stratify else ShuffleSplit
        splitter = kind(1, test_size=estimator.validation_fraction, random_state=self.seed)
        [(train, test)] = split_units(splitter, self.lineage, rows, y)
        y = np.asarray(y)
        if (weights := params.get("sample_weight")) is not None:
            params |= {"sample_weight": weights[train], "sample_weight_val": weights[test]}
        with settings(estimator, early_stopping=True):
            return fit(take(X, train), y[train], X_val=take(X, test), y_val=y[test], **params)

    def _merge_copies(
        self, estimator: Estimator, fit: Any, rows: Array, X: Table, y: Table, params: Any
    ) -> Any:
        """Fit to the distinct rows with their counts as weights, where splits cannot be set."""
        weighable = has_fit_parameter(estimator, "sample_weight")
        kernel = get_tags(estimator).input_tags.pairwise
        grouped = self.lineage.groups is not None
        if grouped or kernel or not weighable:
            raise ValueError(
                f"{type(estimator).__name__} holds out random rows, which would put a group or "
                "the copies of a row on both sides. Turn off its early stopping, oob_score or "
                "probability; GridSearchCV and histogram gradient boosting keep them together."
            )
        _, first, copy_of = np.unique(self.lineage.origin[rows], True, True)
        weights = np.bincount(copy_of, params.get("sample_weight")).astype(float)
        return fit(take(X, first), np.asarray(y)[first], **params | {"sample_weight": weights})


def _holds_out(estimator: Estimator, n_rows: int) -> bool:
    if getattr(estimator, "probability", None) is True or getattr(estimator, "oob_score", False):
        return True
    stopping = getattr(estimator, "early_stopping", None)
    if stopping is None:
        stopping = getattr(estimator, "n_iter_no_change", None) is not None
    stops = n_rows > 10_000 if stopping == "auto" else bool(stopping)
    return stops and getattr(estimator, "validation_fraction", None) is not None
