"""What is asked of the fits: weighted sums of predictions, at rows in which one feature is set."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skboot._data.features import Feature
from skboot._data.tables import as_design
from skboot._linalg.matrices import chunks, dense
from skboot._sklearn.structure import Steps, is_built_in
from skboot._support.types import Array, Matrix, Table
from skboot.inspection._subject import Subject


@dataclass(frozen=True, eq=False)
class Query:
    """Some sums of predictions. Each is made at a row of X, with the feature at a value."""

    feature: Feature
    rows: Array
    values: Array
    #: With one row a prediction and one column a sum.
    weights: Matrix
    keep_type: bool
    #: For a slope, the values at which the same rows start. The sum is then of the changes.
    before: Array | None = None
    #: Whether that step is so tiny that it gives a derivative. Such a query holds every row of X.
    tiny: bool = False

    @classmethod
    def of_means(
        cls, subject: Subject, feature: Feature, values: Array, keep_type: bool
    ) -> "Query":
        """Ask for the mean prediction with all rows at each of `values`."""
        rows = np.flatnonzero(subject.shares)
        shares = subject.shares[rows, None]
        size = len(values)
        if size > 2 and _is_additive(subject, feature, values, keep_type):
            # All rows at the first value give the level, and the first row at each value the shape.
            shape = np.eye(size) - np.eye(size, 1)
            weights = sparse.csr_array(np.vstack([shares.repeat(size, axis=1), shape]))
            at = np.append(values[:1].repeat(len(rows)), values)
            return cls(feature, np.append(rows, rows[:1].repeat(size)), at, weights, keep_type)
        weights = sparse.block_diag([sparse.csr_array(shares)] * size, format="csr")
        return cls(
            feature,
            np.tile(rows, size),
            values.repeat(len(rows)),
            weights,
            keep_type,
        )

    def parts(self, size: int) -> Iterator[tuple[Table, Table | None, Matrix]]:
        """Yield `size` predictions at a time: their table, that of `before`, and their weights."""
        for part in chunks(len(self.rows), 1, size):
            rows = self.rows[part]
            before = (
                None if self.before is None else self.feature.set_in(rows, self.before[part], False)
            )
            yield (
                self.feature.set_in(rows, self.values[part], self.keep_type),
                before,
                self.weights[part],
            )


def _is_additive(subject: Subject, feature: Feature, values: Array, keep_type: bool) -> bool:
    """Tell whether the feature adds the same to every row's prediction, in every fit."""
    parts = Steps.of(subject.model)
    linear = hasattr(parts.final, "coef_") and subject.bands.bounds == (-np.inf, np.inf)
    if (
        not linear
        or not is_built_in(parts.final)
        or parts.searches
        or parts.targets
        or parts.supervised
    ):
        return False
    everyone = np.arange(len(subject.shares))

    def design(value: int) -> Matrix:
        at = values[[value]].repeat(len(everyone))
        return as_design(parts.transform(feature.set_in(everyone, at, keep_type)))

    first = design(0)
    for value in range(1, len(values)):
        change = design(value) - first
        spread = dense(change.max(axis=0)) - dense(change.min(axis=0))
        if (spread > 1e-10 * dense(abs(first).max(axis=0))).any():
            return False
    return True
