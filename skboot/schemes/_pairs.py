"""The empirical bootstrap, of rows and of groups."""

from skboot._support.public import public
from skboot.schemes._base import Scheme, SchemeInput
from skboot.schemes._draws import SMALL_COUNTS, RowDraws
from skboot.schemes._streams import Streams


@public("skboot.schemes")
class Pairs(Scheme):
    """Draw rows with replacement, within strata if they are given.

    This is the empirical bootstrap. It needs independent rows, and no correct model.
    """

    name = "pairs"
    stratifiable = True

    def draw(self, data: SchemeInput, count: int, streams: Streams) -> RowDraws:
        """Return the draws of `count` replicates."""
        units = data.units
        pages = streams.pages(units.resample, units.count)
        return RowDraws(
            units,
            count,
            pages,
            self.name,
            aligned=True,
            redraw=units.resample,
            count_type=SMALL_COUNTS,
            rescale=units.share**-0.5,
        )


@public("skboot.schemes")
class Cluster(Pairs):
    """Draw whole groups with replacement, within strata if they are given.

    Rows may depend on one another in any way within a group. Needs ``groups``.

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
