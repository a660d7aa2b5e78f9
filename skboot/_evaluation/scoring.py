"""Scoring one fitted model on several weightings of the rows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn import config_context, metrics
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from skboot._data.training import TrainingData
from skboot._evaluation.undefined import Definedness
from skboot._models.statistic import ModelStatistic, ReplicateModel
from skboot._sklearn.structure import Steps
from skboot._solvers.batch import Replicate
from skboot._support.compat import metric_of
from skboot._support.types import Array, Estimator, Table
from skboot.functionals._metrics import as_functional
from skboot.schemes._streams import Purpose, Streams

_PROBA = ("predict_proba",)
_RANKING = ("decision_function", "predict_proba")
_LABELS = ("predict",)
#: Scorers whose metric is a functional, with the methods that they call.
_NAMED = {
    "r2": (metrics.r2_score, _LABELS),
    "neg_mean_squared_error": (metrics.mean_squared_error, _LABELS),
    "neg_root_mean_squared_error": (metrics.root_mean_squared_error, _LABELS),
    "neg_mean_absolute_error": (metrics.mean_absolute_error, _LABELS),
    "accuracy": (metrics.accuracy_score, _LABELS),
    "precision": (metrics.precision_score, _LABELS),
    "recall": (metrics.recall_score, _LABELS),
    "f1": (metrics.f1_score, _LABELS),
    "neg_log_loss": (metrics.log_loss, _PROBA),
    "neg_brier_score": (metrics.brier_score_loss, _PROBA),
    "roc_auc": (metrics.roc_auc_score, _RANKING),
}
_SHUFFLES = 200
#: Any form of scikit-learn's ``scoring``.
Scoring: TypeAlias = Any


def make_scorers(
    scoring: Scoring, full: Estimator, data: TrainingData, streams: Streams
) -> tuple[dict[str, "Scorer"], bool]:
    """Return the scorers by name, and whether `scoring` has a form that gives several."""
    # Weights go straight to the scorers, which under routing would have to request them.
    with config_context(enable_metadata_routing=False):
        several = _several(scoring, full, data.copy().X, data.y)
        named = several or {scoring if isinstance(scoring, str) else "score": scoring}
        scorers = {name: Scorer(each, full, data, streams) for name, each in named.items()}
    return scorers, bool(several)


def _several(scoring: Scoring, full: Estimator, X: Table, y: Array) -> dict[str, Scoring] | None:
    """Turn the forms of scikit-learn's `scoring` that give several scores into a dict."""
    if isinstance(scoring, Mapping):
        return dict(scoring)
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in scoring}
    if callable(scoring) and isinstance(scores := scoring(full, X, y), Mapping):
        return {name: partial(_one_of, scoring, name) for name in scores}
    return None


def _one_of(
    scorer: Callable[..., Mapping[str, float]], name: str, *args: Table, **kwargs: Table
) -> float:
    return scorer(*args, **kwargs)[name]


