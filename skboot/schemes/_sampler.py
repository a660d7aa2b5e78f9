"""Resamples as counts, in pages and by stratum, and the sums that they give."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse

from skboot._linalg.gram import weighted_sums
from skboot._linalg.matrices import chunks, constant_columns
from skboot._support.types import Array, Matrix
from skboot.schemes._multinomial import Multinomial
from skboot.schemes._streams import Streams, stack
from skboot.schemes._units import Units

#: Up to this many columns, a product for each is faster than one for all.
_BY_COLUMN = 4
_CACHED = 2**17
_MOST_REPEATED = 2**22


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
            _Sums(law, values[rows]) for rows, law in zip(self.members, self.laws, strict=True)
        ]

        def draw(rng: np.random.Generator, size: int) -> Array:
            total = np.zeros((size, values.shape[1]))
            for law, sums in zip(self.laws, parts, strict=True):
                heavy, light = law(rng, size, self.fewer)
                total += self._factor(law) * sums(heavy, light, law.total - self.fewer)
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
    """Multiplies the counts that a `law` draws by the `values` of its rows."""

    def __init__(self, law: Multinomial, values: Matrix):
        self.law = law
        self.of_heavy = values[law.heavy]
        # Repeating a light row's values is faster than adding up its counts, if there is room.
        self.repeated = law.n_light * values.shape[1] <= _MOST_REPEATED
        light = values[law.light.repeat(law.repeats) if self.repeated else law.light]
        # A constant column needs only the counts' total.
        self.varies = np.ones(values.shape[1], dtype=bool)
        self.first = np.zeros(values.shape[1])
        if law.n_light and not sparse.issparse(light):
            self.varies = ~constant_columns(light, True)
            self.first = light[0].copy()
            light = np.asfortranarray(light[:, self.varies])
        self.of_light = light

    def __call__(self, heavy: Array, light: Array, total: int) -> Array:
        sums = np.outer(total - heavy.sum(axis=1), self.first)
        sums[:, self.varies] = self._product(light if self.repeated else self.law.of_rows(light))
        return sums + heavy.astype(float) @ self.of_heavy

    def _product(self, counts: Array) -> Array:
        if sparse.issparse(self.of_light):
            return weighted_sums(counts, self.of_light)
        n, width = self.of_light.shape
        found = np.zeros((width, len(counts)))
        for rows in chunks(n if width else 0, len(counts), _CACHED):
            floats = counts[:, rows].astype(float)
            columns = self.of_light[rows].T
            found += [*map(floats.dot, columns)] if width <= _BY_COLUMN else columns.dot(floats.T)
        return found.T
