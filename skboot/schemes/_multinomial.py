"""How often a resample holds each row, drawn from that law and not row by row.

The counts are multinomial. A row that stands for many observations takes one binomial draw. All
others get independent Poisson counts with a mean just below 1, four to a look-up. Given their
total, those are multinomial too, so the few draws that are missing complete an exact resample.
"""

from functools import lru_cache

import numpy as np
from scipy.special import factorial

from skboot._support.types import Array
from skboot.schemes._streams import integers, random_words

#: A binomial draw takes about as long as this many observations do.
HEAVY = 40
#: Fewer observations than this are drawn one by one.
_FEWEST = 1000
#: Standard deviations by which the Poisson total is meant to fall short.
_MARGIN = 2.5
#: Counts up to this are tabled; a larger one is less likely than 1e-13.
_MOST = 15
#: So many of those add up within a byte.
_FOLD = 16


class Multinomial:
    """Draws the counts of rows that stand for `frequencies` observations each."""

    def __init__(self, frequencies: Array):
        self.width = len(frequencies)
        self.total = int(frequencies.sum())
        is_heavy = frequencies >= HEAVY
        self.heavy = np.flatnonzero(is_heavy)
        self.light = np.flatnonzero(~is_heavy)
        self.repeats = frequencies[self.light]
        self.n_light = int(self.repeats.sum())
        self.chances = np.append(frequencies[self.heavy], [self.n_light] * bool(self.n_light))
        self.chances = self.chances / self.total

    def __call__(self, rng: np.random.Generator, size: int, fewer: int = 0) -> tuple[Array, Array]:
        """Return the counts of the `heavy` rows, and those of each light observation.

        Each of the `size` resamples has `fewer` observations than the data.
        """
        counts = rng.multinomial(self.total - fewer, self.chances, size)
        if not self.n_light:
            return counts, np.empty((size, 0), dtype=np.uint8)
        return counts[:, :-1], equal_chances(rng, counts[:, -1], self.n_light)

    def of_rows(self, light: Array) -> Array:
        """Add up the counts of each light row's observations."""
        if self.n_light == len(self.light):
            return light
        return np.add.reduceat(light, self.repeats.cumsum() - self.repeats, 1, np.int32)

    def by_row(self, heavy: Array, light: Array) -> Array:
        """Put both kinds of count in the order of the rows."""
        light = self.of_rows(light)
        if not len(self.heavy):
            return light
        counts = np.empty((len(heavy), self.width), np.int32 if self.total < 2**31 else np.int64)
        counts[:, self.heavy] = heavy
        counts[:, self.light] = light
        return counts


def equal_chances(rng: np.random.Generator, totals: Array, width: int) -> Array:
    """Count how often each of `width` rows is drawn in each of `totals` draws."""
    size = len(totals)
    if width < _FEWEST:
        counts = np.zeros((size, width), dtype=np.uint8)
        missing = totals
    else:
        shortfall = _MARGIN * np.sqrt((1 + (np.ptp(totals) > 0)) / width)
        mean = 1 - 1.25 ** round(np.log(shortfall) / np.log(1.25))  # so that tables are shared
        counts = _poisson(rng, mean, size, -(-width // (8 * _FOLD)) * 8 * _FOLD)
        counts[:, width:] = 0
        folded = counts.view(np.uint64).reshape(size, _FOLD, -1).sum(axis=1, dtype=np.uint64)
        missing = totals - folded.view(np.uint8).sum(axis=1, dtype=np.int64)
        too_many = missing < 0  # these start afresh, which leaves the law as it is
        counts[too_many] = 0
        missing[too_many] = totals[too_many]
    if missing.any():
        cells = integers(rng, width, (1, int(missing.sum())))[0]
        cells += np.arange(0, counts.size, counts.shape[1]).repeat(missing)
        np.add.at(counts.reshape(-1), cells, np.uint8(1))
    return counts[:, :width]


def _poisson(rng: np.random.Generator, mean: float, size: int, width: int) -> Array:
    """Draw Poisson counts, with 16 random bits for each four."""
    table, n_common, rest, shares = _table(mean)
    numbers = random_words(rng, 4 * size * width).view("<u2")
    fours = table.take(numbers, mode="wrap")
    rare = np.flatnonzero(numbers >= n_common)
    rng.shuffle(rare)  # so that the search, which is faster in order, may be
    fours[rare] = rest[shares.searchsorted(np.sort(rng.random(len(rare))))]
    return fours.view(np.uint8).reshape(size, width)


@lru_cache(maxsize=4)
def _table(mean: float) -> tuple[Array, int, Array, Array]:
    """Return sets of four counts, each as often among 2**16 as its probability holds in whole.

    Also returns how many entries that fills. The others stand for what the rounding has left:
    all sets again, with their cumulative shares of that.
    """
    counts = np.arange(_MOST + 1, dtype=np.uint8)
    sets = np.stack(np.meshgrid(*[counts] * 4), axis=-1).reshape(-1, 4)
    chances = np.exp(-mean) * mean ** counts.astype(float) / factorial(counts)
    left, whole = np.modf(2**16 * chances[sets].prod(axis=1))
    fours = sets.view(np.uint32).ravel()
    common = fours.repeat(whole.astype(int))
    order = np.argsort(-left, kind="stable")  # searches then end in few places
    shares = left[order].cumsum()
    return np.resize(common, 2**16), len(common), fours[order], shares / shares[-1]
