"""Leverages of rows and of groups, and the residuals that allow for them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skboot._linalg.basis import Basis
from skboot._linalg.gram import equal_sized
from skboot._linalg.matrices import chunks, generic, indicator, weighted_indicator
from skboot._support.types import Array, Matrix

#: A leverage this near 1 is 1.
SATURATED = 1 - 1e-8
POWERS = {"raw": 0.0, "hc2": 0.5, "hc3": 1.0}


def inflation(leverage: Array, power: float) -> Array:
    """Return ``(1 - leverage) ** -power``, and 0 where the leverage is 1."""
    free = leverage < SATURATED
    return free / np.where(free, 1 - leverage, 1.0) ** power


class Leverage:
    """The blocks of the hat matrix that belong to each unit.

    Parameters
    ----------
    basis : Basis
    codes : ndarray of shape (n_rows,), optional
        The unit of each row. None makes each row a unit.
    frequencies : ndarray of shape (n_rows,), optional
        How many units each row then stands for.

    Attributes
    ----------
    of_rows : ndarray of shape (n_rows,)
        The hat matrix's diagonal.
    """

    def __init__(self, basis: Basis, codes: Array | None = None, frequencies: Array | None = None):
        n = len(basis.weights)
        self.basis = basis
        self.root = np.sqrt(basis.weights)[:, None]
        parts = (basis.rows(rows) for rows in chunks(n, basis.rank))
        self.of_rows = basis.weights * np.concatenate([np.vecdot(z, z) for z in parts])
        if frequencies is not None:
            self.of_rows /= frequencies
        self.blocks = []
        self.codes = codes
        for _, rows in [] if codes is None else equal_sized(codes, basis.rank):
            block = basis.rows(rows.ravel()).reshape(*rows.shape, -1) * self.root[rows]
            vectors, singular, axes = np.linalg.svd(block, full_matrices=False)
            singular = singular[..., None]
            self.blocks.append((rows, vectors, singular**2, singular * axes))

    @cached_property
    def blind_spot(self) -> Array:
        """A generic direction of the coefficients, among those that one unit determines alone.

        The residuals say nothing of the noise along it.
        """
        basis = self.basis
        values = np.concatenate([h.ravel() for _, _, h, _ in self.blocks] or [self.of_rows])
        if values.max() < SATURATED:
            return np.zeros(len(basis.to_coef))
        noise = generic(len(self.of_rows))[:, None]
        unseen = noise - self.adjust(noise, 0.0)
        return basis.direction(basis.project(self.root**2 * unseen)[:, 0])

    def adjust(self, residuals: Array, power: float, without: Array | None = None) -> Array:
        """Multiply each unit's residuals, of shape (n_rows, k), by ``(I - H) ** -power``.

        `without` is a unit vector in the basis' coordinates, to be left out of the model.
        """
        if not self.blocks:
            lost = 0 if without is None else self.basis.weights * self.basis.dot(without) ** 2
            return residuals * inflation(self.of_rows - lost, power)[:, None]
        scaled = residuals * self.root
        for rows, vectors, leverage, coordinates in self.blocks:
            along = vectors.mT @ scaled[rows]
            if without is None:
                change = (inflation(leverage, power) - 1) * along
            elif power == 1 and leverage.max() < SATURATED:
                # Leaving out one direction is an update of rank one (Sherman and Morrison).
                lost = (coordinates @ without)[..., None]
                scaled_lost = lost / (1 - leverage)
                update = scaled_lost @ (scaled_lost.mT @ along) / (1 + lost.mT @ scaled_lost)
                change = along * leverage / (1 - leverage) - update
            else:
                lost = (coordinates @ without)[..., None]
                rest, axes = np.linalg.eigh(leverage * np.eye(lost.shape[1]) - lost * lost.mT)
                change = axes @ ((inflation(rest[..., None], power) - 1) * (axes.mT @ along))
            scaled[rows] += vectors @ change
        return scaled / self.root

    def compressed(self, residuals: Array) -> tuple[Array, Array, Array]:
        """Return the same problem at weight 1 with at most `rank` rows a group.

        Each group is rotated onto the span of its design, since no score depends on the rest.
        Returns the rows, their residuals and their groups.
        """
        assert self.codes is not None
        scaled = residuals * self.root
        parts = []
        for rows, vectors, _, coordinates in self.blocks:
            codes = np.repeat(self.codes[rows[:, 0]], coordinates.shape[1])
            rotated = vectors.mT @ scaled[rows]
            parts.append(
                (coordinates.reshape(len(codes), -1), rotated.reshape(len(codes), -1), codes)
            )
        features, residuals, codes = map(np.concatenate, zip(*parts, strict=True))
        return features, residuals, codes


class WithinLeverage(Leverage):
    """The same, in a model whose fixed effects cross the units and so have leverage too.

    A unit's block of the residual maker is D - ZZ', where D is that of the effects alone. It is
    ``sqrt(D) (I - YY') sqrt(D)`` for ``Y = Z / sqrt(D)``, which inverts it without any dummies. D
    is exact for one set of effects, and for several if they are balanced.
    """

    def __init__(self, basis: Basis, codes: Array | None, frequencies: Array | None):
        assert basis.effects is not None
        self.basis = basis
        self.codes = codes
        self.frequencies = frequencies
        self._factors: dict[float, list[Array]] = {}
        self.sets = basis.effects.shares(codes)
        if frequencies is not None:
            self.sets = [(cells, shares / frequencies) for cells, shares in self.sets]
        scaled = self._for_effects(basis.rows(slice(None)), 0.5)
        self.inner = Leverage(replace(basis, features=scaled, mix=None), codes, frequencies)
        free = np.prod([1 - shares[cells] for cells, shares in self.sets], axis=0)
        self.of_rows = 1 - free * (1 - self.inner.of_rows)

    @cached_property
    def blind_spot(self) -> Array:
        """A generic direction of the coefficients, among those that one unit determines alone.

        These leverages may be inexact, so each unit that comes near is deleted in earnest.
        """
        basis = self.basis
        assert basis.effects is not None
        units = np.arange(len(self.of_rows)) if self.codes is None else self.codes
        highest = self.inner.of_rows.copy()
        for members, _, leverage, _ in self.inner.blocks:
            highest[members] = leverage.max(axis=1)
        rows = basis.rows(slice(None))
        unseen = np.zeros(basis.rank)
        for unit in np.unique(units[highest > 0.5]):
            weights = basis.weights * (units != unit)
            if self.frequencies is not None and self.frequencies[unit] > 1:
                continue
            explained = basis.effects.reweighted(weights).explained(rows, np.ones(basis.rank))
            values, vectors = np.linalg.eigh(rows.T @ (weights[:, None] * rows) - explained)
            lost = vectors[:, values < 1 - SATURATED]
            unseen += lost @ (lost.T @ generic(basis.rank + unit)[unit:])
        return basis.direction(unseen, 1e-4)

    def adjust(self, residuals: Array, power: float, without: Array | None = None) -> Array:
        """Multiply each unit's residuals, of shape (n_rows, k), by ``(I - H) ** -power``."""
        adjusted = self.inner.adjust(self._for_effects(residuals, power / 2), power, without)
        return self._for_effects(adjusted, power / 2, order=-1)

    def _for_effects(self, values: Array, power: float, order: int = 1) -> Array:
        """Multiply by ``D ** -power``, which scales the mean of each cell."""
        if power not in self._factors:
            self._factors[power] = [inflation(shares, power)[:, None] for _, shares in self.sets]
        for k in range(len(self.sets))[::order]:
            factors = self._factors[power][k]
            if self.codes is None:
                values = values * factors
            else:
                change = (factors - 1) * (self._means[k] @ values)
                values = values + change.take(self.sets[k][0], axis=0)
        return values

    @cached_property
    def _means(self) -> list[Matrix]:
        """For each set, the matrix that gives the weighted means of its cells."""
        weights = self.basis.weights
        return [
            weighted_indicator(indicator(cells), weights / np.bincount(cells, weights)[cells])
            for cells, _ in self.sets
        ]


def leverage_of(basis: Basis, codes: Array | None, frequencies: Array | None = None) -> Leverage:
    """Return the units' leverages, with those of any fixed effects."""
    crossing = basis.effects is not None and basis.effects.cross(codes)
    return (WithinLeverage if crossing else Leverage)(basis, codes, frequencies)
