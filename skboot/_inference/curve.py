"""The monotone curve from a component's first-order expansion to the component itself.

It pairs the sorted replicates of the two. For a monotone function of one linear combination, that
is the function. For any other, a limit keeps its rank among the replicates.
"""

import numpy as np

from skboot._inference.evidence import Evidence, Linearisation
from skboot._inference.few import ENOUGH
from skboot._support.types import Array

#: Stands for infinity among the knots, which have to be finite.
_HUGE = 1e300


class Curve:
    """Carries limits from the expansions to the components, and null values back."""

    def __init__(self, evidence: Evidence, linearisation: Linearisation):
        expansion = linearisation.evidence
        self.knots: dict[int, tuple[Array, Array]] = {}
        pairs = zip(expansion.replicates.T, evidence.replicates.T, strict=True)
        estimates = np.column_stack([expansion.estimate, evidence.estimate])
        for k, (linear, own) in enumerate(pairs):
            both = np.isfinite(linear) & np.isfinite(own)
            if not linearisation.smooth[k] or both.sum() < 2 or np.isnan(estimates[k]).any():
                continue
            if evidence.count < ENOUGH:
                self.knots[k] = _from_few(linear[both], own[both], estimates[k], linearisation, k)
                continue
            x, y = _extended(np.sort(linear[both]), np.sort(own[both]), linearisation, k)
            # Where the function's curvature moves the replicates one way, as it does a sum of
            # squares, the estimate has moved that way too. The limits go the other way, as in BCa.
            level = _reach(y, x, estimates[k, 1], nearest=estimates[k, 0])
            self.knots[k] = x - 2 * (level - estimates[k, 0]), y

    def forward(self, limits: Array) -> Array:
        """Map limits of shape (n_components, 2)."""
        limits = limits.copy()
        for k, (x, y) in self.knots.items():
            mapped = np.interp(limits[k], x, y)
            # Beyond the last knot, a curve that has not levelled off goes on without end.
            rising = np.array([y[0] < y[1], y[-2] < y[-1]])
            beyond = np.array([limits[k] < x[0], limits[k] > x[-1]]) & rising[:, None]
            limits[k] = np.select(
                [*beyond, abs(mapped) > _HUGE**0.5], [-np.inf, np.inf, mapped * np.inf], mapped
            )
        return limits

    def backward(self, null: Array, estimate: Array) -> Array:
        """Map a value for each component to its expansion, which has that `estimate`."""
        null = null.copy()
        for k, (x, y) in self.knots.items():
            null[k] = _reach(y, x, null[k], nearest=estimate[k])
        return null


def _reach(y: Array, x: Array, value: float, nearest: float) -> float:
    """Return where the curve has a value; if it is level there, the point `nearest` to another."""
    first = np.searchsorted(y, value, side="left")
    last = np.searchsorted(y, value, side="right")
    if first < last:
        return float(np.clip(nearest, x[first], x[last - 1]))
    return float(np.interp(value, y, x))


def _from_few(
    linear: Array, own: Array, estimate: Array, linearisation: Linearisation, k: int
) -> tuple[Array, Array]:
    """Draw the curve through the estimate and along the ray, as few replicates do not trace it."""
    if linearisation.ray is not None and linearisation.ray_values is not None:
        starts = linearisation.ray_values[k, :, 0]
        linear = linearisation.ray[k, :, 0]
        own = np.where(np.isfinite(starts), starts, [-_HUGE, _HUGE])
        own = np.array([min(own[0], estimate[1]), max(own[1], estimate[1])])
    x = np.sort(np.append(linear, estimate[0]))
    return _extended(x, np.sort(np.append(own, estimate[1])), linearisation, k)


def _extended(x: Array, y: Array, linearisation: Linearisation, k: int) -> tuple[Array, Array]:
    """Add knots on both sides. The lower side is treated as the upper one of the negatives."""
    if linearisation.ray is not None:
        first, last = linearisation.ray[k, :, 0]
        margin = 1e-9 * (last - first)
        inside = (x >= first - margin) & (x <= last + margin)
        if inside.sum() > 1:
            x, y = x[inside], y[inside]
    sides = []
    for side, sign in enumerate([-1, 1]):
        inner_x = sign * x[::sign]
        inner_y = sign * y[::sign]
        if linearisation.ray is None or linearisation.ray_values is None:
            steps, gains = _extrapolated(inner_x, inner_y)
        else:
            steps, gains = _along_ray(
                sign * linearisation.ray[k, side],
                sign * linearisation.ray_values[k, side],
                inner_x[-1],
            )
        sides.append(sign * np.array([inner_x[-1] + steps, inner_y[-1] + gains])[:, ::sign])
    knots = np.hstack([sides[0], [x, y], sides[1]])
    return knots[0], np.clip(knots[1], -_HUGE, _HUGE)


def _along_ray(points: Array, values: Array, end: float) -> tuple[Array, Array]:
    """Return the steps beyond `end`, and the gain at each, which is infinite outside the domain."""
    values = np.maximum.accumulate(np.nan_to_num(values, nan=_HUGE, posinf=_HUGE, neginf=-_HUGE))
    gains = values[1:] - values[0] if values[0] < _HUGE else np.full(len(values) - 1, _HUGE)
    return np.maximum(points[1:] - end, 0), gains


def _extrapolated(x: Array, y: Array) -> tuple[Array, Array]:
    """Go on at the slope of the last tenth of the replicates."""
    start = int(0.9 * (len(x) - 1))
    steps = np.array([1e4 * x.std()])
    return steps, steps * (y[-1] - y[start]) / (x[-1] - x[start] or np.inf)
