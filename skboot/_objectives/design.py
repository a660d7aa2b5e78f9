"""The data that a model's final estimator saw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from skboot._data.tables import as_floats
from skboot._linalg.basis import Basis, orthonormalize
from skboot._linalg.least_squares import LeastSquares, solve_iteratively
from skboot._linalg.matrices import MAX_COLUMNS, best_format, constant_columns, dense, is_small
from skboot._sklearn.penalties import is_penalised
from skboot._support.types import Array, Estimator, Matrix, Table


@dataclass(frozen=True, eq=False)
class Design:
    """A final estimator with its training data. What is derived from them is computed on demand."""

    estimator: Estimator
    #: The features as the estimator was given them, and as it is fitted to them.
    given: Table
    table: Table
    y: Array
    sample_weight: Array | None
    #: The share of the data that these rows are. A fixed penalty shrinks with it.
    fraction: float = 1.0

    @cached_property
    def X(self) -> Matrix:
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
        if isinstance(self.estimator, LogisticRegression) and self.estimator.class_weight:
            by_class = self.estimator.class_weight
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
    def Y(self) -> Array:
        """The response, with one column an output."""
        return self.response.reshape(len(self.y), -1).astype(float, copy=False)

    @cached_property
    def constant(self) -> Array:
        """Which columns say nothing."""
        return constant_columns(self.X, self.fit_intercept)

    @cached_property
    def basis(self) -> Basis:
        """The basis of the columns, without any penalty."""
        return orthonormalize(self.X, self.weights, fit_intercept=self.fit_intercept)

    @cached_property
    def least_squares(self) -> LeastSquares:
        """The least-squares fit, without any penalty."""
        return LeastSquares.on_basis(self.basis, self.X, self.Y)

    @cached_property
    def iterative(self) -> tuple[Array, Array]:
        """Least-squares coefficients and their null direction, for a wide sparse design."""
        return solve_iteratively(self.X, self.Y, self.weights, self.fit_intercept)
