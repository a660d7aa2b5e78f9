"""Metrics that are means of a loss for each row, or quantiles of it.

Each function here makes the form of one of scikit-learn's metrics. It takes the truth, the
predictions, the classes of all the data, and those keywords of the metric that it follows.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from skboot._support.types import Array
from skboot.functionals._forms import Combine, OfSums, OfWeights, WeightedForm
from skboot.functionals._ranks import quantile

Multioutput = str | Array
_UNIFORM = "uniform_average"


def vector(values: Array) -> Array:
    """Flatten one output, and raise for several."""
    return values.reshape(len(values))


def quotient(
    above: Array, below: Array, size: Array | float = 0, otherwise: float = np.nan
) -> Array:
    """Divide, where the denominator is more than the rounding of sums of that `size`."""
    defined = below > 1e-13 * size
    return np.where(defined, above / np.where(defined, below, 1), otherwise)


def _mean(losses: Array, normalize: bool = True) -> OfSums:
    losses = losses.reshape(len(losses), -1).astype(float)
    features = np.column_stack([losses, np.ones(len(losses))])
    if not normalize:
        return OfSums(features, lambda totals: totals[..., :-1])
    return OfSums(features, lambda totals: quotient(totals[..., :-1], totals[..., -1:]))


def _over_outputs(multioutput: Multioutput) -> Combine:
    if not isinstance(multioutput, str):
        return lambda values: np.average(values, -1, np.asarray(multioutput), keepdims=True)
    if multioutput not in (_UNIFORM, "raw_values"):
        raise ValueError(f"no form for multioutput={multioutput!r}")
    return np.asarray if multioutput != _UNIFORM else lambda values: values.mean(-1, keepdims=True)


def _outputs(y: Array, said: Array) -> tuple[Array, Array]:
    return y.reshape(len(y), -1).astype(float), said.reshape(len(y), -1).astype(float)


def mean_of(
    loss: Callable[[Array, Array], Array], then: Combine = np.asarray
) -> Callable[..., WeightedForm]:
    """Make the form of a regression loss, whose mean goes through `then` for each output."""

    def form(y: Array, said: Array, classes: Array, multioutput: Multioutput = _UNIFORM) -> OfSums:
        return _mean(loss(*_outputs(y, said))).then(then).then(_over_outputs(multioutput))

    return form


def squared(y: Array, said: Array) -> Array:
    """Return the squared errors."""
    return (y - said) ** 2


def squared_log(y: Array, said: Array) -> Array:
    """Return the squared errors of the logarithms."""
    return squared(np.log1p(y), np.log1p(said))


def absolute(y: Array, said: Array) -> Array:
    """Return the absolute errors."""
    return np.abs(y - said)


def relative(y: Array, said: Array) -> Array:
    """Return the absolute errors as shares of the truth."""
    return np.abs(y - said) / np.maximum(np.abs(y), np.finfo(float).eps)


def pinball(
    y: Array, said: Array, classes: Array, alpha: float = 0.5, multioutput: Multioutput = _UNIFORM
) -> OfSums:
    """Return the form of the mean pinball loss."""
    errors = np.subtract(*_outputs(y, said))
    return _mean(errors * (alpha - (errors < 0))).then(_over_outputs(multioutput))


def tweedie(y: Array, said: Array, classes: Array, power: float = 0) -> OfSums:
    """Return the form of the mean Tweedie deviance."""
    y, mean = _outputs(y, said)
    if power == 0:
        return _mean(squared(y, mean))
    if power == 1:
        return _mean(2 * (xlogy(y, y / mean) - y + mean))
    if power == 2:
        return _mean(2 * (np.log(mean / y) + y / mean - 1))
    one = 1 - power
    two = 2 - power
    return _mean(
        2 * (np.maximum(y, 0) ** two / (one * two) - y * mean**one / one + mean**two / two)
    )


def explained_deviance(y: Array, said: Array, classes: Array, power: float = 0) -> OfSums:
    """Return the form of the D2 Tweedie score."""

    def convex(y: Array) -> Array:
        """The mean of this, less its value at the mean, is the deviance of a constant."""
        if power in (1, 2):
            return 2 * (xlogy(y, y) if power == 1 else -np.log(y))
        return 2 * y ** (2 - power) / ((1 - power) * (2 - power))

    def combine(means: Array) -> Array:
        deviance, outer, mean = np.split(means, 3, axis=-1)
        return 1 - quotient(deviance, outer - convex(mean), np.abs(outer))

    if power <= 0:
        raise ValueError("no form for this power")
    numbers = vector(y).astype(float)
    own = _mean(np.column_stack([convex(numbers), numbers]))
    return tweedie(y, said, classes, power).beside([own]).then(combine)


def explained(centre_errors: bool) -> Callable[..., WeightedForm]:
    """Make the form of R2 or, with `centre_errors`, of the explained variance."""

    def form(y: Array, said: Array, classes: Array, multioutput: Multioutput = _UNIFORM) -> OfSums:
        y, said = _outputs(y, said)
        errors = y - said
        errors -= errors.mean(axis=0) * centre_errors
        y = y - y.mean(axis=0)
        width = y.shape[1]
        by_variance = isinstance(multioutput, str) and multioutput == "variance_weighted"

        def combine(means: Array) -> Array:
            first, second, squares, bias = (means[..., k * width :][..., :width] for k in range(4))
            parts = [squares - bias**2 if centre_errors else squares, second - first**2, second]
            left, spread, size = (a.sum(-1, keepdims=True) if by_variance else a for a in parts)
            return 1 - quotient(left, spread, size)

        moments = np.hstack([y, y**2, errors**2, *[errors] * centre_errors])
        return (
            _mean(moments)
            .then(combine)
            .then(_over_outputs(_UNIFORM if by_variance else multioutput))
        )

    return form


def error_quantile(level: float) -> Callable[..., WeightedForm]:
    """Make the form of a quantile of the absolute errors."""

    def form(
        y: Array, said: Array, classes: Array, multioutput: Multioutput = _UNIFORM
    ) -> OfWeights:
        plain = quantile(level).bind(absolute(*_outputs(y, said)))
        assert isinstance(plain, OfWeights)

        def evaluate(weights: Array) -> Array:
            return np.where(weights.any(axis=1, keepdims=True), plain.function(weights), np.nan)

        return OfWeights(evaluate, plain.shape).then(_over_outputs(multioutput))

    return form


def by_class(y: Array, scores: Array, classes: Array, labels: Array | None) -> tuple[Array, Array]:
    """Return class indicators and probabilities or scores, each with one column a class."""
    if scores.size == len(scores):
        scores = np.column_stack([1 - vector(scores), vector(scores)])
    indicators = vector(y)[:, None] == (classes if labels is None else np.sort(labels))
    if indicators.shape != scores.shape:
        raise ValueError("the classes do not match the scores")
    return indicators, scores


def log_loss(
    y: Array, proba: Array, classes: Array, labels: Array | None = None, normalize: bool = True
) -> OfSums:
    """Return the form of the log loss."""
    indicators, proba = by_class(y, proba, classes, labels)
    eps = np.finfo(proba.dtype if proba.dtype.kind == "f" else float).eps
    return _mean(-np.log(np.clip(proba[indicators], eps, 1 - eps), dtype=float), normalize)


def brier(
    y: Array,
    proba: Array,
    classes: Array,
    labels: Array | None = None,
    pos_label: object = None,
    scale_by_half: bool | str = "auto",
) -> OfSums:
    """Return the form of the Brier score."""
    if pos_label is not None and proba.size == len(proba):
        y = y == pos_label
        labels = np.array([False, True])
    indicators, proba = by_class(y, proba, classes, labels)
    halved = proba.shape[1] == 2 if scale_by_half == "auto" else bool(scale_by_half)
    return _mean(((indicators - proba.astype(float)) ** 2).sum(axis=1) / (1 + halved))


def hinge(y: Array, scores: Array, classes: Array, labels: Array | None = None) -> OfSums:
    """Return the form of the hinge loss."""
    if scores.size == len(scores):
        margins = np.where(vector(y) == classes[-1], 1, -1) * vector(scores)
    else:
        indicators, scores = by_class(y, scores, classes, labels)
        margins = scores[indicators] - np.where(indicators, -np.inf, scores).max(axis=1)
    return _mean(np.maximum(1 - margins, 0))


def top_k(
    y: Array,
    scores: Array,
    classes: Array,
    k: int = 2,
    labels: Array | None = None,
    normalize: bool = True,
) -> OfSums:
    """Return the form of the top-k accuracy. Of tied scores, the later class ranks higher."""
    if scores.size == len(scores):
        raise ValueError("no form for two classes")
    indicators, scores = by_class(y, scores, classes, labels)
    best = np.argsort(scores, axis=1, kind="stable")[:, -k:]
    return _mean(np.take_along_axis(indicators, best, axis=1).any(axis=1), normalize)
