"""How well a model will score on new data."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier

from skboot._data.sampling import arguments
from skboot._data.training import TrainingData
from skboot._evaluation.future_score import future_score, held_out_scores
from skboot._evaluation.held_out import deal_folds, predict_held_out
from skboot._evaluation.replicate_scores import ReplicateScores, RowScorer
from skboot._evaluation.rows import Rows, by_model
from skboot._evaluation.scorers import Scoring, make_scorers
from skboot._evaluation.scores import Score
from skboot._evaluation.split import no_rows_left_out, refuse_two_ways
from skboot._evaluation.stand_ins import Remembering
from skboot._evaluation.validation import Validation, estimates
from skboot._inference.components import Components
from skboot._inference.evidence import Remark
from skboot._inference.result import BootstrapResult
from skboot._models.full_fit import FullFit
from skboot._models.solver import ModelSolver
from skboot._objectives.base import NotBatchableError
from skboot._run.options import Options
from skboot._run.report import describe_failures, report
from skboot._run.resample import check_size, raise_if_hopeless
from skboot._solvers.batch import Batch
from skboot._support.types import Array, Estimator, Seed, Table
from skboot._support.warnings import record
from skboot.schemes import Scheme


def bootstrap_validate(
    estimator: Estimator | Mapping[str, Estimator],
    X: Table,
    y: Table,
    *,
    scoring: Scoring = None,
    params: Mapping[str, object] | None = None,
    n_resamples: int = 200,
    sample_weight: Table = None,
    scheme: str | Scheme = "pairs",
    groups: Table = None,
    strata: Table = None,
    frequencies: Table = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> Validation:
    """Estimate a model's score on new data, with an interval, by refitting all of it.

    Parameters
    ----------
    estimator : estimator, or dict of them
        Any regressor, classifier, pipeline or search. Its inner splits keep the copies of a row
        together. Several are compared on the same draws.
    X, y : array-like
    scoring : str, callable, list or dict, optional
        As in :func:`bootstrap_score`.
    params : dict, optional
        Passed to each ``fit``. Those with one entry a row are resampled too.
    n_resamples : int, default=200
        The interval takes half as many fits again, and at least 40.
    sample_weight : array-like, optional
        Used for fitting and for scoring.
    scheme : str or Scheme, default="pairs"
        "pairs", "cluster" or "block".
    groups, strata, frequencies, n_jobs, random_state, verbose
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
    columns = arguments(sample_weight, groups, strata, frequencies)
    models = {
        name: _Validated(
            model, TrainingData.check(model, X, y, columns, dict(params or {})), scoring, options
        )
        for name, model in by_model(estimator, "estimator").items()
    }
    first = next(iter(models.values()))
    if any(list(model.scorers) != list(first.scorers) for model in models.values()):
        raise ValueError("The models' scorer gives different scores for each. Name them in a dict.")
    compared = isinstance(estimator, Mapping)

    def name_of(model: str, scorer: str) -> str:
        if not compared:
            return scorer
        return f"{model} / {scorer}" if len(first.scorers) > 1 else model

    rows = {
        name_of(name, key): row
        for name, model in models.items()
        for key, row in model.estimates.items()
    }
    results = _intervals(models, name_of, options)
    by_field = [dict(zip(rows, column, strict=True)) for column in zip(*rows.values(), strict=True)]
    fields = by_field if compared or first.several else rows.popitem()[1]
    return replace(Validation(*fields), _results=results)


