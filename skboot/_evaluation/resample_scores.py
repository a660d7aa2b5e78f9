"""Fitting a model to each resample, and scoring it."""

from copy import deepcopy
from functools import partial

import numpy as np
from sklearn import config_context

from skboot._evaluation.scoring import Scorer
from skboot._models.full_fit import Problem
from skboot._sklearn.coefficients import set_coefficients
from skboot._sklearn.structure import Steps
from skboot._solvers.base import LOOP_BATCH
from skboot._solvers.engine import Batch, Task
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws


class ResampleScores:
    """Scores each replicate's model on its own rows, on all rows, and on those left out."""

    def __init__(self, problem: Problem, draws: Draws, scorers: list[Scorer]):
        self.refitter = problem.refitter
        self.full = problem.full.model
        self.data = problem.inputs.data
        self.draws = draws
        self.scorers = scorers
        self.batched = None if isinstance(problem.batched, str) else problem.batched.task(draws)
        #: What the final estimator sees, where that is the same in every replicate.
        self.design = problem.full.parts.transform(self.data.copy().X) if self.batched else None

    def task(self) -> Task:
        """Return the task, whose batches hold "scores" of shape (b, n_scorers, 3)."""
        if self.batched is None or self.batched.cost is None:
            return Task(self._compute, LOOP_BATCH)
        cost = self.batched.cost + 1000 * self.draws.units.n_rows
        return Task(self._compute, min(self.batched.batch_size, 16 * LOOP_BATCH), cost)

    def _compute(self, batch: range) -> Batch:
        solved = self._coefficients(batch)
        model = deepcopy(self.full) if self.batched else None

        def compute(item: tuple[int, Array]) -> dict[str, Array]:
            index, rows = item
            if index not in solved:
                return self._score(
                    self.refitter.fit(self.draws, self.data.take(rows), index).model, rows
                )
            final = Steps.of(model).final
            set_coefficients(final, solved[index].reshape(-1, final.n_features_in_ + 1))
            return self._score(model, rows, final)

        items = zip(batch, self.draws.each(batch), strict=True)
        return Batch.of_each(compute, items, {"scores": np.full((len(self.scorers), 3), np.nan)})

    def _coefficients(self, batch: range) -> dict[int, Array]:
        """Return the flat coefficients of the replicates that need no refit."""
        if self.batched is None:
            return {}
        arrays = self.batched.compute(batch).arrays
        sure = np.flatnonzero(~arrays["unsolved"] & ~arrays["null_direction"].any(axis=1))
        return {batch[i]: np.nan_to_num(arrays["values"][i]) for i in sure}

    def _score(self, model: Estimator, rows: Array, final: Estimator = None) -> dict[str, Array]:
        features = partial(self.data.features, trained_on=rows)
        with config_context(enable_metadata_routing=False):
            scores = [
                scorer.from_predictions(final, self.design, rows)
                if final is not None and scorer.kernel
                else scorer.on_resample(model, features, rows)
                for scorer in self.scorers
            ]
        return {"scores": np.array(scores)}
