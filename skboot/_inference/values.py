"""Values of which some may not be identified."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skboot._storage.state import stored_as
from skboot._support.types import Array, Positions


@stored_as("values")
@dataclass(frozen=True, eq=False)
class Values:
    """Rows of numbers, one row a fit.

    A fit that has lost rank has many solutions. `raw` holds one, and `null_direction` is a generic
    step from it to another: a vector in the null space of the design. Whatever that step changes
    is not identified, while a contrast or a prediction that it leaves alone still is.
    """

    raw: Array
    null_direction: Array | None = None

    @classmethod
    def of(cls, raw: Array, null_direction: Array | None) -> "Values":
        """Build values, and store no null direction if it is all zero."""
        if null_direction is None or not null_direction.any():
            return cls(raw)
        return cls(raw, null_direction)

    def known(self) -> Array:
        """Return the values, with NaN for those that are not identified."""
        if self.null_direction is None:
            return self.raw
        return np.where(self.null_direction == 0, self.raw, np.nan)

    def take(self, columns: Positions) -> "Values":
        """Select columns."""
        everything = np.arange(self.raw.shape[1])
        if np.array_equal(everything[columns], everything):
            return self  # so that a pickle holds the array once
        null_direction = None if self.null_direction is None else self.null_direction[:, columns]
        return Values.of(self.raw[:, columns], null_direction)

    def combine(self, weights: Array) -> "Values":
        """Form the linear combinations in the rows of `weights`."""
        null_direction = (
            None if self.null_direction is None else cancel(self.null_direction, weights.T)
        )
        return Values.of(dot(self.raw, weights.T), null_direction)

    def rescaled(self, factor: Array | float, offset: Array) -> "Values":
        """Multiply each column by its factor, and add its offset."""
        direction = None if self.null_direction is None else self.null_direction * factor
        return Values(self.raw * factor + offset, direction)

    def apply(self, function: Callable[[Array], Array]) -> "Values":
        """Apply a function to each row."""
        raw = np.array([function(row) for row in self.raw])
        # Whatever depends on a missing value is missing, even if the function swallows NaN.
        mean, deviations, _ = centre(self.raw)
        far = 10 * np.abs(deviations).max(axis=0) + 1
        for i in np.flatnonzero(np.isnan(self.raw).any(axis=1)):
            low, high = (
                np.where(np.isnan(self.raw[i]), np.nan_to_num(mean) + d, self.raw[i])
                for d in (-far, far)
            )
            raw[i, change(function(low), function(high)) != 0] = np.nan
        null_direction = np.zeros_like(raw)
        if self.null_direction is not None:
            for i in np.flatnonzero(self.null_direction.any(axis=1)):
                null_direction[i] = change(raw[i], function(self.raw[i] + self.null_direction[i]))
        return Values(raw, null_direction).settled()

    def settled(self) -> "Values":
        """Zero the null direction where it is mere rounding beside the spread of the values."""
        if self.null_direction is None:
            return self
        typical = np.abs(centre(self.raw)[1]).mean(axis=0)
        return Values.of(
            self.raw,
            np.where(np.abs(self.null_direction) > 1e-7 * typical, self.null_direction, 0.0),
        )


def dot(values: Array, weights: Array) -> Array:
    """Return ``values @ weights``, where weight zero ignores a missing or infinite value."""
    finite = np.isfinite(values)
    if finite.all():
        return values @ weights
    product = np.where(finite, values, 0) @ weights
    direction = np.sign(np.where(np.isinf(values), values, 0))
    net = direction @ np.sign(weights)
    total = np.abs(direction) @ (weights != 0)
    product[total > 0] = np.copysign(np.inf, net[total > 0])
    product[(np.isnan(values) @ (weights != 0)) | (np.abs(net) < total)] = np.nan
    return product


def cancel(null_direction: Array, weights: Array) -> Array:
    """Return ``null_direction @ weights``, exactly zero where it cancels to rounding."""
    product = null_direction @ weights
    return np.where(np.abs(product) > 1e-6 * (np.abs(null_direction) @ abs(weights)), product, 0.0)


def change(before: Array, after: Array) -> Array:
    """Return how a function's value changed along the null direction; zero if by rounding."""
    same = np.isclose(before, after, rtol=1e-9, atol=0, equal_nan=True)
    with np.errstate(invalid="ignore"):
        return np.where(same, 0.0, np.nan_to_num(after - before, nan=1, posinf=1, neginf=1))


def centre(values: Array) -> tuple[Array, Array, Array]:
    """Return each column's mean, deviations from it, and count, over its finite entries."""
    finite = np.isfinite(values)
    if finite.all():
        mean = np.einsum("i...->...", values) / len(values)
        return mean, values - mean, np.full(mean.shape, len(values))
    count = finite.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.where(finite, values, 0).sum(axis=0) / count
        return mean, np.where(finite, values - mean, 0), count


def spread(deviations: Array, count: Array) -> Array:
    """Return the standard deviation from what `centre` gives; NaN for fewer than two values."""
    squares = np.einsum("i...,i...->...", deviations, deviations)
    return np.sqrt(squares / np.where(count > 1, count - 1, np.nan))


def count_by_column(mask: Array) -> Array:
    """Count the true entries of each column. Usually there are none, which is quick to see."""
    return mask.sum(axis=0) if mask.any() else np.zeros(mask.shape[1:], dtype=int)


def root_mean_square(values: Array) -> Array:
    """Return that of each column's finite values."""
    finite = np.isfinite(values)
    return spread(np.where(finite, values, 0.0), count_by_column(finite) + 1)
