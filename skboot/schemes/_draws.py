"""What every kind of draw can do, and the draws of rows and of weights.

A draw stands for all replicates of a fit and holds none of them. It regenerates any range, one
replicate at a time for refitting or as a matrix for the batched solvers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import chain
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from skboot._linalg.gram import weighted_sums
from skboot._support.types import Array
from skboot.schemes._streams import Draw, Pages, Purpose, Streams, stack
from skboot.schemes._units import Units

#: Gives a batch's sums by piece, how often each replicate holds each piece, and their strata.
#: A piece is what a replicate takes to be independent: a row, a group or a block.
PieceSums = Callable[[range], tuple[Array, Array, Array | None]]


class Resample(NamedTuple):
    """One replicate's data, as what differs from the data themselves. The rest is None."""

    #: The rows that it holds, with repeats, and the units that they came in.
    rows: Array | None = None
    units: Array | None = None
    #: A factor for each row's weight.
    weights: Array | None = None
    #: New responses of shape (n_rows, n_outputs), or class numbers of shape (n_rows,). For
    #: counted rows of a classifier, the shares of all classes but the first.
    responses: Array | None = None
    #: For each way of clustering, which copy of its group each row is in, and each group's count.
    #: None leaves them to be read from `units`.
    copies: list[tuple[Array, Array]] | None = None


class Shift(NamedTuple):
    """Responses that are `fitted` plus noise, in the form that least squares needs."""

    fitted: Array
    #: Gives the products of a batch's noise with some columns, of shape (b, n_outputs, n_columns).
    products: Callable[[range], Array]


class WildSettings(NamedTuple):
    """What the wild bootstrap's own t test has to know of its draws."""

    #: The residuals' form: "raw", "hc2" or "hc3".
    form: str
    #: Whether the draws are all the sign vectors, each once.
    exhaustive: bool
    #: A replicate's responses are `fitted`, plus each unit's multiplier times its `residuals`.
    fitted: Array
    residuals: Array


class Crossing(NamedTuple):
    """What draws in two ways hold too much of: the variance that draws of the `cells` give."""

    cells: "Draws"
    #: The right variance is the first times their own, less the second times the cells'.
    factor: float
    surplus: float


