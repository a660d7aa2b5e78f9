"""Products of many weight vectors with the same rows."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from skboot._linalg.centred import weighted_gram
from skboot._linalg.matrices import chunks
from skboot._support.types import Array

_STORED_CELLS = 12_000_000
_WIDE = 60


def weighted_sums(weights: Array, values: Any, factors: Array | None = None) -> Array:
    """Return ``(weights * factors) @ values``, converting a cache-sized piece at a time."""
    if weights.dtype == float and factors is None:
        # Unlike @, dot releases the GIL however few numbers it returns.
        return weights @ values if sparse.issparse(values) else np.dot(weights, values)
    values = values.tocsr() if sparse.issparse(values) else values
    total = np.zeros((len(weights), values.shape[1]))
    for rows in chunks(values.shape[0], len(weights), 2**22 if sparse.issparse(values) else 2**17):
        total += _piece(weights, factors, rows) @ values[rows]
    return total


def _piece(weights: Array, factors: Array | None, columns: slice | Array) -> Array:
    piece = weights[:, columns]
    return piece.astype(float, copy=False) if factors is None else piece * factors[:, columns]


@cache
def triangle(width: int) -> tuple[Array, Array, Array]:
    """Return the rows and columns of a packed upper triangle, and each cell's place in it."""
    first, second = np.triu_indices(width)
    position = np.empty((width, width), dtype=np.intp)
    position[first, second] = position[second, first] = np.arange(len(first))
    return first, second, position


def outer_products(rows: Array) -> Array:
    """Return the upper triangle of each row's outer product, of shape (n_rows, n_pairs)."""
    columns = np.ascontiguousarray(rows.T)
    width = len(columns)
    products = np.empty((width * (width + 1) // 2, len(rows)))
    for j, start in enumerate(np.diag(triangle(width)[2])):
        np.multiply(columns[j], columns[j:], out=products[start : start + width - j])
    return products.T


def can_store(rows: sparse.csr_array) -> bool:
    """Tell whether there is room for the outer products of sparse rows."""
    return bool(((np.diff(rows.indptr) + 1.0) ** 2).sum() <= _STORED_CELLS)


def _sparse_outer_products(rows: sparse.csr_array) -> sparse.csr_array:
    """Pair each stored entry with itself and with those after it in its row."""
    rows = rows.sorted_indices()
    lengths = np.diff(rows.indptr)
    entries = np.arange(rows.nnz)
    partners = np.repeat(rows.indptr[1:], lengths) - entries
    first = np.repeat(entries, partners)
    second = first + np.arange(len(first)) - np.repeat(np.cumsum(partners) - partners, partners)
    position = triangle(rows.shape[1])[2]
    columns = position[rows.indices[first], rows.indices[second]]
    pointers = np.append(0, np.cumsum(lengths * (lengths + 1) // 2))
    products = rows.data[first] * rows.data[second]
    return sparse.csr_array((products, columns, pointers), shape=(len(lengths), position.max() + 1))


class Grams:
    """Gram matrices of the same rows under many weightings of their units.

    Parameters
    ----------
    rows : ndarray or CSR matrix of shape (n_rows, width)
    codes : ndarray of shape (n_rows,), optional
        The unit of each row. None makes each row a unit.
    """

    def __init__(self, rows: Any, codes: Array | None = None):
        self.width = rows.shape[1]
        n_units = rows.shape[0] if codes is None else codes.max() + 1
        if sparse.issparse(rows):
            fits = can_store(rows)
            self.stored = _sparse_outer_products(rows) if fits else None
            self.codes = codes
        else:
            fits = n_units * self.width * (self.width + 1) // 2 <= _STORED_CELLS
            self.stored, self.codes = (packed_grams(rows, codes), None) if fits else (None, codes)
        self.rows = rows[:0] if fits else rows

    def __call__(self, weights: Array, factors: Array | None = None) -> Array:
        """Return a matrix for each row of `weights`, which has one column a unit.

        `factors` multiply the weights, and broadcast against them.
        """
        position = triangle(self.width)[2]
        if self.stored is not None:
            weights = weights if self.codes is None else weights[:, self.codes]
            return weighted_sums(weights, self.stored, factors)[:, position]
        if self.width > _WIDE or sparse.issparse(self.rows):
            each = np.broadcast_to(1.0 if factors is None else factors, weights.shape)
            return np.stack([self._one(w * f) for w, f in zip(weights, each, strict=True)])
        packed = np.zeros((len(weights), position.max() + 1))
        for rows in chunks(len(self.rows), packed.shape[1], 2**18):
            columns = rows if self.codes is None else self.codes[rows]
            packed += _piece(weights, factors, columns) @ outer_products(self.rows[rows])
        return packed[:, position]

    def _one(self, unit_weights: Array) -> Array:
        """Use the rows that were drawn alone, a third fewer than all."""
        weights = unit_weights if self.codes is None else unit_weights[self.codes]
        if sparse.issparse(self.rows):
            return weighted_gram(self.rows, weights)
        drawn = np.flatnonzero(weights)
        gram = np.zeros((self.width, self.width))
        for piece in chunks(len(drawn), self.width):
            part = self.rows.take(drawn[piece], axis=0)
            w = weights[drawn[piece], None]
            if w.min() < 0:  # as between two classes of a softmax
                gram += part.T @ (part * w)
            else:
                part *= np.sqrt(w)
                gram += part.T @ part
        return gram


def packed_grams(rows: Array, codes: Array | None) -> Array:
    """Return the upper triangle of each unit's Gram matrix, of shape (n_units, n_pairs)."""
    if codes is None:
        return outer_products(rows)
    first, second, _ = triangle(rows.shape[1])
    sums = np.empty((codes.max() + 1, len(first)))
    for units, members in equal_sized(codes, rows.shape[1]):
        part = rows.take(members, axis=0)
        sums[units] = (part.mT @ part)[:, first, second]
    return sums


def equal_sized(codes: Array, width: int) -> list[tuple[Array, Array]]:
    """Sort units into stacks of one size, for stacked linear algebra.

    Each item holds the units and their rows, of shapes (n_units,) and (n_units, size).
    """
    sizes = np.bincount(codes)
    # Small integers are sorted by radix, in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
    starts = np.cumsum(sizes) - sizes
    stacks = []
    for size in np.unique(sizes):
        units = np.flatnonzero(sizes == size)
        for piece in chunks(len(units), width * max(size, width)):
            stacks.append((units[piece], order[starts[units[piece], None] + np.arange(size)]))
    return stacks
