"""Each replicate's own covariance of a linear model's coefficients, found again when asked for.

To store a covariance for every replicate would take far more room than the rows behind them. So a
studentizer holds the design in its basis and makes the draws again. It takes a `Question`: linear
combinations of the coefficients, as directions in the basis.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skboot._inference.calibration import Calibration
from skboot._inference.restricted import NullImposed
from skboot._linalg import families
from skboot._linalg.basis import Basis
from skboot._linalg.crossed_t import CrossedT, QuadraticForms
from skboot._linalg.effects import Effects
from skboot._linalg.errors import Sandwich, invertible, jackknife_covariances
from skboot._linalg.gram import packed_grams, triangle
from skboot._linalg.leverage import POWERS, Leverage
from skboot._linalg.matrices import chunks, distances
from skboot._linalg.wild_t import Statistics, WildT
from skboot._solvers.base import batch_size
from skboot._solvers.batch import Batch
from skboot._solvers.engine import Task, run
from skboot._storage.state import stored_as
from skboot._support.types import Array
from skboot.schemes._draws import Draws
from skboot.schemes._streams import stack


class Question(NamedTuple):
    """Every one of some directions, for every one of some mixtures of the outputs."""

    #: Of shape (n_directions, rank).
    directions: Array
    #: Of shape (n_outputs, n_mixtures).
    mixtures: Array


#: Gives the covariances of a range of replicates, of shape (b, n_mixtures, rank, rank).
Covariances = Callable[[range], Array]


@dataclass(frozen=True, eq=False)
class Studentizer(ABC):
    """The design of a linear model in its basis, with its residuals."""

    rows: Array
    weights: Array
    #: Minus the gradient of each row's loss, of shape (n_rows, n_outputs).
    residuals: Array
    #: The group of each row, if there are groups.
    codes: Array | None

    @abstractmethod
    def calibrate(self, question: Question, draws: Draws, n_jobs: int | None) -> Calibration:
        """Return the standard errors, with the directions of each mixture side by side."""

    @abstractmethod
    def joint_test(
        self, question: Question, draws: Draws, gap: Array, deviations: Array
    ) -> tuple[float, Array] | None:
        """Return the Wald statistic of one mixture's `gap`, and that of each replicate."""


@stored_as("wild studentizer")
@dataclass(frozen=True, eq=False)
class WildStudentizer(Studentizer):
    """The wild bootstrap's t statistics for least squares, with and without the null imposed."""

    #: The number of rows before groups were compressed.
    n_rows: int

    def calibrate(self, question: Question, draws: Draws, n_jobs: int | None) -> Calibration:
        """Return the standard errors and the restricted test."""
        assert draws.wild is not None
        parts = [
            self._run(statistics, draws, n_jobs) for statistics in self._statistics(question, draws)
        ]
        estimate_se, replicate_se, polynomials = (
            np.concatenate(a, axis=-1) for a in zip(*parts, strict=True)
        )
        test = NullImposed(
            np.ascontiguousarray(polynomials.transpose(1, 2, 0)), draws.wild.exhaustive
        )
        return Calibration(None, estimate_se, replicate_se, test)

    def joint_test(
        self, question: Question, draws: Draws, gap: Array, deviations: Array
    ) -> tuple[float, Array] | None:
        """Return the Wald statistic, and that of each replicate under the null."""
        everyone = range(draws.count)
        batches = (everyone[part] for part in chunks(draws.count, draws.units.count * len(gap)))
        multipliers = (stack(draws.pages, batch).astype(float) for batch in batches)
        return self._wild_t(question, draws).joint(gap, multipliers)

    def _statistics(
        self, question: Question, draws: Draws
    ) -> Iterable[Statistics | QuadraticForms]:
        return self._wild_t(question, draws)

    def _wild_t(self, question: Question, draws: Draws) -> WildT:
        assert draws.wild is not None
        basis = Basis.of_rows(self.rows, self.weights, question.directions, np.zeros(1))
        residuals = self.residuals @ question.mixtures
        return WildT(Leverage(basis, self.codes), residuals, POWERS[draws.wild.form], self.n_rows)

    def _run(
        self, statistics: Statistics | QuadraticForms, draws: Draws, n_jobs: int | None
    ) -> tuple[Array, ...]:
        compute = partial(_wild_batch, statistics, draws)
        batch = run(
            Task(compute, batch_size(statistics.n_bytes), statistics.cost), draws.count, n_jobs
        )
        assert batch.se is not None
        return statistics.errors, batch.se, batch.values


