"""Fitting the linear families to the optimum of their objective.

With default settings scikit-learn stops short of it: LinearRegression's cutoff drops real
directions of unscaled data, and L-BFGS may end far from the solution.
"""

from collections.abc import Callable
from functools import cache, partial
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgWarning
from sklearn import linear_model as lm
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, has_fit_parameter, validate_data

from skboot._data.tables import as_floats
from skboot._linalg.matrices import MAX_COLUMNS, fold_constants
from skboot._objectives.design import Design
from skboot._sklearn.coefficients import get_coefficients, set_coefficients
from skboot._sklearn.interception import settings
from skboot._sklearn.penalties import Objective, objective_of
from skboot._support.compat import HAS_NEWTON_CD
from skboot._support.types import Array, Estimator, Table
from skboot._support.warnings import muted


def exact_objective(estimator: Estimator) -> Objective | None:
    """Return the objective to solve exactly. A lowered ``max_iter`` is the user's to keep."""
    objective = objective_of(estimator)
    cap = getattr(estimator, "max_iter", None)
    if objective is not None and isinstance(cap, int) and cap < _default_cap(estimator.__class__):
        return None
    return objective


@cache
def _default_cap(kind: type) -> int:
    return signature(kind).parameters["max_iter"].default or 0


def fit_final(
    estimator: Estimator,
    fit: Callable[..., Any],
    X: Table,
    y: Table,
    params: dict[str, Any],
    fraction: float = 1.0,
    like: Estimator | None = None,
) -> Design:
    """Fit a model's final estimator, exactly if its objective is known.

    `like` is a fit to the full data, whose attributes may spare the estimator's own set-up.
    """
    objective = exact_objective(estimator)
    weights = params.get("sample_weight")
    if fraction != 1 and _has_fixed_penalty(estimator):
        own = np.ones(len(y)) if weights is None else as_floats(weights)
        params = params | {"sample_weight": own / fraction}
    if objective is None:
        with settings(estimator, **_tighter(estimator, X)):
            fit(X, y, **params)
        return Design(estimator, None, X, np.asarray(y), weights)

    floats = check_array(X, accept_sparse=True, dtype=float, estimator=estimator, input_name="X")
    design = Design(estimator, objective, floats, np.asarray(y), weights, fraction)
    if _solves_itself(design):
        if not _adopt_attributes(design, like):
            _set_up(estimator, partial(fit, floats, y, **params))
        set_coefficients(estimator, _solution(design))
    else:
        with settings(estimator, **_iterate_tightly(objective, estimator)):
            fit(floats, y, **params)
    if objective.penalised and design.constant.any():
        coef = fold_constants(get_coefficients(estimator), design.X, design.constant)
        set_coefficients(estimator, coef)
    if not isinstance(X, np.ndarray):
        validate_data(estimator, X, skip_check_array=True)  # records the feature names
    return design


def _solves_itself(design: Design) -> bool:
    """Tell whether skboot finds the optimum, rather than scikit-learn under tight settings."""
    objective = design.known_objective
    estimator = design.estimator
    if design.smooth:
        return True
    if objective.l1:
        return design.elastic_net is not None
    if objective.loss != "squares" and not objective.penalised:
        raise ValueError(
            f"{type(estimator).__name__} without a penalty is limited to {MAX_COLUMNS} "
            "coefficients, beyond which separation cannot be checked. Add a penalty."
        )
    direct = isinstance(estimator, lm.Ridge) and estimator.solver in ("auto", "cholesky", "svd")
    return not (direct and not sparse.issparse(design.table) and design.evenly_scaled)


def _set_up(estimator: Estimator, fit: Callable[[], Any]) -> None:
    """Let scikit-learn check the input and create its attributes, without iterating."""
    lazy = {} if isinstance(estimator, lm.LinearRegression) else {"tol": 1e30}
    # Ridge does solve, and may call its matrix singular in a plain UserWarning.
    solving = UserWarning if isinstance(estimator, lm.Ridge) else ConvergenceWarning
    with muted(solving, LinAlgWarning, RuntimeWarning), settings(estimator, **lazy):
        fit()


