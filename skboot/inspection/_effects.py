"""Average marginal effects."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logit

from skboot._data.features import Feature
from skboot._data.tables import as_design
from skboot._inference.components import Components, Terms
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Traits
from skboot._linalg.matrices import dense
from skboot._sklearn.inputs import has_jumps
from skboot._sklearn.structure import Steps
from skboot._support.checks import check_option
from skboot._support.text import listing
from skboot._support.types import Array, Estimator, Table
from skboot.inspection._averages import evidence_of
from skboot.inspection._query import Query
from skboot.inspection._subject import Subject

#: Half a slope's step, in standard deviations: for a smooth model, and for one that moves in jumps.
_TINY = 1e-5
_WIDE = 0.5


class _Effects(NamedTuple):
    """A feature's effects. Unless it has one sum, each is a later sum against the first."""

    query: Query
    names: list[str]
    #: What a summary says of it, if anything; ``{}`` stands for its name.
    note: str = ""


def marginal_effects(
    model: Estimator,
    X: Table,
    features: Terms = None,
    *,
    scale: str = "difference",
    sample_weight: Table = None,
) -> BootstrapResult:
    """Return how each feature changes the prediction, on average over the rows of `X`.

    That is the slope for a number (named "age"), the change from the lower value to the higher for
    a two-valued column ("smoke"), and from the first level for a category ("race[black]"). The rows
    are held fixed, as in Stata's ``margins``.

    Parameters
    ----------
    model : fitted BootstrapRegressor or BootstrapClassifier
    X : array-like or data frame of shape (n_rows, n_features)
    features : str, int or list of them, optional
        Columns of `X`; by default all that the model uses.
    scale : {"difference", "ratio", "odds-ratio"}, default="difference"
        How two average predictions are compared. As a ratio, a number's effect is that of one unit
        more.
    sample_weight : array-like of shape (n_rows,), optional
        For the average.

    Returns
    -------
    BootstrapResult
        For several classes or outputs, the names end in those, as in "age / setosa".

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skboot import BootstrapClassifier
    >>> from skboot.inspection import marginal_effects
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> marginal_effects(BootstrapClassifier(random_state=0).fit(X, y), X).estimate.round(3)
    array([-0.083, -0.017])
    """
    check_option("scale", scale, ["difference", "ratio", "odds-ratio"])
    subject = Subject.check(model, X, sample_weight)
    if scale == "odds-ratio" and not subject.gives_probabilities:
        raise ValueError(
            "scale='odds-ratio' needs class probabilities. Use 'ratio' or 'difference'."
        )
    effects = [_effects_of(subject, feature, scale) for feature in subject.features(features)]
    ends = np.cumsum([each.query.weights.shape[1] for each in effects])[:-1]

    def compare(sums: Array) -> Array:
        if scale != "difference":
            sums = logit(sums) if scale == "odds-ratio" else np.log(sums)
        parts = [
            own if own.shape[1] == 1 else own[:, 1:] - own[:, :1]
            for own in np.split(sums, ends, axis=1)
        ]
        return np.hstack(parts) if scale == "difference" else np.exp(np.hstack(parts))

    traits = Traits(null=0.0) if scale == "difference" else Traits(null=1.0, bounds=(0.0, np.inf))
    evidence = evidence_of(subject, [each.query for each in effects], compare, traits)
    names = [name for each in effects for name in each.names]
    outputs = subject.output_names
    axes = {"feature": [name for name in names for _ in outputs], "class": outputs * len(names)}
    components = Components.crossed({axis: own for axis, own in axes.items() if any(own)})
    notes = [
        note.format(listing(each.names[0] for each in effects if each.note == note))
        for note in dict.fromkeys(each.note for each in effects if each.note)
    ]
    if (unknown := np.isnan(evidence.estimate)).any():
        why = "the data do not identify it" + ", or an average is not positive" * (
            scale != "difference"
        )
        notes.append(f"{listing(np.array(components.names)[unknown])} has no value: {why}.")
    return subject.result(evidence, components, notes)


