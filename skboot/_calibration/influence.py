"""How evenly the units share in the variance of a combination of linear coefficients."""

from dataclasses import dataclass, replace

import numpy as np

from skboot._inference.allowances import Allowance, DominantUnit
from skboot._linalg.basis import Basis
from skboot._linalg.gram import packed_grams, triangle
from skboot._linalg.leverage import Leverage
from skboot._linalg.matrices import chunks, indicator
from skboot._storage.state import stored_as
from skboot._support.types import Array
from skboot.schemes._units import Units

_MOST_CELLS = 2**18
#: Units that are all kept, if there is room.
_FEW = 150


@stored_as("influence")
@dataclass(frozen=True, eq=False)
class Influence:
    """The units of highest leverage, which are all that can dominate a variance.

    A direction is a unit vector in the basis' coordinates. Shares are for errors of equal variance.
    """

    #: Their rows at weight 1. A group has no more of them than the basis has coordinates.
    rows: Array
    #: The unit of each row, if units are not rows.
    codes: Array | None
    #: The deletion of the jackknife that holds each unit.
    deletions: Array
    #: The ridge penalty, if there is one.
    penalty: Array | None
    #: The other units' sum of squared shares, over the square of their sum.
    rest: float
    most_df: float
    #: How many units each of them stands for, if the rows are counted.
    frequencies: Array | None = None

    @classmethod
    def of(cls, basis: Basis, units: Units, lacking: Array, all_rows: bool) -> "Influence":
        """Keep what is needed of a design; with `all_rows`, so that the answers are exact.

        `lacking` is the deletion of the jackknife that lacks each row.
        """
        rank = basis.rank
        height = 1 if units.codes is None else min(rank, units.sizes.max())
        wanted = units.count if units.count <= _FEW else (_FEW // 2 + 2 * rank) // height
        n_kept = (
            units.count if all_rows else min(max(wanted, 1), max(_MOST_CELLS // (height * rank), 1))
        )
        kept = np.arange(units.count)
        if n_kept < units.count:
            kept = np.argpartition(
                -units.sum(Leverage(basis, None, units.frequencies).of_rows), n_kept
            )[:n_kept]
        members = units.rows(kept)
        rows = basis.rows(members) * np.sqrt(basis.weights[members, None])
        codes = None
        first = members
        if units.codes is not None:
            sizes = units.sizes[kept]
            first = members[np.cumsum(sizes) - sizes]
            used = basis.to_coef.any(axis=0)  # no question has a part along fixed effects
            narrow, codes = _compressed(rows[:, used], np.arange(len(kept)).repeat(sizes), height)
            rows = np.zeros((len(narrow), rank))
            rows[:, used] = narrow
        frequencies = None if units.frequencies is None else units.frequencies[kept]
        penalty = basis.penalty if basis.ridge else None
        influence = cls(rows, codes, lacking[first], penalty, 0.0, units.df, frequencies)
        return influence if len(kept) == units.count else influence._with_rest(basis, units)

    def df(self, directions: Array) -> Array:
        """Count how many equal units each variance amounts to, as Satterthwaite does."""
        parts = [
            self._df(directions[part]) for part in chunks(len(directions), len(self.rows), 2**16)
        ]
        return np.concatenate(parts)

    def dominant(
        self, directions: Array, df: Array, influence: Array | None
    ) -> tuple[Allowance, ...]:
        """Allow for the variances that are mostly one unit's, given each deletion's `influence`.

        The fit is drawn to such a unit, so its residuals can hide its noise altogether, as they do
        for the one treated group of demeaned data. The other deletions still show theirs.
        """
        # A unit with over half of the variance leaves fewer than 4 degrees of freedom.
        columns = np.flatnonzero(df < 4)
        if influence is None or not len(columns):
            return ()
        shares = self._of_one(self._shares(directions[columns]))
        top = shares.max(axis=0)
        dominated = (top > 0.5) & (top < 1 - 1e-8)
        if not dominated.any():
            return ()
        others = influence[:, columns]
        others[self.deletions[shares.argmax(axis=0)], np.arange(len(columns))] = 0
        # The allowance grows with the unit's share, and is whole from three quarters.
        weight = np.minimum(4 * top - 2, 1)
        se = np.full(len(df), np.nan)
        with np.errstate(all="ignore"):
            pooled = weight * np.sqrt((others**2).sum(axis=0) / (1 - top))
        se[columns] = np.where(dominated, pooled, np.nan)
        return (DominantUnit(se, np.full(len(df), max(len(influence) - 2.0, 1.0))),)

    def _df(self, directions: Array) -> Array:
        shares = self._shares(directions)
        squares = (
            np.einsum("ij,ij->j", shares, self._of_one(shares))
            + self.rest * (1 - shares.sum(axis=0)) ** 2
        )
        with np.errstate(divide="ignore"):
            return np.clip(1 / squares, 1, self.most_df)

    def _of_one(self, shares: Array) -> Array:
        """Divide the share of a counted row among its observations."""
        return shares if self.frequencies is None else shares / self.frequencies[:, None]

    def _shares(self, directions: Array) -> Array:
        """Return each kept unit's share of the variance, of shape (n_units, n_directions)."""
        squares = (self.rows @ _normalised(directions, self.penalty).T) ** 2
        return squares if self.codes is None else indicator(self.codes) @ squares

    def _with_rest(self, basis: Basis, units: Units) -> "Influence":
        """Measure the other units on the slopes, which no origin of X changes."""
        slopes = basis.to_coef[1:][:: -(-len(basis.to_coef) // 20)]
        directions = _normalised(slopes, self.penalty)
        total = 0.0
        for rows in (
            chunks(units.n_rows, len(slopes), 2**17) if units.codes is None else [slice(None)]
        ):
            shares = units.sum((basis.rows(rows) @ directions.T) ** 2 * basis.weights[rows, None])
            each = shares if units.frequencies is None else shares / units.frequencies[rows, None]
            total += np.vdot(shares, each)
        kept = self._shares(slopes)
        left = ((directions.any(axis=1) - kept.sum(axis=0)) ** 2).sum()
        return replace(
            self, rest=float(max(total - np.vdot(kept, self._of_one(kept)), 0) / max(left, 1e-12))
        )


def _normalised(directions: Array, penalty: Array | None) -> Array:
    """Scale directions so that the rows' squared products with each add up to 1."""
    variances = np.vecdot(
        directions, directions if penalty is None else directions - directions @ penalty
    )
    return directions / np.sqrt(np.where(variances > 0, variances, np.inf))[:, None]


def _compressed(rows: Array, codes: Array, height: int) -> tuple[Array, Array]:
    """Replace each group by `height` rows that have its Gram matrix."""
    rank = rows.shape[1]
    if height < rank:
        return rows, codes
    values, axes = np.linalg.eigh(packed_grams(rows, codes)[:, triangle(rank)[2]])
    roots = np.sqrt(np.maximum(values, 0))[..., None] * axes.mT
    return roots.reshape(-1, rank), np.repeat(np.arange(len(values)), rank)
