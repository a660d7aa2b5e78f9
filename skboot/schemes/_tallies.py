"""Draws of rows that are made as the count of each, and listed only for a fit that needs that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skboot._data.distinct import few_distinct
from skboot._support.types import Array
from skboot.schemes._draws import SMALL_COUNTS, Draws, PieceSums, RowDraws
from skboot.schemes._sampler import Sampler
from skboot.schemes._streams import Pages, Streams, stack
from skboot.schemes._units import Units

#: With fewer rows, drawing each is as fast.
FEWEST_ROWS = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class TallyDraws(RowDraws):
    """Row draws whose `tallies` hold each unit's count."""

    tallies: Pages
    #: If there are any, these rows alone have counts: each stands for all that are like it.
    examples: Array | None = None
    #: What drew the counts, which can also add up values faster than they would.
    sampler: Sampler | None = None

    def unit_weights(self, batch: range) -> Array:
        """Count how often each replicate holds each unit."""
        if self.examples is None:
            return stack(self.tallies, batch)
        counts = np.zeros((len(batch), self.units.count), dtype=self.count_type)
        counts[:, self.examples] = stack(self.tallies, batch)
        return counts

    def adding_up(self, values: Array) -> Callable[[range], Array]:
        """Prepare to add up the units' `values` in each replicate."""
        if self.sampler is None:
            return partial(Draws.totals, self, values=values)
        return self.sampler.adding_up(values if self.examples is None else values[self.examples])

    @property
    def adds_up_pages(self) -> bool:
        """Whether that holds one page at a time."""
        return self.sampler is not None

    def piece_sums(self, values: Array) -> PieceSums:
        """Prepare to add up each unit's `values` over the independent pieces of each replicate."""
        if self.examples is None:
            return super().piece_sums(values)
        return lambda batch: (values[self.examples], stack(self.tallies, batch), None)

    def stacked_rows(self, batch: range) -> None:
        """Return None, since the counts are at hand."""

    @property
    def n_summands(self) -> int:
        """The number of terms in each sum that `totals` or `piece_sums` forms."""
        return self.units.count if self.examples is None else len(self.examples)


def listed(tallies: Pages, ids: Array) -> Pages:
    """Return the pages that repeat `ids` so often, with one replicate each."""

    def pages(batch: range) -> Iterator[Array]:
        for page in tallies(batch):
            yield from (ids.repeat(counts)[None] for counts in page)

    return pages


def tallied(draws: Draws, streams: Streams, columns: list[Array] | None = None) -> Draws:
    """Return pairs `draws` of many rows as counts, for a statistic that takes those.

    If it reads only some `columns`, rows that are alike in them get one count.
    """
    units = draws.units
    if type(draws) is not RowDraws or units.stratified or units.count < FEWEST_ROWS:
        return draws
    distinct = None if columns is None or units.strata is not None else few_distinct(columns)
    examples = None
    if distinct is not None:
        examples, frequencies = distinct
        units = Units(len(examples), frequencies=frequencies)
    sampler = Sampler(units, streams)
    tallies = sampler.pages
    settings: dict[str, Any] = vars(draws) | {
        "pages": listed(tallies, np.arange(units.count) if examples is None else examples),
        "count_type": SMALL_COUNTS if examples is None else np.int32,
        "aligned": units.strata is None,
    }
    return TallyDraws(**settings, tallies=tallies, examples=examples, sampler=sampler)


def part_of(whole: Draws, units: Units, members: Array) -> TallyDraws:
    """Return what a subpopulation's units, its `members`, have in the `whole` sample's draws.

    Their number then varies from one replicate to the next, as it does between samples.
    """

    def tallies(batch: range) -> Iterator[Array]:
        yield whole.unit_weights(batch)[:, members]

    pages = listed(tallies, np.arange(units.count))
    draws = TallyDraws(units, whole.count, pages, whole.label, tallies=tallies)
    return replace(draws, rescale=whole.rescale)
