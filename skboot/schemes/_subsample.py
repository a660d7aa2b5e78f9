"""Subsampling, and the m-out-of-n bootstrap."""

from numbers import Integral, Real

import numpy as np

from skboot._support.public import public
from skboot._support.types import Array
from skboot.schemes._base import Scheme, SchemeInput
from skboot.schemes._draws import SMALL_COUNTS, RowDraws
from skboot.schemes._streams import Streams


@public("skboot.schemes")
class Subsample(Scheme):
    """Draw m of the n rows, and rescale the deviations (Politis and Romano 1994).

    This holds where the ordinary bootstrap fails, as for a sample's maximum.

    Parameters
    ----------
    size : int, float or "auto", default="auto"
        m, or its share of n. "auto" is n ** (2 / 3) for ``rate=0.5``, and n ** 0.5 otherwise.
    replace : bool, default=False
        Whether to draw with replacement (the m-out-of-n bootstrap).
    rate : float, default=0.5
        The estimate's error shrinks as n ** -rate: 0.5 for smooth statistics, 1 for the end of a
        uniform distribution. Deviations are multiplied by (m / n) ** rate, or without
        replacement by (m / (n - m)) ** rate.
    """

    name = "subsample"
    stratifiable = True

    def __init__(self, size: float | str = "auto", replace: bool = False, rate: float = 0.5):
        self.size = size
        self.replace = replace
        self.rate = rate

    def draw(self, data: SchemeInput, count: int, streams: Streams) -> RowDraws:
        """Return the draws of `count` replicates."""
        if not isinstance(self.rate, Real) or not self.rate > 0:
            raise ValueError(f"rate must be a positive number; got {self.rate!r}.")
        units = data.units
        n = units.count
        share = self._size(units.count) / units.count
        sizes = [max(round(share * len(members)), 1) for members in units.by_stratum]
        m = sum(sizes)

        def subsets(rng: np.random.Generator, size: int) -> Array:
            parts = zip(units.by_stratum, sizes, strict=True)
            return np.hstack([self._choose(rng, *part, size) for part in parts])

        if m >= n and not self.replace:
            raise ValueError(f"Subsamples of {m} rows hold all the data. Lower size.")
        rescale = (m / (n if self.replace else n - m)) ** self.rate
        label = f"subsample ({m} of {n} rows, rate {self.rate:g})"
        return RowDraws(
            units,
            count,
            streams.pages(subsets, n),
            label,
            fraction=m / n,
            rescale=rescale,
            aligned=True,
            count_type=SMALL_COUNTS,
        )

    def _choose(self, rng: np.random.Generator, members: Array, m: int, size: int) -> Array:
        if self.replace:
            return members[rng.integers(len(members), size=(size, m))]
        if len(members) <= 1000:  # then shuffling them all costs less than a call for each
            return rng.permuted(np.tile(members, (size, 1)), axis=1)[:, :m]
        return np.stack([rng.choice(members, m, replace=False) for _ in range(size)])

    def _size(self, n: int) -> int:
        if self.size == "auto":
            return min(round(n ** (2 / 3 if self.rate == 0.5 else 1 / 2)), n - 1)
        if isinstance(self.size, Integral) and 1 <= self.size <= n:
            return int(self.size)
        if isinstance(self.size, float) and 0 < self.size < 1:
            return max(round(self.size * n), 1)
        raise ValueError(
            f"size must be 'auto', a share between 0 and 1, or a number of rows from 1 to {n}; "
            f"got {self.size!r}."
        )
