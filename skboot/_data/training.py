"""Everything that travels with a row into ``fit``."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skboot._data.tables import as_table, take
from skboot._support.compat import num_samples
from skboot._support.types import Array, Table


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Rows of the data passed to ``fit``, perhaps with repeats."""

    X: Table
    y: Array
    weights: Array | None
    #: Other fit parameters, with one entry a row and without.
    row_params: dict[str, Table]
    params: dict[str, Any]
    #: Whether X is a square kernel or distance matrix.
    pairwise: bool
    #: Each row's position in the data as they were passed.
    origin: Array

    @classmethod
    def of(
        cls, X: Table, y: Array, weights: Array | None, params: dict[str, Any], pairwise: bool
    ) -> "TrainingData":
        """Sort the fit parameters as scikit-learn's cross-validation does: by their length."""
        n = len(y)
        by_row = {key: as_table(value) for key, value in params.items() if _length(value) == n}
        others = {key: value for key, value in params.items() if key not in by_row}
        return cls(X, y, weights, by_row, others, pairwise, np.arange(n))

    def take(self, rows: Array) -> "TrainingData":
        """Copy `rows`."""
        return replace(
            self,
            X=self.features(rows, rows),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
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


def _length(value: Any) -> int | None:
    if isinstance(value, str | dict):
        return None
    try:
        return num_samples(value)
    except TypeError:
        return None
