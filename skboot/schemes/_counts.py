"""Draws for rows that each stand for many observations, at the cost of the rows alone.

Such a row has the weight of all its observations. A replicate multiplies that weight by the share
of them that it holds, so any solver of weighted rows solves it.
"""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from scipy import sparse

from skboot._linalg.matrices import dense
from skboot._support.types import Array
from skboot.schemes._draws import Draws, Resample
from skboot.schemes._multinomial import HEAVY
from skboot.schemes._sampler import Sampler
from skboot.schemes._streams import Purpose, Streams, integers, stack
from skboot.schemes._units import Units

_MOST_DEALT = 2**22


@dataclass(frozen=True, eq=False)
class CountDraws(Draws):
    """Pages hold how many of each row's observations a replicate has."""

    _: KW_ONLY
    #: What drew them, if they are resamples of exactly these rows.
    sampler: Sampler | None = None

    reweights = True

    @property
    def frequencies(self) -> Array:
        """How many observations each row stands for."""
        assert self.units.frequencies is not None
        return self.units.frequencies

    @property
    def keeps_every_row(self) -> bool:
        """False, since these are the pairs bootstrap of the observations."""
        return False

    @property
    def can_nest(self) -> bool:
        """Whether a replicate is a sample like the data."""
        return self.sampler is not None

    def resamples(self, batch: range) -> Iterator[Resample]:
        """Yield each replicate of a batch."""
        return (Resample(weights=counts / self.frequencies) for counts in self._each(batch))

    def unit_weights(self, batch: range) -> Array:
        """Return the share of each row's observations that each replicate holds."""
        return stack(self.pages, batch) / self.frequencies

    def adding_up(self, values: Array) -> Callable[[range], Array]:
        """Prepare to add up the rows' `values`, which are those of all their observations."""
        if self.sampler is None:
            return super().adding_up(values)
        return self.sampler.adding_up(sparse.diags_array(1 / self.frequencies) @ values)

    @property
    def adds_up_pages(self) -> bool:
        """Whether that holds one page at a time."""
        return self.sampler is not None

    @property
    def n_summands(self) -> int:
        """The number of terms in each sum."""
        return self.units.count if self.sampler is None else self.sampler.n_terms

    def nested(self, size: int, streams: Streams) -> "CountDraws":
        """Return `size` resamples of each replicate in turn."""

        def pages(batch: range) -> Iterator[Array]:
            outer = range(batch.start // size, -(-batch.stop // size))
            for i, counts in zip(outer, self._each(outer), strict=True):
                rng = streams.generator(Purpose.NESTED, i)
                inner = np.empty((size, len(counts)), dtype=np.int64)
                for rows, total in zip(
                    self.units.by_stratum, self.units.stratum_sizes, strict=True
                ):
                    inner[:, rows] = rng.multinomial(total, counts[rows] / counts[rows].sum(), size)
                yield inner[max(batch.start - i * size, 0) : batch.stop - i * size]

        return CountDraws(self.units, self.count * size, pages, self.label)


@dataclass(frozen=True, eq=False, kw_only=True)
class CountDeletions(CountDraws):
    """The jackknife of counted rows."""

    #: How many of each row's observations each deletion takes.
    taken: sparse.csr_array

    @classmethod
    def deal(cls, units: Units, size: int, rng: np.random.Generator) -> "CountDeletions":
        """Give each observation to one of `size` deletions, or of fewer if the rows are many."""
        frequencies = units.frequencies
        assert frequencies is not None
        size = min(size, max(_MOST_DEALT // max(int((frequencies > 4).sum()), 1), 10))
        is_heavy = frequencies >= min(HEAVY, size)
        heavy = np.flatnonzero(is_heavy)
        dealt = rng.multinomial(frequencies[heavy], np.full(size, 1 / size))
        light = np.arange(units.count).repeat(frequencies * ~is_heavy)
        rows = np.append(heavy.repeat(size), light)
        sets = np.append(np.tile(np.arange(size), len(heavy)), integers(rng, size, (1, len(light))))
        counts = np.append(dealt, np.ones(len(light)))
        taken = sparse.csr_array((counts, (sets, rows)), (size, units.count))

        def pages(batch: range) -> Iterator[Array]:
            yield frequencies - taken[batch.start : batch.stop].toarray()

        return cls(units, size, pages, "jackknife", random=False, taken=taken)

    def totals(self, batch: range, values: Array) -> Array:
        """Add up the rows' `values`, less those of the observations that are taken."""
        shares = self.taken[batch.start : batch.stop] @ sparse.diags_array(1 / self.frequencies)
        return np.ones(self.units.count) @ values - dense(shares @ values)

    @property
    def lacking(self) -> Array:
        """For each row, the deletion that takes the most of it."""
        return self.taken.tocsc().argmax(axis=0)


def counted_pairs(units: Units, count: int, streams: Streams, label: str) -> CountDraws:
    """Return the pairs bootstrap of the observations."""
    sampler = Sampler(units, streams)
    return CountDraws(units, count, sampler.pages, label, sampler=sampler)


def counted_part(whole: CountDraws, units: Units, rows: Array) -> CountDraws:
    """Return the counts that some `rows` have in the draws of the `whole` sample."""

    def pages(batch: range) -> Iterator[Array]:
        return (page[:, rows] for page in whole.pages(batch))

    return replace(whole, units=units, pages=pages, sampler=None)
