"""Inner validation that keeps all copies of a row, and all rows of a group, on one side.

Otherwise a model is validated on rows that it was trained on, and tuning favours memorising. The
estimators that hold out rows are listed here, and each has a contract test against scikit-learn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from sklearn import ensemble
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.covariance import GraphicalLassoCV
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.model_selection import (
    GroupKFold,
    ShuffleSplit,
    StratifiedShuffleSplit,
    TunedThresholdClassifierCV,
)
from sklearn.multioutput import ClassifierChain, RegressorChain
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import TargetEncoder
from sklearn.svm import SVC, NuSVC
from sklearn.utils import get_tags

from skboot._data.tables import as_table, take
from skboot._sklearn.interception import settings
from skboot._sklearn.lineage import Lineage
from skboot._sklearn.splits import Splits, is_left_alone, split_units, splitter_of
from skboot._support import compat
from skboot._support.types import Array, Estimator, Table

#: Estimators whose ``cv`` of None means five folds.
CROSS_VALIDATED = (
    *(compat.BaseSearchCV, compat.LinearModelCV, lm.LarsCV, lm.OrthogonalMatchingPursuitCV),
    *(lm.LogisticRegressionCV, RFECV, SequentialFeatureSelector, CalibratedClassifierCV),
    *(ensemble.StackingClassifier, ensemble.StackingRegressor, TunedThresholdClassifierCV),
    *(GraphicalLassoCV, TargetEncoder),
)
#: Here None means leave-one-out, and there no validation at all.
RIDGE_CV = (lm.RidgeCV, lm.RidgeClassifierCV)
_GROUP_FOLDS = 10
CHAINS = (ClassifierChain, RegressorChain)
#: These take an explicit validation set for early stopping.
HISTOGRAM_BOOSTING = (
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)
#: These hold out random rows that cannot be set, if the named setting is on.
RANDOM_HOLD_OUT = {
    "early_stopping": (compat.BaseSGD, MLPClassifier, MLPRegressor),
    "n_iter_no_change": (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor),
    "probability": (SVC, NuSVC),
    "oob_score": (
        *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
        *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
        *(ensemble.BaggingClassifier, ensemble.BaggingRegressor),
    ),
}


@dataclass(frozen=True, eq=False)
class _Call:
    """One call of a nested step's ``fit``."""

    estimator: Estimator
    fit: Callable[..., Estimator]
    X: Table
    y: Table
    params: dict[str, Table]
    lineage: Lineage
    seed: int

    def unchanged(self) -> Estimator:
        return self.fit(self.X, self.y, **self.params)

    def rows(self) -> Array:
        """Return the positions in the replicate of the rows that the step was given."""
        return self.lineage.identify(self.estimator, compat.num_samples(self.X), self.y)


Remedy = Callable[[_Call], Estimator]


def may_validate(estimator: Estimator) -> bool:
    """Tell whether the estimator can hold out rows, under some setting that a search may choose."""
    listed = (*CROSS_VALIDATED, *RIDGE_CV, *CHAINS, *HISTOGRAM_BOOSTING, *RANDOM_HOLD_OUT.values())
    own = getattr(estimator, "__dict__", {})
    return isinstance(estimator, listed) or "cv" in own or "validation_fraction" in own


def fit_without_leaks(
    lineage: Lineage,
    seed: int,
    estimator: Estimator,
    fit: Callable[..., Estimator],
    X: Table,
    y: Table,
    **params: Table,
) -> Estimator:
    """Stand in for the `fit` of an estimator that may hold out rows."""
    call = _Call(estimator, fit, X, y, params, lineage, seed)
    return _remedy(call)(call)


def inner_splits(estimator: Estimator, lineage: Lineage, seed: int) -> Splits:
    """Return the splits that a cross-validated estimator gets for all rows of a replicate."""
    by_groups = isinstance(estimator, RIDGE_CV) and estimator.cv is None
    splitter = GroupKFold(_GROUP_FOLDS) if by_groups else splitter_of(estimator, lineage.y, seed)
    return split_units(splitter, lineage, np.arange(len(lineage.y)), lineage.y)


def _remedy(call: _Call) -> Remedy:
    estimator = call.estimator
    lineage = call.lineage
    if _cross_validates(estimator):
        nested = compat.num_samples(call.X) != len(lineage.y)
        plain = lineage.independent and (nested or (lineage.in_order and is_left_alone(estimator)))
        return _Call.unchanged if plain else _set_splits
    if lineage.independent or "X_val" in call.params:
        return _Call.unchanged
    if isinstance(estimator, RIDGE_CV):
        return _merge_copies if lineage.groups is None else _leave_groups_out
    if isinstance(estimator, HISTOGRAM_BOOSTING):
        return _set_validation_rows if _stops_early(call) else _Call.unchanged
    for setting, kinds in RANDOM_HOLD_OUT.items():
        if isinstance(estimator, kinds):
            turned_on = getattr(estimator, setting, False) not in (None, False, "deprecated")
            return _merge_copies if turned_on else _Call.unchanged
    # An unlisted estimator that says in scikit-learn's words that it holds out rows would leak.
    stops = getattr(estimator, "early_stopping", None) is True
    return _refuse if stops and getattr(estimator, "validation_fraction", None) else _Call.unchanged


