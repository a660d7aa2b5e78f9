"""Evaluating functionals on whole batches of weights."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skboot._inference.values import Values
from skboot._linalg.errors import jackknife_errors
from skboot._solvers.base import DRAW_COST, Solver, batch_size
from skboot._solvers.engine import Batch, Task
from skboot._support.types import Array
from skboot.functionals._base import Moments, Weighted
from skboot.schemes._draws import Draws, PieceSums, RowDraws
from skboot.schemes._runs import RunDraws


class MomentSolver(Solver):
    """Evaluates a function of means, with its jackknife error in each replicate.

    Parameters
    ----------
    functional : Moments
    samples : list of matrices
    spans : list of slice
        The row numbers of each sample.
    """

    has_errors = True

    def __init__(self, functional: Moments, samples: list[Array], spans: list[slice]):
        parts, self.of_means = functional.expand(*samples)
        self.point = Values(self.of_means(np.concatenate([p.mean(axis=0) for p in parts]))[None])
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

    def task(self, draws: Draws, *, errors: bool = False, keep_clones: bool = False) -> Task:
        """Return the task for `draws`."""
        sums = draws.units.sum(self.features)
        n_pieces = draws.blocks.count if isinstance(draws, RunDraws) else len(sums)
        size = batch_size(32 * sums.nbytes if errors else n_pieces * draws.unit_bytes)
        cost = n_pieces * (DRAW_COST + sums.shape[1] * (100 if errors else 2))
        by_piece = draws.piece_sums(sums) if errors and isinstance(draws, RowDraws) else None
        return Task(partial(self._compute, draws, sums, by_piece), size, cost)

    def _compute(
        self, draws: Draws, sums: Array, by_piece: PieceSums | None, batch: range
    ) -> Batch:
        with np.errstate(invalid="ignore", divide="ignore"):
            arrays = {"values": self._combine(draws.totals(batch, sums))}
        if by_piece is not None:
            arrays["errors"] = jackknife_errors(self._combine, *by_piece(batch))
        return Batch(arrays)

    def _combine(self, totals: Array) -> Array:
        return self.of_means(totals[..., : len(self.divisor)] / totals[..., self.divisor])


class WeightedSolver(Solver):
    """Evaluates any other function of the rows' weights."""

    def __init__(self, functional: Weighted, samples: list[Array]):
        self.evaluate: Callable[[Array], Array] = functional.prepare(*samples)
        self.of_rows = functional.prepare_for_rows(*samples)
        self.cells = samples[0].size
        self.point = Values(self.evaluate(np.ones((1, len(samples[0])), dtype=np.uint8)))

    def task(self, draws: Draws, *, errors: bool = False, keep_clones: bool = False) -> Task:
        """Return the task for `draws`."""
        return Task(partial(self._compute, draws), batch_size(32 * self.cells), 200 * self.cells)

    def _compute(self, draws: Draws, batch: range) -> Batch:
        if self.of_rows and isinstance(draws, RowDraws) and draws.units.codes is None:
            return Batch({"values": np.concatenate([*map(self.of_rows, draws.pages(batch))])})
        with np.errstate(invalid="ignore", divide="ignore"):
            return Batch({"values": self.evaluate(draws.units.spread(draws.matrix(batch)))})
