"""Standard errors of many resamples at once, for studentizing."""

from collections.abc import Callable

import numpy as np

from skboot._linalg.basis import Basis
from skboot._linalg.gram import outer_products, packed_grams, triangle
from skboot._linalg.leverage import SATURATED
from skboot._linalg.matrices import chunks
from skboot._support.types import Array

_STORED_CELLS = 2**23
_PIECE_CELLS = 2**18


@np.errstate(all="ignore")
def jackknife_errors(
    combine: Callable[[Array], Array], sums: Array, counts: Array, strata: Array | None
) -> Array:
    """Jackknife a function of sums within each resample, by subtracting one unit at a time.

    Parameters
    ----------
    combine : callable
        Maps sums of shape (..., k) to statistics of shape (..., d).
    sums : ndarray of shape (n_units, k) or (b, n_units, k)
    counts : ndarray of shape (b, n_units)
        How often each resample holds each unit.
    strata : ndarray of shape (n_units,), optional

    Returns
    -------
    ndarray of shape (b, d)
    """
    weights = counts[:, None].astype(float)
    deleted = np.where(counts[..., None] > 0, combine(weights @ sums - sums), 0.0)
    variance = np.zeros(1)
    for units in [slice(None)] if strata is None else (strata == np.unique(strata)[:, None]):
        w = weights[..., units]
        values = deleted[:, units]
        size = w.sum(axis=2, keepdims=True)
        variance = variance + (1 - 1 / size) * (w @ (values - w @ values / size) ** 2)
    return np.sqrt(variance[:, 0])


def coefficients_of_sums(basis: Basis, penalty: Array, pull: Array) -> Callable[[Array], Array]:
    """Make the function from packed Gram matrices of [Z, residuals] to changes in coefficients.

    `pull`, of shape (..., rank, n_outputs), is the penalty's gradient at the residuals' fit.
    """
    rank = basis.rank
    position = triangle(sum(pull.shape[-2:]))[2]
    ridge = penalty + 1e-10 * np.eye(rank)

    def combine(sums: Array) -> Array:
        gram = sums[..., position[:rank, :rank]]
        moment = sums[..., position[:rank, rank:]]
        step = np.linalg.solve(gram + ridge, moment - pull)
        return (step.mT @ basis.to_coef.T).reshape(*sums.shape[:-1], -1)

    return combine


class Sandwich:
    """HC3 errors of a generalised linear model under many weightings of its rows."""

    def __init__(self, basis: Basis):
        self.basis = basis
        self.rows = basis.rows(slice(None))
        self.first, self.second, self.position = triangle(basis.rank)
        n = len(self.rows)
        pairs = len(self.first)
        self.pieces = chunks(n, pairs, _PIECE_CELLS * (1 if pairs < 1024 else 16))
        self.stored = self._outer(slice(None)) if n * pairs <= _STORED_CELLS else None
        #: The rows that are worked on at once.
        self.height = min(self.pieces[0].stop, n)

    def __call__(
        self,
        counts: Array,
        gradients: Array,
        curvatures: Array | None = None,
        penalties: Array | None = None,
    ) -> Array:
        """Return errors of shape (b, n_outputs, 1 + n_features).

        `counts` and `curvatures` (None for least squares) have shape (b, n_rows), and `gradients`
        (b, n_outputs, n_rows). A single row of `counts` serves all b.
        """
        basis = self.basis
        bent = counts if curvatures is None else counts * curvatures
        hessian = sum(
            bent[:, rows].astype(float, copy=False) @ self._weighted(rows) for rows in self.pieces
        )
        ridge = (basis.penalty if penalties is None else penalties) + 1e-10 * np.eye(basis.rank)
        inverse = np.linalg.inv(np.asarray(hessian)[:, self.position] + ridge)
        # Where rank is lost, the rounding errors of one triangle cancel only with the other's.
        packed = (inverse + inverse.mT)[:, self.first, self.second] / (
            1 + (self.first == self.second)
        )
        meat = np.zeros(1)
        for rows in self.pieces:
            outer = self._weighted(rows)
            leverage = packed @ outer.T
            if curvatures is not None:
                leverage *= curvatures[:, rows]
            # Rows that were not drawn can pass 1; their count is 0.
            np.subtract(1, leverage, out=leverage)
            leverage[leverage < 1 - SATURATED] = np.inf
            scores = gradients[..., rows] / leverage[:, None]
            scores *= scores
            scores *= (counts[:, rows] * basis.weights[rows])[:, None]
            meat = meat + (scores.reshape(-1, len(outer)) @ outer)
        bread = (basis.to_coef @ inverse)[:, None]
        matrices = meat[:, self.position].reshape(*gradients.shape[:2], *self.position.shape)
        return np.sqrt(np.maximum(np.vecdot(bread @ matrices, bread), 0))

    def _weighted(self, rows: slice) -> Array:
        return self._outer(rows) if self.stored is None else self.stored[rows]

    def _outer(self, rows: slice) -> Array:
        return outer_products(self.rows[rows] * np.sqrt(self.basis.weights[rows, None]))


def sandwich_errors(
    basis: Basis,
    residuals: Array,
    curvatures: Array | None,
    codes: Array | None,
    strata: Array | None,
) -> Array:
    """Return one fit's errors: HC3 or, given groups, those of the one-step jackknife.

    `residuals`, of shape (n_rows, n_outputs), are minus the gradients of the rows' losses.
    """
    if codes is None:
        bent = None if curvatures is None else curvatures[None]
        return Sandwich(basis)(np.ones((1, len(residuals))), residuals.T[None], bent)[0]
    root = 1.0 if curvatures is None else np.sqrt(np.maximum(curvatures, 1e-100))[:, None]
    rows = np.hstack([basis.rows(slice(None)) * root, residuals / root])
    sums = packed_grams(rows * np.sqrt(basis.weights)[:, None], codes)
    # At the optimum the rows' scores add up to the penalty's gradient, which a deletion leaves.
    position = triangle(rows.shape[1])[2][: basis.rank, basis.rank :]
    combine = coefficients_of_sums(basis, basis.penalty, sums.sum(axis=0)[position])
    errors = jackknife_errors(combine, sums, np.ones((1, len(sums))), strata)
    return errors.reshape(residuals.shape[1], -1)


def effective_df(basis: Basis, by_unit: Callable[[Array], Array] | None) -> Array:
    """Count how many equal units each coefficient's sandwich variance amounts to.

    This is Satterthwaite's approximation, for errors of equal variance. `by_unit` adds up the rows
    of each unit, if units are not rows.
    """
    norm = np.linalg.norm(basis.to_coef, axis=1)
    directions = basis.to_coef.T / np.where(norm > 0, norm, 1)
    first, second = np.zeros((2, len(norm)))
    for rows in chunks(len(basis.weights), len(norm), 2**17) if by_unit is None else [slice(None)]:
        shares = basis.rows(rows) @ directions
        shares *= shares
        shares *= basis.weights[rows, None]
        shares = shares if by_unit is None else by_unit(shares)
        first += np.ones(len(shares)) @ shares
        second += np.einsum("ij,ij->j", shares, shares)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(first**2 / second, nan=np.inf)


def variance_shares(basis: Basis, term: int) -> Array:
    """Return each row's share of one coefficient's variance, for errors of equal variance."""
    squares = basis.weights * basis.dot(basis.to_coef[term]) ** 2
    return squares / (squares.sum() or 1.0)