@dataclass(frozen=True, eq=False)
class Draws(ABC):
    """The resamples of a run. A scheme returns one of the subclasses.

    Parameters
    ----------
    units : Units
    count : int
        The number of replicates.
    pages : callable
        From :meth:`Streams.pages`. Each subclass says what its pages hold.
    label : str
        How the summary names the scheme, with its automatic settings resolved.
    fraction : float, default=1.0
        The share of the data that a replicate holds. Below 1, it is treated as a subsample.
    rescale : float, default=1.0
        The factor that turns a replicate's deviation into one of the full sample.
    blocks : Units, optional
        The positions that were drawn together, if the rows are serially dependent.
    """

    units: Units
    count: int
    pages: Pages
    label: str
    _: KW_ONLY
    fraction: float = 1.0
    rescale: float = 1.0
    blocks: Units | None = None
    #: False for deletions, which are fixed.
    random: bool = True
    crossing: Crossing | None = None

    #: What a replicate changes. Exactly one of these is true.
    selects_rows: ClassVar[bool] = False
    reweights: ClassVar[bool] = False
    replaces_responses: ClassVar[bool] = False
    #: Whether all rows share one model of the noise, so that every row informs every error.
    pools_noise: ClassVar[bool] = False

    @abstractmethod
    def resamples(self, batch: range) -> Iterator[Resample]:
        """Yield each replicate of a batch."""

    def unit_weights(self, batch: range) -> Array:
        """Return how much each replicate holds of each unit, of shape (b, n_units)."""
        return np.ones((len(batch), self.units.count), dtype=np.uint8)

    def responses(self, batch: range) -> Array | None:
        """Return each replicate's new responses, or None if it keeps those of the data."""
        return None

    def totals(self, batch: range, values: Array) -> Array:
        """Add up the units' `values`, weighted as in each replicate."""
        return weighted_sums(self.unit_weights(batch), values)

    def adding_up(self, values: Array) -> Callable[[range], Array]:
        """Prepare to do so for many batches."""
        return partial(self.totals, values=values)

    @property
    def adds_up_pages(self) -> bool:
        """Whether that holds one page at a time, however large the batch."""
        return False

    def shift(self, columns: Array) -> Shift:
        """Prepare products of the new responses with `columns`."""
        raise TypeError(f"{type(self).__name__} keep the responses of the data.")

    def stacked_rows(self, batch: range) -> Iterator[Array] | None:
        """Yield matrices with one replicate's rows in each row, if replicates have that form."""
        return None

    def piece_sums(self, values: Array) -> PieceSums:
        """Prepare to add up each unit's `values` over the independent pieces of each replicate."""
        frequencies = self.units.frequencies
        if frequencies is None:
            return lambda batch: (values, self.unit_weights(batch), self.units.strata)
        each = values / frequencies[:, None]
        return lambda batch: (each, self.unit_weights(batch) * frequencies, self.units.strata)

    def deletions(self, size: int, streams: Streams) -> "Draws | None":
        """Return a jackknife of about `size` deletions, if these draws have one of their own."""
        return None

    @property
    def lacking(self) -> Array:
        """For a jackknife, the deletion that lacks each row."""
        return self.units.of_rows

    @property
    def strata_of_deletions(self) -> Array | None:
        """For a jackknife, the stratum of what each deletion lacks, if that is one unit."""
        return None

    @property
    def keeps_every_row(self) -> bool:
        """Whether rows are only reweighted, so that replicates understate what a rare one does."""
        return self.reweights

    def nested(self, size: int, streams: Streams) -> "Draws | None":
        """Return `size` resamples of each replicate in turn, if a replicate can be resampled."""
        return None

    @property
    def can_nest(self) -> bool:
        """Whether a replicate is a sample like the data, which can be resampled in its turn."""
        return False

    @property
    def wild(self) -> WildSettings | None:
        """The settings, if these are draws of the wild bootstrap."""
        return None

    @property
    def keeps_positions(self) -> bool:
        """Whether each position of `stacked_rows` always holds a row of the same stratum."""
        return False

    @property
    def independent_units(self) -> Units:
        """What the draws take to be independent: rows, groups or blocks."""
        return self.blocks or self.units

    @property
    def n_summands(self) -> int:
        """The number of terms in each sum that `totals` or `piece_sums` forms."""
        return self.units.count

    @property
    def bytes_a_unit(self) -> int:
        """The memory that a replicate takes for each unit."""
        return 8

    @property
    def n_bytes(self) -> int:
        """The memory that a replicate takes."""
        return self.units.count * self.bytes_a_unit

    def identity(self) -> "RowDraws":
        """Return the one draw that is the data themselves."""
        ids = np.arange(self.units.count)[None]
        return RowDraws(
            self.units, 1, lambda batch: iter([ids]), "data", blocks=self.blocks, random=False
        )

    def checked(self) -> Self:
        """Return the same draws, which raise at a page that is not of their kind."""

        def pages(batch: range) -> Iterator[Array]:
            for page in map(np.asarray, self.pages(batch)):
                if not self._is_valid(page):
                    raise ValueError(
                        f"The scheme {self.label!r} drew a page of shape {page.shape} and type "
                        f"{page.dtype} for {self.units.count} units. "
                        + str(type(self).__doc__).splitlines()[0]
                    )
                yield page

        next(pages(range(1)))  # later, the error could pass for the failure of one replicate
        return replace(self, pages=pages)

    def _is_valid(self, page: Array) -> bool:
        return page.shape[1:] == (self.units.count,) and bool(np.isfinite(page).all())

    def _each(self, batch: range) -> Iterator[Array]:
        return chain.from_iterable(self.pages(batch))


@dataclass(frozen=True, eq=False)
class WeightDraws(Draws):
    """Pages hold finite weights of 0 or more, of shape ``(size, units.count)``.

    They should have mean 1 and variance near 1; for another variance, set `rescale`. The
    parameters are those of :class:`Draws`.
    """

    reweights = True

    def resamples(self, batch: range) -> Iterator[Resample]:
        """Yield each replicate of a batch."""
        return (Resample(weights=self.units.spread(weights)) for weights in self._each(batch))

    def unit_weights(self, batch: range) -> Array:
        """Return how much each replicate holds of each unit, of shape (b, n_units)."""
        return stack(self.pages, batch).astype(float, copy=False)

    def _is_valid(self, page: Array) -> bool:
        return super()._is_valid(page) and bool((page >= 0).all())


