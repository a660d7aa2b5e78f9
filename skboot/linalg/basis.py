"""An orthonormal basis of a design matrix, and the directions that the design cannot see."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skboot._typing import Array

#: Beyond this many columns, a square matrix for each replicate costs too much.
MAX_COLUMNS = 1000
_DENSE_CELLS = 2**22
_CHUNK_CELLS = 2**20
_EPS = np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Basis:
    """Coordinates in which a linear model's normal equations are the identity.

    With Z the design in these coordinates, ``Z' diag(weights) Z + penalty = I``. A resample's
    equations then lie near the identity, however the columns were scaled or correlated.

    Attributes
    ----------
    features, mix : matrices
        ``Z = features @ mix``. A dense Z is held whole and `mix` is None.
    to_coef : ndarray of shape (1 + n_features, rank)
        Maps coordinates to intercept and slopes.
    penalty : ndarray of shape (rank, rank)
        The ridge penalty.
    slack : ndarray of shape (1 + n_features,)
        A generic direction in which the coefficients can move without changing the fit; zero at
        full rank. A linear function of them is identified exactly if it maps `slack` to zero.
    scale : ndarray of shape (n_features,)
        The spread of each column.
    mean : ndarray of shape (n_features,)
    fit_intercept : bool
    ridge : float
    """

    features: Any
    mix: Array | None
    weights: Array
    to_coef: Array
    penalty: Array
    slack: Array
    scale: Array
    mean: Array
    fit_intercept: bool
    ridge: float

    @property
    def rank(self) -> int:
        """The number of coordinates."""
        return self.to_coef.shape[1]

    def rows(self, index: Any) -> Array:
        """Return rows of Z."""
        return self.mixed(self.features[index])

    def mixed(self, products: Array) -> Array:
        """Turn products with `features` into products with Z."""
        return products if self.mix is None else products @ self.mix

    def dot(self, theta: Array) -> Array:
        """Return ``Z @ theta``."""
        return self.features @ (theta if self.mix is None else self.mix @ theta)

    def project(self, values: Array) -> Array:
        """Return ``Z.T @ values``."""
        return self.mixed(values.T @ self.features).T

    def gram(self, weights: Array) -> Array:
        """Return ``Z.T @ diag(weights) @ Z``."""
        product = self.features.T @ (self.features * weights[:, None])
        return self.mixed(self.mixed(product).T)

    def direction(self, theta: Array, tolerance: float = 1e-6) -> Array:
        """Map a direction to coefficients, with exact zeros for the terms that it leaves alone."""
        coef = self.to_coef @ theta
        size = np.abs(self.dot(theta)).max()
        coef[1:] *= np.abs(coef[1:]) * self.scale > tolerance * size
        coef[0] *= abs(coef[0]) > tolerance * (size + np.abs(self.mean) @ np.abs(coef[1:]))
        return coef


def chunks(n_rows: int, width: int, cells: int = _CHUNK_CELLS) -> list[slice]:
    """Cut rows into slices of about `cells` numbers."""
    step = max(cells // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def generic(size: int) -> Array:
    """Return a fixed vector, between 1 and 2, that has no special relation to any data."""
    return 1 + np.sqrt(np.arange(size) + np.pi) * 12345.678 % 1


def densify_small(X: Any) -> Any:
    """Make a small sparse matrix dense, which is faster and more accurate, and others CSR."""
    if not sparse.issparse(X):
        return X
    if X.shape[0] * X.shape[1] <= _DENSE_CELLS:
        return X.toarray()
    X = sparse.csr_array(X)
    X.sum_duplicates()
    return X


def constant_columns(X: Any, fit_intercept: bool) -> Array:
    """Find the columns that say nothing: constant ones, or without an intercept zero ones."""
    low, high = X.min(axis=0), X.max(axis=0)
    if sparse.issparse(X):
        low, high = low.toarray().ravel(), high.toarray().ravel()
    return (low == high) & (fit_intercept | (high == 0))


def orthonormalize(
    X: Any, weights: Array | None = None, *, fit_intercept: bool = True, ridge: float = 0.0
) -> Basis:
    """Find the basis of a float64 design, dense or CSR, under positive weights."""
    n, p = X.shape
    weights = np.ones(n) if weights is None else weights
    total = weights.sum()
    centred, mean, gram = _centre(X, weights, fit_intercept, with_gram=n > p or ridge > 0)
    if gram is None:
        norm = np.sqrt(weights @ np.square(centred))
    else:
        gram[np.diag_indices(p)] += ridge
        norm = np.sqrt(np.maximum(np.diag(gram), 0))
    norm[norm == 0] = 1.0
    singular, vectors = _directions(centred, weights, gram, norm, ridge, mean * np.sqrt(total))

    to_slopes = vectors / singular / norm[:, None]
    to_coef = np.vstack([-mean @ to_slopes, to_slopes])
    if fit_intercept:
        to_coef = np.column_stack([np.eye(p + 1, 1) / np.sqrt(total), to_coef])
    if centred is None:
        features, mix = sparse.hstack([np.ones((n, 1)), X], format="csr"), to_coef
    else:
        features, mix = np.empty((n, to_coef.shape[1])), None
        features[:, : int(fit_intercept)] = 1 / np.sqrt(total)
        np.matmul(centred, to_slopes, out=features[:, int(fit_intercept) :])

    scale = norm / np.sqrt(total)
    slack = np.zeros(p + 1)
    if len(singular) < p:
        null = generic(p)
        null -= vectors @ (vectors.T @ null)
        slack = null_direction(null, scale, mean, 1e-8 + 100 * _EPS / singular.min(initial=1))
    penalty = ridge * to_coef[1:].T @ to_coef[1:]
    return Basis(features, mix, weights, to_coef, penalty, slack, scale, mean, fit_intercept, ridge)


def null_direction(standardized: Array, scale: Array, mean: Array, tolerance: float) -> Array:
    """Turn a null vector of the standardized columns into one of the coefficients."""
    slopes = np.where(np.abs(standardized) > tolerance, standardized / scale, 0.0)
    intercept = -mean @ slopes
    real = abs(intercept) > tolerance * ((np.abs(mean) + scale) @ np.abs(slopes))
    return np.append(intercept if real else 0.0, slopes)


def _centre(
    X: Any, weights: Array, fit_intercept: bool, with_gram: bool
) -> tuple[Any, Array, Array | None]:
    """Return the centred design (None if it is sparse), its mean and its Gram matrix."""
    n, p = X.shape
    share = weights / weights.sum() * fit_intercept
    if sparse.issparse(X):
        mean, varies = share @ X, ~constant_columns(X, fit_intercept)
        gram = (X.T @ (X * weights[:, None])).toarray() - weights.sum() * np.outer(mean, mean)
        return None, mean, gram * np.outer(varies, varies)
    origin = X[0] * fit_intercept  # makes a constant column exactly zero, as a mean may not
    centred = X - origin
    offset = share @ centred
    centred -= offset
    if not with_gram:
        return centred, origin + offset, None
    scaled = (centred[rows] * np.sqrt(weights[rows, None]) for rows in chunks(n, p))
    return centred, origin + offset, sum((part.T @ part for part in scaled), np.zeros((p, p)))


def _directions(
    centred: Any, weights: Array, gram: Array | None, norm: Array, ridge: float, offset: Array
) -> tuple[Array, Array]:
    """Return the real singular values and right vectors of the standardized design."""
    p = len(norm)
    if gram is not None:
        values, vectors = np.linalg.eigh(gram / np.outer(norm, norm))
        if centred is None or values[0] > 1e-6 * values[-1]:
            real = values > _EPS * (1e3 * values[-1] + 100 * (offset / norm) ** 2 @ vectors**2)
            return np.sqrt(values[real]), vectors[:, real]

    # The Gram matrix has lost half the digits, so factor the design itself.
    triangle = np.diag(np.sqrt(ridge) / norm) if ridge else np.empty((0, p))
    for rows in chunks(len(centred), p, max(_CHUNK_CELLS, 2 * p * p)):
        part = centred[rows] * np.sqrt(weights[rows, None]) / norm
        triangle = np.linalg.qr(np.vstack([triangle, part]), mode="r")
    _, singular, transposed = np.linalg.svd(triangle, full_matrices=False)
    # Columns far from zero carry rounding errors that are large beside their spread.
    rounding = 4 * _EPS * np.linalg.norm(transposed * (offset / norm), axis=1)
    real = singular > np.maximum(1e-12 * singular[0], rounding)
    return singular[real], transposed[real].T
