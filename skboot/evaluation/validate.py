"""How well a model will score on new data."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context

from skboot._engine import Batch, Task
from skboot._report import describe_failures, report
from skboot._run import Options, raise_if_hopeless
from skboot._typing import Array, Estimator, Seed, Table
from skboot._warnings import record
from skboot.estimators.inputs import Inputs
from skboot.estimators.problem import Problem
from skboot.evaluation.scoring import Scorer, name_scorers
from skboot.evaluation.split import check_leaves_rows_out
from skboot.inference.summary import align
from skboot.inference.values import centre
from skboot.models.coefficients import set_coefficients
from skboot.models.structure import Anatomy
from skboot.models.training import Training
from skboot.schemes import Block, Pairs, Scheme
from skboot.schemes._draws import Draws
from skboot.schemes._streams import Purpose
from skboot.solvers.base import LOOP_BATCH
from skboot.solvers.refit import Refitter

_ESTIMATES = ("apparent", "oob", "point632", "point632plus", "optimism", "corrected")


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Estimates of a model's score on new data. Higher scores are better, as in scikit-learn.

    With one scorer each attribute is a float or an array; with several, a dict of them by name.

    Attributes
    ----------
    apparent : float
        The fit to all rows, scored on them.
    oob : float
        The mean of `oob_scores`. It is pessimistic, since a resample holds 63% of the rows.
    point632 : float
        0.368 `apparent` + 0.632 `oob`.
    point632plus : float
        The same, with more weight on `oob` the more the model overfits (Efron and Tibshirani 1997).
    optimism : float
        The mean of `train_scores` less `test_scores`.
    corrected : float
        `apparent` less `optimism`.
    no_information : float
        The score if the responses had nothing to do with the features.
    train_scores, test_scores, oob_scores : ndarray of shape (n_resamples,)
        Each resample's fit scored on that resample, on all rows, and on the rows left out; NaN
        where there is no score.
    """

    apparent: Any
    oob: Any
    point632: Any
    point632plus: Any
    optimism: Any
    corrected: Any
    no_information: Any
    train_scores: Any
    test_scores: Any
    oob_scores: Any

    def __repr__(self) -> str:
        columns = [getattr(self, name) for name in _ESTIMATES]
        columns = [c if isinstance(c, dict) else {"score": c} for c in columns]
        rows = [[name, *(f"{column[name]:.4g}" for column in columns)] for name in columns[0]]
        return "\n".join(align([["", *_ESTIMATES], *rows]))


