"""How many trials stand behind a perfect score of a metric that skboot does not know.

One mistake lowers a rate by one over its trials. So the trials can be read from the largest change
that one wrong row would make.
"""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.utils.multiclass import type_of_target

from skboot._inference.allowances import equal_trials
from skboot._support.types import Array
from skboot._support.warnings import record
from skboot.schemes._units import Units

#: The kinds of row that are tried, rarest first. A mistake on a rare kind costs most.
_MOST_KINDS = 8


def trials_by_mistakes(
    score: Callable[[Array, Array], Array],
    y: Array,
    predictions: Array,
    weights: Array,
    units: Units,
) -> Array:
    """Return the trials behind each flat component of `score`; NaN unless it is 0, 1 or 100."""
    value = score(y, predictions)
    trials = np.full(len(value), np.nan)
    percent = np.abs(value - 100) < 1e-10
    extreme = (np.abs(value) < 1e-12) | (np.abs(value - 1) < 1e-12) | percent
    if not extreme.any() or type_of_target(y) not in (
        "binary",
        "multiclass",
        "multilabel-indicator",
    ):
        return trials
    for members, mistaken in _mistakes(y, predictions):
        with record():
            try:
                change = np.abs(score(*mistaken) - value) / np.where(percent, 100, 1)
            except (ValueError, TypeError):
                continue
        # The row that was spoilt has a weight of its own, and its like may share groups.
        share = weights[members[0]] / weights[members].sum()
        own = np.zeros(len(y))
        own[members] = weights[members]
        independent = equal_trials(units.sum(own), units.frequencies)
        with np.errstate(divide="ignore"):
            found = np.maximum(independent * share / change, 1)
        trials = np.where(extreme & (change > 0), np.fmin(trials, found), trials)
    return np.minimum(trials, equal_trials(units.sum(weights), units.frequencies))


def _mistakes(y: Array, predictions: Array) -> Iterator[tuple[Array, tuple[Array, Array]]]:
    """Yield the rows of one kind, and the data with a mistake in the first of them."""
    kinds = np.unique(y, return_inverse=True, axis=0 if y.size > len(y) else None)[1].ravel()
    donors = [np.flatnonzero(kinds == k)[0] for k in np.argsort(np.bincount(kinds))[:_MOST_KINDS]]
    if predictions.size == len(y):
        labels, said = np.unique(predictions, return_inverse=True)
        donors += [said.argmin(), said.argmax()]
        if np.isin(labels, y).all():  # predicted labels, and not scores
            kinds = np.unique(kinds * len(labels) + said.ravel(), return_inverse=True)[1]
    for kind in np.argsort(np.bincount(kinds))[:_MOST_KINDS]:
        members = np.flatnonzero(kinds == kind)
        for donor in set(donors):
            rows = np.arange(len(y))
            rows[members[0]] = donor
            yield members, (y[rows], predictions)
            yield members, (y, predictions[rows])
