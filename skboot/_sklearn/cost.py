"""A rough cost of one fit, read from a model's settings and the size of its data.

Its unit is the fit of a simple model to a few rows, which takes about a millisecond.
"""

from numbers import Integral

import numpy as np
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RANSACRegressor, TheilSenRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from skboot._sklearn.inner_validation import CROSS_VALIDATED, HISTOGRAM_BOOSTING
from skboot._sklearn.structure import is_built_in, nested
from skboot._support.compat import BaseSearchCV
from skboot._support.types import Estimator, Table

#: Cells of X that add one unit to a fit, and pairs of rows that do so in a kernel method.
_CELLS = 20_000
_PAIRS = 50_000
#: What other libraries call their numbers of trees or epochs, and the usual default.
_ROUNDS = ("n_estimators", "iterations", "num_boost_round", "max_rounds", "max_epochs", "epochs")
_USUAL_ROUNDS = 100
_ITERATED = (*HISTOGRAM_BOOSTING, MLPClassifier, MLPRegressor)
_GAUSSIAN_PROCESSES = (GaussianProcessClassifier, GaussianProcessRegressor)
_KERNELS = (SVC, SVR, NuSVC, NuSVR, KernelRidge, *_GAUSSIAN_PROCESSES)


def cost_of_a_fit(model: Estimator, fitted: Estimator, X: Table) -> float:
    """Estimate it for an unfitted `model`, given also a clone that has been `fitted` to `X`."""
    n_rows = np.shape(X)[0]
    cells = X.nnz if sparse.issparse(X) else np.prod(np.shape(X), dtype=float)
    searches = [step for step in nested(fitted) if hasattr(step, "cv_results_")]
    tried = [len(s.cv_results_["params"]) * s.n_splits_ for s in searches if _is_search(s)]
    # A search's rounds or trees may be set by its grid, so the winner stands for its estimator.
    model = getattr(fitted, "best_estimator_", model) if _is_search(model) else model
    return (1 + sum(tried)) * _cost(model, n_rows, float(cells))


def _cost(step: Estimator, n_rows: int, cells: float) -> float:
    own = 1 + cells / _CELLS + isinstance(step, _KERNELS) * n_rows**2 / _PAIRS
    members = _members(list(step.get_params(deep=False).values()))
    return _repeats(step) * (sum(_cost(member, n_rows, cells) for member in members) or own)


def _members(value: object) -> list[Estimator]:
    """List the estimators in `value`, without those within them."""
    if isinstance(value, list | tuple):
        return [member for item in value for member in _members(item)]
    outermost = next(nested(value), None) if hasattr(value, "fit") else None
    return [] if outermost is None else [outermost]


def _repeats(step: Estimator) -> int:
    """Count how often a step fits its members, or passes over the data."""
    settings = step.get_params(deep=False)
    rounds = [settings[name] for name in _ROUNDS if name in settings]
    if rounds:
        return next((int(each) for each in rounds if isinstance(each, Integral)), _USUAL_ROUNDS)
    if isinstance(step, _ITERATED):
        return step.max_iter
    if isinstance(step, (RANSACRegressor, TheilSenRegressor, *_GAUSSIAN_PROCESSES)):
        return 20
    if type(step).__name__.startswith("CatBoost"):  # it lists only the settings that were passed
        return 1000
    validates = isinstance(step, CROSS_VALIDATED) or (settings.get("cv") and not is_built_in(step))
    return 20 if validates and not _is_search(step) else 1


def _is_search(step: Estimator) -> bool:
    return isinstance(step, BaseSearchCV)
