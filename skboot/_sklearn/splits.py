"""A nested step's own cross-validation splits, made on what has to stay together."""

from collections.abc import Iterator
from copy import copy
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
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

#: An object with ``split``, or a list of training and test rows.
Splitter: TypeAlias = Any
_SELECTORS = (RFECV, SequentialFeatureSelector)


class Splits(list[tuple[Array, Array]]):
    """Training and test rows that serve as ``cv`` whether a list or a splitter is expected."""

    def split(self, *data: Table, **named: Table) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test rows."""
        return iter(self)

    def get_n_splits(self, *data: Table, **named: Table) -> int:
        """Return the number of splits."""
        return len(self)


def splitter_of(estimator: Estimator, y: Table, seed: int) -> Splitter:
    """Resolve ``cv`` as the estimator would, and seed it."""
    cv = estimator.cv
    if isinstance(cv, float):  # the share that TunedThresholdClassifierCV holds out
        own = estimator.random_state
        return StratifiedShuffleSplit(1, test_size=cv, random_state=seed if own is None else own)
    if isinstance(estimator, TargetEncoder) and isinstance(cv, Integral):
        cv = _target_encoder_folds(estimator, y)
    if cv is not None and not isinstance(cv, Integral) and not hasattr(cv, "split"):
        return list(cv)
    # A selector stratifies if the model by which it selects is a classifier.
    model = estimator.estimator if isinstance(estimator, _SELECTORS) else estimator
    splitter = copy(check_cv(cv, y, classifier=is_classifier(model)))
    if _is_unseeded(splitter):
        splitter.random_state = seed
    return splitter


def is_left_alone(estimator: Estimator) -> bool:
    """Tell whether the estimator's own splits are right for rows that are all independent.

    They are, unless they name rows of the original data or would differ from run to run.
    """
    cv = estimator.cv
    if isinstance(estimator, TargetEncoder) and isinstance(cv, Integral):
        return isinstance(getattr(estimator, "random_state", None), Integral)
    if hasattr(cv, "split"):
        return not isinstance(cv, PredefinedSplit) and not _is_unseeded(cv)
    return cv is None or isinstance(cv, Integral | float)


def _is_unseeded(splitter: Splitter) -> bool:
    return getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True)


def _target_encoder_folds(encoder: TargetEncoder, y: Table) -> Splitter:
    kind = type_of_target(y) if encoder.target_type == "auto" else encoder.target_type
    folds = KFold if kind == "continuous" else StratifiedKFold
    # These two settings read "deprecated" from 1.9, and are gone from 1.11. It then shuffles.
    seed = getattr(encoder, "random_state", None)
    if not getattr(encoder, "shuffle", True):
        return folds(encoder.cv)
    return folds(encoder.cv, shuffle=True, random_state=None if isinstance(seed, str) else seed)


def split_units(splitter: Splitter, lineage: Lineage, rows: Array, y: Table) -> Splits:
    """Split the distinct rows or groups among `rows`, and send the copies along."""
    if isinstance(splitter, list | PredefinedSplit):  # these name rows of the original data
        fixed = splitter if isinstance(splitter, list) else splitter.split()
        if len(rows) != len(lineage.y):
            raise ValueError("Fixed cv splits cannot serve inside a search. Pass a splitter.")
        labels = lineage.origin[rows]
        everyone = np.arange(lineage.n_original)
        return Splits((_among(labels, everyone[a]), _among(labels, everyone[b])) for a, b in fixed)

    _, first, labels = np.unique(lineage.units(rows), True, True)
    grouped = lineage.groups is not None
    if grouped and isinstance(splitter, StratifiedKFold):
        splitter = StratifiedGroupKFold(
            splitter.n_splits, shuffle=splitter.shuffle, random_state=splitter.random_state
        )
    if grouped and isinstance(splitter, KFold | GroupKFold | StratifiedGroupKFold):
        splitter.n_splits = min(splitter.n_splits, len(first))
    if grouped and get_routing_for_object(splitter).consumes("split", ["groups"]):
        return Splits(splitter.split(labels, y, labels))
    if type(splitter) is KFold and not splitter.shuffle and splitter.n_splits <= len(first):
        return _consecutive_folds(splitter.n_splits, len(first), labels)
    splits = splitter.split(first, None if y is None else np.asarray(y)[first])
    return Splits((_among(labels, train), _among(labels, test)) for train, test in splits)


def _consecutive_folds(n_splits: int, n_units: int, labels: Array) -> Splits:
    """Do as ``KFold`` does, whose checks would take most of a batched replicate's time."""
    folds = np.arange(n_splits)
    fold = np.repeat(folds, n_units // n_splits + (folds < n_units % n_splits))[labels]
    return Splits(((fold != k).nonzero()[0], (fold == k).nonzero()[0]) for k in folds)


def _among(labels: Array, chosen: Array) -> Array:
    wanted = np.zeros(max(labels.max(), chosen.max(initial=0)) + 1, dtype=bool)
    wanted[chosen] = True
    return np.flatnonzero(wanted[labels])
