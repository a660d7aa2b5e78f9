"""The pairs bootstrap of data that have few distinct rows.

A resample is then no more than the count of each, and those counts are multinomial. So they are
drawn from that law, at a cost that does not grow with the rows.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from skboot._support.types import Array
from skboot.schemes._draws import Draws, PieceSums, RowDraws
from skboot.schemes._streams import Pages, Streams, stack

#: A count takes about as long to draw as this many rows.
_ROWS_A_COUNT = 20
_FEWEST_ROWS = 1000


@dataclass(frozen=True, eq=False)
class TallyDraws(RowDraws):
    """Row draws in which one row stands for all that are like it."""

    _: KW_ONLY
    #: Those rows, and the pages of their counts.
    examples: Array
    tallies: Pages

    def unit_weights(self, batch: range) -> Array:
        """Count how often each replicate holds each unit."""
        counts = np.zeros((len(batch), self.units.count), dtype=self.count_type)
        counts[:, self.examples] = stack(self.tallies, batch)
        return counts

    def totals(self, batch: range, values: Array) -> Array:
        """Add up the units' `values` in each replicate."""
        return stack(self.tallies, batch).astype(float) @ values[self.examples]

    def piece_sums(self, values: Array) -> PieceSums:
        """Prepare to add up each unit's `values` over the independent pieces of each replicate."""
        return lambda batch: (values[self.examples], stack(self.tallies, batch), None)

    @property
    def n_summands(self) -> int:
        """The number of terms in each sum that `totals` or `piece_sums` forms."""
        return len(self.examples)


def tallied(draws: Draws, columns: list[Array], streams: Streams) -> Draws:
    """Return plain pairs `draws` as tallies, if the `columns` that a statistic reads allow it."""
    assert isinstance(draws, RowDraws)
    n = draws.units.n_rows
    kinds = None if n < _FEWEST_ROWS else _kinds(columns, n // _ROWS_A_COUNT)
    if kinds is None:
        return draws
    sizes = np.bincount(kinds)
    examples = np.empty(len(sizes), dtype=np.intp)
    examples[kinds] = np.arange(n)
    tallies = streams.pages(lambda rng, size: rng.multinomial(n, sizes / n, size), len(sizes))

    def pages(batch: range) -> Iterator[Array]:
        for page in tallies(batch):
            yield from (examples.repeat(counts)[None] for counts in page)

    settings: dict[str, Any] = vars(draws) | {"pages": pages, "count_type": np.int32}
    return TallyDraws(**settings, examples=examples, tallies=tallies)


def _kinds(columns: list[Array], most: int) -> Array | None:
    """Number the distinct rows, unless there are over `most`."""
    kinds = np.zeros(1, dtype=np.intp)
    for table in columns:
        for column in table.reshape(len(table), -1).T:
            try:
                if len(np.unique(column[: 2 * most])) > most:
                    return None
                levels = np.unique(column)
            except TypeError:  # objects that have no order
                return None
            kinds = kinds * len(levels) + levels.searchsorted(column)
            seen = np.unique(kinds)
            if len(seen) > most:
                return None
            kinds = seen.searchsorted(kinds)
    return kinds
