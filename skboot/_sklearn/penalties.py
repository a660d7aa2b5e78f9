"""What the linear estimators minimise."""

from dataclasses import dataclass

import numpy as np
from sklearn import linear_model as lm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import LinearSVC

from skboot._sklearn.structure import Steps, is_selector, nested
from skboot._support.compat import logistic_penalty
from skboot._support.types import Estimator

#: A parameter that is not listed might change the objective, so its estimator is left alone.
_UNDERSTOOD = {
    *("alpha", "C", "class_weight", "copy_X", "dual", "fit_intercept", "intercept_scaling"),
    *("l1_ratio", "link", "max_iter", "n_jobs", "penalty", "positive", "power", "precompute"),
    *("random_state", "selection", "solver", "tol", "verbose", "warm_start"),
}
_POWERS = {lm.PoissonRegressor: 1.0, lm.GammaRegressor: 2.0}
_SPARSE = (
    *(lm.Lars, lm.OrthogonalMatchingPursuit, lm.OrthogonalMatchingPursuitCV, lm.ARDRegression),
    *(lm.LassoCV, lm.ElasticNetCV, lm.MultiTaskLassoCV, lm.MultiTaskElasticNetCV),
)
#: Linear models that depend on y through X'y, and so see least-squares fitted values as y.
SQUARED_ERROR = (
    lm.LinearRegression,
    lm.Ridge,
    lm.RidgeCV,
    lm.ElasticNet,
    lm.BayesianRidge,
    *_SPARSE,
)
#: A penalty this weak is how users spell none.
_NO_PENALTY = 1e-8


@dataclass(frozen=True)
class Objective:
    """A weighted sum of losses, plus ``l2 / 2 * sum(b**2) + l1 * sum(abs(b))``."""

    #: "squares" (halved), "logistic" or "tweedie" (half the deviance, under a log link).
    loss: str
    fit_intercept: bool
    l2: float = 0.0
    l1: float = 0.0
    #: Whether the penalty is multiplied by the total weight.
    per_weight: bool = False
    power: float = 0.0

    @property
    def penalised(self) -> bool:
        """Whether a penalty keeps the optimum finite and unique."""
        return max(self.l1, self.l2) > (0 if self.loss == "squares" else _NO_PENALTY)

    def ridge(self, total_weight: float) -> float:
        """Return the L2 penalty on the summed loss."""
        return self.l2 * (total_weight if self.per_weight else 1.0) * self.penalised


def objective_of(model: Estimator) -> Objective | None:
    """Return the objective of an estimator, matched by exact type, or None if it is not known."""
    kind = type(model)
    if kind not in _READERS or getattr(model, "positive", False):
        return None
    params = {name for name in vars(model) if not name.startswith("_") and not name.endswith("_")}
    try:
        return _READERS[kind](model) if params - {"fit"} <= _UNDERSTOOD else None
    except (TypeError, ValueError, ZeroDivisionError):  # the estimator's own fit will say why
        return None


def _ridge(model: Estimator) -> Objective:
    return Objective(
        "squares", model.fit_intercept, float(np.reshape(getattr(model, "alpha", 0), ()))
    )


def _elastic(loss: str, model: Estimator, power: float = 0.0) -> Objective:
    l1 = model.alpha * getattr(model, "l1_ratio", 0.0)
    return Objective(loss, model.fit_intercept, model.alpha - l1, l1, True, power)


def _glm(model: Estimator) -> Objective | None:
    power = tweedie_power(model)
    link = getattr(model, "link", "log")
    if power == 0 and link != "log":
        return _elastic("squares", model)
    return _elastic("tweedie", model, power) if 1 <= power <= 2 and link != "identity" else None


def _logistic(model: Estimator) -> Objective | None:
    if model.solver == "liblinear":  # it penalises the intercept
        return None
    strength, share = logistic_penalty(model)
    return Objective("logistic", model.fit_intercept, strength * (1 - share), strength * share)


_READERS = {
    lm.LinearRegression: _ridge,
    lm.Ridge: _ridge,
    lm.Lasso: lambda model: _elastic("squares", model),
    lm.ElasticNet: lambda model: _elastic("squares", model),
    lm.PoissonRegressor: _glm,
    lm.GammaRegressor: _glm,
    lm.TweedieRegressor: _glm,
    lm.LogisticRegression: _logistic,
}


def tweedie_power(model: Estimator) -> float:
    """Return the power of the mean that a regressor takes the variance to follow."""
    if isinstance(model, lm.TweedieRegressor):
        return model.power
    by_loss = {"poisson": 1.0, "gamma": 2.0}.get(loss_name(model), 0.0)
    return next((power for kind, power in _POWERS.items() if isinstance(model, kind)), by_loss)


def loss_name(model: Estimator) -> str:
    """Return the name of the loss, for estimators that have a choice of them."""
    if isinstance(model, lm.QuantileRegressor):
        return "quantile"
    names = (getattr(model, key, None) for key in ("loss", "criterion", "strategy", "objective"))
    return next((name for name in names if isinstance(name, str)), "")


def is_penalised(model: Estimator) -> bool:
    """Tell whether a linear model's coefficients are unique even in a design without full rank."""
    if (objective := objective_of(model)) is not None:
        return objective.penalised
    if isinstance(model, lm.LogisticRegressionCV):
        return True
    if isinstance(model, lm.LogisticRegression):
        return logistic_penalty(model)[0] > _NO_PENALTY
    if isinstance(model, LinearDiscriminantAnalysis):
        return bool(model.shrinkage)
    if isinstance(model, lm.LinearRegression | lm.HuberRegressor | lm.TheilSenRegressor):
        return False
    return bool(np.any(getattr(model, "alpha", 1.0))) and getattr(model, "penalty", "") is not None


def selects_features(parts: Steps) -> bool:
    """Tell whether a model sets coefficients to exactly zero, by a penalty or a selector."""
    model = parts.final
    if (objective := objective_of(model)) is not None:
        sparse = objective.l1 > 0
    elif isinstance(model, lm.LogisticRegressionCV):
        sparse = (
            bool(np.any(getattr(model, "l1_ratio_", 0))) or getattr(model, "penalty", "") == "l1"
        )
    elif isinstance(model, lm.LogisticRegression):
        sparse = logistic_penalty(model)[1] > 0
    elif isinstance(model, lm.QuantileRegressor | lm.ElasticNet):
        sparse = model.alpha > 0
    elif isinstance(model, LinearSVC | lm.SGDClassifier | lm.SGDRegressor):
        sparse = model.penalty in ("l1", "elasticnet")
    else:
        sparse = isinstance(model, _SPARSE)
    return bool(sparse) or any(map(is_selector, nested(parts.front)))
