"""The data that a model's final estimator saw, and the exact solution on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from skboot._data.tables import as_floats
from skboot._linalg import families, newton
from skboot._linalg.active_set import fit_elastic_net
from skboot._linalg.basis import Basis, find_null_direction, orthonormalize
from skboot._linalg.centred import Centred
from skboot._linalg.least_squares import LeastSquares, solve_iteratively
from skboot._linalg.matrices import MAX_COLUMNS, best_format, constant_columns, dense, is_small
from skboot._linalg.wide import minimize_wide
from skboot._sklearn.penalties import Objective, is_penalised
from skboot._support.types import Array, Estimator, Table

#: With a penalty, conjugate gradients are the faster method beyond this many terms.
_MAX_PENALISED_NEWTON = 300


@dataclass(frozen=True, eq=False)
class Design:
    """A final estimator with its training data. What is derived from them is computed on demand."""

    estimator: Estimator
    #: None if the estimator's objective is unknown, or is not being solved exactly.
    objective: Objective | None
    table: Table
    y: Array
    sample_weight: Array | None
    #: The share of the data that these rows are. A fixed penalty shrinks with it.
    fraction: float = 1.0

    @property
    def known_objective(self) -> Objective:
        """The objective, where the caller knows that there is one."""
        assert self.objective is not None
        return self.objective

    @cached_property
    def X(self) -> Any:
        """The features in float64, as an array or CSR."""
        X = self.table.astype(float) if sparse.issparse(self.table) else as_floats(self.table)
        # Without a penalty, a wide design is solved exactly only if it is dense.
        wide = X.shape[1] > MAX_COLUMNS and not is_penalised(self.estimator)
        return dense(X) if wide and is_small(X) else best_format(X)

    @cached_property
    def own_weights(self) -> Array:
        """The sample weights, without those of the classes."""
        w = 1.0 if self.sample_weight is None else as_floats(self.sample_weight)
        return w * np.ones(len(self.y))

    @cached_property
    def weights(self) -> Array:
        """Each row's weight in the loss."""
        w = self.own_weights
        if self.objective and (by_class := getattr(self.estimator, "class_weight", None)):
            classes = np.unique(self.y)
            factors = compute_class_weight(by_class, classes=classes, y=self.y, sample_weight=w)
            w = w * factors[self.response]
        return w / self.fraction

    @cached_property
    def response(self) -> Array:
        """The numeric responses, or the class numbers."""
        if hasattr(self.estimator, "classes_") or isinstance(self.estimator, LogisticRegression):
            return np.unique(self.y.ravel(), return_inverse=True)[1]
        return as_floats(self.y)

    @property
    def fit_intercept(self) -> bool:
        """Whether the model has an intercept."""
        return bool(getattr(self.estimator, "fit_intercept", hasattr(self.estimator, "intercept_")))

    @property
    def narrow(self) -> bool:
        """Whether there are few columns beside the rows, so that least squares is stable."""
        n, p = self.X.shape
        return 2 * p < n and p <= MAX_COLUMNS

    @property
    def smooth(self) -> bool:
        """Whether the optimum comes from the basis, by least squares or Newton's method."""
        objective = self.objective
        (n, p) = self.X.shape
        if objective is None or objective.l1:
            return False
        if objective.loss == "squares" and objective.penalised:
            return p <= min(max(n, 100), MAX_COLUMNS)
        if objective.loss == "squares":
            return p <= MAX_COLUMNS or not sparse.issparse(self.X)
        size = (p + 1) * self.family.width
        return size <= (_MAX_PENALISED_NEWTON if objective.penalised else MAX_COLUMNS)

    @property
    def Y(self) -> Array:
        """The response, with one column an output."""
        return self.response.reshape(len(self.y), -1).astype(float, copy=False)

    @cached_property
    def family(self) -> families.Family:
        """The loss of each output."""
        if self.known_objective.loss == "squares":
            return families.Gaussian()
        if self.known_objective.loss == "tweedie":
            return families.Tweedie(self.known_objective.power)
        n_classes = self.response.max() + 1
        return families.Binomial() if n_classes <= 2 else families.Multinomial(n_classes)

    @cached_property
    def basis(self) -> Basis:
        """The basis under the objective's ridge penalty."""
        ridge = self.objective.ridge(self.weights.sum()) if self.objective else 0.0
        return orthonormalize(self.X, self.weights, fit_intercept=self.fit_intercept, ridge=ridge)

    @cached_property
    def least_squares(self) -> LeastSquares:
        """The least-squares fit, under the objective's ridge penalty."""
        return LeastSquares.on_basis(self.basis, self.X, self.Y)

    @cached_property
    def unpenalised(self) -> LeastSquares:
        """The least-squares fit without any penalty."""
        if self.objective is None or not self.objective.l2:
            return self.least_squares
        return LeastSquares.solve(self.X, self.Y, self.weights, self.fit_intercept)

    @cached_property
    def iterative(self) -> tuple[Array, Array]:
        """Least-squares coefficients and null direction, for a wide sparse design."""
        return solve_iteratively(self.X, self.Y, self.weights, self.fit_intercept)

    @cached_property
    def glm(self) -> newton.Optimum:
        """The optimum of a generalised linear model."""
        unbounded = not self.known_objective.penalised or not self.response.any()
        return newton.minimize(
            self.basis, self.family, self.response.ravel(), may_diverge=unbounded
        )

    @cached_property
    def elastic_net(self) -> Array | None:
        """Intercept and slopes under squared error and an L1 penalty, if they were found."""
        objective = self.known_objective
        p = self.X.shape[1]
        if objective.loss != "squares" or not objective.l1:
            return None
        shares = self.weights / self.weights.sum()
        start = np.zeros((self.Y.shape[1], p))
        l1 = np.full(p, objective.l1)
        l2 = np.full(p, objective.l2)
        return fit_elastic_net(self.X, self.Y, shares, self.fit_intercept, l1, l2, start)

    @cached_property
    def wide_optimum(self) -> Array:
        """Intercept and slopes under a ridge penalty, where they are not `smooth`."""
        objective = self.known_objective
        centred = Centred.of(self.X, self.weights, self.fit_intercept)
        ridge = objective.ridge(self.weights.sum())
        outputs = self.Y.T if objective.loss == "squares" else [self.response.ravel()]
        return np.vstack(
            [
                minimize_wide(self.X, centred, y, self.family, self.fit_intercept, ridge)
                for y in outputs
            ]
        )

    @property
    def evenly_scaled(self) -> bool:
        """Whether the largest column leaves most others nine digits in a product of rows."""
        squares = Centred.of(self.X, self.weights, self.fit_intercept).squares()
        return bool(squares.max() <= 1e7 * np.median(squares))

    @cached_property
    def constant(self) -> Array:
        """Which columns say nothing."""
        return constant_columns(self.X, self.fit_intercept)

    @cached_property
    def clearly_full_rank(self) -> bool:
        """Whether a fitted LinearRegression found full rank, which its cautious cutoff proves."""
        rank = getattr(self.estimator, "rank_", None)
        return rank == self.X.shape[1] and not self.constant.any()

    @cached_property
    def null_direction(self) -> Array:
        """A generic direction that the data leave open, of shape (1 + n_features,)."""
        if is_penalised(self.estimator) or self.clearly_full_rank:
            return np.zeros(self.X.shape[1] + 1)
        if sparse.issparse(self.X) and self.X.shape[1] > MAX_COLUMNS:
            null_direction = self.iterative[1]
        elif self.objective is None:
            null_direction = find_null_direction(self.X, self.weights, self.fit_intercept)
        else:
            null_direction = self.basis.null_direction
        linear = self.objective is None or self.objective.loss == "squares"
        return (
            null_direction * (self.response.std() or 1.0)
            if linear and null_direction.any()
            else null_direction
        )

    @property
    def separation(self) -> Array | None:
        """The direction in which the coefficients run off to infinity, if they do."""
        if self.objective is None and isinstance(self.estimator, LogisticRegression):
            plain = replace(self, objective=Objective("logistic", self.fit_intercept))
            return None if is_penalised(self.estimator) else plain.separation
        if self.objective is None or self.objective.loss == "squares" or not self.smooth:
            return None
        return self.glm.separation if self.glm.separation.any() else None
