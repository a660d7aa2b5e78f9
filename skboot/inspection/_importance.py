"""Permutation importance, with the noise of both the training rows and the given ones."""

from dataclasses import replace

import numpy as np
from sklearn import config_context
from sklearn.exceptions import UndefinedMetricWarning

from skboot._data.sampling import arguments
from skboot._data.tables import copy, take
from skboot._evaluation.rows import Rows
from skboot._evaluation.scorers import Scoring, make_scorers
from skboot._inference.components import Components, Terms
from skboot._inference.evidence import Evidence
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Rule, Traits
from skboot._inference.values import Values
from skboot._linalg.matrices import chunks
from skboot._prediction.predictors import LinearFits, ModelFits
from skboot._run.options import Options
from skboot._support.checks import check_count
from skboot._support.types import Array, Estimator, Seed, Table
from skboot._support.warnings import muted
from skboot.inspection._stacked_scores import Score, stacked
from skboot.inspection._subject import Subject
from skboot.schemes._streams import Purpose, Streams

#: The predictions that the replicates may take in all, and the fewest replicates that are used.
_BUDGET = 40_000_000
_FEWEST = 199
#: A call for each replicate costs as much as this many predictions.
_A_CALL = 10_000
_CACHED = 2**17


def permutation_importance(
    model: Estimator,
    X: Table,
    y: Table,
    *,
    scoring: Scoring = None,
    n_repeats: int = 5,
    random_state: Seed = None,
    features: Terms = None,
    sample_weight: Table = None,
    groups: Table = None,
) -> BootstrapResult:
    """Return how far the score falls when each feature is shuffled.

    Each replicate of the model is scored on a resample of the given rows. A large job uses only as
    many of them as 40 million predictions allow, and at least 199.

    Parameters
    ----------
    model : fitted BootstrapRegressor or BootstrapClassifier
    X, y : array-like
        Best held out. On its training rows, a model that memorises finds any feature important.
    scoring : str, callable, list or dict, optional
        As in :func:`~skboot.bootstrap_score`. With several, names are as in "age / r2".
    n_repeats : int, default=5
        The shuffles of each feature.
    random_state : int, RandomState or Generator, optional
    features : str, int or list of them, optional
        Columns of `X`; by default all that the model uses.
    sample_weight : array-like of shape (n_rows,), optional
    groups : array-like of shape (n_rows,), optional
        Clusters of the given rows, which are then resampled whole.

    Returns
    -------
    BootstrapResult

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skboot import BootstrapRegressor
    >>> from skboot.inspection import permutation_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = BootstrapRegressor(random_state=0).fit(X[:300], y[:300])
    >>> found = permutation_importance(model, X[300:], y[300:], random_state=0)
    >>> (found.select(["age", "bmi"]).conf_int()[:, 0] > 0).tolist()
    [False, True]
    """
    check_count("n_repeats", n_repeats)
    subject = Subject.check(model, X, None)
    bands = subject.bands
    options = Options.check(
        "pairs" if groups is None else "cluster", 2, False, None, random_state, False
    )
    # The model may have had the same seed, and its replicates must not meet their own rows.
    streams = Streams(options.streams.seeds(0, 1)[0] + 2**32)
    rows = Rows.check(y, {"X": X}, options, arguments(sample_weight, groups), frame=subject.X)
    subject = replace(subject, X=take(subject.X, rows.kept))
    columns = subject.features(features)
    with config_context(enable_metadata_routing=False), muted(UndefinedMetricWarning):
        scorers, _ = make_scorers(scoring, subject.model, copy(subject.X), rows.y.copy())
        scores, in_bulk = zip(
            *(stacked(own, subject, rows) for own in scorers.values()), strict=True
        )
        each = (1 + len(columns) * n_repeats) * (len(rows.y) + _A_CALL * (not all(in_bulk)))
        count = min(len(bands.replicates), max(_BUDGET // each, _FEWEST))
        draws = rows.draws(replace(options, n_resamples=count, streams=streams), None)
        counts = draws.units.spread(draws.unit_weights(range(count)))

        def scored(table: Table) -> Array:
            on_data = _scored(bands.full, table, np.ones((1, len(rows.y)), dtype=int), scores)
            return np.vstack(
                [on_data, _scored(bands.replicates.take(slice(count)), table, counts, scores)]
            )

        rng = streams.generator(Purpose.FOLDS)
        shuffles = [rng.permutation(len(rows.y)) for _ in range(n_repeats)]
        intact = scored(subject.X)
        falls = np.hstack(
            [
                np.mean([intact - scored(f.moved(order)) for order in shuffles], axis=0)
                for f in columns
            ]
        )
    evidence = Evidence(
        Values(falls[:1]),
        Values(bands.centring(falls[:1], falls[1:]) if bands.centring.recentre else falls[1:]),
        df=min(bands.df, rows.units.df),
        traits=Traits(Rule.IRREGULAR, null=0.0),
    )
    axes = {"feature": [f.name for f in columns for _ in scorers]}
    if len(scorers) > 1:
        axes["metric"] = list(scorers) * len(columns)
    return subject.result(evidence, Components.crossed(axes), [])


def _scored(
    fits: LinearFits | ModelFits, X: Table, counts: Array, scores: tuple[Score, ...]
) -> Array:
    """Return each score of each fit."""
    found = np.empty((len(fits), len(scores)))
    design = fits.design(X) if isinstance(fits, LinearFits) and not fits.refitted else None
    for some in chunks(len(fits), counts.shape[1], _CACHED):
        part = fits.take(some)
        said = part.at(design) if isinstance(part, LinearFits) and design is not None else part(X)
        with np.errstate(invalid="ignore", divide="ignore"):
            found[some] = np.column_stack([score(said, counts[some]) for score in scores])
    return found
