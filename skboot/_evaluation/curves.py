"""Bands for ROC, precision-recall and calibration curves."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from skboot._data.sampling import arguments
from skboot._data.tables import as_floats, has_missing
from skboot._evaluation.rows import Rows, by_model
from skboot._inference.curve_result import CurveResult, points
from skboot._inference.traits import Rule, Traits
from skboot._run.options import Options
from skboot._run.statistic import check_has_value, run_statistic
from skboot._support.checks import check_count, check_option
from skboot._support.text import listing
from skboot._support.types import Array, Seed, Table
from skboot._support.warnings import muted
from skboot.exceptions import BootstrapWarning
from skboot.metrics._curves import KINDS
from skboot.schemes._base import Scheme


def bootstrap_curve(
    kind: str,
    y_true: Table,
    y_score: Table | Mapping[str, Table],
    *,
    grid: ArrayLike | None = None,
    pos_label: object = None,
    n_bins: int = 10,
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
) -> CurveResult:
    """Bootstrap a curve of fixed scores for two classes, with bands inside [0, 1].

    Parameters
    ----------
    kind : {"roc", "precision-recall", "calibration"}
        The true positive rate by the false positive rate; the precision at the highest threshold
        that reaches a recall; or the share of positives by the predicted probability.
    y_true : array-like of shape (n_samples,)
    y_score : array-like of shape (n_samples,), or dict of them
        Higher for the positive class; for calibration, its probability. With a dict,
        ``result.contrast("a", "b")`` is the curve of two models' difference.
    grid : array-like, optional
        False positive rates, recalls or predicted probabilities. By default, steps of 0.01; for
        calibration, the mean prediction in each of `n_bins` equal bins that holds one.
    pos_label : optional
        The positive class; by default the greater label.
    n_bins : int, default=10
        For calibration. A point of your own `grid` uses a bin of the same width around it.
    sample_weight, scheme, groups, strata, frequencies
        As in :func:`bootstrap_metric`.
    n_resamples, studentize, n_jobs, random_state, verbose
        As in :func:`bootstrap_metric`. "auto" does not studentize a curve.

    Returns
    -------
    CurveResult

    Examples
    --------
    >>> import numpy as np
    >>> from skboot import bootstrap_curve
    >>> y = np.arange(200) % 2
    >>> scores = y + np.random.default_rng(0).normal(size=200)
    >>> bootstrap_curve("roc", y, scores, grid=[0.1, 0.2], random_state=0).conf_int().shape
    (2, 2)
    """
    check_option("kind", kind, KINDS)
    n_bins = check_count("n_bins", n_bins)
    options = Options.check(scheme, n_resamples, studentize, n_jobs, random_state, verbose)
    options = replace(options, studentize=options.studentize is True)
    models = by_model(y_score, "y_score")
    columns = arguments(sample_weight, groups, strata, frequencies)
    rows = Rows.check(y_true, models, options, columns, as_counts=True)
    scores = np.array([_scores(as_floats(table)[rows.kept], kind) for table in models.values()])
    curves = KINDS[kind](
        _positive(rows.y, pos_label), scores, _grid(grid), n_bins, rows.frequencies
    )
    names = list(models) if isinstance(y_score, Mapping) else []
    components = points(curves.grid, names)

    first, *others = map(curves.form, scores)
    form = first.beside(others) if others else first
    form = form if rows.weights is None else form.weighted(rows.weights)
    solver = form.solver([slice(0, len(rows.y))])
    check_has_value([solver], components)
    draws = rows.draws(options, list(scores))
    weights = rows.weights_or_ones
    allowances = curves.allowances(solver.observed.raw[0], weights)
    traits = Traits(Rule.CURVE, (0.0, 1.0), firm_bounds=True, allowances=allowances)
    with muted(BootstrapWarning):  # a thin bin is usual, and shows in its limits and the summary
        result = run_statistic([solver], components, traits, draws, options, [])
    evidence = result._evidence
    roughness = curves.roughness(evidence.estimate, evidence.moments()[1], weights)
    # A point moves in jumps, so its jackknife says nothing of the degrees of freedom.
    df = draws.independent_units.df
    evidence = replace(evidence, df=df, traits=replace(evidence.traits, roughness=roughness))
    return CurveResult(result._derived(evidence, components), kind, curves.grid, names)


def _positive(y: Array, pos_label: object) -> Array:
    if y.size != len(y) or has_missing(y):
        raise ValueError("y_true must hold one label for each row, and none may be missing.")
    classes = np.unique(y)
    if len(classes) < 2 or (len(classes) > 2 and pos_label is None):
        raise ValueError(
            f"A curve needs two classes, and y_true has {listing(classes)}. For one class against "
            "the rest, pass pos_label and that class's scores."
        )
    if pos_label is not None and pos_label not in classes.tolist():
        raise ValueError(f"pos_label={pos_label!r} is not among the classes, {listing(classes)}.")
    return y.ravel() == (classes[-1] if pos_label is None else pos_label)


def _scores(scores: Array, kind: str) -> Array:
    if scores.size != len(scores) or not np.isfinite(scores).all():
        raise ValueError(
            "y_score must hold one finite score for each row, such as predict_proba(X)[:, 1]."
        )
    if kind == "calibration" and not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError(
            "A calibration curve needs probabilities from 0 to 1, as from predict_proba."
        )
    return scores.ravel()


def _grid(grid: ArrayLike | None) -> Array | None:
    if grid is None:
        return None
    checked = np.array(grid, dtype=float, ndmin=1)
    if checked.ndim > 1 or not checked.size or not ((checked >= 0) & (checked <= 1)).all():
        raise ValueError(f"grid must be a sequence of numbers from 0 to 1; got {grid!r:.80}.")
    return checked
