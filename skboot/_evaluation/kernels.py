"""scikit-learn's metrics as functions of the rows' weights, for many weightings at once.

Where a metric is undefined, as precision is without a predicted positive, it is NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics

from skboot._support.types import Array

Combine = Callable[[Array], Array]
#: Takes y and predictions. Returns quantities to average, of shape (n_rows, k), and the function
#: from their means, along the last axis, to the metric.
Expand = Callable[[Array, Array], tuple[Array, Combine]]


@dataclass(frozen=True)
class Kernel:
    """A metric that is a function of means, or else one that `prepare` sets up."""

    bounds: tuple[float, float]
    expand: Expand | None = None
    prepare: Callable[[Array, Array], Combine] | None = None
    #: For a rate of success, marks the rows on which a perfect score could have failed.
    trials: Callable[[Array, Array], Array] | None = None

    def of_weights(self, y: Array, predictions: Array) -> Combine:
        """Return the function from weights of shape (b, n_rows) to the metric, of shape (b,)."""
        if self.prepare is not None:
            return self.prepare(y, predictions)
        assert self.expand is not None
        features, combine = self.expand(y, predictions)
        return lambda weights: combine(weights @ features / weights.sum(axis=1, keepdims=True))

    def matches(self, y: Array, predictions: Array, weights: Array | None, value: Any) -> bool:
        """Tell whether these inputs are of the kind that the kernel gives `value` for."""
        weights = np.ones(len(y)) if weights is None else weights
        try:
            with np.errstate(all="ignore"):
                own = self.of_weights(y, predictions)(weights[None])
        except (TypeError, ValueError, IndexError):
            return False
        return own.shape == (1,) and bool(np.isclose(own[0], value, rtol=1e-6, atol=1e-12))


def _mean_of(loss: Callable[[Array, Array], Array], then: Combine = np.asarray) -> Expand:
    return lambda y, p: (loss(y, p)[:, None], lambda means: then(means[..., 0]))


def _ratio(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator > 1e-13, denominator, np.nan)


def _errors(y: Array, predictions: Array) -> Array:
    return _vector(y).astype(float) - _vector(predictions)


def _vector(values: Array) -> Array:
    return values.reshape(len(values))  # raises for several outputs


def _r2(y: Array, predictions: Array) -> tuple[Array, Combine]:
    y, scale = _vector(y).astype(float), np.std(y) or 1.0
    errors = _errors(y, predictions) / scale
    centred = (y - y.mean()) / scale
    features = np.column_stack([errors**2, centred**2, centred])
    return features, lambda m: 1 - _ratio(m[..., 0], m[..., 1] - m[..., 2] ** 2)


def _hits_over(actual: float, predicted: float) -> Expand:
    """Make true positives over a mix of actual and predicted ones: recall, precision or F1."""

    def expand(y: Array, predictions: Array) -> tuple[Array, Combine]:
        truth = _vector(y) == 1
        said = _vector(predictions) == 1
        features = np.column_stack([truth & said, actual * truth + predicted * said])
        return features, lambda means: _ratio(means[..., 0], means[..., 1])

    return expand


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


def _auc(y: Array, scores: Array) -> Combine:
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
        return np.vecdot(own, beaten) / np.where(pairs > 0, pairs, np.nan)

    return evaluate


def _smaller_class(y: Array, scores: Array) -> Array:
    """Mark its rows, each of which can have a row of the other class to itself."""
    classes, counts = np.unique(y, return_counts=True)
    return y == classes[counts.argmin()]


_UNIT = (0.0, 1.0)
_POSITIVE = (0.0, np.inf)
KERNELS = {
    metrics.mean_squared_error: Kernel(_POSITIVE, _mean_of(lambda y, p: _errors(y, p) ** 2)),
    metrics.root_mean_squared_error: Kernel(
        _POSITIVE, _mean_of(lambda y, p: _errors(y, p) ** 2, np.sqrt)
    ),
    metrics.mean_absolute_error: Kernel(_POSITIVE, _mean_of(lambda y, p: np.abs(_errors(y, p)))),
    metrics.r2_score: Kernel((-np.inf, 1.0), _r2),
    metrics.accuracy_score: Kernel(
        _UNIT,
        _mean_of(lambda y, p: 1.0 * (_vector(y) == _vector(p))),
        trials=lambda y, p: np.ones(len(y)),
    ),
    metrics.precision_score: Kernel(_UNIT, _hits_over(0, 1), trials=lambda y, p: p == 1),
    metrics.recall_score: Kernel(_UNIT, _hits_over(1, 0), trials=lambda y, p: y == 1),
    metrics.f1_score: Kernel(_UNIT, _hits_over(0.5, 0.5), trials=lambda y, p: y == 1),
    metrics.log_loss: Kernel(_POSITIVE, _mean_of(_log_loss)),
    metrics.brier_score_loss: Kernel((0.0, 2.0), _mean_of(_brier)),
    metrics.roc_auc_score: Kernel(_UNIT, prepare=_auc, trials=_smaller_class),
}
