"""The wild cluster bootstrap's t statistics where something crosses the groups.

That is a second way of clustering (MacKinnon, Nielsen and Webb 2021), or fixed effects that are not
nested in the groups (Roodman, MacKinnon, Nielsen and Webb 2019). One group's multiplier then
reaches the scores of others. Still, all scores are ``K v`` for a matrix K that does not depend on
the multipliers v, so each variance is the quadratic form ``v' K'K v``.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from skboot._linalg.basis import Basis
from skboot._linalg.gram import outer_products, triangle
from skboot._linalg.leverage import leverage_of
from skboot._linalg.matrices import chunks, indicator, weighted_indicator
from skboot._linalg.wild_t import STORED_CELLS, residuals_to_draw
from skboot._support.codes import crossed
from skboot._support.types import Array

#: The variances of which the largest is used, as sums of those of the two ways and their cells.
#: The first can be negative, and the others never are (MacKinnon, Nielsen and Webb 2024).
_TWO_WAYS = np.array([[1, 1, -1], [1, 0, 0], [0, 1, 0]])


@dataclass(frozen=True, eq=False)
class QuadraticForms:
    """The t statistics of some coefficients."""

    errors: Array
    #: Of shape (n_terms, 2, n_groups): what gives the numerators.
    linear: Array
    #: Of shape (n_terms, n_variances, 4, n_pairs): the three coefficients of a squared denominator
    #: under the null, and then that without it.
    quadratic: Array

    @property
    def n_bytes(self) -> int:
        """The memory that a replicate takes."""
        return 24 * self.quadratic[..., 0].size + 24 * self.linear.shape[2]

    @property
    def cost(self) -> float:
        """The operations that it takes."""
        return 2 * self.quadratic.size + 20 * self.quadratic.shape[3]

    def __call__(self, multipliers: Array) -> tuple[Array, Array]:
        """Return each replicate's errors, and its polynomials for ``NullImposed``."""
        v = multipliers.astype(float)
        n_terms, _, _, n_pairs = self.quadratic.shape
        forms = self.quadratic.reshape(-1, n_pairs).T
        parts = [
            outer_products(v[some]) @ forms for some in chunks(len(v), min(n_pairs, 2**10), 2**17)
        ]
        variances = np.vstack(parts).reshape(len(v), n_terms, -1, 4)
        numerators = np.tensordot(v, self.linear, (1, 2))
        polynomials = np.concatenate(
            [numerators, variances[..., :3].reshape(len(v), n_terms, -1)], 2
        )
        return np.sqrt(np.maximum(variances[..., 3].max(axis=2), 0)), polynomials.mT


class CrossedT:
    """Prepares them for all coefficients, as many at a time as fit in memory.

    Parameters
    ----------
    basis : Basis
    groups : ndarray of shape (n_rows,)
        Those that get the multipliers.
    others : ndarray of shape (n_rows,), optional
        The groups of a second way.
    residuals, power
        As in ``WildT``.
    """

    def __init__(
        self, basis: Basis, groups: Array, others: Array | None, residuals: Array, power: float
    ):
        self.basis = basis
        self.groups = groups
        self.residuals = residuals
        self.power = power
        self.rows = basis.rows(slice(None))
        self.ways = [groups] if others is None else [groups, others, crossed(groups, others)]
        self.leverages = [leverage_of(basis, codes) for codes in self.ways]
        self.members = [indicator(codes) for codes in self.ways]
        n = len(groups)
        sizes = np.array([members.shape[0] for members in self.members])
        small_sample = sizes / (sizes - 1) * (n - 1) / (n - basis.rank)
        self.mixtures = (np.eye(1) if others is None else _TWO_WAYS) * (
            1 if power else small_sample
        )
        self.n_groups = int(sizes[0])

    def __iter__(self) -> Iterator[QuadraticForms]:
        terms = self._terms()
        at_once = max(STORED_CELLS // (2 * len(self.mixtures) * self.n_groups**2), 1)
        while some := list(islice(terms, at_once)):
            yield QuadraticForms(*map(np.array, zip(*some, strict=True)))

    def _terms(self) -> Iterator[tuple[float, Array, Array]]:
        w = self.basis.weights[:, None]
        a = self.rows @ self.basis.to_coef.T
        scores = [w * leverage.adjust(a, self.power) for leverage in self.leverages]
        first, second, _ = triangle(self.n_groups)
        for e in self.residuals.T[..., None]:
            plain = self.leverages[0].adjust(e, self.power)
            of_plain = self._fits(plain[:, 0])
            squares = [
                ((members @ (own * e)) ** 2).sum(axis=0)
                for members, own in zip(self.members, scores, strict=True)
            ]
            errors = np.sqrt((self.mixtures @ squares).max(axis=0))
            for j, (direction, error) in enumerate(zip(self.basis.to_coef, errors, strict=True)):
                if not direction.any():  # the intercept of a model that has none
                    yield (
                        0.0,
                        np.zeros((2, self.n_groups)),
                        np.zeros((len(self.mixtures), 4, len(first))),
                    )
                    continue
                imposed = residuals_to_draw(
                    self.leverages[0], e, a[:, [j]], direction, error, self.power
                )
                u = np.hstack([imposed, plain]).T
                fits = np.hstack([self._fits(u[0]), self._fits(u[1]), of_plain])
                products = [
                    self._products(way, own[:, j], u, fits) for way, own in enumerate(scores)
                ]
                forms = np.tensordot(self.mixtures, products, 1)
                packed = (forms + forms.mT)[..., first, second] / (1 + (first == second))
                yield error, (self.members[0] @ (w * a[:, [j]] * imposed)).T, packed

    def _fits(self, u: Array) -> Array:
        """Return the coordinates, and then the effects, that fit each group's residuals alone."""
        weighted = self.basis.weights * u
        sums = self._sums(0, weighted).T
        if (effects := self.basis.effects) is not None:
            rank = self.basis.rank
            sums[rank:] = effects.solve(sums[rank:], np.bincount(self.groups, weighted * u))
        return sums

    def _sums(self, way: int, values: Array) -> Array:
        """Add up `values` times each column and each dummy, within the units of a way."""
        sums = [weighted_indicator(self.members[way], values) @ self.rows]
        if (effects := self.basis.effects) is not None:
            sums += [_table(self.ways[way], codes, values) for codes in effects.levels]
        return np.hstack(sums)

    def _products(self, way: int, scores: Array, u: Array, fits: Array) -> Array:
        """Return the four quadratic forms of one way's sum of squared scores."""
        direct = np.hstack([_table(self.ways[way], self.groups, scores * own) for own in u])
        constant, slope, plain = np.split(direct - self._sums(way, scores) @ fits, 3, axis=1)
        return np.array(
            [constant.T @ constant, 2 * constant.T @ slope, slope.T @ slope, plain.T @ plain]
        )


def _table(first: Array, second: Array, values: Array) -> Array:
    """Add up `values` by two sets of codes."""
    shape = first.max() + 1, second.max() + 1
    return np.bincount(first * shape[1] + second, values, shape[0] * shape[1]).reshape(shape)
