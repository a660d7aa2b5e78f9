"""The uncertainty of a score on a test set."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from skboot._data.labels import encode_labels, number_labels, refuse_masked, warn_of_shuffled_index
from skboot._data.samples import Samples
from skboot._data.tables import as_floats
from skboot._evaluation.fixed_scores import Scores
from skboot._inference.components import name_of
from skboot._inference.result import BootstrapResult
from skboot._run.bootstrap import run_statistic
from skboot._run.options import Options
from skboot._support.compat import check_sample_weight
from skboot._support.types import Seed, Table, Value
from skboot._support.warnings import record
from skboot.schemes._base import Scheme, units_for


def bootstrap_metric(
    metric: Callable[..., Value],
    y_true: Table,
    y_pred: Table | Mapping[str, Table],
    *,
    sample_weight: Table = None,
    scheme: str | Scheme = "pairs",
    groups: Table = None,
    strata: Table = None,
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
        As in :func:`bootstrap`.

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
    named = isinstance(y_pred, Mapping)
    models = (
        {str(name): table for name, table in y_pred.items()} if named else {name_of(metric): y_pred}
    )
    if not models:
        raise ValueError("y_pred is an empty dict. Give the predictions of one model at least.")
    given = {
        "y_true": y_true,
        **(models if named else {"y_pred": y_pred}),
        "sample_weight": sample_weight,
    }
    for name, table in given.items():
        refuse_masked(table, name)
    warn_of_shuffled_index(given | {"groups": groups, "strata": strata})
    y, *tables = map(np.asarray, Samples.check((y_true, *models.values()), True).tables)
    codes = [encode_labels(groups, "groups", len(y)), encode_labels(strata, "strata", len(y))]
    weights = None
    if sample_weight is not None:
        weights = check_sample_weight(as_floats(sample_weight), y, ensure_non_negative=True)
        kept = np.flatnonzero(weights)  # a row of weight zero is an absent row
        y, weights, *tables = (table[kept] for table in [y, weights, *tables])
        codes = [None if own is None else number_labels(own[kept]) for own in codes]
    units = units_for(options.scheme, len(y), *codes)
    scores = Scores(metric, y, dict(zip(models, tables, strict=True)), weights, named)
    with record() as caught:
        solver, components = scores.prepare()
    traits = partial(scores.traits, solver.observed.raw[0])
    return run_statistic(solver, components, traits, units, scores.series, options, caught)
