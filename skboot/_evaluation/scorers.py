"""scikit-learn's ``scoring``, taken apart into metrics and the predictions that they are given."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.linear_model import PoissonRegressor

from skboot._sklearn.penalties import GLMS
from skboot._sklearn.structure import Steps
from skboot._support.compat import metric_of, sign_of, with_metric
from skboot._support.types import Array, Estimator, Table, Value
from skboot.metrics import calibration_intercept, calibration_slope

#: Any form of scikit-learn's ``scoring``.
Scoring: TypeAlias = Any
_OWN = {metric.__name__: metric for metric in (calibration_slope, calibration_intercept)}
_DEFAULTS = {RegressorMixin.score: "r2", ClassifierMixin.score: "accuracy"}


class Scorer(NamedTuple):
    """A function of a fitted model, X and y."""

    function: Callable[..., Value]
    #: The metric that it applies to the model's predictions, if that is known.
    metric: Callable[..., Value] | None
    #: -1 if it reports a loss as its negative.
    sign: float

    @classmethod
    def of(cls, scoring: Scoring, model: Estimator) -> "Scorer":
        """Resolve one entry of ``scoring`` for a fitted model."""
        if isinstance(scoring, str) and scoring in _OWN:
            method = "predict_proba" if is_classifier(model) else "predict"
            scoring = metrics.make_scorer(_OWN[scoring], response_method=method)
        function = metrics.check_scoring(
            model, default_scoring(model) if scoring is None else scoring
        )
        return cls(function, metric_of(function), sign_of(function))

    def predictions(self, model: Estimator, X: Table, y: Array) -> Array:
        """Return what the metric would be given, as the scorer's own rules choose it."""
        given = []

        def spy(y: Array, predictions: Table, **keywords: object) -> float:
            given.append(predictions)
            return 0.0

        with_metric(copy(self.function), spy)(model, X, y)
        return np.asarray(given[0])


def make_scorers(
    scoring: Scoring, model: Estimator, X: Table, y: Array
) -> tuple[dict[str, Scorer], bool]:
    """Return the scorers by name, and whether `scoring` has a form that gives several."""
    several = _several(scoring, model, X, y)
    if several is not None and not several:
        raise ValueError("scoring is empty. Name one score at least.")
    named = several or {scoring if isinstance(scoring, str) else "score": scoring}
    return {str(name): Scorer.of(each, model) for name, each in named.items()}, bool(several)


def _several(scoring: Scoring, model: Estimator, X: Table, y: Array) -> dict[str, Scoring] | None:
    """Turn the forms of `scoring` that give several scores into a dict."""
    if isinstance(scoring, Mapping):
        return dict(scoring)
    if isinstance(scoring, list | tuple | set):
        if not all(isinstance(name, str) for name in scoring):
            raise ValueError("A list of scoring holds names. Pass other scorers in a dict.")
        return {name: name for name in (sorted(scoring) if isinstance(scoring, set) else scoring)}
    opaque = callable(scoring) and metric_of(scoring) is None
    if opaque and isinstance(scores := metrics.check_scoring(model, scoring)(model, X, y), Mapping):
        return {name: partial(_one_of, scoring, name) for name in scores}
    return None


def _one_of(
    scorer: Callable[..., Mapping[str, float]], name: str, *args: Table, **kwargs: Table
) -> float:
    return scorer(*args, **kwargs)[name]


def default_scoring(model: Estimator) -> Scoring:
    """Name what a model's own ``score`` computes, or return None if that is not known."""
    parts = Steps.of(model.estimator_ if hasattr(type(model), "predict_replicates") else model)
    if parts.targets and not parts.searches:
        return "r2"
    if parts.searches and (chosen := parts.searches[0].scoring) is not None:
        return chosen if isinstance(chosen, str) else None
    if type(parts.final) in GLMS and not parts.targets:
        power = getattr(parts.final, "power", 1 if type(parts.final) is PoissonRegressor else 2)
        return metrics.make_scorer(metrics.d2_tweedie_score, power=power)
    return _DEFAULTS.get(getattr(type(parts.final), "score", None))
