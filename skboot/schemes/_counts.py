"""Draws for rows that each stand for many observations, at the cost of the rows alone.

Such a row has the weight of all its observations. A replicate multiplies that weight by the share
of them that it holds, so any solver of weighted rows solves it.
"""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from skboot._linalg.gram import weighted_sums
from skboot._linalg.matrices import chunks, constant_columns, dense
from skboot._support.types import Array, Matrix
from skboot.schemes._draws import Draws, Resample
from skboot.schemes._multinomial import HEAVY, Multinomial
from skboot.schemes._streams import Purpose, Streams, integers, stack
from skboot.schemes._units import Units

_MOST_DEALT = 2**22
#: Up to this many columns, a product for each is faster than one for all.
_BY_COLUMN = 4
_CACHED = 2**17


@dataclass(frozen=True, eq=False)
class CountDraws(Draws):
    """Pages hold how many of each row's observations a replicate has."""

    _: KW_ONLY
    #: What drew them, if they are resamples of exactly these rows.
    sampler: "Sampler | None" = None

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
        heavy = np.flatnonzero(frequencies >= HEAVY)
        size = min(size, max(_MOST_DEALT // max(len(heavy), 1), 10))
        dealt = rng.multinomial(frequencies[heavy], np.full(size, 1 / size))
        light = np.arange(units.count).repeat(frequencies * (frequencies < HEAVY))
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


class Sampler:
    """Draws the counts of resamples, stratum by stratum.

    m draws from a stratum of m yield too little of its variance. In a stratified design there are
    m - 1, which count for m (Rao and Wu 1988).
    """

    def __init__(self, units: Units, streams: Streams):
        frequencies = units.frequencies
        frequencies = np.ones(units.count, dtype=int) if frequencies is None else frequencies
        self.streams = streams
        self.members = units.by_stratum
        self.laws = [Multinomial(frequencies[rows]) for rows in self.members]
        self.fewer = int(units.stratified)
        self.width = units.count
        self.n_terms = sum(len(law.heavy) + law.n_light for law in self.laws)
        # Each page costs some calls for each stratum, so it holds more than one of rows does.
        self.cells = max(sum(len(law.heavy) // 4 + law.n_light // 8 for law in self.laws), 1)

    def pages(self, batch: range) -> Iterator[Array]:
        """Yield the pages of the rows' counts."""
        return self.streams.pages(self._counts, self.cells)(batch)

    def adding_up(self, values: Matrix) -> Callable[[range], Array]:
        """Prepare to add up the `values` of one observation of each row, with the same counts."""
        parts = [
            (values[rows[law.heavy]], _Sums(values[rows[law.light].repeat(law.repeats)]))
            for rows, law in zip(self.members, self.laws, strict=True)
        ]

        def draw(rng: np.random.Generator, size: int) -> Array:
            total = np.zeros((size, values.shape[1]))
            for law, (of_heavy, of_light) in zip(self.laws, parts, strict=True):
                heavy, light = law(rng, size, self.fewer)
                n_light = law.total - self.fewer - heavy.sum(axis=1)
                total += (heavy.astype(float) @ of_heavy + of_light(light, n_light)) * self._factor(
                    law
                )
            return total

        return partial(stack, self.streams.pages(draw, self.cells))

    def _counts(self, rng: np.random.Generator, size: int) -> Array:
        parts = [law.by_row(*law(rng, size, self.fewer)) for law in self.laws]
        if len(parts) == 1:
            return parts[0]
        counts = np.empty((size, self.width), float if self.fewer else np.result_type(*parts))
        for rows, law, part in zip(self.members, self.laws, parts, strict=True):
            counts[:, rows] = part * self._factor(law) if self.fewer else part
        return counts

    def _factor(self, law: Multinomial) -> float:
        return law.total / (law.total - self.fewer)


class _Sums:
    """Multiplies small counts by `values`, of which a constant column needs only their total."""

    def __init__(self, values: Matrix):
        self.varies = np.ones(values.shape[1], dtype=bool)
        self.first = np.zeros(values.shape[1])
        if values.shape[0] and not sparse.issparse(values):
            self.varies = ~constant_columns(values, True)
            self.first = values[0]
            values = np.asfortranarray(values[:, self.varies])
        self.values = values

    def __call__(self, counts: Array, totals: Array) -> Array:
        sums = np.outer(totals, self.first)
        n, width = self.values.shape
        if sparse.issparse(self.values):
            return weighted_sums(counts, self.values)
        found = np.zeros((width, len(counts)))
        for rows in chunks(n if width else 0, len(counts), _CACHED):
            floats = counts[:, rows].astype(float)
            columns = self.values[rows].T
            found += [*map(floats.dot, columns)] if width <= _BY_COLUMN else columns.dot(floats.T)
        sums[:, self.varies] = found.T
        return sums


def counted_pairs(units: Units, count: int, streams: Streams, label: str) -> CountDraws:
    """Return the pairs bootstrap of the observations."""
    sampler = Sampler(units, streams)
    return CountDraws(units, count, sampler.pages, label, sampler=sampler)


def counted_part(whole: CountDraws, units: Units, rows: Array) -> CountDraws:
    """Return the counts that some `rows` have in the draws of the `whole` sample."""

    def pages(batch: range) -> Iterator[Array]:
        return (page[:, rows] for page in whole.pages(batch))

    return replace(whole, units=units, pages=pages, sampler=None)
