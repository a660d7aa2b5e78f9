"""Leverages of rows and of groups, and the residuals that allow for them."""

from functools import cached_property

import numpy as np

from skboot._linalg.basis import Basis
from skboot._linalg.gram import equal_sized
from skboot._linalg.matrices import chunks, generic
from skboot._support.types import Array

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

    Attributes
    ----------
    of_rows : ndarray of shape (n_rows,)
        The hat matrix's diagonal.
    """

    def __init__(self, basis: Basis, codes: Array | None = None):
        n = len(basis.weights)
        self.basis = basis
        self.root = np.sqrt(basis.weights)[:, None]
        parts = (basis.rows(rows) for rows in chunks(n, basis.rank))
        self.of_rows = basis.weights * np.concatenate([np.vecdot(z, z) for z in parts])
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
