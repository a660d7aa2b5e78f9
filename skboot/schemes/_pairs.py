"""The empirical bootstrap, of rows and of groups."""

from skboot._support.public import public
from skboot.schemes._base import Scheme, SchemeInput
from skboot.schemes._counts import CountDraws, counted_pairs, counted_part
from skboot.schemes._draws import SMALL_COUNTS, Draws, RowDraws
from skboot.schemes._streams import Purpose, Streams
from skboot.schemes._tallies import part_of
from skboot.schemes._two_way import pigeonhole
from skboot.schemes._units import Units


@public("skboot.schemes")
class Pairs(Scheme):
    """Draw rows with replacement, within strata if they are given.

    This is the empirical bootstrap. It needs independent rows, and no correct model.
    """

    name = "pairs"
    stratifiable = True

    _draws_counts = True
    _draws_two_ways = True
    _draws_whole_sample = True

    def draw(self, data: SchemeInput, count: int, streams: Streams) -> Draws:
        """Return the draws of `count` replicates."""
        return with_replacement(data.units, count, streams, self.name)


@public("skboot.schemes")
class Cluster(Pairs):
    """Draw whole groups with replacement, within strata if they are given.

    Rows may depend on one another in any way within a group. Needs ``groups``. With two columns of
    them, both sets of groups are drawn.

    Parameters
    ----------
    relabel : bool or "auto", default="auto"
        Whether a statistic sees the copies of a group under distinct ids, so that a ``groupby``
        keeps them apart. This concerns each column or index level whose values lie within one
        group each. "auto" renames those whose renaming leaves the statistic unchanged on the
        data. True renames the groups' own ids without that test, and False renames nothing.
    """

    name = "cluster"
    grouped = True
    relabel: bool | str = "auto"

    def __init__(self, relabel: bool | str = "auto"):
        self.relabel = relabel


def with_replacement(units: Units, count: int, streams: Streams, label: str) -> Draws:
    """Draw any kind of unit with equal chances."""
    if units.other_way is not None:
        cells = with_replacement(units.cells, count, streams.another(Purpose.CELLS), label)
        return pigeonhole(units, count, streams, label, cells)
    if units.whole is not None:
        sample, members = units.whole
        whole = with_replacement(sample, count, streams, label)
        if isinstance(whole, CountDraws):
            return counted_part(whole, units, members)
        return part_of(whole, units, members)
    if units.frequencies is not None:
        return counted_pairs(units, count, streams, label)
    return RowDraws(
        units,
        count,
        streams.pages(units.resample, units.count),
        label,
        aligned=True,
        redraw=units.resample,
        count_type=SMALL_COUNTS,
        rescale=units.share**-0.5,
    )
