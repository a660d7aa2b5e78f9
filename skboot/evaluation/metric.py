"""The uncertainty of a score on a test set."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skboot._bootstrap import as_samples, bootstrap_samples
from skboot._data import as_floats, as_table, take
from skboot._functional import Functional, Moments, Weighted
from skboot._run import Options
from skboot._sklearn import check_sample_weight
from skboot._typing import Array, Seed, Table
from skboot._warnings import record, warn
from skboot.evaluation.kernels import KERNELS, Combine, Kernel
from skboot.inference.components import Components, name_of
from skboot.inference.result import BootstrapResult
from skboot.schemes import Bayesian, Scheme
from skboot.solvers.statistic import parameters

_STAND_INS = ("No positive class found", "y_pred contains classes not", "A single label was")
_PER_ROW = {
    "accuracy_score",
    "zero_one_loss",
    "hamming_loss",
    "log_loss",
    "brier_score_loss",
    "dcg_score",
    "ndcg_score",
}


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
    scores = _Scores(metric, y_true, y_pred, sample_weight)
    if scores.weights is not None and not scores.weights.all():
        rows = np.flatnonzero(scores.weights)
        scores.drop_all_but(rows)
        groups, strata = (None if x is None else take(as_table(x), rows) for x in (groups, strata))
    if isinstance(options.scheme, Bayesian) and "sample_weight" not in parameters(metric):
        raise ValueError("scheme='bayesian' needs a metric that takes sample_weight. Use 'pairs'.")
    kernel = next((k for function, k in KERNELS.items() if metric is function), None)
    statistic = scores.batched(kernel) or scores.statistic()
    rows_alone = as_samples(np.arange(len(scores.y)), True)
    bounds = kernel.bounds if kernel else None
    return bootstrap_samples(rows_alone, statistic, groups, strata, options, bounds=bounds)


def defined(compute: Callable[[], Any]) -> Any:
    """Return a score, or NaN where scikit-learn puts in a stand-in value and warns."""
    with record() as caught:
        value = compute()
    undefined = [
        w for w in caught if isinstance(w, UndefinedMetricWarning) or str(w).startswith(_STAND_INS)
    ]
    for warning in caught:
        if warning not in undefined:
            warn(warning)
    if not undefined or isinstance(value, Mapping):
        return value
    return np.nan if np.ndim(value) == 0 else np.where(value == 0, np.nan, value)


def needs_every_class(metric: Any) -> bool:
    """Tell whether `metric` is one of scikit-learn's that mean something else without a class."""
    function = getattr(metric, "func", metric)
    of_classes = getattr(function, "__module__", "").endswith(
        ("metrics._classification", "metrics._ranking")
    )
    return of_classes and function.__name__ not in _PER_ROW


class _Scores:
    """A metric for each model, as a statistic of row numbers."""

    def __init__(self, metric: Callable[..., Any], y: Table, predictions: Any, weights: Table):
        self.metric, self.several = metric, isinstance(predictions, Mapping)
        named = dict(predictions) if self.several else {name_of(metric): predictions}
        if not named:
            raise ValueError("y_pred is an empty dict. Give the predictions of one model at least.")
        self.y, *tables = map(np.asarray, as_samples((y, *named.values()), True).tables)
        self.predictions = dict(zip(map(str, named), tables, strict=True))
        self.weights = None
        if weights is not None:
            self.weights = check_sample_weight(as_floats(weights), self.y, ensure_non_negative=True)

    def drop_all_but(self, rows: Array) -> None:
        assert self.weights is not None
        self.y, self.weights = self.y[rows], self.weights[rows]
        self.predictions = {name: table[rows] for name, table in self.predictions.items()}

    def on_rows(self, rows: Array, weights: Array | None = None) -> dict[str, Any]:
        if self.weights is not None:
            weights = self.weights[rows] * (1 if weights is None else weights)
        if (
            self.y.ndim == 1
            and needs_every_class(self.metric)
            and len(np.unique(self.y[rows])) < len(np.unique(self.y))
        ):
            raise ValueError("a class is missing from the resample")
        extra = {} if weights is None else {"sample_weight": weights}
        return {
            name: defined(lambda table=table: self.metric(self.y[rows], table[rows], **extra))  # type: ignore[misc]
            for name, table in self.predictions.items()
        }

    def statistic(self) -> Callable[..., Any]:
        def statistic(rows: Array, weights: Array | None = None) -> Any:
            values = self.on_rows(rows, weights)
            return values if self.several else values.popitem()[1]

        statistic.__name__ = name_of(self.metric)
        return statistic

    def batched(self, kernel: Kernel | None) -> Functional | None:
        if kernel is None:
            return None
        with record():  # the metric itself checks the input
            values = self.on_rows(np.arange(len(self.y)))
        if not all(
            kernel.matches(self.y, p, self.weights, values[name])
            for name, p in self.predictions.items()
        ):
            return None
        return (_WeightedScores if kernel.expand is None else _MomentScores)(self, kernel)


class _BatchedScores(Functional):
    def __init__(self, scores: _Scores, kernel: Kernel):
        super().__init__(name_of(scores.metric))
        self.scores, self.kernel = scores, kernel

    def components(self, samples: list[Array], columns: list[str] | None) -> Components:
        names = tuple(self.scores.predictions)
        return Components((len(names),) if self.scores.several else (), names)


class _MomentScores(_BatchedScores, Moments):
    def expand(self, rows: Array) -> tuple[list[Array], Combine]:
        assert self.kernel.expand is not None
        y, weights = self.scores.y, self.scores.weights
        parts, combines = zip(
            *(self.kernel.expand(y, p) for p in self.scores.predictions.values()), strict=True
        )
        features = np.hstack(parts)
        if weights is not None:
            features = np.column_stack([features * weights[:, None], weights])

        def combine(means: Array) -> Array:
            means = means if weights is None else means[..., :-1] / means[..., -1:]
            pairs = zip(combines, np.split(means, len(combines), axis=-1), strict=True)
            return np.stack([function(own) for function, own in pairs], axis=-1)

        return [features], combine


class _WeightedScores(_BatchedScores, Weighted):
    def prepare(self, rows: Array) -> Combine:
        y, own = self.scores.y, self.scores.weights
        functions = [self.kernel.of_weights(y, p) for p in self.scores.predictions.values()]
        return lambda w: np.column_stack([f(w if own is None else w * own) for f in functions])
