"""What skboot knows of each metric: its range, its batched form, and the trials behind it.

Where a metric is undefined, as precision is without a predicted positive, its form gives NaN.
"""

from collections.abc import Callable
from functools import cache, partial
from inspect import signature
from typing import NamedTuple

import numpy as np
from sklearn import metrics

from skboot._support.checks import is_default
from skboot._support.types import Array, Value
from skboot.functionals._forms import WeightedForm
from skboot.metrics import _calibration, _confusion, _losses, _ranking

#: Takes the truth, the predictions and the classes of all the data.
MakeForm = Callable[..., WeightedForm]
_ANY = (-np.inf, np.inf)
_UNIT = (0.0, 1.0)
_POSITIVE = (0.0, np.inf)


class Knowledge(NamedTuple):
    """What is known of one metric."""

    form: MakeForm | None = None
    #: They hold under any keyword but ``normalize`` and ``adjusted``.
    bounds: tuple[float, float] = _ANY
    #: Whether it is a rate of success or failure, whose perfect value rests on so many trials.
    rate: bool = True
    #: For two classes, takes the truth, the predictions and the positive label, and marks those.
    trials: Callable[[Array, Array, object], Array] | None = None
    #: Whether the bootstrap may fail for it.
    arbitrary: bool = False
    null: float | None = None


def _loss(
    form: MakeForm, bounds: tuple[float, float] = _POSITIVE, arbitrary: bool = False
) -> Knowledge:
    return Knowledge(form, bounds, rate=False, arbitrary=arbitrary)


def _smaller_class(y: Array, scores: Array, positive: object) -> Array:
    """Mark its rows, each of which can have a row of the other class to itself."""
    classes, counts = np.unique(y, return_counts=True)
    return y == classes[counts.argmin()]


def _every_row(y: Array, said: Array, positive: object) -> Array:
    return np.ones(len(y), dtype=bool)


def _positives(y: Array, said: Array, positive: object) -> Array:
    return y == positive


def _f_score(beta: float) -> tuple[float, float, float]:
    return 1 - 1 / (1 + beta**2), 1 / (1 + beta**2), 0


_KNOWN: dict[object, Knowledge] = {
    metrics.mean_squared_error: _loss(_losses.mean_of(_losses.squared)),
    metrics.root_mean_squared_error: _loss(_losses.mean_of(_losses.squared, np.sqrt)),
    metrics.mean_squared_log_error: _loss(_losses.mean_of(_losses.squared_log)),
    metrics.root_mean_squared_log_error: _loss(_losses.mean_of(_losses.squared_log, np.sqrt)),
    metrics.mean_absolute_error: _loss(_losses.mean_of(_losses.absolute)),
    metrics.mean_absolute_percentage_error: _loss(_losses.mean_of(_losses.relative)),
    metrics.mean_pinball_loss: _loss(_losses.pinball),
    metrics.mean_tweedie_deviance: _loss(_losses.tweedie),
    metrics.mean_poisson_deviance: _loss(partial(_losses.tweedie, power=1)),
    metrics.mean_gamma_deviance: _loss(partial(_losses.tweedie, power=2)),
    metrics.r2_score: _loss(_losses.explained(centre_errors=False), (-np.inf, 1.0)),
    metrics.explained_variance_score: _loss(_losses.explained(centre_errors=True), (-np.inf, 1.0)),
    metrics.d2_tweedie_score: _loss(_losses.explained_deviance, (-np.inf, 1.0)),
    metrics.median_absolute_error: _loss(_losses.error_quantile(0.5)),
    metrics.max_error: _loss(_losses.error_quantile(1.0), arbitrary=True),
    metrics.log_loss: _loss(_losses.log_loss),
    metrics.brier_score_loss: _loss(_losses.brier, (0.0, 2.0)),
    metrics.hinge_loss: _loss(_losses.hinge),
    metrics.top_k_accuracy_score: Knowledge(_losses.top_k, _UNIT),
    metrics.accuracy_score: Knowledge(_confusion.accuracy, _UNIT, trials=_every_row),
    metrics.zero_one_loss: Knowledge(_confusion.mistakes, _UNIT, trials=_every_row),
    metrics.hamming_loss: Knowledge(_confusion.mistakes, _UNIT, trials=_every_row),
    metrics.balanced_accuracy_score: Knowledge(_confusion.balanced_accuracy, _UNIT),
    metrics.precision_score: Knowledge(
        _confusion.hits_over(lambda beta: (0, 1, 0)), _UNIT, trials=lambda y, said, it: said == it
    ),
    metrics.recall_score: Knowledge(
        _confusion.hits_over(lambda beta: (1, 0, 0)), _UNIT, trials=_positives
    ),
    metrics.f1_score: Knowledge(_confusion.hits_over(_f_score), _UNIT, trials=_positives),
    metrics.fbeta_score: Knowledge(_confusion.hits_over(_f_score), _UNIT),
    metrics.jaccard_score: Knowledge(_confusion.hits_over(lambda beta: (1, 1, -1)), _UNIT),
    metrics.matthews_corrcoef: Knowledge(_confusion.matthews, (-1.0, 1.0), null=0.0),
    metrics.cohen_kappa_score: Knowledge(_confusion.kappa, (-1.0, 1.0)),
    metrics.confusion_matrix: _loss(_confusion.matrix),
    metrics.class_likelihood_ratios: _loss(_confusion.likelihood_ratios),
    metrics.roc_auc_score: Knowledge(_ranking.auc, _UNIT, trials=_smaller_class),
    metrics.average_precision_score: Knowledge(_ranking.average_precision, _UNIT),
    _calibration.calibration_slope: _loss(_calibration.slope, _ANY),
    _calibration.calibration_intercept: _loss(_calibration.intercept, _ANY),
}


def knowledge_of(metric: Callable[..., Value]) -> Knowledge:
    """Return what is known of a metric under its keywords, which its form then holds."""
    function, keywords = unwrap(metric)
    known = next((entry for key, entry in _KNOWN.items() if key is function), None)
    if known is None or known.form is None:
        return Knowledge(arbitrary=True)
    if function is metrics.confusion_matrix and "normalize" in keywords:
        known = known._replace(bounds=_UNIT, rate=True)
    elif keywords.keys() & {"normalize", "adjusted"}:
        known = known._replace(bounds=_ANY, rate="adjusted" in keywords)
    assert known.form is not None
    if not keywords.keys() <= _keywords_of(known.form):
        return known._replace(form=None, trials=None, arbitrary=True)
    trials = None if "average" in keywords else known.trials
    return known._replace(form=partial(known.form, **keywords), trials=trials)


def reproduces(form: MakeForm, value: Value, y: Array, said: Array, weights: Array | None) -> bool:
    """Tell whether these inputs are of a kind for which a form gives the metric's `value`."""
    weights = np.ones(len(y)) if weights is None else weights
    try:
        with np.errstate(all="ignore"):
            own = form(y, said, np.unique(y)).of_weights(weights[None])[0]
        expected = np.ravel(value).astype(float)
    except (TypeError, ValueError, IndexError, KeyError):
        return False
    if own.shape != expected.shape:
        return False
    rounding = 1e-6 if said.dtype == np.float32 else 1e-12  # scikit-learn keeps their precision
    stand_in = np.isnan(own) & ~(abs(expected) > 0)
    return bool(np.all(stand_in | np.isclose(own, expected, rtol=1e-6, atol=rounding)))


@cache
def _keywords_of(form: MakeForm) -> set[str]:
    return set(list(signature(form).parameters)[3:])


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
