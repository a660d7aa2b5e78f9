"""The pairs bootstrap of quantiles, with no row drawn.

A resample is the sorted data at m uniform numbers. So its k-th smallest value is the data's at the
k-th smallest of those, and the gaps between any of them are Dirichlet.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from skboot._support.types import Array
from skboot.schemes._draws import Draws, Resample
from skboot.schemes._streams import Draw, Purpose, Streams
from skboot.schemes._tallies import FEWEST_ROWS
from skboot.schemes._units import Units

#: A quantile with fewer observations beyond it needs a jackknife that deletes each of them once.
_FEWEST_BEYOND = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class RankDraws(Draws):
    """Pages hold positions in each sorted sample, of shape (size, n_samples, 2, n_levels).

    A quantile is the mean of the values at its two.
    """

    levels: Array

    selects_rows = True

    def resamples(self, batch: range) -> Iterator[Resample]:
        """Raise, since the other rows are never drawn."""
        raise TypeError("These draws hold only the ranks of quantiles.")

    def deletions(self, size: int, streams: Streams) -> "RankDraws":
        """Return `size` deletions, each of that share of the observations, chosen at random."""

        def positions(rng: np.random.Generator, count: int, n: int) -> Array:
            deleted = round(n / size)
            ranks, place, gaps = _gaps(rng, count, self.levels, n - deleted)
            return (ranks - 1 + rng.multinomial(deleted, gaps).cumsum(axis=1)[:, :-1])[:, place]

        pages = streams.another(Purpose.JACKKNIFE).pages(
            _of_each(self.units, positions), self.levels.size
        )
        return RankDraws(self.units, size, pages, "jackknife", random=False, levels=self.levels)


def ranked(draws: Draws, levels: Array, streams: Streams) -> RankDraws | None:
    """Return pairs `draws` as the ranks of quantiles at these `levels`, if the rows are many."""
    units = draws.units
    beyond = np.minimum(levels, 1 - levels).min() * units.stratum_sizes.min()
    if units.stratified or units.size < FEWEST_ROWS or beyond < _FEWEST_BEYOND:
        return None

    def positions(rng: np.random.Generator, count: int, n: int) -> Array:
        _, place, gaps = _gaps(rng, count, levels, n)
        return np.minimum(n * gaps.cumsum(axis=1), n - 1).astype(np.int64)[:, place]

    pages = streams.pages(_of_each(units, positions), levels.size)
    return RankDraws(units, draws.count, pages, draws.label, levels=levels)


def ranks_of(levels: Array, n: int) -> Array:
    """Return the two ranks, from 1, whose mean each quantile of `n` values is."""
    return np.clip(np.ceil(n * (levels + np.array([[-1e-13], [1e-13]]))), 1, n).astype(np.int64)


def _gaps(
    rng: np.random.Generator, count: int, levels: Array, n: int
) -> tuple[Array, Array, Array]:
    """Return the distinct ranks, each quantile's places among them, and the gaps around them."""
    ranks, place = np.unique(ranks_of(levels, n), return_inverse=True)
    shapes = np.diff(ranks, prepend=0, append=n + 1).astype(float)
    return ranks, place.reshape(2, -1), rng.dirichlet(shapes, count)


def _of_each(units: Units, positions: Callable[[np.random.Generator, int, int], Array]) -> Draw:
    return lambda rng, size: np.stack(
        [positions(rng, size, n) for n in units.stratum_sizes], axis=1
    )
