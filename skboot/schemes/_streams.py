"""Random streams that any worker can regenerate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from hashlib import shake_128
from numbers import Integral
from struct import unpack

import numpy as np

from skboot._support.types import Array, Seed

#: Yields the draws of a range of replicates, as arrays with one replicate a row.
Pages = Callable[[range], Iterator[Array]]
Draw = Callable[[np.random.Generator, int], Array]

_PAGE_CELLS = 2**17
_PAGE_REPLICATES = 256


def stack(pages: Pages, batch: range) -> Array:
    """Join a batch's pages into one array, holding one of them at a time."""
    rest = pages(batch)
    first = next(rest)
    if (start := len(first)) == len(batch):
        return first
    joined = np.empty((len(batch), *first.shape[1:]), first.dtype)
    joined[:start] = first
    for page in rest:
        joined[start : start + len(page)] = page
        start += len(page)
    return joined


def random_words(rng: np.random.Generator, n_bits: int) -> Array:
    """Draw at least `n_bits` bits, in the same byte order on any machine."""
    return rng.bit_generator.random_raw(-(-n_bits // 64)).astype("<u8", copy=False)


def integers(rng: np.random.Generator, high: int | Array, shape: tuple[int, int]) -> Array:
    """Draw integers below `high`, twice as fast as ``rng.integers``.

    This scales 32 random bits without rejection, so a value's probability is off by a factor of
    at most 1 + high / 2**32. That shifts a mean by less than 1 / 4,000 of its standard error.
    """
    if np.asarray(high).max() > 2**20:
        return rng.integers(high, size=shape)
    size = shape[0] * shape[1]
    drawn = random_words(rng, 32 * size).view("<u4")[:size].astype(np.int64).reshape(shape)
    drawn *= high
    drawn >>= 32
    return drawn


class Purpose(IntEnum):
    """Each use of randomness has its own stream, so none shifts another."""

    DRAWS = 0
    JACKKNIFE = 1
    FOLDS = 3
    NESTED = 4
    #: Under two-way clustering: the second way's multipliers, and resamples of the cells alone.
    OTHER_WAY = 5
    CELLS = 6


@dataclass(frozen=True)
class Streams:
    """All the randomness of one fit."""

    entropy: int

    @classmethod
    def from_seed(cls, random_state: Seed) -> "Streams":
        """Reduce `random_state` to entropy. None takes it from NumPy's global state."""
        if isinstance(random_state, Integral) and random_state >= 0:
            return cls(int(random_state))
        source = np.random if random_state is None else random_state
        if not hasattr(source, "bytes"):
            raise ValueError(
                "random_state must be None, a non-negative int, a RandomState or a Generator; "
                f"got {random_state!r}."
            )
        return cls(int.from_bytes(source.bytes(16), "little"))

    def generator(self, purpose: Purpose, index: int = 0) -> np.random.Generator:
        """Return generator number `index` of a purpose."""
        sequence = np.random.SeedSequence(self.entropy, spawn_key=(int(purpose), index))
        return np.random.Generator(np.random.SFC64(sequence))

    def another(self, purpose: Purpose) -> "Streams":
        """Return streams that are independent of these."""
        return Streams(int(self.generator(purpose).integers(2**63)))

    def seeds(self, index: int, count: int) -> list[int]:
        """Return seeds for model number `index`. A hash takes a tenth of a generator's time."""
        digest = shake_128(f"{self.entropy} {index}".encode()).digest(4 * count)
        return [seed >> 1 for seed in unpack(f"<{count}I", digest)]

    def pages(self, draw: Draw, width: int) -> Pages:
        """Cut the replicates into pages, each drawn whole from a generator of its own.

        A page's size depends on `width`, the numbers in one replicate, and nothing else. So
        batches and workers cannot change a draw, and more replicates extend the earlier ones.

        Parameters
        ----------
        draw : callable
            ``draw(rng, size)`` returns an array with one row for each of `size` replicates. It
            takes all its randomness from the NumPy generator `rng`.
        width : int

        Returns
        -------
        callable
            The `pages` of a :class:`Draws`.
        """
        size = min(max(_PAGE_CELLS // width, 1), _PAGE_REPLICATES)

        def pages(batch: range) -> Iterator[Array]:
            for first in range(batch.start - batch.start % size, batch.stop, size):
                page = draw(self.generator(Purpose.DRAWS, first // size), size)
                yield page[max(batch.start - first, 0) : batch.stop - first]

        return pages