class Scorer:
    """One scorer on the rows of `data`, by a functional if that reproduces it on the full fit.

    Attributes
    ----------
    apparent : float
        The full fit's score on all rows.
    chance : float
        Its score if the responses had nothing to do with the features.
    """

    def __init__(self, scoring: Scoring, full: Estimator, data: TrainingData, streams: Streams):
        self.scorer = check_scoring(full, scoring)
        self.data = data
        self.everyone = np.arange(len(data.y))
        self.n_classes = len(getattr(full, "classes_", ()))
        self.definedness = Definedness(metric_of(self.scorer), data.y)
        self.apparent = self._call(full, data.copy().X, self.everyone, data.y)
        self.metric = None
        name = _default_name(full) if scoring is None else scoring
        if isinstance(name, str) and name in _NAMED:
            metric, methods = _NAMED[name]
            self.method = next(method for method in methods if hasattr(full, method))
            self.sign = -1.0 if name.startswith("neg_") else 1.0
            predictions = self._predict(full, data.copy().X)
            value = self.sign * self.apparent
            functional = as_functional(metric)
            if functional and functional.gives(value, data.y, predictions, data.weights):
                self.metric = functional
        self.chance = self._without_information(
            full, data.copy().X, streams.generator(Purpose.FOLDS)
        )

    def on_resample(
        self, model: Estimator, features: Callable[[Array], Table], rows: Array
    ) -> Array:
        """Score a resample's fit on that resample, on all rows, and on the rows left out."""
        if self.metric is not None:
            return self.from_predictions(model, features(self.everyone), rows)
        sets = (rows, self.everyone, np.setdiff1d(self.everyone, rows))
        return np.array([self._or_nan(model, features, part) for part in sets])

    def from_predictions(self, model: Estimator, X: Table, rows: Array) -> Array:
        """Give the same three scores by the functional, from one prediction of all rows `X`."""
        if self.method != "predict" and len(model.classes_) < self.n_classes:
            return np.full(3, np.nan)
        counts = np.bincount(rows, minlength=len(self.everyone))
        weights = np.stack([counts, np.ones(len(counts)), counts == 0])
        return self._by_functional(self.data.y, self._predict(model, X), weights)

    def _without_information(self, full: Estimator, X: Table, rng: np.random.Generator) -> float:
        """Score the full fit with each row's features paired with other rows' responses.

        All n cyclic shifts of y would give every pair once; this takes an even sample of them.
        """
        n = len(self.everyone)
        y = self.data.y
        order = rng.permutation(len(self.everyone))
        count = min(n, _SHUFFLES, max(2_000_000 // n, 10))
        shifts = np.arange(n) if count == n else rng.choice(n, count, replace=False)
        places = np.argsort(order)
        partners = (order[(places + shift) % n] for shift in shifts)
        if self.metric is None:
            scores = [self._call(full, X, rows, y[rows]) for rows in partners]
        else:
            predictions = self._predict(full, X)
            ones = np.ones((1, n))
            scores = [self._by_functional(y, predictions[rows], ones)[0] for rows in partners]
        return float(np.mean(scores))

    def _predict(self, model: Estimator, X: Table) -> Array:
        predictions = np.asarray(getattr(model, self.method)(X))
        binary = self.method == "predict_proba" and predictions.shape[1] == 2
        return predictions[:, 1] if binary else predictions

    def _by_functional(self, y: Array, predictions: Array, weights: Array) -> Array:
        assert self.metric is not None
        own = 1 if self.data.weights is None else self.data.weights
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.sign * self.metric.bind(y, predictions).of_weights(weights * own)[:, 0]

    def _call(self, model: Estimator, X: Table, rows: Array, y: Array) -> float:
        weights = self.data.weights
        extra = {} if weights is None else {"sample_weight": weights[rows]}
        return float(self.definedness.score(partial(self.scorer, model, X, y.copy(), **extra), y))

    def _or_nan(self, model: Estimator, features: Callable[[Array], Table], rows: Array) -> float:
        try:
            return self._call(model, features(rows), rows, self.data.y[rows])
        except ValueError:  # no rows were left out, or a class is lost that the score needs
            return np.nan


def _default_name(model: Estimator) -> str | None:
    parts = Steps.of(model)
    method = getattr(type(parts.final), "score", None)
    known = {RegressorMixin.score: "r2", ClassifierMixin.score: "accuracy"}
    return None if parts.searches else known.get(method)


class ReplicateScores(ModelStatistic):
    """Each scorer's score of a replicate on its own rows, on all rows, and on those left out."""

    reads_data = True
    needs_own_solution = True

    def __init__(self, scorers: list[Scorer], full: Estimator, data: TrainingData, batched: bool):
        self.scorers = scorers
        self.data = data
        self.observed = Replicate(np.repeat([scorer.apparent for scorer in scorers], 3))
        #: What the final estimator sees, where that is the same in every replicate.
        self.design = Steps.of(full).transform(data.copy().X) if batched else None

    def __call__(self, replicate: ReplicateModel) -> Replicate:
        """Return the flat scores, three for each scorer."""
        model = replicate.model
        rows = replicate.resample.rows
        assert rows is not None
        features = partial(self.data.features, trained_on=rows)
        with config_context(enable_metadata_routing=False):
            scores = [
                scorer.from_predictions(Steps.of(model).final, self.design, rows)
                if replicate.borrowed and scorer.metric
                else scorer.on_resample(model, features, rows)
                for scorer in self.scorers
            ]
        return Replicate(np.concatenate(scores))
