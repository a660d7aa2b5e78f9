"""What is passed to ``fit``, and how it travels with a row into a resample."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from skboot._data.labels import refuse_masked, warn_of_shuffled_index
from skboot._data.sampling import Sampling
from skboot._data.tables import as_table, column_names, has_missing, row_width, take
from skboot._support.compat import num_samples
from skboot._support.types import Array, Estimator, Table


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Rows of the data passed to ``fit``, perhaps with repeats. Those of weight zero are gone."""

    X: Table
    y: Array
    #: For a counted row, those of all its observations together.
    weights: Array | None
    groups: Array | None
    #: How the rows were sampled. A resample has none, since only the scheme needs it.
    sampling: Sampling | None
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
        columns: dict[str, Table],
        params: dict[str, object],
        as_counts: bool = False,
    ) -> "TrainingData":
        """Validate everything but the values in X, which are the wrapped model's business.

        `columns` and `as_counts` are the arguments of ``Sampling.check`` and ``Sampling.in_use``.
        """
        warn_of_shuffled_index({"X": X, "y": y} | columns | params)
        refuse_masked(y, "y")
        outputs = column_names(y)
        X = as_table(X)
        given = Sampling.check(num_samples(X), X, **columns)
        if given.weights is not None and 0 < np.count_nonzero(given.weights) < given.n_rows:
            check_consistent_length(X, y)
            # A row of weight zero needs no y. Another's stands in until it is dropped.
            known = np.where(given.weights > 0, np.arange(given.n_rows), given.weights.argmax())
            y = take(as_table(y), known)
        y = _classes(y) if is_classifier(model) else _responses(y)
        check_consistent_length(X, y)
        n = len(y)
        pairwise = get_tags(model).input_tags.pairwise
        # Fit parameters are sorted as in scikit-learn's cross-validation: by their length.
        row_params = {key: as_table(value) for key, value in params.items() if _length(value) == n}
        data = cls(
            X=_square(X) if pairwise else X,
            y=y,
            weights=None,
            groups=None,
            sampling=None,
            row_params=row_params,
            params={key: value for key, value in params.items() if key not in row_params},
            pairwise=pairwise,
            origin=np.arange(n),
            n_passed=n,
            outputs=outputs,
        )
        given.refuse_split_by(y)
        width = given.n_observations if pairwise else row_width(X)
        rows, sampling = given.in_use(as_counts and not params, width)
        if rows is not None:
            data = data.take(rows)
            if given.frequencies is not None and not pairwise:
                # The repeats of a counted row are observations of their own, and no copies.
                data = replace(data, origin=np.arange(len(rows)), n_passed=len(rows))
        return replace(
            data, weights=sampling.total_weights, groups=sampling.groups, sampling=sampling
        )

    @property
    def kernel_columns(self) -> Array | None:
        """The columns of a precomputed kernel that remain, if rows were dropped or repeated."""
        changed = len(self.y) != self.n_passed or bool((np.diff(self.origin) != 1).any())
        return self.origin if self.pairwise and changed else None

    def take(self, rows: Array) -> "TrainingData":
        """Copy `rows`."""
        return replace(
            self,
            X=self.features(rows, rows),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            sampling=None,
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
