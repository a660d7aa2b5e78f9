"""The wild bootstrap-t test with the null imposed, and its inversion.

With d the estimate less the null value, a replicate's t statistic has a numerator that is linear
in d and a squared denominator that is quadratic (Roodman, MacKinnon, Nielsen and Webb 2019). So
five numbers for each replicate and term give the test of every null value.
"""

from dataclasses import dataclass, replace

import numpy as np

from skboot._storage.state import stored_as
from skboot._support.types import Array, Positions

_TIES = 1e-9
_FARTHEST = 1e4
_FINE_GRID = np.linspace(0, 1, 97)


@stored_as("null imposed")
@dataclass(frozen=True, eq=False)
class NullImposed:
    """The replicates' t statistics as functions of the null value."""

    #: Of shape (5, n_terms, n_resamples): the numerator's coefficients of 1 and t, then the
    #: squared denominator's of 1, t and t**2, where t is the sample's own t statistic. Under
    #: two-way clustering more denominators follow, and the largest is used.
    polynomials: Array
    #: Whether the replicates are all the sign vectors, rather than a random sample of them.
    exhaustive: bool

    def take(self, columns: Positions) -> "NullImposed":
        """Select terms."""
        return replace(self, polynomials=self.polynomials[:, columns])

    def signed(self, signs: Array) -> "NullImposed":
        """Return the test of each term times its sign, which turns every t statistic around."""
        factors = np.ones((len(self.polynomials), len(signs), 1))
        factors[::3, :, 0] = signs
        return replace(self, polynomials=self.polynomials * factors)

    def statistics(self, t: Array) -> Array:
        """Return the replicates' statistics at each term's `t`, one replicate a row."""
        return _statistics(self.polynomials, t[:, None]).T

    def p_values(self, t: Array, side: int) -> Array:
        """Test at each term's `t`. `side` is 1 against greater values, -1 against less, or 0."""
        excess = _excess(self.polynomials, t[:, None], side)
        sample = 0 if self.exhaustive else 1
        p_values = ((~(excess < 0)).sum(axis=1) + sample) / (excess.shape[1] + sample)
        return np.maximum(p_values, self._least_p(two_sided=not side))

    def critical(self, alpha: float, sign: int, two_sided: bool) -> Array:
        """Find the t statistic, on the side `sign`, at which the test starts to reject."""
        sample = 0 if self.exhaustive else 1
        allowed = int(alpha * (self.polynomials.shape[2] + sample) + 1e-9) - sample
        terms = self.polynomials.swapaxes(0, 1)
        if alpha < self._least_p(two_sided):  # so few groups cannot give so small a p-value
            return np.full(len(terms), np.inf)
        side = 0 if two_sided else sign
        return np.array([_crossing(term, allowed, sign, side) for term in terms])

    def _least_p(self, two_sided: bool) -> float:
        """Return the share of all sign vectors that stand for the sample and its mirror image.

        Adjusted residuals move their statistics a little off the sample's, but they still count.
        """
        return (1 + two_sided) / self.polynomials.shape[2] if self.exhaustive else 0.0


def _statistics(polynomials: Array, t: Array | float) -> Array:
    n0, n1 = polynomials[:2]
    variance: Array | float = 0.0
    for d0, d1, d2 in _denominators(polynomials):
        variance = np.maximum(d0 + (d1 + d2 * t) * t, variance)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (n0 + n1 * t) / np.sqrt(variance)


def _denominators(polynomials: Array) -> Array:
    return polynomials[2:].reshape(len(polynomials) // 3, 3, *polynomials.shape[1:])


def _excess(polynomials: Array, t: Array | float, side: int) -> Array:
    """Return how far each replicate's statistic lies beyond the sample's; ties count as beyond."""
    statistic = _statistics(polynomials, t)
    gap = side * (statistic - t) if side else np.abs(statistic) - np.abs(t)
    return gap + _TIES * np.abs(t)


def _peaks(polynomials: Array) -> Array:
    """Return a bound on each replicate's absolute statistic, whatever the null value."""
    n0, n1 = polynomials[:2]
    d0, d1, d2 = _denominators(polynomials).swapaxes(0, 1)
    determinant = d0 * d2 - d1**2 / 4
    with np.errstate(invalid="ignore", divide="ignore"):
        peaks = 1.0001 * np.sqrt((n0**2 * d2 - n0 * n1 * d1 + n1**2 * d0) / determinant)
    bounded = (determinant > 1e-9 * d0 * d2) & (d0 > 0) & (peaks >= 0)
    return np.where(bounded, peaks, np.inf).min(axis=0)


def _crossing(polynomials: Array, allowed: int, sign: int, side: int) -> float:
    """Search inward for the last point at which over `allowed` replicates are as extreme.

    With few groups the test can reject a value and accept one farther out.
    """
    peaks = _peaks(polynomials)
    floor = -1.0 if side else 0.0
    far = min(np.partition(peaks, -allowed - 1)[-allowed - 1], _FARTHEST)

    def extreme(replicates: Array, grid: Array) -> Array:
        return ~(_excess(replicates, sign * grid[:, None], side) < 0)

    while True:
        grid = np.maximum((far + 1) * 0.975 ** np.arange(9) - 1, floor)
        table = extreme(candidates := polynomials[:, peaks >= grid[-1]], grid)
        accepts = (table.sum(axis=1) > allowed) | (grid == floor)
        if accepts.any():
            break
        far = grid[-1]
    if not (first := accepts.argmax()):
        return np.inf if far == _FARTHEST else far

    # In so short a range, a replicate that agrees at both ends is settled. Few are left.
    allowed -= int(np.count_nonzero(table[first - 1] & table[first]))
    candidates = candidates[:, table[first - 1] != table[first]]
    for _ in range(5):
        grid = grid[first - 1] + (grid[first] - grid[first - 1]) * _FINE_GRID
        first = 1 + np.append(extreme(candidates, grid[1:-1]).sum(axis=1) > allowed, True).argmax()
    return grid[first - 1]
