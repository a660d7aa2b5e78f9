"""The uncertainty of fitted models' scores on a test set."""

from collections.abc import Mapping

from sklearn import config_context
from sklearn.metrics import get_scorer, get_scorer_names

from skboot._data.sampling import arguments
from skboot._data.tables import as_table, take
from skboot._evaluation.report import report
from skboot._evaluation.rows import Rows, by_model
from skboot._evaluation.scorers import Scoring, make_scorers
from skboot._evaluation.scores import MetricScore, Score, ScorerScore
from skboot._evaluation.stand_ins import Remembering
from skboot._inference.result import BootstrapResult
from skboot._run.options import Options
from skboot._solvers.caller import weight_keyword
from skboot._support.compat import metric_of
from skboot._support.types import Estimator, Seed, Table
from skboot._support.warnings import record
from skboot.schemes._base import Scheme


def bootstrap_score(
    estimator: Estimator | Mapping[str, Estimator],
    X: Table,
    y: Table,
    *,
    scoring: Scoring = None,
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
    """Bootstrap the scores of fitted models on a test set. The models are not refitted.

    Parameters
    ----------
    estimator : fitted estimator, or dict of them
    X, y : array-like
        Rows that the models were not fitted to. Without such rows, use :func:`bootstrap_validate`.
    scoring : str, callable, list or dict, optional
        As in ``sklearn.model_selection.cross_validate``, which reports a loss as its negative;
        also "calibration_slope" and "calibration_intercept". None is the estimator's ``score``.
    by, sample_weight, scheme, groups, strata, frequencies, n_resamples, studentize
        As in :func:`bootstrap_metric`, which also says how components are named. Each of those
        with an entry a row may be the name of a column of `X`.
    n_jobs, random_state, verbose
        As in :func:`bootstrap`.

    Returns
    -------
    BootstrapResult

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from skboot import bootstrap_score
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = LinearRegression().fit(X[:250], y[:250])
    >>> scoring = ["r2", "calibration_slope"]
    >>> bootstrap_score(model, X[250:], y[250:], scoring=scoring, by=X[250:, 1] > 0).names
    ['r2 / False', 'r2 / True', 'calibration_slope / False', 'calibration_slope / True']
    """
    options = Options.check(scheme, n_resamples, studentize, n_jobs, random_state, verbose)
    table = as_table(X)
    columns = arguments(sample_weight, groups, strata, frequencies)
    rows = Rows.check(y, {"X": X}, options, columns, by, _takes_weights(scoring), table)
    scores: dict[tuple[str, str], Score] = {}
    # Weights go straight to the scorers, which under routing would have to request them.
    with config_context(enable_metadata_routing=False):
        with record() as caught:
            for name, model in by_model(estimator, "estimator").items():
                scores |= {
                    (name, key): score
                    for key, score in _scores(model, scoring, table, rows).items()
                }
        return report(
            scores, rows, options, "model" if isinstance(estimator, Mapping) else "metric", caught
        )


def _scores(model: Estimator, scoring: Scoring, X: Table, rows: Rows) -> dict[str, Score]:
    scorers = make_scorers(scoring, model, take(X, rows.kept), rows.y.copy())[0]
    remembering = Remembering(model)
    scores: dict[str, Score] = {}
    for name, scorer in scorers.items():
        if scorer.metric is None:
            scores[name] = ScorerScore(scorer.function, lambda _: model, X, rows)
        else:
            predictions = scorer.predictions(remembering, take(X, rows.kept), rows.y)
            scores[name] = MetricScore(scorer.metric, predictions, rows, scorer.sign)
    return scores


def _takes_weights(scoring: object) -> bool:
    """Tell whether each scorer is known to: a model's own, or a named one whose metric does."""
    if isinstance(scoring, Mapping):
        return all(map(_takes_weights, scoring.values()))
    if isinstance(scoring, list | tuple | set):
        return all(map(_takes_weights, scoring))
    if isinstance(scoring, str) and scoring in get_scorer_names():
        metric = metric_of(get_scorer(scoring))
        return metric is not None and weight_keyword(metric) is not None
    return isinstance(scoring, str | None)
