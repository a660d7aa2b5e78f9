"""Automatic limits from any number of replicates.

A method that reads ranks has nothing to say beyond the last replicate, and is noisy near it. The
cheap bootstrap (Lam 2022) needs only the replicates' size, and covers with any number of them. So
it stands in while they are few, gives way as they grow, and continues every limit beyond the last.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import gammaln, stdtrit

from skboot._inference.evidence import Evidence
from skboot._inference.intervals import Limits
from skboot._inference.procedures import Procedure
from skboot._support.types import Array

#: Up to this many replicates, the cheap bootstrap is used alone.
FEW = 20
#: From this many, most methods are used alone.
ENOUGH = 59
#: The usual number.
MANY = 1999


def own_share(count: int, enough: int) -> float:
    """Return the weight of a method that needs `enough` replicates, beside the cheap bootstrap."""
    return float(np.clip((count - FEW) / (enough - FEW), 0, 1))


def extra_width(count: int, alpha: float) -> float:
    """Return by what share the mean width exceeds that with endless replicates."""
    mean_size = np.sqrt(2 / count) * np.exp(gammaln((count + 1) / 2) - gammaln(count / 2))
    return float(mean_size * stdtrit(count, alpha / 2) / stdtrit(np.inf, alpha / 2) - 1)


class Supplemented(Procedure):
    """A method together with the cheap bootstrap.

    Parameters
    ----------
    own : Procedure
    cheap : callable
        The form of the cheap bootstrap that goes with it.
    share : float
        The weight of the method's own limits.
    resolved : float
        The least alpha that the method resolves.
    smallest_p : float
    """

    def __init__(
        self,
        own: Procedure,
        cheap: Callable[[Evidence], Limits],
        share: float,
        resolved: float,
        smallest_p: float,
    ):
        super().__init__(own.evidence, own.side)
        self.own = own
        self.formula = cheap
        self.share = share
        self.resolved = resolved
        self.smallest_p = smallest_p

    @cached_property
    def cheap(self) -> Limits:
        """The cheap bootstrap's limits, which a run of the usual size never needs."""
        return self.formula(self.evidence)

    @np.errstate(invalid="ignore")
    def limits(self, alpha: Array | float) -> tuple[Array, Array]:
        """Return lower and upper limits."""
        if self.share == 1 and np.ndim(alpha) == 0 and alpha >= self.resolved:
            return self.own.limits(alpha)
        within = (
            np.maximum(alpha, self.resolved) if np.any(alpha > self.resolved) else self.resolved
        )
        own = np.array(self.own.limits(within))
        cheap = np.array(self.cheap(np.asarray(alpha) / self.n_tails))
        beyond = cheap - self.cheap(np.asarray(within) / self.n_tails)
        mixed = self.share * (own + beyond) + (1 - self.share) * cheap
        lower, upper = np.where(np.isinf(own) | np.isnan(mixed), own, mixed)
        return self._with_allowances(lower, upper, np.asarray(alpha))

    def p_values(self, null: Array) -> Array:
        """Return the smallest alpha at which `null` lies outside the interval."""
        if self.share < 1:
            return self._invert(self.limits, null, self.smallest_p)
        p_values = self.own.p_values(null)
        edge = p_values <= self.resolved * (1 + 1e-9)
        if self.smallest_p >= self.resolved or not edge.any():
            return p_values
        beyond = self._invert(self.limits, null, self.smallest_p, largest=self.resolved)
        return np.where(edge, beyond, p_values)
