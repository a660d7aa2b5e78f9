"""Conjugate gradients for many systems at once, and coordinates in which they converge fast."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skboot._linalg.basis import Basis
from skboot._linalg.centred import Centred
from skboot._linalg.matrices import MAX_COLUMNS
from skboot._support.types import Array

#: Multiplies each replicate's vector, along the last axis, by that replicate's matrix.
Product = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A design as products with arrays of shape (width, rows or coordinates, b).

    The first three fields are those of ``Basis``, and any of them may be sparse.
    """

    features: Any
    mix: Any
    to_coef: Any
    #: Whether the Hessian on the data is the identity, so that a replicate's weak direction shows.
    white: bool = False

    @classmethod
    def whitened(cls, basis: Basis, curvature: Array) -> "Coordinates":
        """Make the Hessian the identity, given each row's curvature."""
        values, vectors = np.linalg.eigh(basis.gram(basis.weights * curvature) + basis.penalty)
        root = vectors / np.sqrt(np.maximum(values, 1e-12 * values[-1]))
        mix = root if basis.mix is None else basis.mix @ root
        return cls(basis.features, mix, basis.to_coef @ root, white=True)

    @classmethod
    def wide(cls, centred: Centred, fit_intercept: bool, ridge: float, even: bool) -> "Coordinates":
        """Bring the Hessian's diagonal near 1, for a design too wide to whiten.

        If the penalty is `even` over the columns, every solution is a combination of the rows.
        """
        (n, p) = centred.stored.shape
        squares = centred.squares()
        large = outsized(squares + ridge)
        if n < p:  # one scale for the rest leaves about n eigenvalues to find
            squares[~large] = squares[~large].mean()
        to_slopes = sparse.diags_array((squares + ridge) ** -0.5, format="csr")
        if not even or large.any() or centred.is_sparse or n > min(p // 2, MAX_COLUMNS):
            return cls(*centred.transformed(to_slopes, fit_intercept, keep_sparse=True))
        to_slopes = to_slopes @ np.linalg.qr(centred.stored.T)[0]
        return cls(*centred.transformed(to_slopes, fit_intercept, keep_sparse=False))

    def in_single_precision(self) -> "Coordinates":
        """Return a copy whose products take half the time."""
        parts = (self.features, self.mix, self.to_coef)
        features, mix, to_coef = (a if a is None else a.astype(np.float32) for a in parts)
        return Coordinates(features, mix, to_coef, self.white)

    def dot(self, theta: Array) -> Array:
        """Return the rows' linear predictors."""
        return each(self.features, theta if self.mix is None else each(self.mix, theta))

    def project(self, values: Array) -> Array:
        """Return the transposed product of `dot`."""
        products = each(self.features.T, values)
        return products if self.mix is None else each(self.mix.T, products)


def outsized(squares: Array) -> Array:
    """Find the columns on a far larger scale than most, given their sums of squares."""
    return squares > 1000 * np.median(squares)


def each(matrix: Any, stack: Array) -> Array:
    """Multiply each array of a stack by a dense or sparse matrix."""
    return (matrix @ stack[0])[None] if len(stack) == 1 else np.stack([matrix @ a for a in stack])


def inner(first: Array, second: Array) -> Array:
    """Return each replicate's inner product."""
    return np.einsum("ijk,ijk->k", first, second)


def conjugate_gradients(
    product_for: Callable[[Array], Product],
    sides: Array,
    tolerance: Array,
    longest: float,
    max_steps: int,
    dtype: type[np.floating],
) -> tuple[Array, Array]:
    """Solve each replicate's system in the precision `dtype`, and tell which are left unsolved.

    `product_for` gives the product for the replicates at some positions. `tolerance` is the
    residual of each, and `longest` the solution at which to give up, both relative to its side.
    """
    length = np.sqrt(inner(sides, sides))
    residual = (sides / np.where(length > 0, length, 1)).astype(dtype)
    solution = np.zeros_like(residual)
    moved = np.zeros_like(residual)
    direction = residual.copy()
    squares = inner(residual, residual)
    active = np.arange(len(length))
    solved = np.zeros(len(length), dtype=bool)
    product = None
    for _ in range(max_steps):
        sound = inner(moved, moved) < longest**2
        solved[active] = sound & (squares <= tolerance[active] ** 2)
        going = sound & (squares > tolerance[active] ** 2)
        if not going.any():
            break
        if product is None or going.mean() < 0.6:  # leave the finished behind
            solution[..., active] = moved
            state = (active, squares, residual, direction, moved, going)
            active, squares, residual, direction, moved, going = (
                a.compress(going, -1) for a in state
            )
            product = product_for(active)
        bent = product(direction)
        size = np.where(going, squares / inner(direction, bent), 0)
        moved += size * direction
        residual -= size * bent
        before = squares
        squares = inner(residual, residual)
        direction *= np.where(going, squares / before, 0)
        direction += residual
    solution[..., active] = moved
    return solution * length, ~solved
