"""Plug-in statistics T(P).

Each is callable on plain data. Passed to :func:`~skboot.bootstrap`, it is evaluated on many
weighted empirical distributions at once, which is far faster than a call for each resample.

Examples
--------
>>> from skboot import bootstrap, functionals
>>> x = [1, 2, 4, 9]
>>> float(functionals.mean(x))
4.0
>>> bootstrap(x, functionals.quantile([0.25, 0.75]), random_state=0).names
['quantile(0.25)', 'quantile(0.75)']
"""

from collections.abc import Callable
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from skboot._data.tables import dtype_of
from skboot._inference.components import Components
from skboot._linalg.least_squares import LeastSquares
from skboot._support.types import Array, Table
from skboot.functionals._base import Functional, Moments, Traits, Weighted, as_matrix

__all__ = [
    "correlation",
    "ecdf",
    "least_squares",
    "mean",
    "mean_difference",
    "median",
    "quantile",
    "ratio",
    "std",
    "variance",
]

Combine = Callable[[Array], Array]


def _middle(x: Array) -> Array:
    """Return a value near the bulk of each column. Sums about it keep their digits."""
    few = np.sort(x[:: max(len(x) // 100, 1)], axis=0)
    return few[len(few) // 2]


def _spread(squares: Array, first: Array) -> Array:
    """Return a variance from two moments, exactly zero if it is only their rounding."""
    variance = squares - first**2
    return np.where(variance > 1e-13 * squares, variance, 0.0)


class _Mean(Moments):
    """The mean of each column: ``mean(x)``."""

    def traits(self, samples: tuple[Table, ...]) -> Traits:
        if dtype_of(samples[0]).kind != "b":
            return Traits()
        return Traits(bounds=(0.0, 1.0), trials=as_matrix(np.ones(samples[0].shape)))

    def expand(self, x: Array) -> tuple[list[Array], Combine]:
        centre = _middle(x)
        return [x - centre], lambda means: centre + means


class _Variance(Moments):
    """The variance of each column, with divisor n: ``variance(x)``."""

    def traits(self, samples: tuple[Table, ...]) -> Traits:
        return Traits(bounds=(0.0, np.inf))

    def expand(self, x: Array) -> tuple[list[Array], Combine]:
        x, k = x - _middle(x), x.shape[1]
        return [np.hstack([x * x, x])], lambda means: _spread(means[..., :k], means[..., k:])


class _Std(_Variance):
    """The standard deviation of each column, with divisor n: ``std(x)``."""

    def expand(self, x: Array) -> tuple[list[Array], Combine]:
        features, variance = super().expand(x)
        return features, lambda means: np.sqrt(variance(means))


class _MeanDifference(Moments):
    """The mean of x less that of y, paired or not: ``mean_difference(x, y)``."""

    n_samples = 2

    def expand(self, x: Array, y: Array) -> tuple[list[Array], Combine]:
        a = _middle(x)
        b = _middle(y)
        k = x.shape[1]
        return [x - a, y - b], lambda means: (a - b) + (means[..., :k] - means[..., k:])


class _Ratio(Moments):
    """The mean of x over that of y, paired or not: ``ratio(x, y)``."""

    n_samples = 2

    def expand(self, x: Array, y: Array) -> tuple[list[Array], Combine]:
        k = x.shape[1]
        return [x, y], lambda means: means[..., :k] / means[..., k:]


class _Correlation(Moments):
    """Pearson's correlation of paired samples: ``correlation(x, y)``."""

    n_samples = 2
    needs_pairs = True

    def traits(self, samples: tuple[Table, ...]) -> Traits:
        return Traits(bounds=(-1.0, 1.0))

    def expand(self, x: Array, y: Array) -> tuple[list[Array], Combine]:
        x, y = np.broadcast_arrays(x - _middle(x), y - _middle(y))

        def combine(means: Array) -> Array:
            a, b, aa, bb, ab = np.split(means, 5, axis=-1)
            scale = np.sqrt(_spread(aa, a) * _spread(bb, b))
            return np.clip((ab - a * b) / np.where(scale > 0, scale, np.nan), -1, 1)

        return [np.hstack([x, y, x * x, y * y, x * y])], combine


class _Ranked(Weighted):
    """A function of each column's cumulative weights, after one sort."""

    def __init__(self, name: str, points: ArrayLike):
        super().__init__(name)
        self.points = np.asarray(points, dtype=float)

    def shape(self, *samples: Array) -> tuple[int, ...]:
        return (*self.points.shape, *samples[0].shape[1:])

    def components(self, samples: list[Array], columns: list[str] | None) -> Components:
        plain = super().components(samples, columns)
        by_column = samples[0].ndim > 1
        if not self.points.ndim:
            return plain
        labels = [f"{self.__name__}({point:.10g})" for point in self.points.ravel()]
        columns = columns or [f"x{j}" for j in range(samples[0][0].size)]
        names = (
            [f"{label}, {column}" for label in labels for column in columns]
            if by_column
            else labels
        )
        return Components(plain.shape, tuple(names))

    def prepare(self, x: Array) -> Callable[[Array], Array]:
        orders = np.argsort(x, axis=0).T
        readers = [self.reader(column[order]) for column, order in zip(x.T, orders, strict=True)]

        def evaluate(weights: Array) -> Array:
            total = np.int32 if weights.dtype.kind in "iu" else float
            columns = [
                read(weights.take(order, axis=1).astype(total).cumsum(axis=1, dtype=total))
                for read, order in zip(readers, orders, strict=True)
            ]
            return np.stack(columns, axis=-1).reshape(len(weights), -1)

        return evaluate

    def reader(self, ordered: Array) -> Callable[[Array], Array]:
        """Return the function from cumulative weights to the statistic at each point."""
        raise NotImplementedError


class _Quantile(_Ranked):
    """The median of each column: ``median(x)``."""

    def traits(self, samples: tuple[Table, ...]) -> Traits:
        levels = np.repeat(self.points.ravel(), prod(samples[0].shape[1:]))
        return Traits("quantile", arbitrary=True, levels=levels)

    def reader(self, ordered: Array) -> Callable[[Array], Array]:
        def read(cumulative: Array) -> Array:
            total = cumulative[:, -1:]
            mass = total * self.points.ravel()
            fuzz = 1e-13 * total
            low = _search(cumulative, np.maximum(mass - fuzz, fuzz))
            high = _search(cumulative, np.minimum(mass + fuzz, total - fuzz))
            return (ordered[low] + ordered[high]) / 2

        return read

    def prepare_for_rows(self, *samples: Array) -> Callable[[Array], Array] | None:
        """One quantile of one column needs only a partial sort of the drawn ranks."""
        if samples[0].shape[1] > 1 or self.points.size > 1:
            return None
        ordered, ranks = np.unique(samples[0][:, 0], return_inverse=True)
        ranks = ranks.astype(np.int32)

        def evaluate(ids: Array) -> Array:
            m = ids.shape[1]
            drawn = ranks.take(ids)
            ends = np.ceil(m * (self.points.item() + np.array([-1e-13, 1e-13])))
            low, high = np.clip(ends, 1, m).astype(int) - 1
            drawn.partition(low)
            above = drawn[:, low] if high == low else drawn[:, high:].min(axis=1)
            return (ordered[drawn[:, low]] + ordered[above])[:, None] / 2

        return evaluate


class _Ecdf(_Ranked):
    def traits(self, samples: tuple[Table, ...]) -> Traits:
        return Traits("distribution", bounds=(0.0, 1.0))

    def reader(self, ordered: Array) -> Callable[[Array], Array]:
        counts = np.searchsorted(ordered, self.points.ravel(), side="right")
        return lambda cumulative: cumulative[:, counts - 1] * (counts > 0) / cumulative[:, -1:]


def _search(cumulative: Array, mass: Array) -> Array:
    """Find where each row first reaches each of its masses, by bisection of all rows at once."""
    n = cumulative.shape[1]
    rows = np.arange(len(cumulative))[:, None]
    found = np.zeros(mass.shape, dtype=np.intp)
    for bit in reversed(range(n.bit_length())):
        trial = np.minimum(found + (1 << bit), n)
        found = np.where(cumulative[rows, trial - 1] < mass, trial, found)
    return found


class _LeastSquares(Functional):
    """The intercept and slopes of y on the columns of X: ``least_squares(X, y)``."""

    n_samples = 2
    needs_pairs = True

    def traits(self, samples: tuple[Table, ...]) -> Traits:
        return Traits("coefficients")

    def shape(self, *samples: Array) -> tuple[int, ...]:
        X, y = samples
        return (*y.shape[1:], 1 + X[0].size)

    def components(self, samples: list[Array], columns: list[str] | None) -> Components:
        shape = self.shape(*samples)
        if len(shape) > 1:
            return super().components(samples, None)
        features = columns or [f"x{j}" for j in range(shape[0])]
        return Components(shape, ("intercept", *features)[: shape[0]])

    def fit(self, X: Array, y: Array) -> LeastSquares:
        """Solve the problem on the data."""
        return LeastSquares.solve(X, y, None, fit_intercept=True)

    def evaluate(self, *samples: Array) -> Array:
        fit = self.fit(*samples)
        return np.where(fit.null_direction == 0, fit.coef, np.nan)


def quantile(q: ArrayLike) -> Functional:
    """Make the functional for quantiles of each column.

    This is the inverse of the distribution function, averaged where that is flat: NumPy's
    ``method="averaged_inverted_cdf"``. At 0.5 it is the usual median.

    Parameters
    ----------
    q : float or array-like
        Probabilities from 0 to 1.

    Returns
    -------
    callable
    """
    functional = _Quantile("quantile", q)
    if not ((functional.points >= 0) & (functional.points <= 1)).all():
        raise ValueError(f"Quantiles lie between 0 and 1; got {q!r}.")
    return functional


def ecdf(grid: ArrayLike) -> Functional:
    """Make the functional for the distribution function of each column.

    ``conf_int(simultaneous=True)`` gives a confidence band for it.

    Parameters
    ----------
    grid : float or array-like
        The points t at which to take P(X <= t).

    Returns
    -------
    callable
    """
    return _Ecdf("ecdf", grid)


mean = _Mean("mean")
variance = _Variance("variance")
std = _Std("std")
median = _Quantile("median", 0.5)
correlation = _Correlation("correlation")
ratio = _Ratio("ratio")
mean_difference = _MeanDifference("mean_difference")
least_squares = _LeastSquares("least_squares")
