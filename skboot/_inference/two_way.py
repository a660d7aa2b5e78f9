"""Bringing replicates to the variance of two-way clustering.

For a sum, that is the variance between firms, plus that between years, less that between their
cells, which both have counted (Cameron, Gelbach and Miller 2011). No draw subtracts a variance. So
the draws give too much, a second run on the cells alone measures the excess, and each number that
is asked for has its own deviations scaled.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skboot._inference.values import Values, centre, spread
from skboot._storage.state import stored_as
from skboot._support.types import Array


@stored_as("excess")
@dataclass(frozen=True)
class Excess:
    """The right variance is `factor` times the draws', less `surplus` times the cells'."""

    factor: float
    surplus: float
    cells_df: float

    def scale(self, share_of_cells: Array) -> Array:
        """Return the factor for deviations, given the cells' variance over the draws'.

        The difference can be negative, so it stops at what independent cells would give.
        """
        return np.sqrt(np.maximum(self.factor - self.surplus * share_of_cells, share_of_cells))


@stored_as("two ways")
@dataclass(frozen=True, eq=False)
class TwoWays:
    """Some components as they were drawn, and as they are when the cells alone are drawn."""

    drawn: Values
    of_cells: Values
    excess: Excess

    def converted(self, convert: Callable[[Values], Values]) -> "TwoWays":
        """Return the same for a function of the components."""
        return replace(self, drawn=convert(self.drawn), of_cells=convert(self.of_cells))

    def shrunk(self, origin: Array) -> Array:
        """Return the replicates at the right variance about the estimate."""
        scale = self.excess.scale(self._share_of_cells())
        with np.errstate(invalid="ignore"):
            moved = origin + scale * (self.drawn.raw - origin)
        return np.where(np.isfinite(moved), moved, self.drawn.raw)

    def df(self, of_groups: Array | float) -> Array:
        """Raise the degrees of freedom toward the cells', where those make up the variance.

        The groups' own variances hold the cells' too, so their noise fades only near the end.
        """
        share = self._share_of_cells()
        weight = (share / self.excess.scale(share) ** 2) ** 4
        return 1 / ((1 - weight) / of_groups + weight / self.excess.cells_df)

    def jointly(self, origin: Array) -> Array:
        """Return the replicates at the right variance in every direction, for a joint test."""
        drawn, cells = (
            deviations / np.sqrt(count - 1)
            for _, deviations, count in (
                centre(each.known()) for each in (self.drawn, self.of_cells)
            )
        )
        norms = np.linalg.norm(drawn, axis=0)
        _, singular, axes = np.linalg.svd(drawn / norms, full_matrices=False)
        real = singular > 1e-7 * singular[0]
        whiten = axes[real].T / singular[real] / norms[:, None]
        shares, directions = np.linalg.eigh((cells @ whiten).T @ (cells @ whiten))
        scaling = (directions * self.excess.scale(shares)) @ directions.T
        colour = singular[real, None] * axes[real] * norms
        return origin + (self.drawn.known() - origin) @ whiten @ scaling @ colour

    def _share_of_cells(self) -> Array:
        drawn, cells = (spread(*centre(each.known())[1:]) for each in (self.drawn, self.of_cells))
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.nan_to_num((cells / drawn) ** 2, nan=1, posinf=1)
