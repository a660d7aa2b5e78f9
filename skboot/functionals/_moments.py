"""Smooth functions of means."""

import numpy as np

from skboot._data.samples import Samples
from skboot._data.tables import as_floats, kinds_of, row_width
from skboot._inference.allowances import PerfectScore, equal_trials
from skboot._inference.traits import Traits
from skboot._support.types import Array
from skboot.functionals._base import Functional, as_matrix
from skboot.functionals._forms import OfMeans
from skboot.schemes._draws import Draws


class Mean(Functional):
    """The mean of each column: ``mean(x)``."""

    keeps_sign = True

    def bind(self, *samples: Array) -> OfMeans:
        """Return the statistic of these samples."""
        (x,) = samples
        centre = _middle(x)
        return OfMeans([x - centre], lambda means: centre + means)

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        """Say that the mean of booleans is a rate."""
        (table,) = samples.tables
        units = draws.independent_units
        if kinds_of(table) != {"b"} or samples.n_rows != units.n_rows:
            return Traits()
        weights = np.ones(units.n_rows) if samples.weights is None else samples.weights
        trials = np.full(row_width(table), equal_trials(units.sum(weights), units.frequencies))
        return Traits(bounds=(0.0, 1.0), allowances=[PerfectScore(trials)])


class Variance(Functional):
    """The variance of each column, with divisor n: ``variance(x)``."""

    def bind(self, *samples: Array) -> OfMeans:
        """Return the statistic of these samples."""
        x = samples[0] - _middle(samples[0])
        k = x.shape[1]
        return OfMeans([np.hstack([x * x, x])], lambda m: _spread(m[..., :k], m[..., k:]))

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        """Say that the value is not negative."""
        return Traits(bounds=(0.0, np.inf))


class Std(Variance):
    """The standard deviation of each column, with divisor n: ``std(x)``."""

    def bind(self, *samples: Array) -> OfMeans:
        """Return the statistic of these samples."""
        variance = super().bind(*samples)
        return OfMeans(variance.features, lambda means: np.sqrt(variance.combine(means)))


class MeanDifference(Functional):
    """The mean of x less that of y, paired or not: ``mean_difference(x, y)``."""

    n_samples = 2

    def bind(self, *samples: Array) -> OfMeans:
        """Return the statistic of these samples."""
        x, y = samples
        a = _middle(x)
        b = _middle(y)
        k = x.shape[1]
        return OfMeans([x - a, y - b], lambda means: (a - b) + (means[..., :k] - means[..., k:]))

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        """Say that no effect is 0."""
        return Traits(null=0.0)


class Ratio(Functional):
    """The mean of x over that of y, paired or not: ``ratio(x, y)``."""

    n_samples = 2
    keeps_sign = True

    def bind(self, *samples: Array) -> OfMeans:
        """Return the statistic of these samples."""
        k = samples[0].shape[1]
        return OfMeans(list(samples), lambda means: means[..., :k] / means[..., k:])

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        """Say that no effect is 1, and whether the ratio has to be positive."""
        columns = [as_matrix(as_floats(sample)) for sample in samples.tables]
        if any((x < 0).any() for x in columns):
            return Traits(null=1.0)
        has_logarithm = all(x.any(axis=0).all() for x in columns) and draws.rescale <= 1
        return Traits(null=1.0, bounds=(0.0, np.inf), log_scale=has_logarithm)


class Correlation(Functional):
    """Pearson's correlation of paired samples: ``correlation(x, y)``."""

    n_samples = 2
    needs_pairs = True

    def bind(self, *samples: Array) -> OfMeans:
        """Return the statistic of these samples."""
        x, y = np.broadcast_arrays(*(sample - _middle(sample) for sample in samples))

        def combine(means: Array) -> Array:
            a, b, aa, bb, ab = np.split(means, 5, axis=-1)
            scale = np.sqrt(_spread(aa, a) * _spread(bb, b))
            return np.clip((ab - a * b) / np.where(scale > 0, scale, np.nan), -1, 1)

        return OfMeans([np.hstack([x, y, x * x, y * y, x * y])], combine)

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        """Give the range, and say that no effect is 0."""
        return Traits(bounds=(-1.0, 1.0), null=0.0)


def _middle(x: Array) -> Array:
    """Return a value near the bulk of each column. Sums about it keep their digits."""
    few = np.sort(x[:: max(len(x) // 100, 1)], axis=0)
    return few[len(few) // 2]


def _spread(squares: Array, first: Array) -> Array:
    """Return a variance from two moments, exactly zero if it is only their rounding."""
    variance = squares - first**2
    return np.where(variance > 1e-13 * squares, variance, 0.0)
