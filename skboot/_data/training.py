"""What is passed to ``fit``, and how it travels with a row into a resample."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from skboot._data.labels import (
    encode_labels,
    number_labels,
    refuse_masked,
    warn_of_shuffled_index,
)
from skboot._data.tables import as_table, column_names, has_missing, take
from skboot._support.compat import check_sample_weight, num_samples
from skboot._support.types import Array, Estimator, Table


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Rows of the data passed to ``fit``, perhaps with repeats. Those of weight zero are gone."""

    X: Table
    y: Array
    weights: Array | None
    #: Each row's group and stratum, numbered from 0.
    groups: Array | None
    strata: Array | None
    #: Other fit parameters, with one entry a row and without.
    row_params: dict[str, Table]
    params: dict[str, object]
    #: Whether X is a square kernel or distance matrix.
    pairwise: bool
    #: Each row's position among the `n_passed` rows that the user passed.
    origin: Array
    n_passed: int
    #: The names of y's columns, if it was a frame.
    outputs: list[str] | None

    @classmethod
    def check(
        cls,
        model: Estimator,
        X: Table,
        y: Table,
        sample_weight: Table,
        groups: Table,
        strata: Table,
        params: dict[str, object],
    ) -> "TrainingData":
        """Validate everything but the values in X, which are the wrapped model's business."""
        given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups, "strata": strata}
        warn_of_shuffled_index(given | params)
        refuse_masked(y, "y")
        refuse_masked(sample_weight, "sample_weight")
        outputs = column_names(y)
        X = as_table(X)
        y = _classes(y) if is_classifier(model) else _responses(y)
        check_consistent_length(X, y)
        n = len(y)
        weights = None
        if sample_weight is not None:
            weights = check_sample_weight(sample_weight, y, dtype=float, ensure_non_negative=True)
        pairwise = get_tags(model).input_tags.pairwise
        # Fit parameters are sorted as in scikit-learn's cross-validation: by their length.
        row_params = {key: as_table(value) for key, value in params.items() if _length(value) == n}
        data = cls(
            X=_square(X) if pairwise else X,
            y=y,
            weights=weights,
            groups=encode_labels(groups, "groups", n),
            strata=encode_labels(strata, "strata", n),
            row_params=row_params,
            params={key: value for key, value in params.items() if key not in row_params},
            pairwise=pairwise,
            origin=np.arange(n),
            n_passed=n,
            outputs=outputs,
        )
        return data if weights is None or weights.all() else data._only(np.flatnonzero(weights))

    @property
    def kernel_columns(self) -> Array | None:
        """The columns of a precomputed kernel that remain, if rows of weight zero were dropped."""
        return self.origin if self.pairwise and len(self.y) < self.n_passed else None

    def take(self, rows: Array) -> "TrainingData":
        """Copy `rows`. Strata stay behind, since only the scheme needs them."""
        return replace(
            self,
            X=self.features(rows, rows),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            strata=None,
            row_params={key: take(value, rows) for key, value in self.row_params.items()},
            origin=self.origin[rows],
        )

    def copy(self) -> "TrainingData":
        """Copy all rows, for a model that may write to them."""
        return self.take(np.arange(len(self.y)))

    def features(self, rows: Array, trained_on: Array) -> Table:
        """Return X at `rows`, for a model that was fitted to the rows `trained_on`."""
        X = take(self.X, rows)
        return X[:, trained_on] if self.pairwise else X

    def _only(self, rows: Array) -> "TrainingData":
        """Keep `rows`, with their labels numbered as if the others had never been passed."""
        if not len(rows):
            raise ValueError("Every sample weight is zero, which leaves no rows to fit.")
        groups, strata = (
            None if codes is None else number_labels(codes[rows])
            for codes in (self.groups, self.strata)
        )
        return replace(self.take(rows), groups=groups, strata=strata)


def _square(X: Table) -> Table:
    X = check_array(X, accept_sparse="csr", ensure_all_finite=False)
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix; got {X.shape}.")
    return X


def _responses(y: Table) -> Array:
    return check_array(y, ensure_2d=False, dtype=float, input_name="y")


def _classes(y: Table) -> Array:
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


def _length(value: object) -> int | None:
    if isinstance(value, str | dict):
        return None
    try:
        return num_samples(value)
    except TypeError:
        return None
