"""Generalised linear models: logistic regression, and the Poisson, Gamma and Tweedie regressors."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn import linear_model as lm

from skboot._linalg import families, newton
from skboot._linalg.active_set import MAX_SUPPORT
from skboot._linalg.batched_newton import BatchedNewton
from skboot._linalg.centred import Centred
from skboot._linalg.hessian_free import flat_start
from skboot._linalg.matrices import MAX_COLUMNS
from skboot._linalg.proximal import minimize_l1
from skboot._linalg.softmax import Softmax
from skboot._linalg.wide import minimize_wide
from skboot._objectives.base import NotBatchableError, Objective, Regularisation, Resampling
from skboot._objectives.newton_solver import NewtonSolver, hessian_free
from skboot._objectives.proximal_solver import (
    MOST_COLUMNS,
    OneByOne,
    ProximalSolver,
    WideProximalSolver,
)
from skboot._objectives.softmax_solver import SoftmaxSolver
from skboot._sklearn.penalties import NO_PENALTY, is_penalised
from skboot._solvers.base import LinearFit
from skboot._solvers.linear import LinearSolver
from skboot._support.compat import HAS_NEWTON_CD, logistic_penalty
from skboot._support.types import Array, Estimator

#: With a penalty, conjugate gradients are the faster method for one fit beyond this many terms.
_MOST_FOR_PENALISED_NEWTON = 300
#: Coefficients up to which a Hessian for each replicate beats conjugate gradients, as measured.
_MOST_FOR_HESSIANS = 50
#: Classes from which, and columns up to which, each replicate is solved alone.
_MANY_CLASSES = 4
_MOST_FOR_SOFTMAX = 300
_PARAMETERS = frozenset(
    {"alpha", "fit_intercept", "max_iter", "tol", "solver", "verbose", "warm_start", "l1_ratio"}
)


class Glm(Objective, ABC):
    """Half a deviance, minimised by Newton's method, which under an L1 penalty is proximal."""

    known = True
    takes_counts = True

    @property
    @abstractmethod
    def family(self) -> families.Family:
        """The loss of each row."""

    @property
    def direct(self) -> bool:
        """Whether Newton's method is run with whole Hessians."""
        size = (self.design.X.shape[1] + 1) * self.family.width
        most = _MOST_FOR_PENALISED_NEWTON if self.regularisation else MAX_COLUMNS
        return size <= most and not self.regularisation.l1

    @cached_property
    def newton(self) -> newton.Optimum:
        """Where Newton's method ends."""
        y = self.design.response.ravel()
        unbounded = not self.regularisation or not y.any()
        start = self.start(len(self.family.outputs))
        guess = None if start is None else self.family.outputs.T @ self._predictors(start)
        return newton.minimize(self.basis, self.family, y, may_diverge=unbounded, guess=guess)

    def _predictors(self, coef: Array) -> Array:
        return coef[:, 1:] @ self.design.X.T + coef[:, :1]

    def solves_itself(self) -> bool:
        """Leave to scikit-learn an L1 penalty on several classes, or with no optimum found."""
        if not self.direct and not self.regularisation:
            raise ValueError(
                f"{type(self.design.estimator).__name__} without a penalty is limited to "
                f"{MAX_COLUMNS} coefficients, beyond which separation cannot be checked. Add a "
                "penalty."
            )
        return not self.regularisation.l1 or self._sparse_optimum is not None

    def optimum(self) -> Array:
        """Return intercept and slopes, of shape (n_outputs, 1 + n_features)."""
        design = self.design
        estimator = design.estimator
        if self.regularisation.l1:
            assert self._sparse_optimum is not None
            return self._sparse_optimum
        if self._softmax is not None:
            return self._softmax.coef
        if self.direct:
            estimator.n_iter_ = np.full_like(estimator.n_iter_, self.newton.n_steps)[()]
            return self.newton.coef
        centred = Centred.of(design.X, design.weights, design.fit_intercept)
        y = design.response.ravel()
        return minimize_wide(design.X, centred, y, self.family, design.fit_intercept, self.ridge)

    def tight_settings(self) -> dict[str, object]:
        """Return settings under which scikit-learn's own solver reaches the optimum."""
        estimator = self.design.estimator
        solver = "auto" if HAS_NEWTON_CD else estimator.solver
        return {"solver": solver, "tol": 1e-10, "max_iter": max(estimator.max_iter, 10_000)}

    @property
    def separation(self) -> Array | None:
        """The direction in which the coefficients run off to infinity, if they do."""
        if not self.direct or self._softmax is not None:
            return None
        return self.newton.separation if self.newton.separation.any() else None

    def linear_fit(self) -> LinearFit | None:
        """Describe the fit, if there is a basis and one linear predictor."""
        if not self.direct or self.family.width > 1:
            return None
        design = self.design
        eta = self.newton.eta
        with np.errstate(over="ignore"):
            residuals = -self.family.gradient(eta, design.response.ravel()).T
        family = _power(design.estimator) or "binomial"
        return LinearFit(self.basis, design.X, design.Y, residuals, eta.T, family)

    def batched(self, resampling: Resampling) -> LinearSolver:
        """Return the solver for whole batches."""
        penalty = resampling.penalty
        design = self.design
        family = self.family
        draws = resampling.draws
        if (
            draws.replaces_responses
            and draws.units.frequencies is not None
            and self.link == "logit"
        ):
            if family.width > 1 or self.regularisation.l1:
                raise NotBatchableError(
                    "counts of new labels are batched for two classes, without L1"
                )
            family = families.Proportions()
        if self.regularisation.l1:
            return self._batched_l1(resampling)
        if (softmax := self._softmax or self._softmax_from_newton()) is not None:
            return SoftmaxSolver(self, family, softmax, penalty)
        few = (design.X.shape[1] + 1) * family.width <= _MOST_FOR_HESSIANS
        if few and not sparse.issparse(design.X):
            method = BatchedNewton(self.basis, family, design.response.ravel(), self.newton)
            return NewtonSolver(self, family, method, penalty)
        return NewtonSolver(self, family, hessian_free(self, family, penalty), penalty)

    def batched_with_imputer(self, resampling: Resampling) -> LinearSolver:
        """Return the same where imputed cells move."""
        return ProximalSolver(self, self.family, resampling)

    def _batched_l1(self, resampling: Resampling) -> LinearSolver:
        if self._sparse_optimum is None:
            raise NotBatchableError(
                "an L1 penalty is batched for two classes, and while it selects few enough features"
            )
        X = self.design.X
        if X.shape[1] <= min(MOST_COLUMNS, max(X.shape[0] // 4, 40)) and not sparse.issparse(X):
            return ProximalSolver(self, self.family, resampling)
        method = OneByOne(self, self.family)
        return WideProximalSolver(self, self.family, method, resampling.penalty)

    @cached_property
    def _sparse_optimum(self) -> Array | None:
        design = self.design
        y = design.response.ravel()
        if self.family.width > 1 or not y.any():
            return None
        p = design.X.shape[1]
        start = flat_start(self.family, y, design.weights, p, design.fit_intercept)
        # Sparse columns hardly overlap, so about as many stay in the model as would enter it.
        pulls = design.weights * self.family.gradient(start[:, :1] + 0 * y, y)[0] @ design.X
        if sparse.issparse(design.X) and np.count_nonzero(abs(pulls) > self.lasso) > MAX_SUPPORT:
            return None
        if (near := self.start(1)) is not None:
            start = min(
                start,
                near,
                key=lambda coef: design.weights @ self.family.loss(self._predictors(coef), y),
            )
        l1 = np.full(p, self.lasso)
        l2 = np.full(p, self.ridge)
        return minimize_l1(
            design.X, y, design.weights, self.family, design.fit_intercept, l1, l2, start
        )

    @property
    def _many_classes(self) -> bool:
        X = self.design.X
        size = (X.shape[1] + 1) * self.family.width
        many = self.family.width >= _MANY_CLASSES - 1 and size > _MOST_FOR_HESSIANS
        narrow = X.shape[1] <= min(X.shape[0], _MOST_FOR_SOFTMAX)
        return many and narrow and not sparse.issparse(X)

    @cached_property
    def _softmax(self) -> Softmax | None:
        """The solution for many classes under a ridge penalty, where nothing can diverge."""
        if not self._many_classes or not self.regularisation or self.regularisation.l1:
            return None
        return Softmax.fit(self.basis, self.design.response)

    def _softmax_from_newton(self) -> Softmax | None:
        if not self._many_classes or self.regularisation:
            return None
        start = self.family.outputs @ self.newton.theta.T
        return Softmax.fit(self.basis, self.design.response, start)


class Logistic(Glm):
    """Binary and softmax regression."""

    link = "logit"
    parameters = _PARAMETERS | {
        "C",
        "class_weight",
        "dual",
        "intercept_scaling",
        "n_jobs",
        "penalty",
        "random_state",
    }

    @classmethod
    def read(cls, estimator: Estimator) -> Regularisation | None:
        """Return the penalty of an estimator that minimises this loss."""
        # liblinear penalises the intercept too.
        if type(estimator) is not lm.LogisticRegression or estimator.solver == "liblinear":
            return None
        return _regularisation(*logistic_penalty(estimator), per_weight=False)

    @cached_property
    def family(self) -> families.Family:
        """The loss of each row."""
        n_classes = self.design.response.max() + 1
        return families.Binomial() if n_classes <= 2 else families.Multinomial(n_classes)


class Tweedie(Glm):
    """A log link, with a variance that follows a power of the mean from 1 to 2."""

    link = "log"
    parameters = _PARAMETERS | {"link", "power"}

    @classmethod
    def read(cls, estimator: Estimator) -> Regularisation | None:
        """Return the penalty of an estimator that minimises this loss."""
        if not 1 <= _power(estimator) <= 2 or getattr(estimator, "link", "log") == "identity":
            return None
        return _regularisation(estimator.alpha, getattr(estimator, "l1_ratio", 0.0), True)

    @cached_property
    def family(self) -> families.Family:
        """The loss of each row."""
        return families.Tweedie(_power(self.design.estimator))


class OwnLogistic(Objective):
    """Logistic regression that is left to its own solver. Its separation can still be found."""

    def tight_settings(self) -> dict[str, object]:
        """Return better default settings for LogisticRegressionCV, whose path needs its solver."""
        estimator = self.design.estimator
        if type(estimator) is not lm.LogisticRegressionCV or estimator.max_iter < 100:
            return {}
        has_l1 = not isinstance(estimator.l1_ratios, str) and np.any(estimator.l1_ratios)
        ridge = estimator.solver in ("lbfgs", "auto") and not has_l1
        narrow = np.shape(self.design.table)[1:] <= (100,)
        return {"solver": "newton-cholesky", "tol": 1e-8} if ridge and narrow else {}

    @cached_property
    def separation(self) -> Array | None:
        """The direction in which the coefficients run off to infinity, if they do."""
        if is_penalised(self.design.estimator):
            return None
        return Logistic(self.design, Regularisation()).separation


def _power(estimator: Estimator) -> float:
    if type(estimator) is lm.TweedieRegressor:
        return estimator.power
    return {lm.PoissonRegressor: 1.0, lm.GammaRegressor: 2.0}.get(type(estimator), 0.0)


def _regularisation(strength: float, l1_ratio: float, per_weight: bool) -> Regularisation:
    return Regularisation.elastic(strength if strength > NO_PENALTY else 0.0, l1_ratio, per_weight)
