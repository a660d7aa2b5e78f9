"""The jackknife, as one more source of draws."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skboot._support.types import Array
from skboot.schemes._counts import CountDeletions
from skboot.schemes._draws import SMALL_COUNTS, Draws, RowDraws
from skboot.schemes._streams import Purpose, Streams
from skboot.schemes._units import Units


def _size(n_units: int, n_resamples: int, most: int) -> int:
    """Choose how many deletions to make, so that they cost little beside the replicates.

    With g random groups, BCa's acceleration has a standard error of about 0.4 / g, or somewhat
    more if the tails are heavy.
    """
    if n_units <= min(max(min(n_resamples, 200), n_resamples // 10, 20), most):
        return n_units
    return min(max(-(-n_resamples // 20), 10), most)


def jackknife(draws: Draws, n_resamples: int, streams: Streams, most: int) -> Draws:
    """Delete what `draws` take as independent: rows, groups, or disjoint blocks of a series."""
    n = draws.units.count
    if draws.blocks is None:
        units = draws.independent_units
        size = _size(units.size, n_resamples, most)
        return draws.deletions(size, streams) or _delete_units(units, size, streams)
    length = draws.blocks.sizes.max()
    size = _size(max(n // length, 2), n_resamples, most)
    return _delete_each(draws.units.cut(max(length, n // size, -(-n // most))))


def _delete_units(units: Units, size: int, streams: Streams) -> Draws:
    """Delete each unit in turn or, if there are many, random groups that are even in strata."""
    rng = streams.generator(Purpose.JACKKNIFE)
    if units.frequencies is not None:
        return CountDeletions.deal(units, size, rng)
    if size == units.count:
        return _delete_each(replace(units, other_way=None))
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
