"""The Bayesian bootstrap."""

import numpy as np

from skboot._support.public import public
from skboot._support.types import Array
from skboot.schemes._base import Scheme, SchemeInput
from skboot.schemes._draws import WeightDraws
from skboot.schemes._streams import Streams
from skboot.schemes._units import Units


@public("skboot.schemes")
class Bayesian(Scheme):
    """Weight the rows by a flat Dirichlet draw that sums to their number (Rubin 1981).

    No row is ever left out, so rare levels and classes stay in every replicate, though their
    spread there understates their error. The model or statistic has to accept weights.
    """

    name = "bayesian"
    stratifiable = True
    _draws_counts = True

    def draw(self, data: SchemeInput, count: int, streams: Streams) -> WeightDraws:
        """Return the draws of `count` replicates."""
        units = data.units
        strata = [slice(None)] if units.strata is None else units.by_stratum
        concentration, share = _even_shares(units) if units.stratified else (None, 1.0)

        def dirichlet(rng: np.random.Generator, size: int) -> Array:
            shape = (size, units.count)
            if units.frequencies is not None:
                return _of_counted(rng, shape, units, concentration)
            if concentration is None:
                weights = rng.standard_exponential(shape)
            else:
                weights = rng.standard_gamma(concentration, shape)
            for members in strata:
                weights[:, members] /= weights[:, members].mean(axis=1, keepdims=True)
            return weights

        pages = streams.pages(dirichlet, units.count)
        return WeightDraws(units, count, pages, self.name, rescale=share**-0.5)


def _even_shares(units: Units) -> tuple[Array, float]:
    """Return each unit's Dirichlet parameter, and the share of the variance that they yield.

    With parameter a, a stratum of m units yields (m - 1) / (m a + 1) of its variance. The smallest
    strata get flat weights and the others yield as little, so that one factor restores them all.
    """
    sizes = units.stratum_sizes
    share = (sizes.min() - 1) / (sizes.min() + 1)
    return (((sizes - 1) / share - 1) / sizes)[units.strata], float(share)


def _of_counted(
    rng: np.random.Generator, shape: tuple[int, int], units: Units, concentration: Array | None
) -> Array:
    """Draw the mean weight of each row's observations, whose sum has a Gamma law."""
    frequencies = units.frequencies
    assert frequencies is not None
    sums = rng.standard_gamma(frequencies * (1 if concentration is None else concentration), shape)
    for members, size in zip(units.by_stratum, units.stratum_sizes, strict=True):
        sums[:, members] *= size / sums[:, members].sum(axis=1, keepdims=True)
    return sums / frequencies
