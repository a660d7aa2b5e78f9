"""Repeated cross-validation: each row's predictions from fits that did not see it."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import is_classifier

from skboot._data.training import TrainingData
from skboot._models.full_fit import Batched, FullFit
from skboot._models.solver import ModelSolver
from skboot._models.statistic import ModelStatistic, ReplicateModel
from skboot._solvers.batch import Replicate
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws, RowDraws
from skboot.schemes._streams import Purpose, Streams

#: So many that a fold's model is nearly as good as the one fitted to all rows.
_FOLDS = 20


def deal_folds(full: FullFit, n_resamples: int) -> Array:
    """Return each unit's fold in each repeat, for half as many fits as there are resamples."""
    units = full.draws.units
    # With few units, each is a fold, and every repeat would be the same.
    n_folds = units.count if units.count < 10 else min(_FOLDS, units.count // 2)
    n_repeats = 1 if n_folds == units.count else max(n_resamples // (2 * _FOLDS), 2)
    kinds = np.zeros(units.count) if units.strata is None else units.strata
    if is_classifier(full.fit.model) and units.codes is None:
        labels = np.unique(full.data.y, return_inverse=True)[1]
        kinds = labels * (kinds.max() + 1) + kinds
    repeats = range(n_repeats)
    return np.array([_deal(full.draws, kinds, n_folds, full.options.streams, r) for r in repeats])


def _deal(draws: Draws, kinds: Array, n_folds: int, streams: Streams, repeat: int) -> Array:
    rng = streams.generator(Purpose.FOLDS, 2 + repeat)
    n = len(kinds)
    if draws.blocks is not None:  # a series is cut into stretches, from a random start
        return np.roll(np.arange(n) * n_folds // n, rng.integers(n))
    folds = np.empty(n, dtype=np.intp)
    folds[np.lexsort([rng.random(n), kinds])] = np.arange(n) % n_folds
    return folds


def predict_held_out(
    full: FullFit, batched: Batched | None, folds: Array, answers: dict[str, Array]
) -> list[dict[str, Array]]:
    """Return each repeat's predictions, in the form of the full fit's `answers`."""
    units = full.draws.units
    n_folds = folds.max() + 1
    by_row = units.spread(folds)

    def pages(batch: range) -> Iterator[Array]:
        return (np.flatnonzero(folds[i // n_folds] != i % n_folds)[None] for i in batch)

    draws = RowDraws(units, len(folds) * n_folds, pages, "cross-validation")
    largest = max(int(np.bincount(own).max()) for own in by_row)
    statistic = _Predictions(full.fit.model, full.data, answers, largest)
    solver = ModelSolver(full, batched, statistic, with_terms=False)
    batch = full.options.run(solver.task(draws), draws.count, progress=True)
    for error, _ in batch.failures.most_common():
        raise ValueError(f"the model fails without one of {n_folds} folds ({error})")
    repeats = []
    for own, values in zip(
        by_row, batch.values.reshape(len(folds), n_folds, largest, -1), strict=True
    ):
        table = np.empty((len(own), values.shape[-1]))
        for fold, part in enumerate(values):
            table[own == fold] = part[: np.count_nonzero(own == fold)]
        repeats.append(statistic.unpack(table))
    return repeats


class _Predictions(ModelStatistic):
    """A fit's predictions of the rows that it lacks, as numbers, padded to the `largest` fold."""

    reads_data = True
    needs_own_solution = True

    def __init__(
        self, full: Estimator, data: TrainingData, answers: dict[str, Array], largest: int
    ):
        self.data = data
        self.classes = getattr(full, "classes_", None)
        self.shapes = {name: table.shape[1:] for name, table in answers.items()}
        self.ends = np.cumsum([table[0].size for table in answers.values()])
        self.observed = Replicate(np.zeros(largest * self.ends[-1]))

    def __call__(self, replicate: ReplicateModel) -> Replicate:
        """Return them flat."""
        model = replicate.model
        seen = replicate.resample.rows
        assert seen is not None
        rows = np.flatnonzero(np.bincount(seen, minlength=len(self.data.y)) == 0)
        parts = []
        for name in self.shapes:
            said = getattr(model, name)(self.data.features(rows, seen))
            if self.classes is not None and name == "predict":
                said = (np.reshape(said, (-1, 1)) == self.classes).argmax(axis=1)
            elif self.classes is not None and len(model.classes_) < len(self.classes):
                raise ValueError("a class lies wholly in that fold")
            parts.append(np.reshape(said, (len(rows), -1)))
        flat = np.hstack(parts, dtype=float).ravel()
        return Replicate(np.pad(flat, (0, len(self.observed.values) - len(flat))))

    def unpack(self, table: Array) -> dict[str, Array]:
        """Turn those numbers for all rows back into each method's answer."""
        parts = zip(self.shapes.items(), np.split(table, self.ends[:-1], axis=1), strict=True)
        answers = {name: part.reshape(len(table), *shape) for (name, shape), part in parts}
        if self.classes is not None and "predict" in answers:
            answers["predict"] = self.classes[answers["predict"].astype(np.intp)]
        return answers
