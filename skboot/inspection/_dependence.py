"""Partial dependence: the average prediction as one feature varies."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from skboot._data.features import Feature
from skboot._inference.curve_result import CurveResult, points
from skboot._inference.traits import Traits
from skboot._sklearn.inputs import encoded_levels
from skboot._support.text import listing
from skboot._support.types import Array, Estimator, Table
from skboot.inspection._averages import evidence_of
from skboot.inspection._query import Query
from skboot.inspection._subject import Subject

_POINTS = 40


def partial_dependence(
    model: Estimator,
    X: Table,
    feature: str | int,
    *,
    grid: ArrayLike | None = None,
    reference: object = None,
    sample_weight: Table = None,
) -> CurveResult:
    """Return the average prediction with every row of `X` set to each value of one feature.

    Parameters
    ----------
    model : fitted BootstrapRegressor or BootstrapClassifier
    X : array-like or data frame of shape (n_rows, n_features)
    feature : str or int
    grid : array-like, optional
        By default a category's levels, or a number's values if it has up to 40, and otherwise 40
        points from its 5th to its 95th percentile.
    reference : optional
        A value of the feature. The curve is then given less its height there, which is usually
        known far better than the height itself.
    sample_weight : array-like of shape (n_rows,), optional
        For the average.

    Returns
    -------
    CurveResult
        With one row for each class or output, if there are several.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skboot import BootstrapRegressor
    >>> from skboot.inspection import partial_dependence
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = BootstrapRegressor(random_state=0).fit(X, y)
    >>> partial_dependence(model, X, "bmi", grid=[25, 30], reference=25).estimate.round(1)
    array([ 0., 28.])
    """
    subject = Subject.check(model, X, sample_weight)
    if not isinstance(feature, str | int | np.integer):
        raise ValueError(f"feature must be one column's name or position; got {feature!r}.")
    (column,) = subject.features(feature)
    values, is_level = _values(subject, column, grid, reference)
    size = len(values) - (reference is not None)

    def curves(sums: Array) -> Array:
        if reference is not None:  # at the reference itself, the curve is 0 and no rounding
            sums = (sums[:, :-1] - sums[:, -1:]) * (values[:-1] != values[-1])[:, None]
        return sums.mT

    traits = Traits(bounds=subject.bands.bounds) if reference is None else Traits(null=0.0)
    evidence = evidence_of(
        subject, [Query.of_means(subject, column, values, is_level)], curves, traits
    )
    rows = [name for name in subject.output_names if name]
    result = subject.result(evidence, points(values[:size], rows), [])
    outcome = _outcome(subject, bool(rows))
    if reference is not None:
        outcome += f", less that at {reference}"
    return CurveResult(
        result,
        "partial-dependence",
        values[:size],
        rows,
        reference is not None,
        (column.name, outcome),
    )


def _values(
    subject: Subject, feature: Feature, grid: ArrayLike | None, reference: object
) -> tuple[Array, bool]:
    """Return the grid followed by any reference, and whether they are of the column's type."""
    x = feature.values
    levels = subject.levels(feature) if grid is None or x.dtype != object else feature.categories
    if grid is None and levels is None:
        grid = np.unique(x[~np.isnan(x)])
        if len(grid) > _POINTS:
            low, high = np.nanquantile(x, [0.05, 0.95])
            grid = np.linspace(low, high, _POINTS)
    given = np.atleast_1d(np.array(levels if grid is None else grid, dtype=object))
    try:
        values = np.array([*given, *[reference] * (reference is not None)], dtype=x.dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{feature.name!r} holds numbers, so grid and reference must too."
        ) from error
    if given.ndim > 1 or not given.size or (x.dtype != object and not np.isfinite(values).all()):
        raise ValueError(f"grid must be a sequence of values of {feature.name!r}.")
    if x.dtype == object and levels is None:
        levels = encoded_levels(subject.model, feature) or x.tolist()
    if levels is not None and (unknown := [v for v in values.tolist() if v not in levels]):
        raise ValueError(f"{listing(unknown)} is no level of {feature.name!r}.")
    return values, levels is not None or (x.dtype != object and bool(np.isin(values, x).all()))


def _outcome(subject: Subject, several: bool) -> str:
    if subject.gives_probabilities:
        return "Average probability" + f" of {subject.model.classes_[-1]}" * (not several)
    return "Average decision value" if is_classifier(subject.model) else "Average prediction"
