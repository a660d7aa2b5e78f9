"""A nested step's own cross-validation splits, made on what has to stay together."""

from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.multiclass import type_of_target

from skboot._sklearn.lineage import Lineage
from skboot._support.types import Array, Estimator, Table

Splits = list[tuple[Array, Array]]


def splitter_of(estimator: Estimator, y: Table, seed: int) -> Any:
    """Resolve ``cv`` as the estimator would, and seed it."""
    cv = estimator.cv
    classifier = is_classifier(estimator)
    if isinstance(cv, float):
        return StratifiedShuffleSplit(1, test_size=cv, random_state=seed)
    if isinstance(estimator, TargetEncoder) and isinstance(cv, Integral):
        kind = type_of_target(y) if estimator.target_type == "auto" else estimator.target_type
        own = None if isinstance(estimator.random_state, str) else estimator.random_state
        splitter = KFold if kind == "continuous" else StratifiedKFold
        cv = splitter(cv, shuffle=True, random_state=own) if estimator.shuffle else splitter(cv)
    if cv is not None and not isinstance(cv, Integral) and not hasattr(cv, "split"):
        return list(cv)
    splitter = copy(check_cv(cv, y, classifier=classifier))
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter


def split_units(splitter: Any, lineage: Lineage, rows: Array, y: Table) -> Splits:
    """Split the distinct rows or groups among `rows`, and send the copies along."""
    if isinstance(splitter, list | PredefinedSplit):  # these name rows of the original data
        fixed = splitter if isinstance(splitter, list) else splitter.split()
        if len(rows) != len(lineage.y):
            raise ValueError("Fixed cv splits cannot serve inside a search. Pass a splitter.")
        labels = lineage.origin[rows]
        everyone = np.arange(lineage.n_original)
        return [(_among(labels, everyone[a]), _among(labels, everyone[b])) for a, b in fixed]

    _, first, labels = np.unique(lineage.units(rows), True, True)
    grouped = lineage.groups is not None
    if grouped and isinstance(splitter, StratifiedKFold):
        splitter = StratifiedGroupKFold(
            splitter.n_splits, shuffle=splitter.shuffle, random_state=splitter.random_state
        )
    if grouped and isinstance(splitter, KFold | GroupKFold | StratifiedGroupKFold):
        splitter.n_splits = min(splitter.n_splits, len(first))
    if grouped and get_routing_for_object(splitter).consumes("split", ["groups"]):
        return list(splitter.split(labels, y, labels))
    splits = splitter.split(first, None if y is None else np.asarray(y)[first])
    return [(_among(labels, train), _among(labels, test)) for train, test in splits]


def _among(labels: Array, chosen: Array) -> Array:
    return np.flatnonzero(np.isin(labels, chosen))
