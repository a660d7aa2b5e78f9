"""Small operations on dense and sparse matrices alike."""

from typing import Any

import numpy as np
from scipy import sparse

from skboot._support.types import Array

#: Beyond this many columns, a square matrix for each replicate costs too much.
MAX_COLUMNS = 1000
_SMALL_CELLS = 2**22
_CHUNK_CELLS = 2**20


def chunks(n_rows: int, width: int, cells: int | None = None) -> list[slice]:
    """Cut rows into slices of about `cells` numbers."""
    step = max((cells or _CHUNK_CELLS) // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def generic(size: int) -> Array:
    """Return a fixed vector, between 1 and 2, that has no special relation to any data."""
    return 1 + np.sqrt(np.arange(size) + np.pi) * 12345.678 % 1


def is_small(X: Any) -> bool:
    """Tell whether a matrix may be held dense, whatever its format."""
    return X.shape[0] * X.shape[1] <= _SMALL_CELLS


def dense(X: Any) -> Array:
    """Return a matrix as an array."""
    return X.toarray() if sparse.issparse(X) else X


def best_format(X: Any) -> Any:
    """Return an array or CSR. A small matrix gets the one that is the faster for its values."""
    if not (_mostly_zero(X) if is_small(X) else sparse.issparse(X)):
        return dense(X)
    X = sparse.csr_array(X)
    X.sum_duplicates()
    return X


def _mostly_zero(X: Any) -> bool:
    n, p = X.shape
    if p <= 32 or n * p <= 2**16:
        return False
    return np.count_nonzero(X.data if sparse.issparse(X) else X) <= 0.1 * n * p


def side_by_side(*parts: Any) -> Any:
    """Join columns; as CSR if any part is sparse."""
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack(parts)


def with_ones(X: Any) -> Any:
    """Put a column of ones before a design."""
    return side_by_side(np.ones((X.shape[0], 1)), X)


def indicator(codes: Array) -> sparse.csr_array:
    """Return the matrix that adds up the rows of each unit, given each row's unit."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def weighted_indicator(members: sparse.csr_array, weights: Array) -> sparse.csr_array:
    """Return an `indicator` whose sums are weighted, without sorting its entries again."""
    entries = (weights.take(members.indices), members.indices, members.indptr)
    return sparse.csr_array(entries, members.shape)


def scale_rows(X: Any, factors: Array) -> Any:
    """Multiply each row of an array or CSR matrix by its factor, in place."""
    if sparse.issparse(X):
        X.data *= np.repeat(factors, np.diff(X.indptr))
    else:
        X *= factors[:, None]
    return X


def constant_columns(X: Any, fit_intercept: bool) -> Array:
    """Find the columns that say nothing: constant ones, or without an intercept zero ones."""
    first = dense(X[:1])[0] * fit_intercept
    if not sparse.issparse(X):
        constant = (X[:: len(X) // 16 + 1] == first).all(axis=0)  # a few rows settle most
        constant[constant] = (X[:, constant] == first[constant]).all(axis=0)
        return constant
    n, p = X.shape
    differs = np.bincount(X.indices, X.data != first[X.indices], p) > 0
    return ~differs & ((first == 0) | (np.bincount(X.indices, minlength=p) == n))


def fold_constants(coef: Array, X: Any, constant: Array) -> Array:
    """Move the slopes of `constant` columns into the intercepts, in place.

    A penalty makes them zero, and their rounding errors would pass for findings.
    """
    if constant.any():
        slopes = coef[..., 1:]
        coef[..., 0] += slopes[..., constant] @ dense(X[:1])[0, constant]
        slopes[..., constant] = 0
    return coef


@np.errstate(all="ignore")
def distances(gaps: Array, covariances: Array) -> Array:
    """Return each gap's squared length in the metric of its covariance; infinite if singular."""
    scale = np.sqrt(covariances.diagonal(0, 1, 2))
    correlations = np.nan_to_num(
        covariances / scale[:, :, None] / scale[:, None], posinf=0, neginf=0
    )
    values, axes = np.linalg.eigh(correlations)
    along = np.einsum("bi,bij->bj", gaps / scale, axes)
    return np.where(values[:, 0] > 1e-10, (along**2 / values).sum(axis=1), np.inf)
