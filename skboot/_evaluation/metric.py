"""The uncertainty of a score on a test set."""

from collections.abc import Callable, Mapping, Sequence

from skboot._data.sampling import arguments
from skboot._evaluation.report import report
from skboot._evaluation.rows import Rows, by_model
from skboot._evaluation.scores import MetricScore, Score
from skboot._inference.components import name_of
from skboot._inference.result import BootstrapResult
from skboot._run.options import Options
from skboot._solvers.caller import parameters
from skboot._support.types import Seed, Table, Value
from skboot._support.warnings import record
from skboot.metrics._known import unwrap
from skboot.schemes._base import Scheme

Metric = Callable[..., Value]
Metrics = Metric | Sequence[Metric] | Mapping[str, Metric]


def bootstrap_metric(
    metric: Metrics,
    y_true: Table,
    y_pred: Table | Mapping[str, Table],
    *,
    by: Table = None,
    sample_weight: Table = None,
    scheme: str | Scheme = "pairs",
    groups: Table = None,
    strata: Table = None,
    frequencies: Table = None,
    n_resamples: int = 1999,
    studentize: bool | str = "auto",
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> BootstrapResult:
    """Bootstrap metrics of fixed predictions, keeping each row's truth and predictions together.

    All models, metrics and subgroups share their draws, so any two can be compared. A component's
    name joins those of its model, metric, class and subgroup that vary: "forest / recall / female".

    Parameters
    ----------
    metric : callable, or list or dict of them
        ``metric(y_true, y_pred)``. Most of scikit-learn's are batched, also with keywords from
        ``functools.partial``.
    y_true : array-like
    y_pred : array-like, or dict of them
        A dict gives one named component for each model, so that
        ``result.contrast("a", "b")`` is their difference.
    by : array-like, optional
        Each row's subgroup, to score each alone. The whole sample is not among them.
    sample_weight : array-like, optional
    scheme, groups, strata, frequencies, n_resamples, studentize, n_jobs, random_state, verbose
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
    models = by_model(y_pred, "y_pred")
    metrics = _by_name(metric)
    columns = arguments(sample_weight, groups, strata, frequencies)
    as_counts = all("sample_weight" in parameters(each) for each in metrics.values())
    rows = Rows.check(y_true, models, options, columns, by, as_counts)
    predictions = {name: rows.own(table) for name, table in models.items()}
    with record() as caught:
        scores: dict[tuple[str, str], Score] = {
            (model, name): MetricScore(each, table, rows)
            for model, table in predictions.items()
            for name, each in metrics.items()
        }
    return report(
        scores, rows, options, "model" if isinstance(y_pred, Mapping) else "metric", caught
    )


def _by_name(metric: Metrics) -> dict[str, Callable[..., Value]]:
    """Name the metrics. In a list, their keywords tell apart those of one name."""
    if isinstance(metric, Mapping):
        named = {str(name): each for name, each in metric.items()}
    elif isinstance(metric, list | tuple):
        names = [name_of(each) for each in metric]
        named = {_spelt_out(m) if names.count(name_of(m)) > 1 else name_of(m): m for m in metric}
    else:
        return {name_of(metric): metric}  # type: ignore[dict-item]
    if not named or len(named) < len(metric):
        raise ValueError("Give one metric at least, each with a name of its own: use a dict.")
    return named


def _spelt_out(metric: Callable[..., Value]) -> str:
    keywords = ", ".join(f"{key}={value}" for key, value in unwrap(metric)[1].items())
    return f"{name_of(metric)}({keywords})" if keywords else name_of(metric)
