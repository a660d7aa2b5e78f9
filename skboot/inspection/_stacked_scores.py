"""Scorers for stacks of predictions, in which each fit has its own resample of the rows."""

from collections.abc import Callable

import numpy as np
from sklearn import metrics
from sklearn.base import is_classifier

from skboot._data.tables import copy, take
from skboot._evaluation.rows import Rows
from skboot._evaluation.scorers import Scorer
from skboot._evaluation.stand_ins import HeldOut, Reader
from skboot._support.types import Array
from skboot.inspection._subject import Subject
from skboot.metrics._known import knowledge_of, reproduces, unwrap

#: Scores predictions of shape (n_fits, n_rows, n_outputs) under each fit's counts of the rows.
Score = Callable[[Array, Array], Array]


def stacked(scorer: Scorer, subject: Subject, rows: Rows) -> tuple[Score, bool]:
    """Return a scorer for stacks of predictions, and whether it takes a stack at once."""
    model = subject.model
    y = rows.y
    weights = rows.weights_or_ones
    extra = {} if rows.weights is None else {"sample_weight": weights}
    said = subject.bands.full(subject.X)
    of_full_fit = _answers(subject, said[0])
    value = scorer.function(HeldOut(model, of_full_fit), copy(subject.X), y, **extra)
    bulk = _in_bulk(scorer, subject, y, weights)
    if bulk is not None and np.isclose(bulk(said, np.ones((1, len(y))))[0], value):
        return bulk, True
    form = scorer.metric and knowledge_of(scorer.metric).form
    reader = form and Reader.of(scorer, model, copy(subject.X), y)
    if (
        form
        and reader
        and not reproduces(form, scorer.sign * value, y, reader.pick(of_full_fit), rows.weights)
    ):
        form = None
    classes = np.unique(y)

    def one(said: Array, counts: Array) -> float:
        if np.isnan(said).any():
            return np.nan
        answers = _answers(subject, said)
        if form and reader:
            return (
                scorer.sign
                * form(y, reader.pick(answers), classes).of_weights((counts * weights)[None]).item()
            )
        drawn = np.arange(len(y)).repeat(counts)
        own = {name: given[drawn] for name, given in extra.items()}
        return scorer.function(
            HeldOut(model, answers, drawn), take(subject.X, drawn), y[drawn], **own
        )

    return lambda said, counts: np.array(list(map(one, said, counts))), False


def _answers(subject: Subject, said: Array) -> dict[str, Array]:
    """Turn what the bands predict into the answers of a model's methods."""
    said = said.reshape(len(said), *subject.bands.shape)
    if not is_classifier(subject.model):
        return {"predict": said}
    classes = subject.model.classes_
    answers = {"predict": classes[said.argmax(axis=1) if said.ndim > 1 else 1 * (said > 0)]}
    if not subject.gives_probabilities:
        return answers | {"decision_function": said}
    logs = np.log(np.maximum(said, 1e-300))
    odds = logs[:, 1] - logs[:, 0] if len(classes) == 2 else logs - logs.mean(axis=1, keepdims=True)
    return answers | {"predict_proba": said, "predict_log_proba": logs, "decision_function": odds}


def _in_bulk(scorer: Scorer, subject: Subject, y: Array, weights: Array) -> Score | None:
    """Return the commonest scores as means of a loss, for all fits of a stack at once."""
    function, keywords = unwrap(scorer.metric) if scorer.metric else (None, {})
    if keywords or y.size != len(y):
        return None
    y = y.ravel()

    def mean(losses: Array, counts: Array) -> Array:
        own = counts * weights
        return np.vecdot(own, losses) / own.sum(axis=1)

    if subject.gives_probabilities:
        truth = y[:, None] == subject.model.classes_
        codes = truth.argmax(axis=1)
        everyone = np.arange(len(y))
        losses: dict[object, Callable[[Array], Array]] = {
            metrics.accuracy_score: lambda said: _is_likeliest(said, codes) + 0 * said[..., 0],
            metrics.log_loss: lambda said: -np.log(np.maximum(said[:, everyone, codes], 2e-16)),
            metrics.brier_score_loss: lambda said: (
                ((said - truth) ** 2).sum(axis=2) / (1 + (truth.shape[1] == 2))
            ),
        }
    elif is_classifier(subject.model):
        return None
    else:
        losses = {
            metrics.mean_squared_error: lambda said: (said[..., 0] - y) ** 2,
            metrics.mean_absolute_error: lambda said: np.abs(said[..., 0] - y),
        }
        squared = losses[metrics.mean_squared_error]
        centred = y - y.mean()
        if function is metrics.r2_score:
            return lambda said, counts: (
                1
                - mean(squared(said), counts)
                / (mean(centred**2, counts) - mean(centred, counts) ** 2)
            )
        if function is metrics.root_mean_squared_error:
            return lambda said, counts: scorer.sign * np.sqrt(mean(squared(said), counts))
    loss = next((own for key, own in losses.items() if key is function), None)
    return None if loss is None else lambda said, counts: scorer.sign * mean(loss(said), counts)


def _is_likeliest(proba: Array, codes: Array) -> Array:
    return (proba[..., 1] > proba[..., 0] if proba.shape[2] == 2 else proba.argmax(axis=2)) == codes
