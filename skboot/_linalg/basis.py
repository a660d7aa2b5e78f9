"""An orthonormal basis of a design matrix, and the directions that the design cannot see."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skboot._linalg.centred import Centred, weighted_gram
from skboot._linalg.effects import Effects
from skboot._linalg.matrices import chunks, generic, is_small
from skboot._support.types import Array

_EPS = np.finfo(float).eps
#: Below this ratio of its eigenvalues, a Gram matrix has lost too many digits.
_WEAK = 1e-6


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
    null_direction : ndarray of shape (1 + n_features,)
        A generic direction in which the coefficients can move without changing the fit; zero at
        full rank. A linear function of them is identified exactly if it maps this to zero.
    scale : ndarray of shape (n_features,)
        The spread of each column.
    mean : ndarray of shape (n_features,)
    fit_intercept : bool
    ridge : float
    effects : Effects, optional
        Fixed effects that belong to the model too. Z is orthogonal to them.
    """

    features: Any
    mix: Array | None
    weights: Array
    to_coef: Array
    penalty: Array
    null_direction: Array
    scale: Array
    mean: Array
    fit_intercept: bool
    ridge: float
    effects: Effects | None = None

    @classmethod
    def of_rows(cls, rows: Array, weights: Array, directions: Array, penalty: Array) -> "Basis":
        """Rebuild a basis from Z, with the rows of `directions` in place of the coefficients."""
        none = np.empty(0)
        return cls(rows, None, weights, directions, penalty, none, none, none, False, 0.0)

    @property
    def rank(self) -> int:
        """The number of coordinates."""
        return self.to_coef.shape[1]

    @property
    def n_parameters(self) -> int:
        """The degrees of freedom that the fit takes."""
        return self.rank + (self.effects.rank if self.effects else 0)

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
        return self.mixed(self.mixed(weighted_gram(self.features, weights)).T)

    def penalties(self, factors: Array) -> Array:
        """Return a penalty matrix for each row of `factors`, which multiply each column's ridge."""
        if (factors == factors[:, :1]).all():
            return factors[:, :1, None] * self.penalty
        slopes = self.to_coef[1:]
        return self.ridge * (slopes.T * factors[:, None]) @ slopes

    def direction(self, theta: Array, tolerance: float = 1e-6) -> Array:
        """Map a direction to coefficients, with exact zeros for the terms that it leaves alone."""
        coef = self.to_coef @ theta
        size = np.abs(self.dot(theta)).max()
        coef[1:] *= np.abs(coef[1:]) * self.scale > tolerance * size
        coef[0] *= abs(coef[0]) > tolerance * (size + np.abs(self.mean) @ np.abs(coef[1:]))
        return coef


def orthonormalize(
    X: Any, weights: Array | None = None, *, fit_intercept: bool = True, ridge: float = 0.0
) -> Basis:
    """Find the basis of a float64 design, dense or CSR, under positive weights."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    centred = Centred.of(X, weights, fit_intercept)
    norm, singular, vectors = _decompose(centred, ridge)
    keep_sparse = not is_small(X) or singular.min(initial=1) ** 2 > _WEAK
    to_slopes = vectors / singular / norm[:, None]
    features, mix, to_coef = centred.transformed(to_slopes, fit_intercept, keep_sparse)

    scale = norm / np.sqrt(weights.sum())
    null_direction = _null_direction(centred, norm, singular, vectors)
    penalty = ridge * to_coef[1:].T @ to_coef[1:]
    mean = centred.mean
    return Basis(
        features, mix, weights, to_coef, penalty, null_direction, scale, mean, fit_intercept, ridge
    )


def find_null_direction(X: Any, weights: Array, fit_intercept: bool) -> Array:
    """Return the null direction of the design's basis, without the work of building that."""
    centred = Centred.of(X, weights, fit_intercept)
    return _null_direction(centred, *_decompose(centred, 0.0))


def _null_direction(centred: Centred, norm: Array, singular: Array, vectors: Array) -> Array:
    if len(singular) == len(norm):
        return np.zeros(len(norm) + 1)
    null = generic(len(norm))
    scale = norm / np.sqrt(centred.weights.sum())
    null -= vectors @ (vectors.T @ null)
    return unstandardise_direction(
        null, scale, centred.mean, 1e-8 + 100 * _EPS / singular.min(initial=1)
    )


def unstandardise_direction(
    standardized: Array, scale: Array, mean: Array, tolerance: float
) -> Array:
    """Turn a null vector of the standardized columns into one of the coefficients."""
    slopes = np.where(np.abs(standardized) > tolerance, standardized / scale, 0.0)
    intercept = -mean @ slopes
    real = abs(intercept) > tolerance * ((np.abs(mean) + scale) @ np.abs(slopes))
    return np.append(intercept if real else 0.0, slopes)


def _decompose(centred: Centred, ridge: float) -> tuple[Array, Array, Array]:
    """Return the columns' norms, and the real singular values and right vectors at norm 1."""
    n, p = centred.stored.shape
    gram = centred.gram() + ridge * np.eye(p) if n > p or ridge or centred.is_sparse else None
    norm = np.sqrt(centred.squares() if gram is None else np.maximum(np.diag(gram), 0))
    norm[norm == 0] = 1.0
    if gram is not None:
        values, vectors = np.linalg.eigh(gram / np.outer(norm, norm))
        real = values > _WEAK * values[-1]
        if real.all() or (not ridge and _vanish(centred, vectors[:, ~real] / norm[:, None])):
            return norm, np.sqrt(values[real]), vectors[:, real]
        if centred.is_sparse and not is_small(centred.stored):
            rest = centred.weights.sum() * (centred.rest / norm) ** 2
            real = values > _EPS * (1e3 * values[-1] + 100 * rest @ vectors**2)
            return norm, np.sqrt(values[real]), vectors[:, real]
    return norm, *_factor(centred, norm, ridge)


def _vanish(centred: Centred, directions: Array) -> bool:
    """Tell whether weak directions are exact dependencies, as among dummies."""
    return bool(centred.lengths(directions).max() <= 1e-12)


def _factor(centred: Centred, norm: Array, ridge: float) -> tuple[Array, Array]:
    """Factor the design itself, which keeps the digits that its Gram matrix loses."""
    n, p = centred.stored.shape
    triangle = np.diag(np.sqrt(ridge) / norm) if ridge else np.empty((0, p))
    for rows in chunks(n, p, max(2**20, 2 * p * p)):
        triangle = np.linalg.qr(np.vstack([triangle, centred.weighted_rows(rows) / norm]), mode="r")
    _, singular, transposed = np.linalg.svd(triangle, full_matrices=False)
    # Columns far from zero carry rounding errors that are large beside their spread.
    offset = centred.mean * np.sqrt(centred.weights.sum()) / norm
    rounding = 4 * _EPS * np.linalg.norm(transposed * offset, axis=1)
    real = singular > np.maximum(1e-12 * singular[0], rounding)
    return singular[real], transposed[real].T
