"""Predictions for each row from a fit that did not see it."""

from functools import partial

import numpy as np

from skboot._data.training import TrainingData
from skboot._models.fitter import Fitter
from skboot._solvers.batch import Batch, Replicate
from skboot._solvers.engine import Task, run
from skboot._support.types import Array
from skboot.schemes._streams import Purpose
from skboot.schemes._units import Units

#: The same for any number of replicates, which then extend one another.
FOLDS = 5


def cross_fit(
    fitter: Fitter, data: TrainingData, units: Units, classes: Array | None, n_jobs: int | None
) -> Array:
    """Return held-out predictions, or class probabilities, of shape (n_rows, n_outputs)."""
    n_folds = min(units.count, FOLDS)
    order = fitter.streams.generator(Purpose.FOLDS).permutation(units.count)
    folds = units.spread(order % n_folds)
    batch = run(Task(partial(_held_out, fitter, data, folds, classes), 1), n_folds, n_jobs)
    for error, _ in batch.failures.most_common():
        error.add_note("skboot was refitting the model without a fifth of the rows, for residuals.")
        raise error
    return batch.values.sum(axis=0)


def _held_out(
    fitter: Fitter, data: TrainingData, folds: Array, classes: Array | None, batch: range
) -> Batch:
    """Give each fold's predictions, with zero in the rows of the other folds."""
    shape = (len(folds), data.y[0].size if classes is None else len(classes))

    def compute(fold: int) -> Replicate:
        train = np.flatnonzero(folds != fold)
        test = np.flatnonzero(folds == fold)
        model = fitter.fit(data.take(train), fold + 1).model
        X = data.features(test, train)
        predictions = np.zeros(shape)
        if classes is None:
            predictions[test] = np.reshape(model.predict(X), (len(test), -1))
        else:
            seen = np.flatnonzero(np.isin(classes, model.classes_))
            predictions[test[:, None], seen] = model.predict_proba(X)
        return Replicate(predictions)

    return Batch.of_each(compute, batch, shape)
