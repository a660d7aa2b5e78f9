"""Fixed effects: least squares on sets of dummies, which are never built.

The set with the most levels is swept out by its means. The equations that this leaves for the
others are solved directly if they are few, and otherwise by conjugate gradients.
"""

from copy import copy
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skboot._linalg.matrices import indicator, weighted_indicator
from skboot._support.codes import crossed, first_rows, lies_within
from skboot._support.types import Array

_MOST_DIRECT = 64
_MOST_CELLS = 2**22


class Effects:
    """Sets of effects under some weights of the rows.

    Parameters
    ----------
    levels : list of ndarray
        Each row's level in each set, numbered from 0.
    weights : ndarray of shape (n_rows,)

    Attributes
    ----------
    levels : list of ndarray
        From the set with the most levels to that with the fewest.
    sizes : list of int
    """

    def __init__(self, levels: list[Array], weights: Array):
        self._given = np.argsort([-codes.max() for codes in levels], kind="stable")
        self.levels = [levels[k] for k in self._given]
        self.sizes = [int(codes.max()) + 1 for codes in self.levels]
        self.members = sparse.vstack(list(map(indicator, self.levels)), format="csr")
        # The rows in the order of the first set, with their places among the other sets' levels.
        self._order = self.members.indices[: len(weights)]
        starts = np.cumsum([0, *self.sizes[1:]])
        places = [
            codes[self._order] + at for codes, at in zip(self.levels[1:], starts, strict=False)
        ]
        self._places = np.array(places, dtype=self._order.dtype).T.ravel()
        self._others = self.members[self.sizes[0] :]
        self._weigh(weights)

    def reweighted(self, weights: Array) -> "Effects":
        """Return the same sets under other weights, which may be zero."""
        effects = copy(self)
        effects._weigh(weights)
        return effects

    @cached_property
    def rank(self) -> int:
        """The number of free effects. Beyond two sets, it may count a few too many."""
        if len(self.sizes) == 1:
            return self.sizes[0]
        both = self.members[: sum(self.sizes[:2])]
        return sum(self.sizes) - connected_components(both @ both.T)[0] - (len(self.sizes) - 2)

    def sums(self, values: Array) -> Array:
        """Return each level's weighted sums of the columns of `values`."""
        return weighted_indicator(self.members, self.weights) @ values

    def fit(self, values: Array) -> Array:
        """Return the effects, one set after another, that best fit each column of `values`."""
        squares = np.einsum("i,ij,ij->j", self.weights, values, values)
        return self.solve(self.sums(values), squares)

    def by_set(self, effects: Array) -> list[Array]:
        """Split such effects into their sets, in the order in which those were given."""
        parts = np.split(effects, np.cumsum(self.sizes)[:-1])
        return [parts[k] for k in np.argsort(self._given)]

    def demean(self, values: Array) -> Array:
        """Return the residuals of that fit."""
        values = values - self.weights @ values / self.weights.sum()
        values -= self.members.T @ self.fit(values)
        return values

    def solve(self, sums: Array, squares: Array) -> Array:
        """Return the effects from the levels' weighted `sums` of columns with such `squares`."""
        first = self.sizes[0]
        means = sums[:first] * self._inverse[:first]
        if len(self.sizes) == 1:
            return means
        others = self._of_others(sums[first:] - self._cross.T @ means, 1e-24 * squares)[0]
        return np.vstack([means - self._inverse[:first] * (self._cross @ others), others])

    def explained(self, values: Array, squares: Array) -> Array:
        """Return the part of the columns' Gram matrix that the effects explain."""
        first = self.sizes[0]
        sums = self.sums(values)
        means = sums[:first] * self._inverse[:first]
        gram = means.T @ sums[:first]
        if len(self.sizes) == 1:
            return gram
        left = sums[first:] - self._cross.T @ means
        others, unsolved = self._of_others(left, 1e-10 * squares)
        # With the last term, the error is the square of the effects' own.
        return gram + others.T @ left + unsolved.T @ others

    def _of_others(self, left: Array, allowed: Array) -> tuple[Array, Array]:
        """Solve for the other sets, and return also what remains of their equations."""
        height = self.sizes[0] if len(self.sizes) == 2 else len(self.weights)
        if len(left) <= min(_MOST_DIRECT, _MOST_CELLS // height):
            return self._directly(left), np.zeros_like(left)
        return self._iteratively(left, allowed)

    def shares(self, units: Array | None) -> list[tuple[Array, Array]]:
        """Describe the sets whose levels do not each lie within one of the `units`.

        For each, return the rows' cells, which are the parts of a level in one unit, and each
        cell's share of its level's weight.
        """
        found = []
        for codes in self.levels:
            cells = np.arange(len(codes))
            if units is not None:
                if lies_within(codes, units):
                    continue
                cells = crossed(codes, units)
            of_level = np.bincount(codes, self.weights)[codes[first_rows(cells)]]
            found.append((cells, np.bincount(cells, self.weights) / of_level))
        return found

    def cross(self, units: Array | None) -> bool:
        """Tell whether any level lies in several of the `units`, which are otherwise the rows."""
        return units is None or not all(lies_within(codes, units) for codes in self.levels)

    def _weigh(self, weights: Array) -> None:
        self.weights = weights
        self._totals = (self.members @ weights)[:, None]
        self._inverse = 1 / np.where(self._totals > 0, self._totals, np.inf)
        if (n_others := len(self.sizes) - 1) > 0:
            # Products add up the entries that share a place, so they need no sorting or merging.
            ends = self.members.indptr[: self.sizes[0] + 1] * n_others
            entries = (weights[self._order].repeat(n_others), self._places, ends)
            self._cross = sparse.csr_array(entries, (self.sizes[0], sum(self.sizes[1:])))

    def _among_others(self, effects: Array) -> Array:
        if len(self.sizes) == 2:
            return self._totals[self.sizes[0] :] * effects
        return self._others @ (self.weights[:, None] * (self._others.T @ effects))

    def _directly(self, left: Array) -> Array:
        first = self.sizes[0]
        cross = self._cross.toarray()
        matrix = self._among_others(np.eye(len(left))) - cross.T @ (self._inverse[:first] * cross)
        scale = np.sqrt(self._inverse[first:])
        values, vectors = np.linalg.eigh(scale * matrix * scale.T)
        real = values > 1e-11
        vectors = scale * vectors[:, real]
        return vectors @ (vectors.T @ left / values[real, None])

    def _iteratively(self, left: Array, allowed: Array) -> tuple[Array, Array]:
        of_first, of_others = np.split(self._inverse, [self.sizes[0]])
        back = self._cross.T
        effects = np.zeros_like(left)
        direction = of_others * left
        size = np.einsum("ij,ij->j", left, direction)
        for _ in range(10 * len(left) + 1000):
            if not (going := size > allowed).any():
                return effects, left
            image = self._among_others(direction) - back @ (of_first * (self._cross @ direction))
            curvature = np.einsum("ij,ij->j", direction, image)
            going &= curvature > 0
            step = going * size / np.where(going, curvature, 1)
            effects += step * direction
            left = left - step * image
            scaled = of_others * left
            before, size = size, going * np.einsum("ij,ij->j", left, scaled)
            direction = scaled + size / np.where(going, before, 1) * direction
        raise ValueError(
            "The sets of effects are too weakly connected to be told apart. Keep the largest "
            "connected part of the data, or absorb fewer sets."
        )