def _cross_validates(estimator: Estimator) -> bool:
    cv = getattr(estimator, "cv", None)
    if isinstance(estimator, CROSS_VALIDATED):
        return not isinstance(cv, str)  # "prefit"
    # Of anyone else's, only the values that scikit-learn's glossary defines are taken for splits.
    folds = isinstance(cv, Integral) and int(cv) >= 2
    listed_splits = isinstance(cv, list | tuple) and len(cv) > 0 and isinstance(cv[0], list | tuple)
    return folds or listed_splits or hasattr(cv, "get_n_splits")


def _stops_early(call: _Call) -> bool:
    stopping = call.estimator.early_stopping
    stops = compat.num_samples(call.X) > 10_000 if stopping == "auto" else stopping
    return bool(stops) and call.estimator.validation_fraction is not None


def _set_splits(call: _Call) -> Estimator:
    """Hand the estimator its own splits, made on the distinct rows or groups."""
    estimator = call.estimator
    rows = call.rows()
    splits = split_units(splitter_of(estimator, call.y, call.seed), call.lineage, rows, call.y)
    call.lineage.subsets += [rows[train] for train, _ in splits]
    if isinstance(estimator, TargetEncoder) and not compat.TARGET_ENCODER_TAKES_SPLITS:
        return _cross_fit_encoder(call, splits)
    try:
        with settings(estimator, cv=splits):
            return call.unchanged()
    except (TypeError, ValueError) as error:
        if not isinstance(estimator, (*CROSS_VALIDATED, *RIDGE_CV, *CHAINS)):
            error.add_note(
                f"skboot gave {type(estimator).__name__} a splitter as cv, to keep the copies of a "
                "row on one side. Resolve cv with sklearn.model_selection.check_cv or, if it does "
                "not mean cross-validation, give it another name."
            )
        raise


def _cross_fit_encoder(call: _Call, splits: Splits) -> Table:
    """Do the work of ``TargetEncoder.fit_transform`` where it takes no splits."""
    encoder = call.estimator.fit(call.X, call.y)
    X = as_table(call.X)
    y = np.asarray(call.y)
    on_fold = clone(encoder).set_params(target_type=encoder.target_type_)
    encoded = np.empty((len(y), len(encoder.get_feature_names_out())))
    for train, test in splits:
        encoded[test] = on_fold.fit(take(X, train), y[train]).transform(take(X, test))
    return compat.as_output_of(encoder, encoded, call.X)


def _leave_groups_out(call: _Call) -> Estimator:
    """Replace RidgeCV's leave-one-out by up to ten folds of groups."""
    estimator = call.estimator
    if getattr(estimator, "alpha_per_target", False) or estimator.store_cv_results:
        raise ValueError(
            "With groups, RidgeCV has to leave out groups rather than rows, which rules out "
            "alpha_per_target and store_cv_results. Turn them off."
        )
    default = None if is_classifier(estimator) else "neg_mean_squared_error"
    splits = split_units(GroupKFold(_GROUP_FOLDS), call.lineage, call.rows(), call.y)
    with settings(estimator, cv=splits, scoring=estimator.scoring or default):
        return call.unchanged()


def _set_validation_rows(call: _Call) -> Estimator:
    """Pass the validation set of early stopping explicitly."""
    estimator = call.estimator
    stratify = is_classifier(estimator) and call.lineage.groups is None
    kind = StratifiedShuffleSplit if stratify else ShuffleSplit
    splitter = kind(1, test_size=estimator.validation_fraction, random_state=call.seed)
    [(train, test)] = split_units(splitter, call.lineage, call.rows(), call.y)
    X = as_table(call.X)
    y = np.asarray(call.y)
    params = call.params | {"X_val": take(X, test), "y_val": y[test]}
    if (weights := params.get("sample_weight")) is not None:
        params |= {"sample_weight": weights[train], "sample_weight_val": weights[test]}
    with settings(estimator, early_stopping=True):
        return call.fit(take(X, train), y[train], **params)


def _merge_copies(call: _Call) -> Estimator:
    """Fit to the distinct rows with their counts as weights, where splits cannot be set."""
    if call.lineage.groups is not None or get_tags(call.estimator).input_tags.pairwise:
        return _refuse(call)
    _, first, copy_of = np.unique(call.lineage.origin[call.rows()], True, True)
    weights = np.bincount(copy_of, call.params.get("sample_weight")).astype(float)
    params = call.params | {"sample_weight": weights}
    return call.fit(take(as_table(call.X), first), np.asarray(call.y)[first], **params)


def _refuse(call: _Call) -> Estimator:
    raise ValueError(
        f"{type(call.estimator).__name__} holds out random rows, which would put a group or the "
        "copies of a row on both sides. Turn off its early stopping, oob_score or probability; "
        "GridSearchCV and histogram gradient boosting keep them together."
    )
