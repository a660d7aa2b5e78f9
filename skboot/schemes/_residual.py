"""The residual bootstrap."""

import numpy as np

from skboot._support.checks import check_option
from skboot._support.public import public
from skboot._support.types import Array
from skboot.schemes._base import Scheme, SchemeInput
from skboot.schemes._response_draws import RESIDUAL_FORMS, NoiseDraws
from skboot.schemes._streams import Streams, integers


@public("skboot.schemes")
class Residual(Scheme):
    """Add centred residuals, drawn with replacement, to the fitted values.

    This assumes a correct model whose errors share one distribution (one a stratum, if ``strata``
    are given). Sample weights count as precisions.

    Parameters
    ----------
    residuals : {"raw", "hc2", "hc3"}, default="hc2"
        e, e / sqrt(1 - h) or e / (1 - h), for leverage h. A model without leverages uses
        cross-fitted residuals for the last two.
    """

    name = "residual"
    stratifiable = True
    _for_groups = "wild-cluster"

    def __init__(self, residuals: str = "hc2"):
        self.residuals = residuals

    def draw(self, data: SchemeInput, count: int, streams: Streams) -> NoiseDraws:
        """Return the draws of `count` replicates."""
        check_option("residuals", self.residuals, RESIDUAL_FORMS)
        units = data.units
        pilot = data.pilot()
        root = np.sqrt(pilot.weights)
        scaled = pilot.residuals(self.residuals) * root
        # A saturated row's residual is zero by construction, and says nothing of the noise.
        donors = [rows[~pilot.saturated[rows]] for rows in units.by_stratum]
        if min(map(len, donors)) < 2:
            raise ValueError("Fewer than 2 rows have a residual to draw. Use scheme='pairs'.")
        pools = [scaled[rows] - scaled[rows].mean(axis=0) for rows in donors]
        if units.stratified:
            # Centring takes a degree of freedom from each pool, unless the fit has taken it.
            kept = [1 - (1 - pilot.absorbed(rows)) / len(rows) for rows in donors]
            pools = [pool / np.sqrt(share) for pool, share in zip(pools, kept, strict=True)]
        weighted = bool((root != 1).any())

        def from_pool(rng: np.random.Generator, pool: Array, shape: tuple[int, int]) -> Array:
            return pool.take(integers(rng, len(pool), shape), axis=0, mode="clip")

        def noise(rng: np.random.Generator, size: int) -> Array:
            if units.strata is None:
                drawn = from_pool(rng, pools[0], (size, units.count))
            else:
                drawn = np.empty((size, *scaled.shape))
                for rows, pool in zip(units.by_stratum, pools, strict=True):
                    drawn[:, rows] = from_pool(rng, pool, (size, len(rows)))
            return drawn / root if weighted else drawn

        pages = streams.pages(noise, units.count)
        label = f"residual ({self.residuals} residuals)"
        return NoiseDraws(units, count, pages, label, pilot.fitted)
