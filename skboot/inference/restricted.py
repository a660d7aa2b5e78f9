"""The wild bootstrap-t test with the null imposed, and its inversion.

With d the estimate less the null value, a replicate's t statistic has a numerator that is linear
in d and a squared denominator that is quadratic (Roodman, MacKinnon, Nielsen and Webb 2019). So
five numbers for each replicate and term give the test of every null value.
"""

from dataclasses import dataclass, replace

import numpy as np

from skboot._typing import Array

_TIES = 1e-9
_FARTHEST = 1e4


@dataclass(frozen=True, eq=False)
class NullImposed:
    """The replicates' t statistics as functions of the null value."""

    #: Of shape (5, n_terms, n_resamples): the numerator's coefficients of 1 and t, then the
    #: squared denominator's of 1, t and t**2, where t is the sample's own t statistic.
    polynomials: Array
    #: Whether the replicates are all the sign vectors, rather than a random sample of them.
    exhaustive: bool

    def take(self, columns: slice | Array) -> "NullImposed":
        """Select terms."""
        return replace(self, polynomials=self.polynomials[:, columns])

    def p_values(self, t: Array, side: int) -> Array:
        """Test at each term's `t`. `side` is 1 against greater values, -1 against less, or 0."""
        observed = t[:, None]
        excess = _excess(self.polynomials, observed, side)
        extra = 0 if self.exhaustive else 1
        return ((~(excess < 0)).sum(axis=1) + extra) / (excess.shape[1] + extra)

    def critical(self, alpha: float, sign: int, two_sided: bool) -> Array:
        """Find the t statistic, on the side `sign`, at which the test starts to reject."""
        size = self.polynomials.shape[2]
        extra = 0 if self.exhaustive else 1
        allowed = int(alpha * (size + extra) + 1e-9) - extra
        terms = self.polynomials.swapaxes(0, 1)
        return np.array(
            [_crossing(term, allowed, sign, 0 if two_sided else sign) for term in terms]
        )


def _excess(polynomials: Array, t: Array | float, side: int) -> Array:
    """Return how far each replicate's statistic lies beyond the sample's; ties count as beyond."""
    n0, n1, d0, d1, d2 = polynomials
    with np.errstate(invalid="ignore", divide="ignore"):
        statistic = (n0 + n1 * t) / np.sqrt(np.maximum(d0 + (d1 + d2 * t) * t, 0))
    gap = side * (statistic - t) if side else np.abs(statistic) - np.abs(t)
    return gap + _TIES * np.abs(t)


def _crossing(polynomials: Array, allowed: int, sign: int, side: int) -> float:
    """Search for the point beyond which at most `allowed` replicates are as extreme."""

    def extreme(t: Array | float) -> Array:
        return ~(_excess(polynomials, sign * t, side) < 0)

    near, far = -1.0 if side else 0.0, 2.0
    while np.count_nonzero(at_far := extreme(far)) > allowed:
        near, far = far, far + max(far - 2, 0.25)
        if far > _FARTHEST:
            return np.inf
    while far - near > 0.03 * max(far, 1):
        middle = max((near + far) / 2, 0.9 * far - 0.05)  # it is usually close to 2
        if np.count_nonzero(at_middle := extreme(middle)) > allowed:
            near = middle
        else:
            far, at_far = middle, at_middle

    # In so short a range, a replicate that agrees at both ends is settled. Few are left.
    at_near = extreme(near)
    allowed -= int(np.count_nonzero(at_near & at_far))
    polynomials = polynomials[:, at_near != at_far]
    for _ in range(8):
        grid = near + (far - near) * np.arange(1, 17) / 16
        rejects = np.append(extreme(grid[:-1, None]).sum(axis=1) <= allowed, True)
        first = rejects.argmax()
        near, far = grid[first - 1] if first else near, grid[first]
    return far
