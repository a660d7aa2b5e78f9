"""The calibration slope and intercept (Cox 1958), by logistic or linear recalibration."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit
from sklearn.utils.validation import check_consistent_length

from skboot._data.tables import as_floats
from skboot._support.types import Array, Table
from skboot.functionals._forms import OfSums, OfWeights, WeightedForm
from skboot.metrics._losses import quotient, vector

#: Probabilities are kept this far from 0 and 1, which have no logit.
_MARGIN = 1e-6
_MAX_STEPS = 40


def calibration_slope(y_true: Table, y_pred: Table, *, sample_weight: Table = None) -> float:
    """Return the slope of the outcome on the prediction: 1 if calibrated, and less if too extreme.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Two classes, for a logistic regression on the logit, or numbers, for least squares.
    y_pred : array-like of shape (n_samples,)
        Probabilities of the second class, of which 0 and 1 count as 1e-6 from there, or numbers.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    float
        NaN if it has no finite value, as when the predictions separate the classes.
    """
    return _evaluate(slope, y_true, y_pred, sample_weight)


def calibration_intercept(y_true: Table, y_pred: Table, *, sample_weight: Table = None) -> float:
    """Return the intercept with the slope held at 1: 0 if calibrated, and above if too low.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As in :func:`calibration_slope`.

    Returns
    -------
    float
    """
    return _evaluate(intercept, y_true, y_pred, sample_weight)


def _evaluate(form: Callable[..., WeightedForm], y: Table, said: Table, weights: Table) -> float:
    check_consistent_length(y, said, weights)
    y = np.asarray(y)
    said = as_floats(said)
    if said.size != len(said) or y.size != len(y) or not np.isfinite(said).all():
        raise ValueError(
            "Calibration needs one finite prediction a row: a number, or the probability of the "
            "second of two classes, as in predict_proba(X)[:, 1]."
        )
    weights = np.ones(len(y)) if weights is None else as_floats(weights)
    with np.errstate(all="ignore"):
        return float(form(y, said, np.unique(y)).of_weights(weights[None]).item())


def slope(y: Array, said: Array, classes: Array) -> WeightedForm:
    """Return the form of the calibration slope."""
    if len(classes) <= 2:
        return _logistic(y, said, classes, with_slope=True)
    y, x = (vector(each) - each.mean() for each in (y.astype(float), said.astype(float)))

    def combine(totals: Array) -> Array:
        n, a, b, aa, ab = np.split(totals, 5, axis=-1)
        return quotient(n * ab - a * b, n * aa - a * a, n * aa)

    return OfSums(np.column_stack([np.ones(len(y)), x, y, x * x, x * y]), combine)


def intercept(y: Array, said: Array, classes: Array) -> WeightedForm:
    """Return the form of the calibration intercept."""
    if len(classes) <= 2:
        return _logistic(y, said, classes, with_slope=False)
    features = np.column_stack([vector(y).astype(float) - vector(said), np.ones(len(y))])
    return OfSums(features, lambda totals: quotient(totals[..., :1], totals[..., 1:]))


def _logistic(y: Array, proba: Array, classes: Array, with_slope: bool) -> OfWeights:
    if ((proba < 0) | (proba > 1)).any():
        raise ValueError("The calibration of two classes needs probabilities, from 0 to 1.")
    events = vector(y) == classes[-1]
    logits = logit(np.clip(vector(proba).astype(float), _MARGIN, 1 - _MARGIN))
    x = (logits - logits.mean()) / (spread := logits.std() or np.nan) if with_slope else 0 * logits
    offset = 0.0 if with_slope else logits
    powers = np.column_stack([np.ones(len(x)), x, x * x])

    def solve(weights: Array, start: Array) -> Array:
        coef = np.tile(start, (len(weights), 1))
        observed = weights @ (powers[:, :2] * events[:, None])
        active = np.arange(len(coef))
        for _ in range(_MAX_STEPS):
            fitted = expit(coef[active] @ powers[:, :2].T + offset)
            weighted = weights[active] * fitted
            g, h = (observed[active] - weighted @ powers[:, :2]).T
            a, b, c = ((weighted * (1 - fitted)) @ powers).T
            c = c + (not with_slope)
            step = np.column_stack([c * g - b * h, a * h - b * g]) / (a * c - b * b)[:, None]
            length = np.abs(step).max(axis=1)
            coef[active] += step / np.maximum(length, 1)[:, None]
            if not len(active := active[length > 1e-6]):
                break
        coef[active] = np.nan
        return np.where(np.isfinite(coef), coef, np.nan)

    with np.errstate(all="ignore"):
        on_data = np.nan_to_num(solve(np.ones((1, len(x))), np.zeros(2))[0])

    def evaluate(weights: Array) -> Array:
        coef = solve(weights.astype(float), on_data)
        return coef[:, 1:] / spread if with_slope else coef[:, :1]

    return OfWeights(evaluate, y.shape)