class _Validated:
    """One model, refitted to the resamples and scored."""

    def __init__(self, model: Estimator, data: TrainingData, scoring: Scoring, options: Options):
        with record() as caught:
            self.full = full = FullFit(model, data, options, for_variance=False)
            if not full.draws.selects_rows or full.draws.fraction < 1:
                no_rows_left_out(options.scheme)
            refuse_two_ways(full.units)
            fitted = full.fit.model
            # Weights go straight to the scorers, which under routing would have to request them.
            with config_context(enable_metadata_routing=False):
                self.scorers, self.several = make_scorers(
                    scoring, fitted, full.data.copy().X, data.y
                )
                scorers = [
                    RowScorer(own, fitted, full.data, options.streams)
                    for own in self.scorers.values()
                ]
            check_size(full.draws.count, 3 * len(scorers))
            self.batched = None
            with suppress(NotBatchableError):
                self.batched = full.batched(is_read=False, follows_imputers=False)
            statistic = ReplicateScores(scorers, fitted, full.data, bool(self.batched))
            solver = ModelSolver(full, self.batched, statistic, with_terms=False)
            batch = options.run(solver.task(full.draws), full.draws.count, progress=True)
        raise_if_hopeless(batch)
        by_scorer = batch.values.reshape(-1, len(scorers), 3).swapaxes(0, 1)
        report(_notes(batch, by_scorer, list(self.scorers)), caught, batch)
        self.estimates = {
            name: estimates(scorer.apparent, scorer.chance, scores)
            for name, scorer, scores in zip(self.scorers, scorers, by_scorer, strict=True)
        }

    def held_out(self, folds: Array) -> list[dict[str, Array]]:
        """Cross-validate, with the methods that the scorers call."""
        answers = {name: table for own in self.asked.values() for name, table in own.items()}
        return predict_held_out(self.full, self.batched, folds, answers) if answers else []

    def scores(self, key: str, repeats: list[dict[str, Array]], rows: Rows) -> list[Score]:
        """Return one scorer's score in each repeat."""
        if not self.asked[key]:
            raise ValueError("the scorer reads the model itself, and not only its predictions")
        return held_out_scores(
            self.scorers[key], self.full.fit.model, repeats, self.full.data.X, rows
        )

    @cached_property
    def asked(self) -> dict[str, dict[str, Array]]:
        """The full fit's answers to each scorer, by the method that it calls."""
        data = self.full.data
        spies = {key: Remembering(self.full.fit.model) for key in self.scorers}
        with config_context(enable_metadata_routing=False):
            for key, spy in spies.items():
                self.scorers[key].function(spy, data.copy().X, data.y.copy())
        return {key: spy.answers for key, spy in spies.items()}


def _intervals(
    models: dict[str, _Validated], name_of: Callable[[str, str], str], options: Options
) -> dict[str, BootstrapResult | str]:
    """Return each scorer's result, or why it has none. The other estimates are still of use."""
    first = next(iter(models.values()))
    data = first.full.data
    everyone = np.arange(len(data.y))
    rows = Rows(data.y, data.weights, first.full.units, everyone, {"": everyone})
    folds = deal_folds(first.full, options.n_resamples)
    results: dict[str, BootstrapResult | str] = {}
    with record():  # the resamples have raised the same warnings
        try:
            repeats = {name: model.held_out(folds) for name, model in models.items()}
        except ValueError as error:
            return dict.fromkeys(first.scorers, str(error))
        for key, answers in first.asked.items():
            of_labels = is_classifier(first.full.fit.model) and list(answers) == ["predict"]
            try:
                with config_context(enable_metadata_routing=False), np.errstate(all="ignore"):
                    scores = {
                        name: own.scores(key, repeats[name], rows) for name, own in models.items()
                    }
                    result = future_score(scores, folds.max() + 1, of_labels, rows, options)
            except ValueError as error:
                results[key] = str(error).rstrip(".")
                continue
            names = tuple(name_of(name, key) for name in result.names)
            results[key] = result._derived(result._evidence, Components((len(names),), names))
    return results


def _notes(batch: Batch, by_scorer: Array, names: list[str]) -> list[str | Remark]:
    missing = (~np.isfinite(by_scorer)).any(axis=2).sum(axis=1)
    return describe_failures(batch) + [
        f"{name!r} had no value in {n} of {len(batch.values)} replicates, which are left out of "
        "its means. If a rare class is lost, merge it or use a score that does not need it."
        for name, n in zip(names, missing, strict=True)
        if n > batch.failures.counts.total()
    ]
