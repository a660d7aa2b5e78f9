"""scikit-learn's metrics as functionals of the truth and the predictions.

Where a metric is undefined, as precision is without a predicted positive, it is NaN.
"""

from collections.abc import Callable
from functools import partial
from inspect import signature

import numpy as np
from sklearn import metrics

from skboot._support.checks import is_default
from skboot._support.types import Array, Value
from skboot.functionals._base import Functional
from skboot.functionals._forms import Combine, OfMeans, OfWeights, WeightedForm

_UNIT = (0.0, 1.0)
_POSITIVE = (0.0, np.inf)
#: The range of each metric. It holds under any keyword but ``normalize`` and ``adjusted``.
BOUNDS = {
    metrics.mean_squared_error: _POSITIVE,
    metrics.root_mean_squared_error: _POSITIVE,
    metrics.mean_absolute_error: _POSITIVE,
    metrics.log_loss: _POSITIVE,
    metrics.r2_score: (-np.inf, 1.0),
    metrics.brier_score_loss: (0.0, 2.0),
    metrics.accuracy_score: _UNIT,
    metrics.balanced_accuracy_score: _UNIT,
    metrics.zero_one_loss: _UNIT,
    metrics.precision_score: _UNIT,
    metrics.recall_score: _UNIT,
    metrics.f1_score: _UNIT,
    metrics.fbeta_score: _UNIT,
    metrics.jaccard_score: _UNIT,
    metrics.roc_auc_score: _UNIT,
    metrics.average_precision_score: _UNIT,
    metrics.matthews_corrcoef: (-1.0, 1.0),
    metrics.cohen_kappa_score: (-1.0, 1.0),
}


class Metric(Functional):
    """A metric with its keywords.

    Parameters
    ----------
    name : str
    form : callable
        Takes y, the predictions, and any keywords that the metric has in scikit-learn.
    trials : callable, optional
        For a rate of success, takes the same and marks the rows on which it could have failed.
    **keywords
    """

    n_samples = 2
    needs_pairs = True

    def __init__(
        self,
        name: str,
        form: Callable[..., WeightedForm],
        trials: Callable[..., Array] | None = None,
        **keywords: object,
    ):
        super().__init__(name)
        self.form = partial(form, **keywords)
        self.trials = trials and partial(trials, **keywords)

    def bind(self, *samples: Array) -> WeightedForm:
        """Return the metric of this truth and these predictions."""
        return self.form(*samples)

    def gives(self, value: Value, y: Array, predictions: Array, weights: Array | None) -> bool:
        """Tell whether these inputs are of a kind for which it gives scikit-learn's `value`."""
        weights = np.ones(len(y)) if weights is None else weights
        try:
            with np.errstate(all="ignore"):
                own = self.bind(y, predictions).of_weights(weights[None])
        except (TypeError, ValueError, IndexError):
            return False
        return np.ndim(value) == 0 and bool(np.isclose(own.item(), value, rtol=1e-6, atol=1e-12))


def unwrap(metric: Callable[..., Value]) -> tuple[Callable[..., Value], dict[str, object]]:
    """Return the function behind any ``partial``, and the keywords that are not its defaults."""
    if not isinstance(metric, partial) or metric.args:
        return metric, {}
    try:
        defaults = {name: p.default for name, p in signature(metric.func).parameters.items()}
    except (TypeError, ValueError):  # some builtins have no signature
        return metric, {}
    given = metric.keywords.items()
    return metric.func, {
        k: v for k, v in given if k not in defaults or not is_default(v, defaults[k])
    }


def as_functional(metric: Callable[..., Value]) -> Metric | None:
    """Return one of scikit-learn's metrics as a functional, if it has a form for its keywords."""
    function, keywords = unwrap(metric)
    form, trials = next((entry for key, entry in _FORMS.items() if key is function), (None, None))
    if form is None or not keywords.keys() <= set(list(signature(form).parameters)[2:]):
        return None
    return Metric(function.__name__, form, trials, **keywords)


def _mean_of(
    loss: Callable[[Array, Array], Array], then: Combine = np.asarray
) -> Callable[..., OfMeans]:
    return lambda y, predictions: OfMeans([loss(y, predictions)[:, None]], then)


def _ratio(numerator: Array, denominator: Array, otherwise: float = np.nan) -> Array:
    defined = denominator > 1e-13
    return np.where(defined, numerator / np.where(defined, denominator, 1), otherwise)


def _errors(y: Array, predictions: Array) -> Array:
    return _vector(y).astype(float) - _vector(predictions)


def _vector(values: Array) -> Array:
    return values.reshape(len(values))  # raises for several outputs


