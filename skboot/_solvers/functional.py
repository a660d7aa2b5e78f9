"""Evaluating functionals on whole batches of weights."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from skboot._inference.values import Values
from skboot._linalg.errors import jackknife_covariances
from skboot._linalg.matrices import dense
from skboot._solvers.base import DRAW_COST, Solver, batch_size
from skboot._solvers.batch import Batch
from skboot._solvers.engine import Task
from skboot._support.types import Array, Matrix
from skboot.schemes._draws import Draws, PieceSums
from skboot.schemes._ranks import RankDraws, ranked, ranks_of
from skboot.schemes._streams import Streams, stack
from skboot.schemes._tallies import tallied

Function = Callable[[Array], Array]

#: Components up to which each replicate's covariance is kept, to studentize their contrasts.
_MOST_FOR_COVARIANCES = 12


class MeansSolver(Solver):
    """Evaluates a function of means, with its jackknife standard error in each replicate.

    Parameters
    ----------
    parts : list of matrices
        The quantities to average, for each sample.
    of_means : callable
    spans : list of slice
        The row numbers of each sample.
    weights : ndarray, optional
    """

    has_se = True

    def __init__(
        self, parts: list[Array], of_means: Function, spans: list[slice], weights: Array | None
    ):
        self.of_means = of_means
        if spans[0] == spans[-1]:
            parts = [np.hstack(parts)]
            spans = spans[:1]
        # Each sample's columns are followed, at the end, by one that counts its rows.
        widths = [part.shape[1] for part in parts]
        self.divisor = sum(widths) + np.repeat(np.arange(len(parts)), widths)
        self.features = np.zeros((spans[-1].stop, sum(widths) + len(parts)))
        for i, (part, span) in enumerate(zip(parts, spans, strict=True)):
            self.features[span, sum(widths[:i]) : sum(widths[: i + 1])] = part
            self.features[span, sum(widths) + i] = 1
        if weights is not None:
            self.features *= weights[:, None]
        totals = np.array([[column.sum() for column in self.features.T]])
        self.observed = Values(self._of_totals(totals))

    def quickest(self, draws: Draws, streams: Streams) -> Draws:
        """Return counts in place of rows, where they are many."""
        return tallied(draws, streams)

    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task for `draws`."""
        sums = draws.units.sum(self.features)
        n = draws.n_summands
        width = sums.shape[1]
        size = batch_size(256 * n * width if with_se else n * draws.bytes_a_unit + 64 * width)
        if draws.adds_up_pages and not with_se:
            size = batch_size(64 * width, most=2**13)  # so that few pages are cut in two
        cost = n * (DRAW_COST + (100 * width if with_se else 2 * sums.size / sums.shape[0]))
        by_piece = draws.piece_sums(dense(sums)) if with_se else None
        return Task(partial(self._compute, draws.adding_up(sums), by_piece), size, cost)

    def _compute(
        self, totals: Callable[[range], Array], by_piece: PieceSums | None, batch: range
    ) -> Batch:
        with np.errstate(invalid="ignore", divide="ignore"):
            values = self._of_totals(totals(batch))
        if by_piece is None:
            return Batch(values)
        whole = 1 < values.shape[1] <= _MOST_FOR_COVARIANCES
        found = jackknife_covariances(self._of_totals, *by_piece(batch), whole)
        if not whole:
            return Batch(values, np.sqrt(found))
        return Batch(values, np.sqrt(found.diagonal(0, 1, 2)), covariance=found)

    def _of_totals(self, totals: Array) -> Array:
        return self.of_means(totals[..., : len(self.divisor)] / totals[..., self.divisor])


class SumsSolver(MeansSolver):
    """Evaluates a function of the sums of `terms`, dense or sparse, over the rows."""

    def __init__(self, estimate: Array, terms: Matrix, of_totals: Function):
        self.observed = Values(estimate[None])
        self.features = terms
        self.of_totals = of_totals

    def _of_totals(self, totals: Array) -> Array:
        return self.of_totals(totals)


class WeightsSolver(Solver):
    """Evaluates any other function of the rows' weights, or a faster one of their numbers."""

    def __init__(
        self,
        estimate: Array,
        of_weights: Function,
        of_rows: Function | None,
        shape: tuple[int, ...],
    ):
        self.observed = Values(estimate[None])
        self.of_weights = of_weights
        self.of_rows = of_rows
        self.shape = shape

    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task for `draws`."""
        size = batch_size(24 * self.shape[0])  # the columns are taken one at a time
        return Task(partial(self._compute, draws), size, 200 * prod(self.shape))

    def quickest(self, draws: Draws, streams: Streams) -> Draws:
        """Return counts in place of rows, where they are many."""
        return tallied(draws, streams)

    def _compute(self, draws: Draws, batch: range) -> Batch:
        if self.of_rows and (pages := draws.stacked_rows(batch)) is not None:
            return Batch(np.concatenate([self.of_rows(rows) for rows in pages]))
        with np.errstate(invalid="ignore", divide="ignore"):
            return Batch(self.of_weights(draws.units.spread(draws.unit_weights(batch))))


class QuantileSolver(WeightsSolver):
    """Evaluates a function of some quantiles of each sample's one column.

    Parameters
    ----------
    of_weights, of_rows : callable
        As for any function of the weights.
    samples : list of tuple
        Each sample's values, and how many observations each stands for if they are counted.
    levels : ndarray
    combine : callable
        Maps quantiles of shape (b, n_samples, n_levels) to the components.
    """

    def __init__(
        self,
        of_weights: Function,
        of_rows: Function | None,
        samples: list[tuple[Array, Array | None]],
        levels: Array,
        combine: Function,
    ):
        self.ordered = [_in_order(*sample) for sample in samples]
        self.levels = levels
        self.combine = combine
        sizes = [len(x) if counts is None else int(counts.sum()) for x, counts in samples]
        estimate = self._at(np.array([[ranks_of(levels, n) - 1 for n in sizes]]))[0]
        super().__init__(estimate, of_weights, of_rows, (sum(len(x) for x, _ in samples),))

    def quickest(self, draws: Draws, streams: Streams) -> Draws:
        """Return the quantiles' ranks in place of rows, where those are many."""
        return ranked(draws, self.levels, streams) or tallied(draws, streams)

    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task for `draws`."""
        if not isinstance(draws, RankDraws):
            return super().task(draws)
        size = batch_size(100 * self.levels.size, most=2**14)
        return Task(lambda batch: Batch(self._at(stack(draws.pages, batch))), size, DRAW_COST)

    def _at(self, positions: Array) -> Array:
        """Average the values at each two positions, of shape (b, n_samples, 2, n_levels)."""
        quantiles = [
            values[own if ends is None else ends.searchsorted(own, "right")].mean(axis=1)
            for (values, ends), own in zip(self.ordered, positions.swapaxes(0, 1), strict=True)
        ]
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.combine(np.stack(quantiles, axis=1))


def _in_order(values: Array, counts: Array | None) -> tuple[Array, Array | None]:
    """Sort values, and return also the number of observations up to each."""
    if counts is None:
        return np.sort(values), None
    order = np.argsort(values)
    return values[order], counts[order].cumsum()
