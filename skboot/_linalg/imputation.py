"""What a mean or median imputer fills in, under many weightings of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skboot._linalg.gram import weighted_sums
from skboot._support.types import Array


@dataclass(frozen=True, eq=False)
class Imputation:
    """A design whose imputed cells move together, column by column, in each resample."""

    X: Array
    imputed: Array
    by_median: bool

    @cached_property
    def gappy(self) -> Array:
        """The columns that have an imputed cell."""
        return np.flatnonzero(self.imputed.any(axis=0))

    def shifts(self, counts: Array, columns: Array) -> Array:
        """Return each replicate's fill less the full fit's; NaN where it has no observed value.

        An imputer takes no weights, so it counts a reweighted row once.
        """
        counts = counts > 0 if counts.dtype.kind == "f" else counts
        everyone = np.ones((1, len(self.X)), dtype=np.uint8)
        fills = self._medians if self.by_median else self._means
        return fills(counts, columns) - fills(everyone, columns)

    def _means(self, counts: Array, columns: Array) -> Array:
        observed = ~self.imputed[:, columns]
        values = (self.X[:, columns] - self.X[0, columns]) * observed
        totals, sizes = np.split(weighted_sums(counts, np.hstack([values, observed])), 2, axis=1)
        return totals / np.where(sizes > 0, sizes, np.nan)

    def _medians(self, counts: Array, columns: Array) -> Array:
        medians = np.empty((len(counts), len(columns)))
        for out, j in zip(medians.T, columns, strict=True):
            order = self._orders[j]
            running = counts.take(order, axis=1).cumsum(axis=1, dtype=np.int32)
            size = running[:, -1:]
            middle = [(running > rank).argmax(axis=1) for rank in ((size - 1) // 2, size // 2)]
            out[:] = np.where(size[:, 0] > 0, self.X[order[middle], j].mean(axis=0), np.nan)
        return medians

    @cached_property
    def _orders(self) -> list[Array]:
        """Each column's observed rows, by their value."""
        orders = np.argsort(self.X, axis=0).T
        return [order[~gaps[order]] for order, gaps in zip(orders, self.imputed.T, strict=True)]