def _effects_of(subject: Subject, feature: Feature, scale: str) -> _Effects:
    levels = subject.levels(feature)
    name = feature.name
    if feature.values.dtype != object:
        seen = (
            np.unique(feature.values[~np.isnan(feature.values)])
            if levels is None
            else np.array(levels, dtype=float)
        )
        if not len(seen):
            raise ValueError(f"{name!r} has no value in any row. Name the other features.")
        if np.isin(seen, [0, 1]).all() or len(seen) == 2:
            both = seen if len(seen) == 2 else np.array([0.0, 1.0])
            return _Effects(Query.of_means(subject, feature, both, keep_type=True), [name])
    if levels is None:
        return _slope(subject, feature) if scale == "difference" else _one_more(subject, feature)
    if len(levels) < 2:
        raise ValueError(
            f"{name!r} has one level in X, and so nothing to compare. Name the other features."
        )
    query = Query.of_means(
        subject, feature, np.array(levels, dtype=feature.values.dtype), keep_type=True
    )
    note = f"The levels of {name!r} are compared with {levels[0]!r}.".replace("{", "{{").replace(
        "}", "}}"
    )
    return _Effects(query, [f"{name}[{level}]" for level in levels[1:]], note)


def _observed_shares(subject: Subject, feature: Feature) -> Array:
    shares = subject.shares * ~np.isnan(feature.values)
    return shares / shares.sum()


def _one_more(subject: Subject, feature: Feature) -> _Effects:
    x = feature.values
    weights = sparse.block_diag(
        [sparse.csr_array(_observed_shares(subject, feature)[:, None])] * 2, "csr"
    )
    query = Query(feature, np.tile(np.arange(len(x)), 2), np.append(x, x + 1), weights, False)
    return _Effects(query, [feature.name], "The ratio of {} is for one unit more.")


def _slope(subject: Subject, feature: Feature) -> _Effects:
    """Take differences within the range of the data, where a logarithm or a spline is defined."""
    x = feature.values
    shares = _observed_shares(subject, feature)
    spread = np.nanstd(x)
    low, high = (np.nanmin(x), np.nanmax(x)) if spread else (-np.inf, np.inf)

    def query(half: float) -> Query:
        step = half * (spread or max(abs(np.nanmax(x)), 1))
        after = np.minimum(x + step, high)
        before = np.maximum(x - step, low)
        weights = sparse.csr_array(np.nan_to_num(shares / (after - before))[:, None])
        return Query(feature, np.arange(len(x)), after, weights, False, before)

    if _moves_smoothly(subject, tiny := query(_TINY), query(10 * _TINY)):
        return _Effects(replace(tiny, tiny=True), [feature.name])
    note = "The model moves in jumps with {}, so its slope is over a standard deviation."
    return _Effects(query(_WIDE), [feature.name], note)


def _moves_smoothly(subject: Subject, tiny: Query, longer: Query) -> bool:
    """Tell whether ten times the step moves the predictions, or a linear model's columns, as far.

    A tree may split at the very values of the data, so that even a tiny step moves every row.
    """
    if has_jumps(subject.model):
        return False
    some = np.flatnonzero(dense(tiny.weights))
    some = some[:: -(-len(some) // 200)]
    parts = Steps.of(subject.model)

    def at(values: Array) -> Array:
        table = tiny.feature.set_in(some, values[some], False)
        if hasattr(parts.final, "coef_"):
            return dense(as_design(parts.transform(table)))
        return subject.bands.full(table)[0]

    assert tiny.before is not None
    assert longer.before is not None
    short, long = (
        np.nansum(abs(at(q.values) - at(before)))
        for q, before in [(tiny, tiny.before), (longer, longer.before)]
    )
    return bool(8 * short < long < 12 * short)
