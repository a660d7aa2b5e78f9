"""Draws for rows that are clustered in two ways, such as by firm and by year."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skboot._support.types import Array
from skboot.schemes._draws import Crossing, Draws, Resample, Shift
from skboot.schemes._multinomial import equal_chances
from skboot.schemes._response_draws import MultiplierDraws
from skboot.schemes._streams import Pages, Streams, stack
from skboot.schemes._tallies import TallyDraws, listed
from skboot.schemes._units import Units


@dataclass(frozen=True, eq=False, kw_only=True)
class PigeonholeDraws(TallyDraws):
    """Each way's groups are drawn, and a cell as often as both of its groups (Owen 2007)."""

    #: The units of the first way, with those of the other.
    ways: Units
    #: Pages of the counts of both ways' groups, side by side.
    of_groups: Pages

    @property
    def independent_units(self) -> Units:
        """The groups of the way that has fewer."""
        return self.ways

    def resamples(self, batch: range) -> Iterator[Resample]:
        """Yield each replicate of a batch."""
        first, second = _groups_of_cells(self.ways)
        for counts in stack(self.of_groups, batch).astype(np.intp):
            own, other = np.split(counts, [self.ways.count])
            of_cells = own[first] * other[second]
            cells = np.arange(len(first)).repeat(of_cells)
            copy = np.arange(len(cells)) - (of_cells.cumsum() - of_cells)[cells]
            by_way = np.array(np.divmod(copy, other[second[cells]]))
            copies = by_way.repeat(self.units.sizes[cells], axis=1)
            yield Resample(
                self.units.rows(cells), cells, copies=[(copies[0], own), (copies[1], other)]
            )


def pigeonhole(
    units: Units, count: int, streams: Streams, name: str, cells: Draws
) -> PigeonholeDraws:
    """Return the draws of `count` replicates, given those of the `cells` alone.

    Their variance is 1 / `factor` times the sum of the two ways', plus the cells'.
    """
    assert units.other_way is not None
    sizes = units.count, units.other_way.count
    first, second = _groups_of_cells(units)

    def draw(rng: np.random.Generator, size: int) -> Array:
        return np.hstack([equal_chances(rng, np.full(size, n), n) for n in sizes])

    def tallies(batch: range) -> Iterator[Array]:
        for page in of_groups(batch):
            yield np.multiply(page[:, first], page[:, sizes[0] + second], dtype=np.uint16)

    factor = 1 / ((1 - 1 / sizes[0]) * (1 - 1 / sizes[1]))
    of_groups = streams.pages(draw, max(sum(sizes), len(first) // 8))
    return PigeonholeDraws(
        units.cells,
        count,
        listed(tallies, np.arange(len(first))),
        f"{name} (two ways, {sizes[0]} x {sizes[1]} groups)",
        count_type=np.uint16,
        crossing=Crossing(cells, factor, factor + 1),
        tallies=tallies,
        ways=units,
        of_groups=of_groups,
    )


def _groups_of_cells(units: Units) -> tuple[Array, Array]:
    assert units.other_way is not None
    rows = units.cells.first_rows
    return units.of_rows[rows], units.other_way.of_rows[rows]


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoWayMultipliers(MultiplierDraws):
    """Wild draws that add the noise of an `other` way's, and so have the variance of both.

    The pages hold the first way's multipliers, which alone serve the restricted test.
    """

    other: MultiplierDraws

    def resamples(self, batch: range) -> Iterator[Resample]:
        """Yield each replicate of a batch."""
        return (Resample(responses=self.responses(range(i, i + 1))[0]) for i in batch)

    def responses(self, batch: range) -> Array:
        """Return each replicate's new responses."""
        return super().responses(batch) + (self.other.responses(batch) - self.fitted)

    def shift(self, columns: Array) -> Shift:
        """Prepare products of the noise with `columns`."""
        own = super().shift(columns)
        other = self.other.shift(columns)
        return Shift(self.fitted, lambda batch: own.products(batch) + other.products(batch))
