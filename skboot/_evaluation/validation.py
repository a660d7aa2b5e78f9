"""The estimates of a model's score on new data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skboot._inference.result import BootstrapResult
from skboot._inference.summary import Summary, stacked
from skboot._inference.values import centre
from skboot._storage.state import Stored
from skboot._support.public import public
from skboot._support.text import align
from skboot._support.types import Array, Table
from skboot.exceptions import NoInferenceError

_ESTIMATES = ("apparent", "oob", "point632", "point632plus", "optimism", "corrected")


@public("skboot")
@dataclass(frozen=True, eq=False, repr=False)
class Validation(Stored):
    """Estimates of a model's score on new data. Higher scores are better, as in scikit-learn.

    With one scorer each attribute is a float or an array. With several, or a dict of models, it is
    a dict of them by name, such as "forest / r2".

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
    cross_validated : float
        The score of predictions from repeated 20-fold cross-validation, around which `conf_int`
        lies. For several models it also has each difference, such as "forest - linear".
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
    #: One result for each scorer, or else the reason why it has none. Format 1 has neither.
    _results: dict[str, BootstrapResult | str] | None = None

    @property
    def cross_validated(self) -> float | dict[str, float]:
        """The estimate around which `conf_int` lies."""
        return self._by_name(lambda result: result.estimate.tolist())

    def conf_int(self, alpha: float = 0.05, *, method: str = "auto") -> Array | dict[str, Array]:
        """Return limits for the score that the model fitted to all the data will have on new data.

        Parameters
        ----------
        alpha, method
            As in :meth:`BootstrapResult.conf_int`.

        Returns
        -------
        ndarray of shape (2,), or dict of them
            By name as in `cross_validated`.
        """
        return self._by_name(lambda result: result.conf_int(alpha, method=method))

    def summary(self, alpha: float = 0.05, *, method: str = "auto") -> Summary:
        """Tabulate `cross_validated` with its limits, and a p-value for each difference of models.

        Parameters
        ----------
        alpha, method
            As in :meth:`conf_int`.

        Returns
        -------
        Summary
        """
        tables = []
        for result in self._checked():
            own = self.apparent if isinstance(self.apparent, dict) else result.names
            null = np.array([np.nan if name in own else 0.0 for name in result.names])
            tables.append(
                result.summary(alpha, method=method, null=null if len(null) > 1 else None)
            )
        return stacked(tables)

    def to_pandas(self, alpha: float = 0.05) -> Table:
        """Return every estimate and the limits, with one row a name.

        Parameters
        ----------
        alpha : float, default=0.05

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        frame = self.summary(alpha).to_pandas().drop(columns="bias")
        for name in _ESTIMATES:
            own = getattr(self, name)
            frame[name] = pd.Series(own, dtype=float) if isinstance(own, dict) else own
        return frame

    def _checked(self) -> list[BootstrapResult]:
        if self._results is None:
            raise NoInferenceError("skboot 0.1 stored no interval. Run bootstrap_validate again.")
        results = []
        for name, result in self._results.items():
            if isinstance(result, str):
                raise NoInferenceError(f"{name!r} has no interval: {result}.")
            results.append(result)
        return results

    def _by_name(self, read: Callable[[BootstrapResult], Any]) -> Any:
        found: dict[str, Any] = {}
        for result in self._checked():
            found.update(zip(result.names, read(result), strict=True))
        return found if isinstance(self.apparent, dict) else found.popitem()[1]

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