def _r2(y: Array, predictions: Array) -> OfMeans:
    y = _vector(y).astype(float)
    scale = np.std(y) or 1.0
    errors = _errors(y, predictions) / scale
    centred = (y - y.mean()) / scale
    features = np.column_stack([errors**2, centred**2, centred])
    return OfMeans([features], lambda m: 1 - _ratio(m[..., :1], m[..., 1:2] - m[..., 2:] ** 2))


def _hits_over(
    actual: float, predicted: float
) -> tuple[Callable[..., OfMeans], Callable[..., Array]]:
    """Make true positives over a mix of actual and predicted ones: recall, precision or F1."""

    def form(
        y: Array, predictions: Array, pos_label: object = 1, zero_division: float = np.nan
    ) -> OfMeans:
        truth = _vector(y) == pos_label
        said = _vector(predictions) == pos_label
        features = np.column_stack([truth & said, actual * truth + predicted * said]).astype(float)
        return OfMeans([features], lambda m: _ratio(m[..., :1], m[..., 1:], zero_division))

    def trials(y: Array, predictions: Array, pos_label: object = 1, **others: object) -> Array:
        return (y if actual else predictions) == pos_label

    return form, trials


def _one_hot(y: Array, proba: Array) -> tuple[Array, Array]:
    """Return class indicators and probabilities, each with one column a class."""
    if proba.size == len(proba):
        proba = np.column_stack([1 - _vector(proba), _vector(proba)])
    indicators = _vector(y)[:, None] == np.unique(y)
    if indicators.shape != proba.shape:
        raise ValueError("the classes do not match the probabilities")
    return indicators, proba


def _log_loss(y: Array, proba: Array) -> Array:
    indicators, proba = _one_hot(y, proba)
    eps = np.finfo(proba.dtype if proba.dtype.kind == "f" else float).eps
    return -np.log(np.clip(proba[indicators], eps, 1 - eps), dtype=float)


def _brier(y: Array, proba: Array) -> Array:
    indicators, proba = _one_hot(y, proba)
    return ((indicators - proba.astype(float)) ** 2).sum(axis=1) / (2 if proba.shape[1] == 2 else 1)


def _auc(y: Array, scores: Array) -> OfWeights:
    """Sort once. Each positive then beats the cumulative weight of the negatives below it."""
    _, positive = np.unique(y)
    order = np.argsort(_vector(scores))
    scores = _vector(scores)
    is_positive = _vector(y)[order] == positive
    positives = order[is_positive]
    negatives = order[~is_positive]
    below, up_to = (
        np.searchsorted(scores[negatives], scores[positives], s) for s in ("left", "right")
    )
    tied = (below != up_to).any()

    def evaluate(weights: Array) -> Array:
        running = np.zeros((len(weights), len(negatives) + 1))
        np.cumsum(weights.take(negatives, axis=1), axis=1, out=running[:, 1:])
        beaten = running.take(below, axis=1)
        own = weights.take(positives, axis=1).astype(float)
        if tied:
            beaten = (beaten + running.take(up_to, axis=1)) / 2
        pairs = own.sum(axis=1) * running[:, -1]
        return (np.vecdot(own, beaten) / np.where(pairs > 0, pairs, np.nan))[:, None]

    return OfWeights(evaluate, y.shape)


def _smaller_class(y: Array, scores: Array) -> Array:
    """Mark its rows, each of which can have a row of the other class to itself."""
    classes, counts = np.unique(y, return_counts=True)
    return y == classes[counts.argmin()]


#: The form of each batched metric and, for a rate of success, its trials.
_FORMS: dict[object, tuple[Callable[..., WeightedForm], Callable[..., Array] | None]] = {
    metrics.mean_squared_error: (_mean_of(lambda y, p: _errors(y, p) ** 2), None),
    metrics.root_mean_squared_error: (_mean_of(lambda y, p: _errors(y, p) ** 2, np.sqrt), None),
    metrics.mean_absolute_error: (_mean_of(lambda y, p: np.abs(_errors(y, p))), None),
    metrics.r2_score: (_r2, None),
    metrics.accuracy_score: (
        _mean_of(lambda y, p: 1.0 * (_vector(y) == _vector(p))),
        lambda y, p: np.ones(len(y)),
    ),
    metrics.precision_score: _hits_over(0, 1),
    metrics.recall_score: _hits_over(1, 0),
    metrics.f1_score: _hits_over(0.5, 0.5),
    metrics.log_loss: (_mean_of(_log_loss), None),
    metrics.brier_score_loss: (_mean_of(_brier), None),
    metrics.roc_auc_score: (_auc, _smaller_class),
}
