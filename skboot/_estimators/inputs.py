"""Checking what is passed to ``fit``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from skboot._data.tables import as_table, column_names, encode_labels, has_missing
from skboot._data.training import TrainingData
from skboot._support.compat import check_sample_weight
from skboot._support.types import Array, Estimator
from skboot.schemes import Scheme
from skboot.schemes._units import Units


@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows to resample, without those of weight zero."""

    data: TrainingData
    units: Units
    #: The group of each row that was passed, and their number.
    groups: Array | None
    n_passed: int
    outputs: list[str] | None

    @property
    def kernel_columns(self) -> Array | None:
        """The columns of a precomputed kernel that remain, if rows of weight zero were dropped."""
        dropped = self.data.pairwise and len(self.data.y) < self.n_passed
        return self.data.origin if dropped else None

    @classmethod
    def check(
        cls,
        model: Estimator,
        scheme: Scheme,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        strata: Any,
        fit_params: dict[str, Any],
    ) -> "Inputs":
        """Validate everything but the values in X, which are the wrapped model's business."""
        outputs = column_names(y)
        X = as_table(X)
        y = _labels(y) if is_classifier(model) else _responses(y)
        check_consistent_length(X, y)
        n = len(y)
        weights = None
        if sample_weight is not None:
            weights = check_sample_weight(sample_weight, y, dtype=float, ensure_non_negative=True)
        pairwise = get_tags(model).input_tags.pairwise
        if pairwise:
            X = check_array(X, accept_sparse="csr", ensure_all_finite=False)
            if X.shape[1] != n:
                raise ValueError(f"A precomputed kernel must be a square matrix; got {X.shape}.")
        data = TrainingData.of(X, y, weights, fit_params, pairwise)
        groups = encode_labels(groups, "groups", n)
        strata = encode_labels(strata, "strata", n)
        kept = [groups, strata]
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            data = data.take(rows)
            kept = [None if c is None else encode_labels(c[rows], "", len(rows)) for c in kept]
            if groups is not None:  # renumbered as if the other rows had never been passed
                groups[rows] = kept[0]
        return cls(data, scheme.units(len(data.y), *kept), groups, n, outputs)


def _responses(y: Any) -> Array:
    return check_array(y, ensure_2d=False, dtype=float, input_name="y")


def _labels(y: Any) -> Array:
    labels = np.asarray(y)
    if has_missing(labels):
        raise ValueError("Input y contains NaN or missing labels. Label those rows, or drop them.")
    if labels.ndim > 1 and labels.shape[1:] != (1,):
        raise ValueError(
            f"y should be a 1d array of labels, and has shape {labels.shape}. The classes of "
            "several outputs cannot be aligned together: fit a BootstrapClassifier for each."
        )
    labels = column_or_1d(labels, warn=True)
    check_classification_targets(labels)
    return labels
