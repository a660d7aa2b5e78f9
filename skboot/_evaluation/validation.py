"""The estimates of a model's score on new data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skboot._inference.values import centre
from skboot._storage.state import Stored
from skboot._support.public import public
from skboot._support.text import align
from skboot._support.types import Array

_ESTIMATES = ("apparent", "oob", "point632", "point632plus", "optimism", "corrected")


@public("skboot")
@dataclass(frozen=True, eq=False, repr=False)
class Validation(Stored):
    """Estimates of a model's score on new data. Higher scores are better, as in scikit-learn.

    With one scorer each attribute is a float or an array; with several, a dict of them by name.

    Attributes
    ----------
    apparent : float
        The fit to all rows, scored on them.
    oob : float
        The mean of `oob_scores`. It is pessimistic, since a resample holds 63% of the rows.
    point632 : float
        0.368 `apparent` + 0.632 `oob`.
    point632plus : float
        The same, with more weight on `oob` the more the model overfits (Efron and Tibshirani 1997).
    optimism : float
        The mean of `train_scores` less `test_scores`.
    corrected : float
        `apparent` less `optimism`.
    no_information : float
        The score if the responses had nothing to do with the features.
    train_scores, test_scores, oob_scores : ndarray of shape (n_resamples,)
        Each resample's fit scored on that resample, on all rows, and on the rows left out; NaN
        where there is no score.
    """

    apparent: float | dict[str, float]
    oob: float | dict[str, float]
    point632: float | dict[str, float]
    point632plus: float | dict[str, float]
    optimism: float | dict[str, float]
    corrected: float | dict[str, float]
    no_information: float | dict[str, float]
    train_scores: Array | dict[str, Array]
    test_scores: Array | dict[str, Array]
    oob_scores: Array | dict[str, Array]

    def __repr__(self) -> str:
        columns = [getattr(self, name) for name in _ESTIMATES]
        columns = [c if isinstance(c, dict) else {"score": c} for c in columns]
        rows = [[name, *(f"{column[name]:.4g}" for column in columns)] for name in columns[0]]
        return "\n".join(align([["", *_ESTIMATES], *rows]))


def estimates(apparent: float, chance: float, scores: Array) -> list[Any]:
    """Return one scorer's attributes, given its scores of shape (n_resamples, 3)."""
    train, test, left_out = scores.T
    oob, optimism = centre(np.column_stack([left_out, train - test]))[0].tolist()
    point632 = 0.368 * apparent + 0.632 * oob
    floored = max(oob, chance)
    overfitting = (apparent - floored) / (apparent - chance) if apparent > floored else 0.0
    plus = point632 + (floored - apparent) * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return [apparent, oob, point632, plus, optimism, apparent - optimism, chance, *scores.T]
