"""Scoring one fitted model on several weightings of the rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn import config_context

from skboot._data.training import TrainingData
from skboot._evaluation.scorers import Scorer
from skboot._evaluation.stand_ins import Reader
from skboot._evaluation.undefined import Definedness
from skboot._models.statistic import ModelStatistic, ReplicateModel
from skboot._sklearn.structure import Steps
from skboot._solvers.batch import Replicate
from skboot._support.types import Array, Estimator, Table
from skboot.metrics._known import knowledge_of, reproduces
from skboot.schemes._streams import Purpose, Streams

_SHUFFLES = 200


class RowScorer:
    """One scorer on the rows of `data`, by a batched form if that reproduces it on the full fit.

    Attributes
    ----------
    apparent : float
        The full fit's score on all rows.
    chance : float
        Its score if the responses had nothing to do with the features.
    """

    def __init__(self, scorer: Scorer, full: Estimator, data: TrainingData, streams: Streams):
        self.scorer = scorer
        self.data = data
        self.everyone = np.arange(len(data.y))
        self.classes = np.unique(data.y)
        self.n_classes = len(getattr(full, "classes_", ()))
        self.definedness = Definedness(scorer.metric, data.y)
        self.apparent = self._call(full, data.copy().X, self.everyone, data.y)
        self.form = scorer.metric and knowledge_of(scorer.metric).form
        if self.form:
            self.reader = Reader.of(scorer, full, data.copy().X, data.y)
            predictions = self._predict(full, data.copy().X)
            value = scorer.sign * self.apparent
            if not reproduces(self.form, value, data.y, predictions, data.weights):
                self.form = None
        self.chance = self._without_information(
            full, data.copy().X, streams.generator(Purpose.FOLDS)
        )

    def on_resample(
        self, model: Estimator, features: Callable[[Array], Table], rows: Array
    ) -> Array:
        """Score a resample's fit on that resample, on all rows, and on the rows left out."""
        if self.form is not None:
            return self.from_predictions(model, features(self.everyone), rows)
        sets = (rows, self.everyone, np.setdiff1d(self.everyone, rows))
        return np.array([self._or_nan(model, features, part) for part in sets])

    def from_predictions(self, model: Estimator, X: Table, rows: Array) -> Array:
        """Give the same three scores by the form, from one prediction of all rows `X`."""
        if self.reader.method != "predict" and len(model.classes_) < self.n_classes:
            return np.full(3, np.nan)
        counts = np.bincount(rows, minlength=len(self.everyone))
        weights = np.stack([counts, np.ones(len(counts)), counts == 0])
        return self._by_form(self.data.y, self._predict(model, X), weights)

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
        if self.form is None:
            scores = [self._call(full, X, rows, y[rows]) for rows in partners]
        else:
            predictions = self._predict(full, X)
            ones = np.ones((1, n))
            scores = [self._by_form(y, predictions[rows], ones)[0] for rows in partners]
        return float(np.mean(scores))

    def _predict(self, model: Estimator, X: Table) -> Array:
        method = self.reader.method
        return self.reader.pick({method: getattr(model, method)(X)})

    def _by_form(self, y: Array, predictions: Array, weights: Array) -> Array:
        assert self.form is not None
        own = 1 if self.data.weights is None else self.data.weights
        with np.errstate(invalid="ignore", divide="ignore"):
            form = self.form(y, predictions, self.classes)
            return self.scorer.sign * form.of_weights(weights * own)[:, 0]

    def _call(self, model: Estimator, X: Table, rows: Array, y: Array) -> float:
        weights = self.data.weights
        extra = {} if weights is None else {"sample_weight": weights[rows]}
        return float(
            self.definedness.score(partial(self.scorer.function, model, X, y.copy(), **extra), y)
        )

    def _or_nan(self, model: Estimator, features: Callable[[Array], Table], rows: Array) -> float:
        try:
            return self._call(model, features(rows), rows, self.data.y[rows])
        except ValueError:  # no rows were left out, or a class is lost that the score needs
            return np.nan


class ReplicateScores(ModelStatistic):
    """Each scorer's score of a replicate on its own rows, on all rows, and on those left out."""

    reads_data = True
    needs_own_solution = True

    def __init__(
        self, scorers: list[RowScorer], full: Estimator, data: TrainingData, batched: bool
    ):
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
                if replicate.borrowed and scorer.form
                else scorer.on_resample(model, features, rows)
                for scorer in self.scorers
            ]
        return Replicate(np.concatenate(scores))
