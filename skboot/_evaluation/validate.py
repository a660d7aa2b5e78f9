"""How well a model will score on new data."""

from typing import Any

import numpy as np

from skboot._estimators.inputs import Inputs
from skboot._evaluation.resample_scores import ResampleScores
from skboot._evaluation.scoring import make_scorers
from skboot._evaluation.split import check_leaves_rows_out
from skboot._evaluation.validation import Validation, estimates
from skboot._models.full_fit import Problem
from skboot._run.options import Options
from skboot._run.report import describe_failures, report
from skboot._run.resample import raise_if_hopeless
from skboot._solvers.engine import Batch
from skboot._support.types import Estimator, Seed, Table
from skboot._support.warnings import record
from skboot.schemes import Block, Pairs, Scheme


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
        scorers, several = make_scorers(scoring, problem.full.model, inputs.data, options.streams)
        draws = options.scheme.draw(problem.sample, options.n_resamples, options.streams)
        task = ResampleScores(problem, draws, list(scorers.values())).task()
        batch = options.run(task, draws.count, progress=True)
    raise_if_hopeless(batch, draws.count)
    report(_notes(batch, list(scorers)), caught, batch.warnings, draws.count)

    pairs = zip(scorers.values(), batch.arrays["scores"].swapaxes(0, 1), strict=True)
    rows = [estimates(scorer.apparent, scorer.chance, scores) for scorer, scores in pairs]
    if not several:
        return Validation(*rows[0])
    return Validation(*(dict(zip(scorers, row, strict=True)) for row in zip(*rows, strict=True)))


def _notes(batch: Batch, names: list[str]) -> list[str]:
    scores = batch.arrays["scores"]
    missing = (~np.isfinite(scores)).any(axis=2).sum(axis=0)
    return describe_failures(batch, len(scores)) + [
        f"{name!r} had no value in {n} of {len(scores)} replicates, which are left out of its "
        "means. If a rare class is lost, pass strata=y."
        for name, n in zip(names, missing, strict=True)
        if n > batch.failures.counts.total()
    ]