@dataclass(frozen=True, eq=False)
class RowDraws(Draws):
    """Pages hold integer ids of units, from 0 and below ``units.count``, of shape ``(size, m)``.

    The other parameters are those of :class:`Draws`.

    Parameters
    ----------
    redraw : callable, optional
        ``redraw(rng, size)`` draws positions within a replicate, to resample it in its turn. It is
        usually the function that made the pages. Without it, replicates are not studentized.
    aligned : bool, default=False
        Whether a position always holds a row of the same stratum. A statistic that takes ``axis``
        is then called on many replicates at once.
    count_type : dtype, default=np.int32
        A type that holds the most copies of one unit that a replicate can have.
    """

    _: KW_ONLY
    redraw: Draw | None = None
    aligned: bool = False
    count_type: type[np.integer] = np.int32

    selects_rows = True

    def resamples(self, batch: range) -> Iterator[Resample]:
        """Yield each replicate of a batch."""
        return (Resample(self.units.rows(ids), ids) for ids in self._each(batch))

    def unit_weights(self, batch: range) -> Array:
        """Count how often each replicate holds each unit."""
        width = self.units.count
        counts = np.zeros(len(batch) * width, dtype=self.count_type)
        start = 0
        for ids in self.pages(batch):
            size = len(ids) * width
            cells = ids + np.arange(0, size, width)[:, None] if len(ids) > 1 else ids
            np.add.at(counts[start : start + size], cells.ravel(), self.count_type(1))
            start += size
        return counts.reshape(-1, width)

    def totals(self, batch: range, values: Array) -> Array:
        """Add up the units' `values` in each replicate. A few columns are faster looked up."""
        if sparse.issparse(values):
            return super().totals(batch, values)
        counting = are_ones(values)
        columns = values.T[~counting]
        if len(columns) > (4 if len(values) <= _CACHED_UNITS else 2):
            return super().totals(batch, values)
        # As a complex number, two columns are looked up for the price of one.
        tables = [a + 1j * b for a, b in zip(columns[::2], columns[1::2], strict=False)]
        tables += list(columns[2 * len(tables) :])
        totals = []
        for ids in self.pages(batch):
            totals.append(np.full((len(ids), len(counting)), float(ids.shape[1])))
            if tables:
                sums = [table.take(ids).sum(axis=1, keepdims=True).view(float) for table in tables]
                totals[-1][:, ~counting] = np.hstack(sums)
        return np.concatenate(totals)

    def stacked_rows(self, batch: range) -> Iterator[Array] | None:
        """Yield matrices with one replicate's rows in each row, unless whole groups are drawn."""
        return self.pages(batch) if self.units.codes is None else None

    def piece_sums(self, values: Array) -> PieceSums:
        """Prepare to add up each unit's `values` over the independent pieces of each replicate."""
        blocks = self.blocks
        if blocks is None:
            return super().piece_sums(values)

        def by_block(batch: range) -> tuple[Array, Array, Array | None]:
            ids = stack(self.pages, batch)
            sums = blocks.sum(values[ids.T].reshape(ids.shape[1], -1))
            sums = sums.reshape(-1, len(batch), values.shape[1]).swapaxes(0, 1)
            return sums, np.ones(sums.shape[:2]), blocks.strata

        return by_block

    def nested(self, size: int, streams: Streams) -> "RowDraws | None":
        """Return `size` resamples of each replicate in turn, if a replicate can be resampled."""
        redraw = self.redraw
        if redraw is None:
            return None

        def pages(batch: range) -> Iterator[Array]:
            outer = range(batch.start // size, -(-batch.stop // size))
            for i, ids in zip(outer, self._each(outer), strict=True):
                positions = redraw(streams.generator(Purpose.NESTED, i), size)
                yield ids[positions[max(batch.start - i * size, 0) : batch.stop - i * size]]

        return RowDraws(
            self.units,
            self.count * size,
            pages,
            self.label,
            aligned=self.aligned,
            count_type=self.count_type,
        )

    @property
    def can_nest(self) -> bool:
        """Whether a replicate is a sample like the data, which can be resampled in its turn."""
        return self.redraw is not None

    @property
    def strata_of_deletions(self) -> Array | None:
        """For a jackknife, the stratum of what each deletion lacks, if that is one unit."""
        return self.units.strata

    @property
    def keeps_positions(self) -> bool:
        """Whether each position of `stacked_rows` always holds a row of the same stratum."""
        return self.aligned and self.units.codes is None

    @property
    def bytes_a_unit(self) -> int:
        """The memory that a replicate takes for each unit."""
        return np.dtype(self.count_type).itemsize

    def _is_valid(self, page: Array) -> bool:
        whole = page.ndim == 2 and page.size > 0 and page.dtype.kind == "i"
        return whole and page.min() >= 0 and page.max() < self.units.count


#: For units drawn with equal chances. A count then has mean 1 at most, and one above 255 is less
#: likely than 1e-500.
SMALL_COUNTS = np.uint8
_CACHED_UNITS = 20_000


def are_ones(values: Array) -> Array:
    """Find the columns that only count the rows."""
    ones = (values[0] == 1) & (values[-1] == 1)
    ones[ones] = (values[:, ones] == 1).all(axis=0)
    return ones
