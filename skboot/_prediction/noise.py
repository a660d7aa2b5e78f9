"""The size and shape of a model's errors on new rows.

An error is a scale, which may depend on the features, times a draw from one distribution. The
scale is a product of a few piecewise-linear factors, each of one feature, added greedily for as
long as the evidence for another is clear.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from skboot._storage.state import stored_as
from skboot._support.types import Array

_MOST_FACTORS = 5
_BIN_COUNTS = (2, 3, 4, 6, 8, 12, 24)
_FINE = 24
_FEWEST_ROWS = 10
_SKETCH = 1000


@stored_as("noise factor")
@dataclass(frozen=True, eq=False)
class Factor:
    """A piecewise-linear function of one feature, level beyond its knots."""

    feature: int
    knots: Array
    values: Array

    def __call__(self, features: Array) -> Array:
        """Evaluate; a missing value gives 1."""
        return np.nan_to_num(np.interp(features[:, self.feature], self.knots, self.values), nan=1)


@stored_as("noise")
@dataclass(frozen=True, eq=False)
class Noise:
    """The out-of-sample errors of one output."""

    factors: list[Factor]
    #: Quantiles of the errors over their scale, at `levels`; of absolute errors unless `signed`.
    quantiles: Array
    levels: Array
    signed: bool

    @classmethod
    def fit(cls, features: Array, errors: Array) -> "Noise":
        """Model `errors`, given features of shape (n_rows, n_features)."""
        factors = _select_factors(features, np.abs(errors))
        n = len(errors)
        scaled = errors / _scale(factors, features)
        # The scale has been fitted to these very errors, and will do a little worse on new ones.
        scaled *= 1 + sum(len(factor.knots) - 2 for factor in factors) / n
        low, high = np.sort(scaled)[[n // 20, -1 - n // 20]]
        signed = bool(n >= 100 and abs(low + high) > 3.5 / np.sqrt(n) * (high - low))
        ordered = np.sort(scaled if signed else np.abs(scaled))
        ranks = np.unique(np.linspace(0, n - 1, min(n, _SKETCH)).round().astype(int))
        return cls(factors, ordered[ranks], (ranks + 1) / (n + 1), signed)

    def scale(self, features: Array) -> Array:
        """Return the relative size of the error in each row."""
        return _scale(self.factors, features)

    def margins(self, alpha: float) -> Array:
        """Return the limits of an error at scale 1."""
        tail = alpha / 2 if self.signed else alpha
        rarest = self.levels[0]
        # Beyond the rarest error that was seen, the tail is taken to be Student's.
        halves = 1 if self.signed else 2
        df = max(1 / rarest - 2, 1)
        stretch = stdtrit(df, min(tail, rarest) / halves) / stdtrit(df, rarest / halves)
        upper = np.interp(1 - tail, self.levels, self.quantiles)
        lower = np.interp(tail, self.levels, self.quantiles) if self.signed else -upper
        return stretch * np.array([lower, upper])


def _scale(factors: list[Factor], features: Array) -> Array:
    return np.prod([np.ones(len(features)), *(factor(features) for factor in factors)], axis=0)


def _select_factors(features: Array, sizes: Array) -> list[Factor]:
    n = len(sizes)
    factors = list[Factor]()
    if n < 4 * _FEWEST_ROWS or not sizes.any():
        return factors
    bins = _Bins(features)
    for _ in range(_MOST_FACTORS):
        relative = sizes / _scale(factors, features)
        relative = np.minimum(relative / relative.mean(), 8)  # one outlier is no pattern
        factor = bins.best_factor(relative / relative.mean())
        if factor is None:
            break
        factors.append(factor)
    return factors


class _Bins:
    """Every feature cut at its quantiles. Coarser cuts merge neighbouring bins."""

    def __init__(self, features: Array):
        self.columns = np.ascontiguousarray(features.T)
        self.order = np.argsort(self.columns, axis=1)
        width, n = self.columns.shape
        self.ends = np.zeros((width, _FINE + 1), dtype=np.intp)
        cuts = np.arange(1, _FINE + 1) * n // _FINE - 1
        for ends, column, order in zip(self.ends, self.columns, self.order, strict=True):
            # NaN sorts last, and is in no bin.
            edges = np.fmin(column[order[cuts]], np.inf)
            ends[1:] = column.searchsorted(edges, side="right", sorter=order)
        self.counts = [k for k in _BIN_COUNTS if n >= k * _FEWEST_ROWS]

    def best_factor(self, relative: Array) -> Factor | None:
        """Return the factor with the best penalised Gamma likelihood, if it beats having none."""
        ordered = np.append(relative.take(self.order), 0)
        running = np.stack([self.ends, self._running(ordered), self._running(ordered**2)])
        best = 4 + 2 * np.log(len(self.ends))
        choice = None
        for k in self.counts:
            scores, means = _score_bins(*np.diff(running[..., :: _FINE // k]))
            if scores[j := int(scores.argmax())] > best:
                best = scores[j]
                choice = (j, self.ends[j, :: _FINE // k], means[j])
        return None if choice is None else self._factor(*choice)

    def _running(self, ordered: Array) -> Array:
        """Add up each feature's ordered values as far as the end of each bin."""
        starts = self.ends + self.order.shape[1] * np.arange(len(self.ends))[:, None]
        sums = np.add.reduceat(ordered, starts.ravel()).reshape(starts.shape)
        sums[:, 1:] = np.where(np.diff(starts) > 0, sums[:, :-1], 0).cumsum(axis=1)
        sums[:, 0] = 0
        return sums

    def _factor(self, feature: int, ends: Array, means: Array) -> Factor:
        column = self.columns[feature, self.order[feature]]
        filled = np.flatnonzero(np.diff(ends))
        knots = np.array([column[ends[i] : ends[i + 1]].mean() for i in filled])
        values = means[filled]
        if len(filled) > 1:  # the outer trends go on to the ends of the data, within limits
            low = column[0]
            high = column[ends[-1] - 1]
            slopes = (np.diff(values) / np.diff(knots))[[0, -1]]
            outer = values[[0, -1]]
            trend = outer + slopes * [low - knots[0], high - knots[-1]]
            first, last = np.clip(trend, outer / 1.5, outer * 2.5)
            knots = np.r_[low, knots, high]
            values = np.r_[first, values, last]
        return Factor(feature, knots, values)


def _score_bins(counts: Array, totals: Array, squares: Array) -> tuple[Array, Array]:
    """Return each feature's score and its bins' means, from arrays of shape (n_features, k)."""
    raw = np.where(counts > 0, np.maximum(totals / np.maximum(counts, 1), 1e-3), 1)
    df = np.maximum(counts.sum(axis=1) - counts.shape[1], 1)
    # Gaussian errors have dispersion 0.57; trusting a lower estimate would find noise.
    dispersion = np.maximum((squares / raw**2).sum(axis=1) / df - 1, 0.57)
    deviance = 2 * (counts * (raw - 1 - np.log(raw))).sum(axis=1) / dispersion
    shrunk = raw ** (counts / (counts + 1))  # toward 1, as if by one more row
    return deviance - 2.5 * ((counts > 0).sum(axis=1) - 1), shrunk
