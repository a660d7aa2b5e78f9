"""The three kinds of draw: row ids, weights and responses.

A draw stands for all replicates of a fit and holds none of them. It regenerates any range, one
replicate at a time for refitting or as a matrix for the batched solvers.
"""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import chain, repeat
from typing import ClassVar

import numpy as np

from skboot._linalg.gram import weighted_sums
from skboot._support.types import Array
from skboot.schemes._streams import Draw, Pages, Purpose, Streams, stack
from skboot.schemes._units import Units

#: Gives a batch's sums by piece, how often each replicate holds each piece, and their strata.
PieceSums = Callable[[range], tuple[Array, Array, Array | None]]


@dataclass(frozen=True, eq=False)
class Draws:
    """`count` replicates, whose random part comes from `pages`."""

    units: Units
    count: int
    pages: Pages
    #: How the summary names the scheme, with its automatic settings resolved.
    label: str
    _: KW_ONLY
    #: The share of the data that a replicate holds.
    fraction: float = 1.0
    #: What turns a replicate's deviation into one of the full sample.
    rescale: float = 1.0
    #: The positions that were drawn together, under a block scheme.
    blocks: Units | None = None
    #: False for deletions, which are fixed.
    random: bool = True
    #: The memory that `matrix` takes for each unit of a replicate. Counts and signs need a byte.
    unit_bytes: int = 8
    #: Whether all rows share one model of the noise, so that every row informs every error.
    pools_noise: ClassVar[bool] = False

    @property
    def n_bytes(self) -> int:
        """The memory that `matrix` takes for each replicate."""
        return self.units.count * self.unit_bytes

    def pieces(self, batch: range) -> Iterator[Units]:
        """Yield each replicate's rows as independent pieces."""
        return repeat(self.units, len(batch))

    def identity(self) -> "RowDraws":
        """Return the one draw that is the data themselves."""
        ids = np.arange(self.units.count)[None]
        return RowDraws(
            self.units, 1, lambda batch: iter([ids]), "data", blocks=self.blocks, random=False
        )

    def each(self, batch: range) -> Iterator[Array]:
        """Yield the random part of each replicate."""
        return chain.from_iterable(self.pages(batch))

    def matrix(self, batch: range) -> Array:
        """Stack the batch, with one column a unit."""
        return stack(self.pages, batch)

    def totals(self, batch: range, values: Array) -> Array:
        """Add up the units' `values`, weighted as in each replicate."""
        return weighted_sums(self.matrix(batch), values)


@dataclass(frozen=True, eq=False)
class WeightDraws(Draws):
    """Pages hold a weight for each unit."""


@dataclass(frozen=True, eq=False)
class RowDraws(Draws):
    """Pages hold ids of units."""

    _: KW_ONLY
    unit_bytes: int = 1
    #: Whether a position always holds a row of the same stratum.
    aligned: bool = True
    #: Draws positions within a replicate, to resample it in its turn.
    redraw: Draw | None = None

    def nested(self, size: int, streams: Streams) -> "RowDraws":
        """Return `size` resamples of each replicate, one replicate after another."""
        redraw = self.redraw
        assert redraw is not None

        def pages(batch: range) -> Iterator[Array]:
            outer = range(batch.start // size, -(-batch.stop // size))
            for i, ids in zip(outer, chain.from_iterable(self.pages(outer)), strict=True):
                positions = redraw(streams.generator(Purpose.NESTED, i), size)
                yield ids[positions[max(batch.start - i * size, 0) : batch.stop - i * size]]

        return RowDraws(self.units, self.count * size, pages, self.label, aligned=self.aligned)

    def totals(self, batch: range, values: Array) -> Array:
        """Add up the units' `values` in each replicate. A column or two are faster looked up."""
        counting = are_ones(values)
        if (~counting).sum() > 2:
            return super().totals(batch, values)
        columns = values.T[~counting]
        totals = []
        for ids in self.pages(batch):
            totals.append(np.full((len(ids), len(counting)), float(ids.shape[1])))
            totals[-1][:, ~counting] = columns.take(ids, axis=1).sum(axis=2).T
        return np.concatenate(totals)

    def piece_sums(self, values: Array) -> PieceSums:
        """Prepare to add up each unit's `values` over the independent pieces of each replicate."""
        blocks = self.blocks
        if blocks is None:
            return lambda batch: (values, self.matrix(batch), self.units.strata)

        def by_block(batch: range) -> tuple[Array, Array, Array | None]:
            ids = stack(self.pages, batch)
            sums = blocks.sum(values[ids.T].reshape(ids.shape[1], -1))
            sums = sums.reshape(-1, len(batch), values.shape[1]).swapaxes(0, 1)
            return sums, np.ones(sums.shape[:2]), blocks.strata

        return by_block

    def pieces(self, batch: range) -> Iterator[Units]:
        """Yield each replicate's rows as independent pieces; a group drawn twice is two."""
        units = self.units
        for ids in super().each(batch):
            if units.codes is None:
                yield self.blocks or Units(len(ids))
            else:
                codes = np.repeat(np.arange(len(ids)), units.sizes[ids])
                yield Units(len(codes), codes, units.strata)

    def each(self, batch: range) -> Iterator[Array]:
        """Yield the rows of each replicate."""
        return map(self.units.rows, super().each(batch))

    def matrix(self, batch: range) -> Array:
        """Count how often each unit is drawn."""
        width = self.units.count
        # A count has mean 1 at most, so one above 255 is less likely than 1e-500.
        counts = np.zeros(len(batch) * width, dtype=np.uint8)
        start = 0
        for ids in self.pages(batch):
            size = len(ids) * width
            cells = ids + np.arange(0, size, width)[:, None] if len(ids) > 1 else ids
            np.add.at(counts[start : start + size], cells.ravel(), np.uint8(1))
            start += size
        return counts.reshape(-1, width)


@dataclass(frozen=True, eq=False)
class ResponseDraws(Draws):
    """Pages hold new responses for the same rows."""

    pools_noise = True


@dataclass(frozen=True, eq=False)
class NoiseDraws(ResponseDraws):
    """Pages hold noise of shape (n_rows, n_outputs), to be added to `fitted`."""

    fitted: Array

    def each(self, batch: range) -> Iterator[Array]:
        """Yield the responses of each replicate."""
        return (self.fitted + noise for noise in super().each(batch))

    def totals(self, batch: range, values: Array) -> Array:
        """Multiply each replicate's noise by `values`; of shape (b, n_outputs, n_columns)."""
        # Small pages are used while they are in the cache; those of long data are too thin.
        pages = self.pages(batch) if self.units.count < 12_000 else [self.matrix(batch)]
        products = [[weighted_sums(e, values) for e in page.transpose(2, 0, 1)] for page in pages]
        return np.hstack(products).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class MultiplierDraws(ResponseDraws):
    """Pages hold one multiplier of the residuals for each unit."""

    fitted: Array
    residuals: Array
    #: The residuals' form: "raw", "hc2" or "hc3".
    form: str
    #: Whether the draws are all the sign vectors.
    exhaustive: bool
    pools_noise = False

    def each(self, batch: range) -> Iterator[Array]:
        """Yield the responses of each replicate."""
        for multipliers in super().each(batch):
            yield self.fitted + self.units.spread(multipliers)[:, None] * self.residuals


def are_ones(values: Array) -> Array:
    """Find the columns that only count the rows."""
    ones = (values[0] == 1) & (values[-1] == 1)
    ones[ones] = (values[:, ones] == 1).all(axis=0)
    return ones