def _has_fixed_penalty(estimator: Estimator) -> bool:
    """Tell whether a penalty may weigh more against fewer rows, unless their weights rise."""
    stepwise = hasattr(estimator, "learning_rate")  # there, weights would lengthen the steps
    penalised = any(hasattr(estimator, name) for name in ("alpha", "alphas", "C", "Cs"))
    return penalised and not stepwise and has_fit_parameter(estimator, "sample_weight")


def _adopt_attributes(design: Design, like: Estimator | None) -> bool:
    """Give the estimator the fitted attributes of `like`, if they have the right shapes."""
    estimator = design.estimator
    if like is None or type(like) is not type(estimator) or objective_of(like) != design.objective:
        return False
    one_output = design.y.ndim == 1 and len(get_coefficients(like)) == 1
    same_classes = not hasattr(like, "classes_") or len(np.unique(design.y)) == 2
    if not (one_output and same_classes and like.n_features_in_ == design.X.shape[1]):
        return False
    for name in vars(like).keys() - vars(estimator) - {"rank_", "singular_", "feature_names_in_"}:
        setattr(estimator, name, getattr(like, name))
    return True


def _solution(design: Design) -> Array:
    estimator = design.estimator
    if design.elastic_net is not None:
        if isinstance(estimator, lm.ElasticNet):
            estimator.dual_gap_ = np.zeros_like(estimator.dual_gap_)[()]
        return design.elastic_net
    if not design.smooth:
        return design.wide_optimum if design.known_objective.penalised else design.iterative[0]
    if design.known_objective.loss != "squares":
        estimator.n_iter_ = np.full_like(estimator.n_iter_, design.glm.n_steps)[()]
        return design.glm.coef
    return _least_squares(design)


def _least_squares(design: Design) -> Array:
    estimator = design.estimator
    if design.clearly_full_rank and estimator.singular_[-1] > 1e-4 * estimator.singular_[0]:
        return get_coefficients(estimator)
    exact = design.least_squares.coef
    basis = design.basis
    if hasattr(estimator, "rank_"):
        estimator.rank_ = basis.rank - design.fit_intercept
    if not basis.null_direction.any() or not hasattr(estimator, "singular_"):
        return exact
    # Of the many solutions, take the one nearest to scikit-learn's, which has the least norm.
    start = get_coefficients(estimator)
    gap = design.X @ (exact - start)[:, 1:].T + (exact - start)[:, 0]
    return start + (basis.to_coef @ basis.project(basis.weights[:, None] * gap)).T


def _iterate_tightly(objective: Objective, estimator: Estimator) -> dict[str, Any]:
    """Return settings under which scikit-learn's own solver reaches the optimum."""
    if not objective.l1:
        return {}
    if isinstance(estimator, lm.ElasticNet):
        return {"tol": 1e-10, "max_iter": max(estimator.max_iter, 100_000)}
    solver = "auto" if HAS_NEWTON_CD else estimator.solver
    return {"solver": solver, "tol": 1e-10, "max_iter": max(estimator.max_iter, 10_000)}


def _tighter(estimator: Estimator, X: Table) -> dict[str, Any]:
    """Return better default settings for LogisticRegressionCV, whose path needs its own solver."""
    if type(estimator) is not lm.LogisticRegressionCV or estimator.max_iter < 100:
        return {}
    has_l1 = not isinstance(estimator.l1_ratios, str) and np.any(estimator.l1_ratios)
    ridge = estimator.solver in ("lbfgs", "auto") and not has_l1
    narrow = np.shape(X)[1:] <= (100,)
    return {"solver": "newton-cholesky", "tol": 1e-8} if ridge and narrow else {}
