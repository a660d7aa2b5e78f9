"""Quantiles of replicates, where a missing one counts against the interval."""

import numpy as np
from scipy.special import ndtri

from skboot._support.types import Array


class Quantiles:
    """The quantiles of each column, at rank (B + 1) p.

    Between ranks they are interpolated on the normal scale (Davison and Hinkley 1997, 5.8).
    """

    def __init__(self, values: Array):
        self.sorted = np.sort(values.T)  # NaN last
        self.size = len(values)
        self.missing = np.isnan(values).sum(axis=0)

    def lower(self, tail: Array) -> Array:
        """Return the quantile at `tail`, with missing values at minus infinity."""
        return self._at(tail, self.missing, -np.inf)

    def upper(self, tail: Array) -> Array:
        """Return the quantile at ``1 - tail``, with missing values at plus infinity."""
        return self._at(1 - tail, 0, np.inf)

    def _at(self, level: Array, shift: Array | int, missing: float) -> Array:
        n = self.size + 1
        rank = np.clip(np.round(level * n, 9), 1, self.size) + np.zeros(len(self.sorted))
        ranks = np.stack([np.floor(rank), np.ceil(rank)])
        index = ranks.astype(np.intp) - 1 - shift  # a negative index reaches the NaNs
        ends = self.sorted[np.arange(len(self.sorted)), index]
        below, above = np.where(np.isnan(ends), missing, ends)
        start, stop = ndtri(ranks / n)
        with np.errstate(invalid="ignore"):
            between = below + (above - below) * (ndtri(rank / n) - start) / (stop - start)
        unbounded = np.where(np.isinf(below), below, above)
        return np.where(np.isfinite(between), between, unbounded)