@stored_as("crossed studentizer")
@dataclass(frozen=True, eq=False)
class CrossedStudentizer(WildStudentizer):
    """The same where a second way of clustering, or fixed effects, cross the groups."""

    other_codes: Array | None
    #: Each row's level in each set of effects.
    levels: list[Array]

    def joint_test(self, question: Question, draws: Draws, gap: Array, deviations: Array) -> None:
        """Return None, which leaves a joint test to the replicates' covariance."""

    def _statistics(self, question: Question, draws: Draws) -> CrossedT:
        assert draws.wild is not None
        assert self.codes is not None
        basis = Basis.of_rows(self.rows, self.weights, question.directions, np.zeros(1))
        if self.levels:
            basis = replace(basis, effects=Effects(self.levels, self.weights))
        residuals = self.residuals @ question.mixtures
        return CrossedT(basis, self.codes, self.other_codes, residuals, POWERS[draws.wild.form])


def _wild_batch(statistics: Statistics | QuadraticForms, draws: Draws, batch: range) -> Batch:
    se, polynomials = statistics(stack(draws.pages, batch))
    return Batch(polynomials, se)


@dataclass(frozen=True, eq=False)
class _ByCovariance(Studentizer):
    """A studentizer that has a covariance matrix for each replicate."""

    penalty: Array

    @abstractmethod
    def _covariances(self, mixtures: Array, draws: Draws, on_data: bool) -> Covariances:
        """Prepare to find those of `draws`, or that of the data."""

    @abstractmethod
    def _needs(self, draws: Draws) -> tuple[float, float]:
        """Return the bytes and the operations that a replicate takes for one mixture."""

    def calibrate(self, question: Question, draws: Draws, n_jobs: int | None) -> Calibration:
        """Return the standard errors."""
        directions = question.directions

        def errors(covariances: Array, batch: range) -> Array:
            variances = np.vecdot(directions @ covariances, directions)
            return np.sqrt(np.maximum(variances, 0)).reshape(len(batch), -1)

        on_data, resampled = self._each(question, draws, errors, n_jobs)
        return Calibration(None, on_data, resampled)

    def joint_test(
        self, question: Question, draws: Draws, gap: Array, deviations: Array
    ) -> tuple[float, Array]:
        """Return the Wald statistic, and that of each replicate about the estimate."""
        directions = question.directions
        on_data, resampled = self._each(
            question, draws, lambda each, batch: directions @ each[:, 0] @ directions.T, None
        )
        return distances(gap[None], on_data[None])[0], distances(deviations, resampled)

    def _each(
        self,
        question: Question,
        draws: Draws,
        read: Callable[[Array, range], Array],
        n_jobs: int | None,
    ) -> tuple[Array, Array]:
        """Read the covariances of the data, and of each replicate."""

        def compute(covariances: Covariances, batch: range) -> Batch:
            with np.errstate(all="ignore"):
                return Batch(read(covariances(batch), batch))

        mixtures = question.mixtures
        n_bytes, cost = self._needs(draws)
        size = batch_size((n_bytes + 16 * question.directions.size) * mixtures.shape[1])
        task = Task(partial(compute, self._covariances(mixtures, draws, False)), size, cost)
        on_data = compute(self._covariances(mixtures, draws.identity(), True), range(1))
        return on_data.values[0], run(task, draws.count, n_jobs).values

    def _jackknife(
        self, sums: Array, counts: Array, strata: Array | None, pull: Array, layout: Array
    ) -> Array:
        """Delete each group or block, given its sums, in which `layout` finds [Hessian, moments].

        `pull`, of shape (..., rank, n_mixtures), is the penalty's gradient at the fit.
        """
        rank = len(self.penalty)

        def steps(totals: Array) -> Array:
            step = np.linalg.solve(
                invertible(totals[..., layout[:, :rank]] + self.penalty),
                totals[..., layout[:, rank:]] - pull,
            )
            return step.mT.reshape(*totals.shape[:-1], -1)

        whole = jackknife_covariances(steps, sums, counts, strata)
        by_mixture = whole.reshape(len(whole), -1, rank, whole.shape[1] // rank, rank)
        return np.moveaxis(by_mixture.diagonal(0, 1, 3), -1, 1)


@stored_as("gram studentizer")
@dataclass(frozen=True, eq=False)
class GramStudentizer(_ByCovariance):
    """The jackknife over groups or blocks for least squares, from their Gram matrices."""

    def _covariances(self, mixtures: Array, draws: Draws, on_data: bool) -> Covariances:
        rank = len(self.penalty)
        rows = np.hstack([self.rows, self.residuals @ mixtures]) * np.sqrt(self.weights)[:, None]
        sums = packed_grams(rows, self.codes)
        layout = triangle(rows.shape[1])[2][:rank]
        # At the optimum the rows' scores add up to the penalty's gradient.
        pull = sums.sum(axis=0)[layout[:, rank:]]
        by_piece = draws.piece_sums(sums)
        return lambda batch: self._jackknife(*by_piece(batch), pull, layout)

    def _needs(self, draws: Draws) -> tuple[float, float]:
        cells = (len(self.penalty) + 1) ** 2
        n_pieces = draws.independent_units.count
        return cells * (100 * n_pieces + 4 * draws.n_summands), 200 * cells * n_pieces


@stored_as("sandwich studentizer")
@dataclass(frozen=True, eq=False)
class SandwichStudentizer(_ByCovariance):
    """HC3 for rows, and a jackknife of one Newton step for groups or blocks, at each solution."""

    #: Each replicate's move from the full fit, of shape (n_resamples, n_outputs, rank).
    steps: Array
    #: The responses, and the linear predictor on the data, of shape (n_rows, n_outputs).
    y: Array
    eta: Array
    #: "binomial", a Tweedie power, or None for least squares.
    family: str | float | None
    #: Under a wild scheme, the responses are the first plus the multipliers times the second.
    wild: tuple[Array, Array] | None

    def _covariances(self, mixtures: Array, draws: Draws, on_data: bool) -> Covariances:
        derivatives = partial(self._derivatives, mixtures, draws, on_data)
        if self.codes is not None or draws.blocks is not None:
            return lambda batch: self._by_piece(draws, batch, *derivatives(batch))
        basis = Basis.of_rows(self.rows, self.weights, self.penalty, self.penalty)
        sandwich = Sandwich(basis, draws.units.frequencies)

        def by_row(batch: range) -> Array:
            counts = draws.unit_weights(batch[:1] if draws.replaces_responses else batch)
            bread, meat = sandwich(counts, *derivatives(batch))
            return bread @ meat @ bread.mT

        return by_row

    def _needs(self, draws: Draws) -> tuple[float, float]:
        n, rank = self.rows.shape
        if self.codes is None and draws.blocks is None:
            height = min(n, 2**19 // rank**2 + 1) if rank < 45 else n
            return 40 * n + 260 * height + 60 * rank**2, n * (300 + 3 * rank**2)
        n_pieces = draws.independent_units.count
        return 40 * n + 24 * n * rank / n_pieces + 100 * n_pieces * rank**2, 10 * n * rank**2

    def _derivatives(
        self, mixtures: Array, draws: Draws, on_data: bool, batch: range
    ) -> tuple[Array, Array | None]:
        """Return residuals of shape (b, n_mixtures, n_rows), and curvatures unless they are 1."""
        steps = np.zeros_like(self.steps[:1]) if on_data else self.steps[batch.start : batch.stop]
        responses = self._responses(draws, batch)
        moves = (mixtures.T @ steps).reshape(-1, steps.shape[2]) @ self.rows.T
        moves = moves.reshape(len(steps), -1, len(self.rows))
        if self.family is None:
            residuals = np.subtract((self.residuals @ mixtures).T, moves, out=moves)
            return residuals if responses is None else residuals + (
                (responses - self.y) @ mixtures
            ).mT, None
        family = (
            families.Binomial() if isinstance(self.family, str) else families.Tweedie(self.family)
        )
        eta = (self.eta.T + moves[:, 0])[None]
        y = self.y[:, 0] if responses is None else responses.reshape(len(steps), -1)
        return -family.gradient(eta, y)[0][:, None], family.curvature(eta, y)[0, 0]

    def _responses(self, draws: Draws, batch: range) -> Array | None:
        if self.wild is None or draws.wild is None:
            return draws.responses(batch)
        fitted, residuals = self.wild
        multipliers = stack(draws.pages, batch)
        return (
            fitted
            + (multipliers if self.codes is None else multipliers[:, self.codes])[..., None]
            * residuals
        )

    def _by_piece(
        self, draws: Draws, batch: range, residuals: Array, curvatures: Array | None
    ) -> Array:
        size, _, n = residuals.shape
        rank = len(self.penalty)
        pieces = draws.independent_units
        codes = pieces.codes if draws.blocks else self.codes
        assert codes is not None
        # A block is a set of positions, which hold other rows in each replicate.
        drawn = stack(draws.pages, batch) if draws.blocks else np.arange(n)[None]
        each = np.arange(size)[:, None]
        sums = []
        for positions in np.split(
            np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]
        ):
            members = drawn[:, positions]
            z = self.rows[members]
            bent = (
                np.broadcast_to(z, (size, *z.shape[1:]))
                if curvatures is None
                else z * curvatures[each, members, None]
            )
            right = np.concatenate([bent, residuals.mT[each, members]], axis=2)
            sums.append((z * self.weights[members, None]).mT @ right)
        stacked = np.stack(sums, axis=1)
        counts = np.ones((size, pieces.count)) if draws.blocks else draws.unit_weights(batch)
        pull = np.einsum("bg,bgij->bij", counts, stacked[..., rank:])[:, None]
        layout = np.arange(stacked[0, 0].size).reshape(rank, -1)
        return self._jackknife(
            stacked.reshape(size, pieces.count, -1), counts, pieces.strata, pull, layout
        )
