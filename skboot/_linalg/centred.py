"""A design less its column means, which stays sparse if it was."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skboot._linalg.matrices import chunks, dense, scale_rows, side_by_side, with_ones
from skboot._support.types import Array


@dataclass(frozen=True, eq=False)
class Centred:
    """The matrix ``stored - rest``, which is the design less `mean`."""

    stored: Any
    #: What is still to be subtracted from sparse columns; zero in a dense design.
    rest: Array
    #: Zero without an intercept.
    mean: Array
    weights: Array

    @classmethod
    def of(cls, X: Any, weights: Array, fit_intercept: bool) -> "Centred":
        """Centre a float64 array or CSR matrix."""
        # Starting from a row makes a constant column exactly zero, as a mean may not.
        (n, p) = X.shape
        origin = dense(X[:1])[0] * fit_intercept
        share = weights / weights.sum() * fit_intercept
        if not sparse.issparse(X):
            stored = X - origin
            stored -= (offset := share @ stored)
            return cls(stored, np.zeros(p), origin + offset, weights)
        # Only a column that is mostly filled can lie far from zero beside its spread.
        origin *= np.bincount(X.indices, minlength=p) > n / 2
        if origin.any():
            X = X - sparse.csr_array(np.ones((n, 1))) @ sparse.csr_array(origin[None])
        return cls(X, rest := share @ X, origin + rest, weights)

    @property
    def is_sparse(self) -> bool:
        """Whether the design is held as a sparse matrix."""
        return sparse.issparse(self.stored)

    def weighted_rows(self, rows: slice) -> Array:
        """Return dense rows, times the roots of their weights."""
        part = self.stored[rows].toarray() - self.rest if self.is_sparse else self.stored[rows]
        return part * np.sqrt(self.weights[rows, None])

    def squares(self) -> Array:
        """Return each column's weighted sum of squares."""
        return np.maximum(self.weights @ self.stored**2 - self.weights.sum() * self.rest**2, 0)

    def gram(self) -> Array:
        """Return the weighted Gram matrix."""
        X = self.stored
        w = self.weights
        if self.is_sparse:
            return weighted_gram(X, w) - w.sum() * np.outer(self.rest, self.rest)
        parts = map(self.weighted_rows, chunks(*X.shape))
        return sum((part.T @ part for part in parts), np.zeros((X.shape[1], X.shape[1])))

    def lengths(self, directions: Array) -> Array:
        """Return the weighted norm of the product with each column of `directions`."""
        squares = np.zeros(directions.shape[1])
        for rows in chunks(len(self.weights), len(squares)):
            products = self.stored[rows] @ directions - self.rest @ directions
            squares += self.weights[rows] @ products**2
        return np.sqrt(squares)

    def transformed(
        self, to_slopes: Any, fit_intercept: bool, keep_sparse: bool
    ) -> tuple[Any, ...]:
        """Multiply by `to_slopes`, and put any intercept first as a column of length 1.

        Returns the `features`, `mix` and `to_coef` of a ``Basis``.
        """
        first = int(fit_intercept)
        constant = 1 / np.sqrt(self.weights.sum())

        def with_intercept(mean: Array) -> Any:
            top = np.append([constant] * first, -mean @ to_slopes)[None]
            below = side_by_side(np.zeros((len(mean), first)), to_slopes)
            return (
                sparse.vstack([sparse.csr_array(top), below], "csr")
                if sparse.issparse(below)
                else np.vstack([top, below])
            )

        if self.is_sparse and keep_sparse:
            return with_ones(self.stored), with_intercept(self.rest), with_intercept(self.mean)
        centred = self.stored.toarray() - self.rest if self.is_sparse else self.stored
        features = np.full((len(centred), first + to_slopes.shape[1]), constant)
        for rows in chunks(*centred.shape):
            features[rows, first:] = centred[rows] @ to_slopes
        return features, None, with_intercept(self.mean)


def weighted_gram(X: Any, weights: Array) -> Array:
    """Return ``X.T @ diag(weights) @ X`` for an array or CSR matrix."""
    if not sparse.issparse(X):
        return X.T @ (X * weights[:, None])
    return (X.T.tocsr() @ scale_rows(X.copy(), weights)).toarray()
