"""Draws of runs of consecutive rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skboot._linalg.matrices import chunks
from skboot._support.types import Array
from skboot.schemes._draws import SMALL_COUNTS, PieceSums, RowDraws, are_ones
from skboot.schemes._streams import Pages, Streams, integers, stack
from skboot.schemes._units import Units


@dataclass(frozen=True, eq=False, kw_only=True)
class RunDraws(RowDraws):
    """Rows in runs of fixed lengths, whose sums are differences of one cumulative sum."""

    blocks: Units
    #: The rows of each series, followed by its first rows again.
    ring: Array
    #: Yields each run's first position in `ring`.
    starts: Pages

    def totals(self, batch: range, values: Array) -> Array:
        """Add up the rows' `values` in each replicate, with one look-up a run."""
        counting = are_ones(values)
        sizes = self.blocks.sizes
        running = self._running(values[:, ~counting]).T
        length = sizes.max()
        whole = running[:, length:] - running[:, :-length]
        short = np.flatnonzero(sizes < length)
        totals = np.full((len(batch), len(counting)), float(self.units.count))
        sums = []
        for starts in self.starts(batch):
            ends = starts[:, short]
            surplus = running[:, ends + length] - running[:, ends + sizes[short]]
            sums.append([column.take(starts).sum(axis=1) for column in whole] - surplus.sum(axis=2))
        totals[:, ~counting] = np.hstack(sums).T
        return totals

    def piece_sums(self, values: Array) -> PieceSums:
        """Prepare to add up the rows' `values` over the runs of each replicate."""
        running = self._running(values)

        def by_run(batch: range) -> tuple[Array, Array, Array | None]:
            starts = stack(self.starts, batch)
            sums = running.take(starts + self.blocks.sizes, axis=0)
            sums -= running.take(starts, axis=0)
            return sums, np.ones(starts.shape), self.blocks.strata

        return by_run

    @property
    def n_summands(self) -> int:
        """The number of terms in each sum: one for each run."""
        return self.blocks.count

    def _running(self, values: Array) -> Array:
        running = np.zeros((len(self.ring) + 1, values.shape[1]))
        np.cumsum(values.take(self.ring, axis=0), axis=0, out=running[1:])
        return running


def fixed_runs(
    units: Units, blocks: Units, wrap: bool, count: int, streams: Streams, label: str
) -> RunDraws:
    """Fill each of `blocks` with a run from its own series, which may `wrap` around its end."""
    length = blocks.sizes.max()
    series = units.by_stratum
    ring = np.concatenate([np.append(members, members[:length]) for members in series])
    sizes = np.array([len(members) for members in series])
    first = (np.cumsum(sizes + length) - sizes - length)[blocks.strata]
    n_starts = sizes if wrap else sizes - length + 1
    offsets = np.empty(units.count, dtype=np.intp)
    offsets[np.concatenate(series)] = np.concatenate([np.arange(size) % length for size in sizes])

    def draw(rng: np.random.Generator, size: int) -> Array:
        if len(series) == 1:
            return integers(rng, n_starts[0], (size, blocks.count))
        return first + integers(rng, n_starts[blocks.strata], (size, blocks.count))

    def rows(starts: Array) -> Array:
        return ring.take(blocks.spread(starts) + offsets)

    def redraw(rng: np.random.Generator, size: int) -> Array:
        return rows(draw(rng, size))

    def pages(batch: range) -> Iterator[Array]:
        for page in starts(batch):
            yield from (rows(page[part]) for part in chunks(len(page), units.count, 2**16))

    starts = streams.pages(draw, blocks.count)
    return RunDraws(
        units,
        count,
        pages,
        label,
        redraw=redraw,
        blocks=blocks,
        ring=ring,
        starts=starts,
        aligned=True,
        count_type=SMALL_COUNTS,
    )


def geometric_runs(
    units: Units, blocks: Units, length: int, count: int, streams: Streams, label: str
) -> RowDraws:
    """Go on from the last row of a series or, with probability 1 / `length`, start afresh."""

    def positions(rng: np.random.Generator, size: int, n: int) -> Array:
        restarts = rng.random((size, n)) < 1 / length
        restarts[:, 0] = True
        firsts = np.flatnonzero(restarts)
        shifts = rng.integers(n, size=len(firsts)) - firsts
        flat = np.repeat(shifts, np.diff(firsts, append=size * n)) + np.arange(size * n)
        return flat.reshape(size, n) % n

    def draw(rng: np.random.Generator, size: int) -> Array:
        ids = np.empty((size, units.count), dtype=np.intp)
        for members in units.by_stratum:
            ids[:, members] = members.take(positions(rng, size, len(members)))
        return ids

    return RowDraws(
        units,
        count,
        streams.pages(draw, units.count),
        label,
        redraw=draw,
        blocks=blocks,
        aligned=True,
        count_type=SMALL_COUNTS,
    )
