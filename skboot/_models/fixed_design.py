"""Recognising pipelines whose final estimator sees the same columns in every replicate."""

import numpy as np
from sklearn import get_config
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from skboot._data.tables import as_design, has_missing, take
from skboot._data.training import TrainingData
from skboot._models.fitter import Fit
from skboot._sklearn.columns import SCALERS, Trace
from skboot._sklearn.structure import nested
from skboot._sklearn.vocabulary import ENCODERS
from skboot._support.types import Array, Estimator

_CONTAINERS = (Pipeline, ColumnTransformer, FeatureUnion)
_LEARN_NOTHING = (
    *(pre.FunctionTransformer, pre.PolynomialFeatures, pre.Normalizer, pre.Binarizer),
    *(FrozenEstimator, *ENCODERS, *_CONTAINERS),
)


class NotBatchableError(Exception):
    """Says why a model has to be refitted."""


def standardised_columns(
    full: Fit, data: TrainingData, reweighted: bool, has_statistic: bool
) -> Array:
    """Check that the design is fixed but for scaling, and mark the columns that are scaled."""
    parts = full.parts
    design = full.design
    steps = list(nested(parts.front))
    if parts.searches or parts.targets or data.params or data.row_params:
        raise NotBatchableError("searches, target transformers and fit parameters need refitting")
    for step in steps:
        if type(step) not in (*_LEARN_NOTHING, *SCALERS) and not _idle_imputer(step, steps, data):
            raise NotBatchableError(f"{type(step).__name__} learns from each resample")
    if any(getattr(step, "func", None) for step in steps) and not _acts_on_each_row(full, data):
        raise NotBatchableError("a FunctionTransformer looks at more than one row at a time")
    width = design.X.shape[1]
    scalers = [step for step in steps if type(step) in SCALERS]
    if not scalers:
        return np.zeros(width, dtype=bool)

    _check_scalers(scalers, full, reweighted or data.weights is not None, has_statistic)
    traces = Trace(), Trace(stretch=2.0)
    plain, stretched = (trace.follow(parts.front, width) for trace in traces)
    builders = {name for key, name in traces[1].sources.items() if key not in traces[0].sources}
    # Whole polynomials span the same functions at any scale, so only a penalty sees the scaler.
    whole = all(isinstance(getattr(step, "degree", 1), int) for step in steps)
    harmless = {"PolynomialFeatures"} if whole and not design.known_objective.penalised else set()
    if builders - harmless:
        raise NotBatchableError("a step builds columns from the output of a scaler")
    return plain.scale != stretched.scale


def _check_scalers(
    scalers: list[Estimator], full: Fit, weighted: bool, has_statistic: bool
) -> None:
    if has_statistic:
        raise NotBatchableError("a statistic may read each replicate's own scaler")
    if not full.design.fit_intercept or any(getattr(s, "clip", False) for s in scalers):
        raise NotBatchableError("a scaler changes a model that has no intercept, or that clips")
    if not full.design.known_objective.penalised:
        return
    if not all(type(s) is pre.StandardScaler and s.with_std for s in scalers):
        raise NotBatchableError("before a penalty, only StandardScaler has a batched form")
    on_top = all(any(scaler is step for step in full.parts.front) for scaler in scalers)
    if weighted and (not on_top or get_config()["enable_metadata_routing"]):
        raise NotBatchableError("the weights may not reach every scaler")


def _idle_imputer(step: Estimator, steps: list[Estimator], data: TrainingData) -> bool:
    """Tell whether `step` is an imputer with nothing to fill in, or a constant to fill with."""
    if type(step) is not SimpleImputer or step.add_indicator:
        return False
    if step.strategy == "constant" and step.keep_empty_features:
        return True
    may_make_gaps = any(
        getattr(other, "func", None) or type(other) in ENCODERS[1:] for other in steps
    )
    looks_for_nan = isinstance(step.missing_values, float) and np.isnan(step.missing_values)
    return looks_for_nan and not may_make_gaps and not has_missing(np.asarray(data.X))


def _acts_on_each_row(full: Fit, data: TrainingData) -> bool:
    rows = np.random.default_rng(0).integers(len(data.y), size=7)
    alone = as_design(full.parts.transform(take(data.X, rows)))
    among = full.design.X[rows]
    return alone.shape == among.shape and abs(alone - among).max() <= 1e-12 * abs(among).max()
