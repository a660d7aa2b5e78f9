"""Predictions for each row from a fit that did not see it."""

from functools import partial

import numpy as np

from skboot._data.training import TrainingData
from skboot._models.fitter import Recipe
from skboot._solvers.engine import Batch, Task, run
from skboot._support.types import Array
from skboot.schemes._streams import Purpose
from skboot.schemes._units import Units

_FOLDS = 10


def cross_fit(
    recipe: Recipe, data: TrainingData, units: Units, classes: Array | None, n_jobs: int | None
) -> Array:
    """Return held-out predictions, or class probabilities, of shape (n_rows, n_outputs)."""
    n_folds = min(units.count, _FOLDS)
    order = recipe.streams.generator(Purpose.FOLDS).permutation(units.count)
    folds = units.spread(order % n_folds)
    batch = run(Task(partial(_held_out, recipe, data, folds, classes), 1), n_folds, n_jobs)
    for error, _ in batch.failures.most_common():
        error.add_note("skboot was refitting the model without a tenth of the rows, for residuals.")
        raise error
    predictions = np.concatenate(batch.arrays["predictions"])
    return predictions[np.argsort(np.argsort(folds, kind="stable"))]


def _held_out(
    recipe: Recipe, data: TrainingData, folds: Array, classes: Array | None, batch: range
) -> Batch:
    def compute(fold: int) -> dict[str, Array]:
        train = np.flatnonzero(folds != fold)
        test = np.flatnonzero(folds == fold)
        model = recipe.fit(data.take(train), fold + 1).model
        X = data.features(test, train)
        if classes is None:
            return {"predictions": np.reshape(model.predict(X), (len(test), -1))}
        proba = np.zeros((len(test), len(classes)))
        proba[:, np.isin(classes, model.classes_)] = model.predict_proba(X)
        return {"predictions": proba}

    return Batch.of_each(compute, batch, {"predictions": None})
