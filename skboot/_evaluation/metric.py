"""The uncertainty of a score on a test set."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from skboot._data.samples import Samples
from skboot._data.tables import as_table, take
from skboot._evaluation.fixed_scores import Scores
from skboot._inference.result import BootstrapResult
from skboot._run.bootstrap import bootstrap_samples
from skboot._run.options import Options
from skboot._solvers.caller import parameters
from skboot._support.types import Seed, Table
from skboot.schemes import Bayesian, Scheme


def bootstrap_metric(
    metric: Callable[..., Any],
    y_true: Table,
    y_pred: Table | Mapping[str, Table],
    *,
    sample_weight: Table = None,
    scheme: str | Scheme = "pairs",
    groups: Any = None,
    strata: Any = None,
    n_resamples: int = 1999,
    studentize: bool | str = "auto",
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> BootstrapResult:
    """Bootstrap a metric of fixed predictions, keeping each row's truth and predictions together.

    Parameters
    ----------
    metric : callable
        ``metric(y_true, y_pred)``. scikit-learn's accuracy, precision, recall, F1, ROC AUC, log
        loss, Brier score, MSE, RMSE, MAE and R2 are batched.
    y_true : array-like
    y_pred : array-like, or dict of them
        A dict gives one named component for each model, on shared draws, so that
        ``result.contrast("a", "b")`` is their difference.
    sample_weight : array-like, optional
    scheme, groups, strata, n_resamples, studentize, n_jobs, random_state, verbose
        As in :func:`bootstrap`. With few positives, pass ``strata=y_true``.

    Returns
    -------
    BootstrapResult

    Examples
    --------
    >>> from sklearn.metrics import accuracy_score
    >>> from skboot import bootstrap_metric
    >>> y = [0, 1] * 20
    >>> models = {"a": y[:30] + [0] * 10, "b": [0] * 40}
    >>> result = bootstrap_metric(accuracy_score, y, models, random_state=0)
    >>> float(result.contrast("a", "b").estimate)
    0.375
    """
    options = Options.check(scheme, n_resamples, studentize, n_jobs, random_state, verbose)
    scores = Scores(metric, y_true, y_pred, sample_weight)
    if scores.weights is not None and not scores.weights.all():
        rows = np.flatnonzero(scores.weights)
        scores.drop_all_but(rows)
        groups, strata = (None if x is None else take(as_table(x), rows) for x in (groups, strata))
    if isinstance(options.scheme, Bayesian) and "sample_weight" not in parameters(metric):
        raise ValueError("scheme='bayesian' needs a metric that takes sample_weight. Use 'pairs'.")
    rows_alone = Samples.check(np.arange(len(scores.y)), True)
    statistic = scores.batched() or scores.statistic()
    return bootstrap_samples(rows_alone, statistic, groups, strata, options, traits=scores.traits())
