"""The simplex method for quantile regression, on a batch of weightings of one design.

An optimum fits as many rows exactly as there are coordinates: they make a *vertex*. Each step frees
one of them, along the steepest edge, and goes on past other rows for as long as the loss falls
(Barrodale and Roberts 1973). Where several vertices are optimal, the one with the smallest first
coefficient is taken, then the smallest second and so on, so that the start does not matter.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skboot._support.types import Array

#: A slope this small, beside the steepest that an edge could have, is level.
_LEVEL = 1e-11


class Vertices(NamedTuple):
    """Where each weighting of a batch has got to."""

    #: The rows that are fitted exactly, of shape (b, rank).
    rows: Array
    optimal: Array


@dataclass(frozen=True, eq=False)
class Simplex:
    """A design whose responses are in general position: no vertex fits a further row."""

    #: Of shape (n_rows, rank), with about orthonormal columns.
    Z: Array
    y: Array
    #: Rows of unit length that map coordinates to coefficients, in the order that breaks ties.
    order: Array
    total_weight: float

    def coordinates(self, vertices: Array, y: Array) -> Array:
        """Return the fits that pass through `y` at these rows."""
        return np.linalg.solve(self.Z[vertices], y[vertices, None])[..., 0]

    @np.errstate(invalid="ignore", divide="ignore")
    def descend(self, weights: Array, pull: Array, start: Array) -> Vertices:
        """Minimise ``sum(weights * max(-residuals, 0)) - pull @ coordinates`` for each weighting.

        That is the check loss but for a constant, if `pull` is ``(weights * quantile) @ Z``.
        """
        size, rank = start.shape
        found = Vertices(start.copy(), np.zeros(size, dtype=bool))
        active = np.arange(size)
        vertices = start.copy()
        # Column k of an inverse is the edge that frees the vertex's k-th row.
        inverses = np.linalg.inv(self.Z[vertices])
        residuals = self.y - np.einsum("bij,bj->bi", inverses, self.y[vertices]) @ self.Z.T
        # No step can cross a row that is absent or in the vertex.
        residuals[weights == 0] = np.inf
        np.put_along_axis(residuals, vertices, np.inf, axis=1)

        for _ in range(200 + 50 * rank):
            each = np.arange(len(active))
            net_pull = pull - (weights * (residuals < 0)) @ self.Z
            own_weights = weights[each[:, None], vertices]
            freed, sign, slope, optimal = self._steepest(net_pull, own_weights, inverses)
            edge = inverses[each, :, freed] * sign[:, None]
            length = np.linalg.norm(edge, axis=1)
            moves = edge @ self.Z.T
            entering, bounded = _line_search(
                residuals, moves, weights, slope * length, self._tolerance * length
            )
            step = residuals[each, entering] / moves[each, entering]

            stops = optimal | ~bounded
            found.rows[active[stops]] = vertices[stops]
            found.optimal[active] = optimal
            if stops.all():
                break
            moves *= step[:, None]
            residuals -= moves
            present = own_weights[each, freed] > 0
            residuals[each, vertices[each, freed]] = np.where(present, -sign * step, np.inf)
            residuals[each, entering] = np.inf
            vertices[each, freed] = entering
            _exchange(inverses, freed, self.Z[entering])
            if stops.any():
                active, vertices, inverses, residuals, weights, pull = (
                    array[~stops]
                    for array in (active, vertices, inverses, residuals, weights, pull)
                )
        return found

    @property
    def _tolerance(self) -> float:
        return _LEVEL * self.total_weight**0.5

    def _steepest(self, pull: Array, own_weights: Array, inverses: Array) -> tuple[Array, ...]:
        """Return the row to free, the way to go, the slope, and whether to stay."""
        rank = inverses.shape[1]
        lengths = np.sqrt(np.einsum("bij,bij->bj", inverses, inverses))
        duals = (pull[:, None] @ inverses)[:, 0]
        slopes = np.hstack([(own_weights - duals) / lengths, duals / lengths])
        best = slopes.argmin(axis=1)
        slope = slopes[np.arange(len(best)), best]
        optimal = slope >= -self._tolerance
        tied = optimal & (slope <= self._tolerance)
        if tied.any():
            changes = self.order @ (inverses[tied] / lengths[tied, None])
            first = (np.abs(changes) > 1e-7).argmax(axis=1, keepdims=True)
            falls = np.take_along_axis(changes, first, axis=1)[:, 0] < 0
            preferred = np.hstack([falls, ~falls]) & (slopes[tied] <= self._tolerance)
            best[tied] = preferred.argmax(axis=1)
            slope[tied] = 0
            optimal[tied] = ~preferred.any(axis=1)
        return best % rank, np.where(best < rank, 1.0, -1.0), slope, optimal


def _line_search(
    residuals: Array, moves: Array, weights: Array, slope: Array, tolerance: Array
) -> tuple[Array, Array]:
    """Return the row at which the loss stops falling, and whether any row lies ahead.

    Each row that is crossed makes the slope steeper. Only the nearest are looked at, since a step
    that ends early still descends.
    """
    size, n = residuals.shape
    each = np.arange(size)[:, None]
    nearness = moves / residuals
    n_near = min(n, 12 + n // 40)
    near = nearness.argpartition(n - n_near, axis=1)[:, n - n_near :]
    near = near[each, (-nearness[each, near]).argsort(axis=1)]
    gains = weights[each, near] * np.abs(moves[each, near]) * (nearness[each, near] > 0)
    slopes = slope[:, None] + gains.cumsum(axis=1)
    # A row that hardly moves would make a singular vertex.
    usable = gains > tolerance[:, None]
    ends = usable & (slopes > tolerance[:, None])
    last = n_near - 1 - usable[:, ::-1].argmax(axis=1)
    return near[each[:, 0], np.where(ends.any(axis=1), ends.argmax(axis=1), last)], usable.any(1)


def _exchange(inverses: Array, position: Array, rows: Array) -> None:
    """Update inverses in place, for matrices that get new `rows` at these positions."""
    each = np.arange(len(rows))
    products = (rows[:, None] @ inverses)[:, 0]
    column = inverses[each, :, position] / products[each, position, None]
    inverses -= column[:, :, None] * products[:, None]
    inverses[each, :, position] = column
