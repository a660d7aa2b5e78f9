"""Least squares with fixed effects absorbed, for one weighting of the rows or for many."""

from dataclasses import replace

import numpy as np

from skboot._linalg.basis import orthonormalize
from skboot._linalg.effects import Effects
from skboot._linalg.least_squares import LeastSquares, Reweighting
from skboot._linalg.matrices import generic, indicator
from skboot._support.codes import lies_within
from skboot._support.types import Array

#: What demeaning leaves of a column, or of a combination of them, is rounding below this share.
_ABSORBED = 1e-8
#: Levels, and cells of their dummies, up to which effects that cross the units join the basis.
_MOST_LEVELS = 60
_MOST_CELLS = 2**22


def solve_within(X: Array, Y: Array, effects: Effects) -> LeastSquares:
    """Fit `Y`. The result's X is demeaned, and exactly zero in the columns that are absorbed."""
    weights = effects.weights
    centred = X - X[0]
    centred -= weights @ centred / weights.sum()
    scale = np.sqrt(np.einsum("i,ij,ij->j", weights, centred, centred))
    scale[scale == 0] = 1
    within = effects.demean(centred)
    del centred
    within[:, np.einsum("i,ij,ij->j", weights, within, within) < (_ABSORBED * scale) ** 2] = 0
    left = np.flatnonzero(within.any(axis=0))
    scaled = within[:, left] * np.sqrt(weights)[:, None] / scale[left]
    if np.linalg.eigvalsh(scaled.T @ scaled).min(initial=1) < 1e-10:
        _, singular, axes = np.linalg.svd(np.linalg.qr(scaled, mode="r"), full_matrices=False)
        real = axes[singular > _ABSORBED]
        within[:, left] = within[:, left] / scale[left] @ (real.T @ real) * scale[left]
    basis = orthonormalize(within, weights, fit_intercept=False)
    return LeastSquares.on_basis(replace(basis, effects=effects), within, Y)


def with_few_effects_as_columns(fit: LeastSquares, ways: list[Array | None]) -> LeastSquares:
    """Return the same fit, with small sets that cross the units of any of the `ways` in its basis.

    Effects that lie within the units need no further thought: no unit's rows change another's. So
    where that leaves no other kind, all that holds for plain least squares holds exactly.
    """
    basis = fit.basis
    assert basis.effects is not None
    room = min(_MOST_LEVELS, _MOST_CELLS // len(fit.Y))
    swept = []
    dummies = []
    for codes, size in zip(basis.effects.levels[::-1], basis.effects.sizes[::-1], strict=True):
        nested = all(units is not None and lies_within(codes, units) for units in ways)
        if nested or size > room:
            swept.append(codes)
        else:
            dummies.append(indicator(codes).T.toarray())
            room -= size
    if not dummies:
        return fit
    effects = Effects(swept, basis.weights) if swept else None
    columns = np.hstack(dummies)
    scale = np.sqrt(basis.weights @ columns)
    columns = (effects.demean(columns) if effects else columns) / scale
    values, vectors = np.linalg.eigh(columns.T @ (basis.weights[:, None] * columns))
    real = values > 1e-10
    extra = int(real.sum())
    wider = replace(
        basis,
        features=np.hstack(
            [basis.rows(slice(None)), columns @ (vectors[:, real] / values[real] ** 0.5)]
        ),
        mix=None,
        to_coef=np.pad(basis.to_coef, [(0, 0), (0, extra)]),
        penalty=np.pad(basis.penalty, (0, extra)),
        effects=effects,
    )
    return LeastSquares.on_basis(wider, fit.X, fit.Y)


class WithinReweighting(Reweighting):
    """Solves a fit with effects under many weightings. Those that cross the units move too."""

    def __init__(self, fit: LeastSquares, codes: Array | None, fraction: float):
        super().__init__(fit, codes, fraction)
        effects = fit.basis.effects
        self.moving = effects if effects and effects.cross(codes) else None
        self.rows = np.hstack([fit.basis.features, fit.residuals]) if self.moving else None
        self.cost += 0 if self.rows is None else 15 * self.rows.size

    def _equations(self, weights: Array) -> tuple[Array, Array]:
        gram, moment = super()._equations(weights)
        if self.moving is None or self.rows is None:
            return gram, moment
        squares = self.moving.weights @ self.rows**2
        for i, own in enumerate(weights):
            effects = self.moving.reweighted(self.moving.weights * self._factors(own))
            explained = effects.explained(self.rows, squares)[: len(gram[i])]
            gram[i] -= explained[:, : len(gram[i])]
            moment[i] -= explained[:, len(gram[i]) :]
        return gram, moment

    def _alone(
        self, weights: Array, l2: Array | None, gram: Array, moment: Array
    ) -> tuple[Array, Array]:
        basis = self.fit.basis
        values, vectors = np.linalg.eigh(gram)
        real = values > 1e-8
        step = vectors[:, real] @ (vectors[:, real].T @ moment / values[real, None])
        lost = vectors[:, ~real] @ (vectors[:, ~real].T @ generic(basis.rank))
        direction = basis.direction(lost, 1e-4) * np.sqrt(basis.weights.sum()) * self.fit.Y.std()
        return self.fit.coef + (basis.to_coef @ step).T, self.fit.null_direction + direction
