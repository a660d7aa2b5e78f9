"""The jackknife, as one more source of draws."""

from collections.abc import Iterator

import numpy as np

from skboot._support.types import Array
from skboot.schemes._draws import SMALL_COUNTS, Draws, RowDraws
from skboot.schemes._streams import Purpose, Streams
from skboot.schemes._units import Units


def _size(n_units: int, n_resamples: int) -> int:
    """Choose how many deletions to make, so that they cost little beside the replicates.

    With g random groups, BCa's acceleration has a standard error of about 0.4 / g, or somewhat
    more if the tails are heavy.
    """
    if n_units <= max(min(n_resamples, 200), n_resamples // 10, 20):
        return n_units
    return max(-(-n_resamples // 20), 10)


def jackknife(draws: Draws, n_resamples: int, streams: Streams) -> RowDraws:
    """Delete what `draws` take as independent: rows, groups, or disjoint blocks of a series."""
    if draws.blocks is None:
        return _delete_units(draws.units, n_resamples, streams)
    n = draws.units.count
    length = draws.blocks.sizes.max()
    return _delete_each(draws.units.cut(max(length, n // _size(max(n // length, 2), n_resamples))))


def _delete_units(units: Units, n_resamples: int, streams: Streams) -> RowDraws:
    """Delete each unit in turn or, if there are many, random groups that are even in strata."""
    size = _size(units.count, n_resamples)
    if size == units.count:
        return _delete_each(units)
    rng = streams.generator(Purpose.JACKKNIFE)
    order = np.concatenate([rng.permutation(members) for members in units.by_stratum])
    group = np.empty(units.count, dtype=np.intp)
    group[order] = np.arange(units.count) % size
    return _delete_each(Units(units.n_rows, units.spread(group)))


def _delete_each(units: Units) -> RowDraws:
    """Delete each unit in turn."""
    kept = np.arange(units.count - 1)

    def pages(batch: range) -> Iterator[Array]:
        yield kept + (kept >= np.arange(batch.start, batch.stop)[:, None])

    return RowDraws(units, units.count, pages, "jackknife", count_type=SMALL_COUNTS, random=False)
