"""Imputers that fill gaps with a column's mean or median."""

from copy import deepcopy

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from skboot._data.tables import as_design, copy, in_double_precision
from skboot._linalg.matrices import dense
from skboot._sklearn.columns import SCALERS
from skboot._sklearn.structure import Steps, nested
from skboot._support.types import Array, Estimator, Table

#: What has been done to the columns on their way, each worse than the last for what may follow.
_RAW, _SCALED, _FILLED, _MIXED = range(4)


def fills_a_centre(step: Estimator) -> bool:
    """Tell whether a step is such an imputer."""
    return type(step) is SimpleImputer and step.strategy in ("mean", "median")


def fills_reach_the_end(front: list[Estimator]) -> bool:
    """Tell whether these imputers get unscaled columns, and only scalers come after them."""
    return _after(front, _RAW) < _MIXED


def imputed_cells(model: Estimator, X: Table) -> Array:
    """Mark the cells that they fill in what the final estimator sees: those that move with them."""
    parts = Steps.of(model)
    moved = Steps(None, deepcopy(parts.front))
    for step in filter(fills_a_centre, nested(moved.front)):
        if hasattr(step, "statistics_"):
            step.statistics_ = step.statistics_ + np.abs(step.statistics_) + 1
    X = in_double_precision(X)
    before, after = (dense(as_design(each.transform(copy(X)))) for each in (parts, moved))
    return before != after


def _after(step: Estimator, state: int) -> int:
    if isinstance(step, list | Pipeline):
        for inner in step if isinstance(step, list) else [inner for _, inner in step.steps]:
            state = _after(inner, state)
        return state
    if isinstance(step, ColumnTransformer):
        return max(_after(branch, state) for _, branch, _ in step.transformers_)
    if isinstance(step, FeatureUnion):
        return max(_after(branch, state) for _, branch in step.transformer_list)
    if fills_a_centre(step):
        return _FILLED if state == _RAW else _MIXED
    if type(step) in SCALERS:
        return max(state, _SCALED)
    passes = isinstance(step, str | None) or getattr(step, "func", True) is None
    return state if passes or state < _FILLED else _MIXED