def bootstrap_validate(
    estimator: Estimator,
    X: Table,
    y: Table,
    *,
    scoring: Any = None,
    n_resamples: int = 200,
    sample_weight: Table = None,
    scheme: str | Scheme = "pairs",
    groups: Any = None,
    strata: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> Validation:
    """Estimate a model's score on new data, by refitting all of it to resamples.

    Parameters
    ----------
    estimator : estimator
        Any regressor, classifier, pipeline or search. Its inner splits keep the copies of a row
        together.
    X, y : array-like
    scoring : str, callable, list or dict, optional
        As in ``sklearn.model_selection.cross_validate``. None is the estimator's ``score``.
    n_resamples : int, default=200
    sample_weight : array-like, optional
        Used for fitting and for scoring.
    scheme : str or Scheme, default="pairs"
        "pairs", "cluster" or "block".
    groups, strata, n_jobs, random_state, verbose
        As in :func:`bootstrap`.

    Returns
    -------
    Validation

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from skboot import bootstrap_validate
    >>> X, y = load_diabetes(return_X_y=True)
    >>> scores = bootstrap_validate(LinearRegression(), X, y, random_state=0)
    >>> round(scores.apparent, 2), round(scores.corrected, 2)
    (0.52, 0.5)
    """
    options = Options.check(scheme, n_resamples, False, n_jobs, random_state, verbose)
    check_leaves_rows_out(options.scheme, (Pairs, Block))
    with record() as caught:
        inputs = Inputs.check(estimator, options.scheme, X, y, sample_weight, groups, strata, {})
        problem = Problem(estimator, inputs, options)
        data, full, everyone = inputs.data, problem.full.model, np.arange(len(inputs.data.y))
        features = partial(data.features, trained_on=everyone)
        # Weights go straight to the scorers, which under routing would have to request them.
        with config_context(enable_metadata_routing=False):
            several = name_scorers(scoring, full, features(everyone), data.y)
            named = several or {scoring if isinstance(scoring, str) else "score": scoring}
            scorers = {name: Scorer(each, full, data, features) for name, each in named.items()}
            chance = [
                scorer.without_information(
                    full, features(everyone), options.streams.generator(Purpose.FOLDS)
                )
                for scorer in scorers.values()
            ]
        draws = options.scheme.draw(problem.sample, options.n_resamples, options.streams)
        batch = options.run(
            _task(problem, draws, list(scorers.values())), draws.count, progress=True
        )
    raise_if_hopeless(batch, draws.count)
    scores = batch.arrays["scores"]
    report(_notes(batch, list(scorers)), caught, batch.warnings, draws.count)

    columns = _estimates(
        np.array([s.apparent for s in scorers.values()]), np.array(chance), *scores.T
    )
    if several:
        return Validation(*(dict(zip(scorers, column, strict=True)) for column in columns))
    return Validation(*(column[0] for column in columns))


def _estimates(
    apparent: Array, chance: Array, train: Array, test: Array, left_out: Array
) -> list[Any]:
    oob, optimism = centre(left_out.T)[0], centre((train - test).T)[0]
    point632, floored = 0.368 * apparent + 0.632 * oob, np.maximum(oob, chance)
    overfits = (apparent > oob) & (apparent > chance)
    overfitting = np.where(overfits, apparent - floored, 0) / np.where(
        overfits, apparent - chance, 1
    )
    plus = point632 + (floored - apparent) * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    numbers = apparent, oob, point632, plus, optimism, apparent - optimism, chance
    return [*(column.tolist() for column in numbers), train, test, left_out]


def _notes(batch: Batch, names: list[str]) -> list[str]:
    scores = batch.arrays["scores"]
    missing = (~np.isfinite(scores)).any(axis=2).sum(axis=0)
    return describe_failures(batch, len(scores)) + [
        f"{name!r} had no value in {n} of {len(scores)} replicates, which are left out of its "
        "means. If a rare class is lost, pass strata=y."
        for name, n in zip(names, missing, strict=True)
        if n > batch.failures.counts.total()
    ]


def _task(problem: Problem, draws: Draws, scorers: list[Scorer]) -> Task:
    batched = None if isinstance(problem.batched, str) else problem.batched.task(draws)
    models = partial(_models, problem.refitter, problem.full.model, batched, draws)
    cost = (batched.cost or 0) + 1000 * draws.units.n_rows if batched else None
    return Task(
        partial(_score, models, problem.inputs.data, draws, scorers),
        batched.batch_size if batched else LOOP_BATCH,
        cost,
    )


def _models(
    refitter: Refitter, full: Estimator, batched: Task | None, draws: Draws, batch: range
) -> Iterator[Callable[[Array], Estimator]]:
    """Yield, for each replicate, the function from its rows to its fitted model."""

    def refit(index: int, rows: Array) -> Estimator:
        return refitter.fit(draws, refitter.data.take(rows), index).model

    def fill_in(coefficients: Array, rows: Array) -> Estimator:
        final = Anatomy.of(model).final
        set_coefficients(final, np.nan_to_num(coefficients).reshape(-1, final.n_features_in_ + 1))
        return model

    solved, model = batched and batched.compute(batch).arrays, deepcopy(full)
    for i, index in enumerate(batch):
        exact = solved and not solved["doubtful"][i] and not solved["slack"][i].any()
        yield partial(fill_in, solved["values"][i]) if solved and exact else partial(refit, index)


def _score(
    models: Callable[[range], Iterator[Callable[[Array], Estimator]]],
    data: Training,
    draws: Draws,
    scorers: list[Scorer],
    batch: range,
) -> Batch:
    def compute(item: tuple[Callable[[Array], Estimator], Array]) -> dict[str, Array]:
        fit, rows = item
        model, features = fit(rows), partial(data.features, trained_on=rows)
        with config_context(enable_metadata_routing=False):
            return {"scores": np.array([s.on_resample(model, features, rows) for s in scorers])}

    items = zip(models(batch), draws.each(batch), strict=True)
    return Batch.of_each(compute, items, {"scores": np.full((len(scorers), 3), np.nan)})
