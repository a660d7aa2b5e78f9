"""How well a model will score on new data."""

from contextlib import suppress

import numpy as np

from skboot._data.training import TrainingData
from skboot._evaluation.scoring import ReplicateScores, Scoring, make_scorers
from skboot._evaluation.split import no_rows_left_out
from skboot._evaluation.validation import Validation, estimates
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
    estimator: Estimator,
    X: Table,
    y: Table,
    *,
    scoring: Scoring = None,
    n_resamples: int = 200,
    sample_weight: Table = None,
    scheme: str | Scheme = "pairs",
    groups: Table = None,
    strata: Table = None,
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
    with record() as caught:
        data = TrainingData.check(estimator, X, y, sample_weight, groups, strata, {})
        full = FullFit(estimator, data, options, for_variance=False)
        if not full.draws.selects_rows or full.draws.fraction < 1:
            no_rows_left_out(options.scheme)
        scorers, several = make_scorers(scoring, full.fit.model, full.data, options.streams)
        check_size(full.draws.count, 3 * len(scorers))
        batched = None
        with suppress(NotBatchableError):
            batched = full.batched(is_read=False, follows_imputers=False)
        statistic = ReplicateScores(
            list(scorers.values()), full.fit.model, full.data, bool(batched)
        )
        solver = ModelSolver(full, batched, statistic, with_terms=False)
        batch = options.run(solver.task(full.draws), full.draws.count, progress=True)
    raise_if_hopeless(batch)
    by_scorer = batch.values.reshape(-1, len(scorers), 3).swapaxes(0, 1)
    report(_notes(batch, by_scorer, list(scorers)), caught, batch)

    pairs = zip(scorers.values(), by_scorer, strict=True)
    rows = [estimates(scorer.apparent, scorer.chance, scores) for scorer, scores in pairs]
    if not several:
        return Validation(*rows[0])
    return Validation(*(dict(zip(scorers, row, strict=True)) for row in zip(*rows, strict=True)))


def _notes(batch: Batch, by_scorer: Array, names: list[str]) -> list[str]:
    missing = (~np.isfinite(by_scorer)).any(axis=2).sum(axis=1)
    return describe_failures(batch) + [
        f"{name!r} had no value in {n} of {len(batch.values)} replicates, which are left out of "
        "its means. If a rare class is lost, merge it or use a score that does not need it."
        for name, n in zip(names, missing, strict=True)
        if n > batch.failures.counts.total()
    ]
