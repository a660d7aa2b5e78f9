"""Functions of the distribution function: quantiles, and that function itself."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from skboot._data.samples import Samples
from skboot._data.tables import row_width
from skboot._inference.allowances import Allowance, FarQuantile
from skboot._inference.components import Components
from skboot._inference.traits import Rule, Traits
from skboot._support.types import Array
from skboot.functionals._base import Functional
from skboot.functionals._forms import OfQuantiles, OfWeights
from skboot.schemes._draws import Draws
from skboot.schemes._ranks import ranks_of

_SCOUTS = 6


class _Ranked(Functional):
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

    def bind(self, *samples: Array) -> OfWeights:
        (x,) = samples
        sorted_once = _Sorted(x)

        def evaluate(weights: Array) -> Array:
            columns = list(self.of_columns(weights, sorted_once.columns))
            return np.stack(columns, axis=-1).reshape(len(weights), -1)

        return OfWeights(evaluate, x.shape)

    @abstractmethod
    def of_columns(self, weights: Array, columns: list[tuple[Array, Array]]) -> Iterator[Array]:
        """Yield the statistic at each point, given each column's sorted values and their rows."""


class _Sorted:
    """Sorts the columns when that is first needed, which for drawn ranks it never is."""

    def __init__(self, x: Array):
        self.x = x

    @cached_property
    def columns(self) -> list[tuple[Array, Array]]:
        return [(column[order := np.argsort(column)], order) for column in self.x.T]

    @cached_property
    def ranks(self) -> tuple[Array, Array]:
        ordered, ranks = np.unique(self.x[:, 0], return_inverse=True)
        return ordered, ranks.astype(np.int32)


class _Quantile(_Ranked):
    """The median of each column: ``median(x)``."""

    keeps_sign = True

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        levels = np.repeat(self.points.ravel(), row_width(samples.tables[0]))
        far: list[Allowance] = [FarQuantile(np.full(len(levels), samples.n_observations), levels)]
        # Rescaled subsamples do reach beyond the data.
        return Traits(arbitrary=True, allowances=far if draws.fraction == 1 else [])

    def of_columns(self, weights: Array, columns: list[tuple[Array, Array]]) -> Iterator[Array]:
        floats = weights.astype(float, copy=False)
        total = floats.sum(axis=1, keepdims=True)
        mass = total * self.points.ravel()
        fuzz = 1e-12 * total
        masses = np.hstack([np.maximum(mass - fuzz, fuzz), np.minimum(mass + fuzz, total - fuzz)])
        for ordered, order in columns:
            low, high = np.split(ordered[_reaching(floats, order, masses)], 2, axis=1)
            yield np.where(total > 0, (low + high) / 2, np.nan)

    def bind(self, *samples: Array) -> OfWeights:
        form = super().bind(*samples)
        (x,) = samples
        if x.shape[1] > 1:
            return form
        return OfQuantiles(
            form.function,
            form.shape,
            partial(self._of_rows, _Sorted(x)) if self.points.size == 1 else None,
            columns=[x[:, 0]],
            levels=self.points.ravel(),
            combine=lambda quantiles: quantiles[:, 0],
        )

    def _of_rows(self, sorted_once: _Sorted, ids: Array) -> Array:
        """One quantile of one column needs only a partial sort of the drawn ranks."""
        ordered, ranks = sorted_once.ranks
        drawn = ranks.take(ids)
        low, high = ranks_of(self.points.ravel(), ids.shape[1])[:, 0] - 1
        drawn.partition(low)
        above = drawn[:, low] if high == low else drawn[:, high:].min(axis=1)
        return (ordered[drawn[:, low]] + ordered[above])[:, None] / 2


class _Ecdf(_Ranked):
    def traits(self, samples: Samples, draws: Draws) -> Traits:
        return Traits(Rule.IRREGULAR, bounds=(0.0, 1.0), one_scale=True)

    def of_columns(self, weights: Array, columns: list[tuple[Array, Array]]) -> Iterator[Array]:
        kind = float if weights.dtype.kind == "f" else np.int32
        for ordered, order in columns:
            cumulative = weights.take(order, axis=1).astype(kind).cumsum(axis=1, dtype=kind)
            counts = np.searchsorted(ordered, self.points.ravel(), side="right")
            yield cumulative[:, counts - 1] * (counts > 0) / cumulative[:, -1:]


def _reaching(weights: Array, order: Array, masses: Array) -> Array:
    """Find where each row of weights, taken in this `order`, first reaches each of its masses.

    A few rows show where to look. For the others, all before that stretch is one sum.
    """

    def among(rows: Array | slice, stretch: slice, before: Array | float = 0.0) -> Array:
        cumulative = weights[rows].take(order[stretch], axis=1).cumsum(axis=1)
        return first_reaching(cumulative.T, (masses[rows] - before).T).T

    if len(weights) <= 2 * _SCOUTS:
        return np.minimum(among(slice(None), slice(None)), len(order) - 1)
    seen = among(slice(_SCOUTS), slice(None))
    margin = int(np.ptp(seen, axis=0).max()) + 2
    start, stop = max(seen.min() - margin, 0), min(seen.max() + margin, len(order))
    earlier = np.bincount(order[:start], minlength=len(order)).astype(float)
    before = weights.dot(earlier)[:, None]
    found = start + among(slice(None), slice(start, stop), before)
    beyond = np.flatnonzero(((found == stop) | (masses <= before)).any(axis=1))
    found[beyond] = among(beyond, slice(None))
    return np.minimum(found, len(order) - 1)


def first_reaching(cumulative: Array, mass: Array) -> Array:
    """Find where each column first reaches each of its masses, by bisection of all at once."""
    n, width = cumulative.shape
    columns = np.arange(width)
    found = np.zeros(mass.shape, dtype=np.intp)
    for bit in reversed(range(n.bit_length())):
        trial = np.minimum(found + (1 << bit), n)
        found = np.where(cumulative[trial - 1, columns] < mass, trial, found)
    return found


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


median = _Quantile("median", 0.5)
