"""One metric of one model's fixed predictions, as a statistic of the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from inspect import signature

import numpy as np
from sklearn import metrics
from sklearn.utils.multiclass import type_of_target

from skboot._data.tables import take
from skboot._evaluation.perfect import trials_by_mistakes
from skboot._evaluation.rows import Rows
from skboot._evaluation.undefined import Definedness, with_fixed_classes
from skboot._inference.allowances import equal_trials
from skboot._inference.components import Components
from skboot._solvers.caller import parameters
from skboot._support.types import Array, Estimator, Table, Value
from skboot._support.warnings import record
from skboot.functionals._forms import WeightedForm
from skboot.metrics._known import Knowledge, knowledge_of, reproduces, unwrap
from skboot.schemes._units import Units

#: Scores some rows, which may repeat, under their weights.
Call = Callable[[Array, Array | None], Value]


class Score(ABC):
    """Base class.

    Attributes
    ----------
    entries : Components
        The shape of the value, and the labels of its entries.
    predictions : ndarray or None
        All that it reads of the model, if that is known.
    """

    entries: Components
    predictions: Array | None = None
    #: The classes, if the entries are theirs.
    labels: Array | None = None
    knowledge = Knowledge(arbitrary=True)
    takes_weights = True

    def __init__(self, rows: Rows, sign: float):
        self.rows = rows
        self.sign = sign

    @abstractmethod
    def call(self, members: Array) -> Call:
        """Return the function that scores resamples of a subgroup."""

    def form(self, members: Array) -> WeightedForm | None:
        """Return the batched form for a subgroup, if there is one."""
        return None

    def trials(self, members: Array, estimate: Array, units: Units) -> Array:
        """Return the independent trials behind each entry that is a perfect rate, or else NaN."""
        return np.full(len(estimate), np.nan)


class MetricScore(Score):
    """A function of the truth and the predictions."""

    predictions: Array

    def __init__(
        self, metric: Callable[..., Value], predictions: Array, rows: Rows, sign: float = 1.0
    ):
        if not callable(metric):
            raise TypeError(
                f"A metric must be a function of y_true and y_pred; got {metric!r:.60}. For "
                "scoring names such as 'roc_auc', use bootstrap_score."
            )
        super().__init__(rows, sign)
        self.metric = metric
        self.predictions = predictions
        self.takes_weights = "sample_weight" in parameters(metric)
        self.knowledge = knowledge = knowledge_of(metric)
        self.keywords = unwrap(metric)[1]
        self.entries = Components((), ("",))
        value = self.call(np.arange(len(rows.y)))(np.arange(len(rows.y)), rows.weights)
        if knowledge.form and not reproduces(
            knowledge.form, value, rows.y, predictions, rows.weights
        ):
            self.knowledge = knowledge._replace(form=None, trials=None, arbitrary=True)
        self._name_entries(value)

    def call(self, members: Array) -> Call:
        """Return the function that scores resamples of a subgroup."""
        y = self.rows.y
        metric = self._with_fixed_classes(members)
        definedness = Definedness(self.metric, y[members])

        def score(rows: Array, weights: Array | None) -> Value:
            extra = {} if weights is None else {"sample_weight": weights.copy()}
            value = definedness.score(
                partial(metric, y[rows], self.predictions[rows], **extra), y[rows]
            )
            return value if self.labels is None else self._by_class(value, rows)

        return score

    def form(self, members: Array) -> WeightedForm | None:
        """Return the batched form for a subgroup, if there is one."""
        make = self.knowledge.form
        if make is None:
            return None
        y = self.rows.y
        if self.labels is not None and "labels" in signature(make).parameters:
            make = partial(make, labels=self.labels)
        form = make(y[members], self.predictions[members], np.unique(y))
        form = form if self.rows.weights is None else form.weighted(self.rows.weights[members])
        return form if len(members) == len(y) else form.within(members, len(y))

    def trials(self, members: Array, estimate: Array, units: Units) -> Array:
        """Return the independent trials behind each entry that is a perfect rate, or else NaN."""
        if not self.knowledge.rate or not np.isin(np.round(estimate, 10), [0, 1, 100]).any():
            return super().trials(members, estimate, units)
        y = self.rows.y[members]
        said = self.predictions[members]
        given = None if self.rows.weights is None else self.rows.weights[members]
        weights = self.rows.weights_or_ones[members]
        units = Units(
            len(y),
            None
            if units.codes is None
            else np.unique(units.codes[members], return_inverse=True)[1],
            frequencies=None if units.frequencies is None else units.frequencies[members],
        )
        if self.knowledge.trials and said.size == y.size == len(y):
            marks = self.knowledge.trials(
                y.ravel(), said.ravel(), self.keywords.get("pos_label", 1)
            )
            return equal_trials(units.sum((marks * weights)[:, None]), units.frequencies)
        metric = self._with_fixed_classes(members)
        definedness = Definedness(self.metric, y)

        def flat(y: Array, said: Array) -> Array:
            extra = {} if given is None else {"sample_weight": given.copy()}
            return self.entries.flatten(
                definedness.score(partial(metric, y.copy(), said.copy(), **extra), y)
            )

        with record():
            try:
                return trials_by_mistakes(flat, y, said, weights, units)
            except ValueError:  # the subgroup lacks one of the entries
                return super().trials(members, estimate, units)

    def _with_fixed_classes(self, members: Array) -> Callable[..., Value]:
        """An average is over the subgroup's own classes, and a value for each class over all."""
        own = slice(None) if self.entries.shape else members
        return with_fixed_classes(self.metric, self.rows.y[own], self.predictions[own])

    def _name_entries(self, value: Value) -> None:
        """Name them after the classes, if there is one for each class or pair of classes."""
        self.entries = Components.of(value, "")
        shape = self.entries.shape
        if unwrap(self.metric)[0] is metrics.class_likelihood_ratios:
            self.entries = Components(shape, ("LR+", "LR-"))
            return
        y = self.rows.y
        if self.entries.labelled or not shape or type_of_target(y) not in ("binary", "multiclass"):
            return
        by_label = self.predictions.size == len(y)
        classes = np.union1d(y, self.predictions) if by_label else np.unique(y)
        labels = np.asarray(self.keywords.get("labels", classes))
        names = [str(label) for label in labels.tolist()]
        if shape == (len(labels),):
            self.entries = Components(shape, tuple(names))
        elif shape == (len(labels),) * 2 and unwrap(self.metric)[0] is metrics.confusion_matrix:
            self.entries = Components(shape, tuple(f"{a} as {b}" for a in names for b in names))
        else:
            return
        self.labels = labels

    def _by_class(self, value: Value, rows: Array) -> Value:
        """Give a score for each class that a resample has its place among those of the data."""
        assert self.labels is not None
        if np.ndim(value) != 1 or len(value) == len(self.labels) or self.predictions.ndim > 1:
            return value
        seen = np.isin(self.labels, np.union1d(self.rows.y[rows], self.predictions[rows]))
        if seen.sum() != len(value):
            return value
        placed = np.full(len(seen), np.nan)
        placed[seen] = value
        return placed


class ScorerScore(Score):
    """A function of a fitted model, X and y, of which nothing is known."""

    def __init__(
        self,
        scorer: Callable[..., Value],
        model: Callable[[Array], Estimator],
        X: Table,
        rows: Rows,
    ):
        super().__init__(rows, 1.0)
        self.scorer = scorer
        #: Gives the model that is to be scored on some rows.
        self.model = model
        self.X = X
        everyone = np.arange(len(rows.y))
        self.entries = Components.of(self.call(everyone)(everyone, rows.weights), "")

    def call(self, members: Array) -> Call:
        """Return the function that scores resamples of a subgroup."""
        y = self.rows.y
        definedness = Definedness(None, y[members])

        def score(rows: Array, weights: Array | None) -> Value:
            extra = {} if weights is None else {"sample_weight": weights.copy()}
            X = take(self.X, self.rows.kept[rows])
            return definedness.score(
                partial(self.scorer, self.model(rows), X, y[rows], **extra), y[rows]
            )

        return score
