"""Which linear estimators are penalised, and which select features."""

import numpy as np
from sklearn import linear_model as lm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVR

from skboot._sklearn.structure import Steps, is_selector, nested
from skboot._support.compat import logistic_penalty
from skboot._support.types import Estimator

GLMS = (lm.PoissonRegressor, lm.GammaRegressor, lm.TweedieRegressor)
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
#: In a generalised linear model, a penalty this weak is how users spell none.
NO_PENALTY = 1e-8


def is_penalised(model: Estimator) -> bool:
    """Tell whether a linear model's coefficients are unique even in a design without full rank."""
    if isinstance(model, lm.LogisticRegressionCV):
        return True
    if isinstance(model, lm.LogisticRegression):
        return logistic_penalty(model)[0] > NO_PENALTY
    if isinstance(model, GLMS):
        return model.alpha > NO_PENALTY
    if isinstance(model, LinearDiscriminantAnalysis):
        return bool(model.shrinkage)
    if isinstance(model, lm.LinearRegression | lm.HuberRegressor | lm.TheilSenRegressor):
        return False
    return bool(np.any(getattr(model, "alpha", 1.0))) and getattr(model, "penalty", "") is not None


def selects_features(parts: Steps) -> bool:
    """Tell whether a model sets coefficients to exactly zero, by a penalty or a selector."""
    return _has_l1_penalty(parts.final) or any(map(is_selector, nested(parts.front)))


def _has_l1_penalty(model: Estimator) -> bool:
    if isinstance(model, lm.LogisticRegressionCV):
        return bool(np.any(getattr(model, "l1_ratio_", 0))) or getattr(model, "penalty", "") == "l1"
    if isinstance(model, lm.LogisticRegression):
        return is_penalised(model) and logistic_penalty(model)[1] > 0
    if isinstance(model, (lm.ElasticNet, *GLMS)):
        return is_penalised(model) and getattr(model, "l1_ratio", 0) > 0
    if isinstance(model, lm.QuantileRegressor):
        return model.alpha > 0
    if isinstance(model, LinearSVC | lm.SGDClassifier | lm.SGDRegressor):
        return model.penalty in ("l1", "elasticnet")
    return isinstance(model, _SPARSE)


def has_fixed_penalty(model: Estimator) -> bool:
    """Tell whether a penalty may weigh more against fewer rows, unless their weights rise."""
    # Stochastic gradient descent is not among these: there, weights would lengthen the steps.
    kinds = (
        *(lm.Ridge, lm.RidgeCV, lm.RidgeClassifier, lm.RidgeClassifierCV, lm.LogisticRegression),
        *(lm.HuberRegressor, KernelRidge, SVC, SVR, NuSVR, LinearSVC, LinearSVR),
        *(BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB),
    )
    return isinstance(model, kinds)
