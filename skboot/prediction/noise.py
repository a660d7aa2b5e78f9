"""The size and shape of a model's errors on new rows.

An error is a scale, which may depend on the features, times a draw from one distribution. The
scale is a product of a few piecewise-linear factors, each of one feature, added greedily for as
long as the evidence for another is clear.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from skboot._typing import Array

_MOST_FACTORS = 5
_BIN_COUNTS = (2, 3, 4, 6, 8, 12, 24)
_FINE = 24
_FEWEST_ROWS = 10
_SKETCH = 1000


@dataclass(frozen=True, eq=False)
class Factor:
    """A piecewise-linear function of one feature, level beyond its knots."""

    feature: int
    knots: Array
    values: Array

    def __call__(self, features: Array) -> Array:
        """Evaluate; a missing value gives 1."""
        return np.nan_to_num(np.interp(features[:, self.feature], self.knots, self.values), nan=1)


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
        n, scaled = len(errors), errors / _scale(factors, features)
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
        tail, rarest = alpha / 2 if self.signed else alpha, self.levels[0]
        # Beyond the rarest error that was seen, the tail is taken to be Student's.
        halves, df = 1 if self.signed else 2, max(1 / rarest - 2, 1)
        stretch = stdtrit(df, min(tail, rarest) / halves) / stdtrit(df, rarest / halves)
        upper = np.interp(1 - tail, self.levels, self.quantiles)
        lower = np.interp(tail, self.levels, self.quantiles) if self.signed else -upper
        return stretch * np.array([lower, upper])


def _scale(factors: list[Factor], features: Array) -> Array:
    return np.prod([np.ones(len(features)), *(factor(features) for factor in factors)], axis=0)


def _select_factors(features: Array, sizes: Array) -> list[Factor]:
    n, factors = len(sizes), list[Factor]()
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
        columns = np.ascontiguousarray(features.T)
        n = columns.shape[1]
        self.order = np.argsort(columns, axis=1)
        self.sorted = np.take_along_axis(columns, self.order, axis=1)
        self.ends = np.zeros((len(columns), _FINE + 1), dtype=np.intp)
        cuts = np.arange(1, _FINE + 1) * n // _FINE - 1
        for ends, column in zip(self.ends, self.sorted, strict=True):
            known = np.searchsorted(column, np.inf)  # NaN sorts last, and is in no bin
            ends[1:] = np.minimum(np.searchsorted(column, column[cuts], side="right"), known)
        self.counts = [k for k in _BIN_COUNTS if n >= k * _FEWEST_ROWS]

    def best_factor(self, relative: Array) -> Factor | None:
        """Return the factor with the best penalised Gamma likelihood, if it beats having none."""
        ordered = relative[self.order]
        running = np.zeros((2, len(ordered), len(relative) + 1))
        np.cumsum([ordered, ordered**2], axis=2, out=running[..., 1:])
        sums = np.take_along_axis(running, self.ends[None], axis=2)
        best, choice = 4 + 2 * np.log(len(self.ends)), None
        for k in self.counts:
            counts, (totals, squares) = (np.diff(a[..., :: _FINE // k]) for a in (self.ends, sums))
            raw = np.where(counts > 0, np.maximum(totals / np.maximum(counts, 1), 1e-3), 1)
            means = raw ** (counts / (counts + 1))  # shrunk toward 1, as if by one more row
            # Gaussian errors have dispersion 0.57; trusting a lower estimate would find noise.
            dispersion = np.maximum(
                (squares / raw**2).sum(axis=1) / np.maximum(counts.sum(axis=1) - k, 1) - 1, 0.57
            )
            deviance = 2 * (counts * (raw - 1 - np.log(raw))).sum(axis=1) / dispersion
            scores = deviance - 2.5 * ((counts > 0).sum(axis=1) - 1)
            if scores[j := int(scores.argmax())] > best:
                best, choice = scores[j], (j, self.ends[j, :: _FINE // k], means[j])
        return None if choice is None else self._factor(*choice)

    def _factor(self, feature: int, ends: Array, means: Array) -> Factor:
        column, filled = self.sorted[feature], np.flatnonzero(np.diff(ends))
        knots = np.array([column[ends[i] : ends[i + 1]].mean() for i in filled])
        values, low, high = means[filled], column[0], column[ends[-1] - 1]
        if len(filled) > 1:  # the outer trends go on to the ends of the data, within limits
            slopes = np.diff(values) / np.diff(knots)
            first = np.clip(
                values[0] + slopes[0] * (low - knots[0]), values[0] / 1.5, values[0] * 2.5
            )
            last = np.clip(
                values[-1] + slopes[-1] * (high - knots[-1]), values[-1] / 1.5, values[-1] * 2.5
            )
            knots, values = np.r_[low, knots, high], np.r_[first, values, last]
        return Factor(feature, knots, values)
