"""The parametric bootstrap."""

import numpy as np

from skboot._support.public import public
from skboot._support.types import Array
from skboot.schemes._base import Scheme, SchemeInput
from skboot.schemes._response_draws import NoiseDraws, ResponseDraws
from skboot.schemes._streams import Streams


@public("skboot.schemes")
class Parametric(Scheme):
    """Draw new responses from the fitted distribution.

    That is Bernoulli or multinomial for a classifier, Poisson or Gamma for those regressors, and
    Gaussian for squared error. The result is only as right as that distribution.
    """

    name = "parametric"
    _draws_counts = True

    def draw(self, data: SchemeInput, count: int, streams: Streams) -> ResponseDraws:
        """Return the draws of `count` replicates."""
        units = data.units
        pilot = data.pilot(additive=False)
        mean = pilot.fitted
        weights = pilot.weights
        dispersion = pilot.dispersion() if pilot.family in ("gaussian", "gamma") else np.eye(1)

        def simulate(rng: np.random.Generator, size: int) -> Array:
            shape = (size, *mean.shape)
            if pilot.family == "gaussian":
                noise = rng.multivariate_normal(np.zeros(shape[2]), dispersion, shape[:2])
                return noise / np.sqrt(weights)
            if pilot.family == "poisson":
                return rng.poisson(mean * weights, shape) / weights
            if pilot.family == "gamma":
                concentration = weights / dispersion
                drawn = rng.gamma(concentration, mean / concentration, shape)
                return np.maximum(drawn, np.finfo(float).tiny)
            if units.frequencies is not None:
                chances = mean / mean.sum(axis=1, keepdims=True)
                counts = rng.multinomial(units.frequencies, chances, shape[:2])
                return counts[..., 1:] / units.frequencies[:, None]
            return (rng.random((*shape[:2], 1)) > mean.cumsum(axis=1)[:, :-1]).sum(axis=2)

        pages = streams.pages(simulate, mean.size)
        label = f"parametric ({pilot.family})"
        if pilot.family == "gaussian":
            return NoiseDraws(units, count, pages, label, mean)
        return ResponseDraws(units, count, pages, label)
