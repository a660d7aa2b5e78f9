"""Shrinking deviations to the covariance of two-way clustering."""

import numpy as np

from skboot._support.types import Array


def shrinkage(drawn: Array, of_cells: Array, factor: float, surplus: float) -> Array:
    """Return the matrix by which to multiply the rows of `drawn`.

    With D and C the sums of the outer products of the rows of `drawn` and `of_cells`, theirs is
    then ``factor * D - surplus * C``. That can be negative, so in no direction does it fall below
    C, which the cells would have if they were independent. No choice of coordinates changes it.
    """
    scale = np.linalg.norm(drawn, axis=0)
    scale[scale == 0] = 1
    _, singular, axes = np.linalg.svd(drawn / scale, full_matrices=False)
    real = singular > 1e-7 * singular.max(initial=0)
    whiten = axes[real].T / singular[real] / scale[:, None]
    white = of_cells @ whiten
    shares, directions = np.linalg.eigh(white.T @ white)
    change = (directions * (kept_share(shares, factor, surplus) - 1)) @ directions.T
    return np.eye(len(scale)) + whiten @ change @ (singular[real, None] * axes[real] * scale)


def kept_share(share_of_cells: Array, factor: float, surplus: float) -> Array:
    """Return that factor for a single direction, in which C is this share of D."""
    return np.sqrt(np.maximum(factor - surplus * share_of_cells, share_of_cells))
