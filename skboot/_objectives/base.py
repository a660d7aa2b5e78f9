"""What an objective is: all that skboot knows of one loss.

With default settings scikit-learn stops short of the optimum: LinearRegression's cutoff drops real
directions of unscaled data, and L-BFGS may end far from the solution. An objective finds the
optimum, of one fit and of a whole batch of resamples. Each subclass lies in a file of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgWarning
from sklearn import linear_model as lm
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array

from skboot._linalg.basis import Basis, find_null_direction, orthonormalize
from skboot._linalg.imputation import Imputation
from skboot._linalg.matrices import MAX_COLUMNS, fold_constants
from skboot._linalg.penalty import Penalty
from skboot._objectives.design import Design
from skboot._sklearn.coefficients import get_coefficients, set_coefficients
from skboot._sklearn.interception import settings
from skboot._sklearn.penalties import is_penalised
from skboot._sklearn.splits import Splits
from skboot._solvers.base import LinearFit
from skboot._solvers.linear import LinearSolver
from skboot._support.types import Array, Estimator, Table
from skboot._support.warnings import muted
from skboot.schemes._draws import Draws
from skboot.schemes._units import Units

Link = Literal["identity", "log", "logit"]


class NotBatchableError(Exception):
    """Says why a model has to be refitted."""


@dataclass(frozen=True)
class Regularisation:
    """``l2 / 2 * sum(b**2) + l1 * sum(abs(b))``, beside a weighted sum of losses."""

    l2: float = 0.0
    l1: float = 0.0
    #: Whether it is multiplied by the total weight.
    per_weight: bool = False

    @classmethod
    def elastic(cls, strength: float, l1_ratio: float, per_weight: bool) -> "Regularisation":
        """Divide a penalty between its two parts."""
        l1 = strength * l1_ratio
        return cls(strength - l1, l1, per_weight)

    def __bool__(self) -> bool:
        return max(self.l1, self.l2) > 0


@dataclass(frozen=True, eq=False)
class Resampling:
    """What a batched solver has to follow from one replicate to the next."""

    draws: Draws
    #: None in a model with neither a penalty nor an imputer.
    penalty: Penalty | None = None
    imputation: Imputation | None = None
    #: Gives the inner splits of a replicate's rows, from those rows, their y and its number.
    splits: Callable[[Array, Array, int], Splits] | None = None


class Objective:
    """A final estimator's loss on its design.

    This base class stands for a loss that skboot does not know. Its estimator is fitted as it is,
    and refitted for each replicate.
    """

    #: Whether the loss is known, and so solved to its optimum.
    known: ClassVar[bool] = False
    #: The link between the linear predictor and the mean.
    link: ClassVar[Link] = "identity"
    #: Whether the loss is squared error, so that y counts only through its least-squares fit.
    squared: ClassVar[bool] = False
    #: Whether a fit learns more than coefficients, such as a scale or a penalty.
    learns_more: ClassVar[bool] = False
    #: Whether it is resampled under counts as it would be under repeated rows.
    takes_counts: ClassVar[bool] = False
    #: Whether some columns of X are labels with fixed effects, and have no coefficient.
    absorbs: ClassVar[bool] = False
    #: Whether it chooses its own penalty.
    tunes: ClassVar[bool] = False
    #: The estimator's parameters that the class accounts for. If the user has set any other, it
    #: might change the objective, so the estimator is left alone.
    parameters: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, design: Design, regularisation: Regularisation, start: Array | None = None):
        self.design = design
        self.regularisation = regularisation
        self._start = start

    def start(self, n_outputs: int) -> Array | None:
        """Return the full fit's coefficients, if they have the shape of this fit's."""
        shape = (n_outputs, 1 + self.design.X.shape[1])
        return self._start if self._start is not None and self._start.shape == shape else None

    @classmethod
    def read(cls, estimator: Estimator) -> Regularisation | None:
        """Return the penalty of an estimator that minimises this loss, and None for any other."""
        return None

    @classmethod
    def table(cls, estimator: Estimator, X: Table) -> Table:
        """Return the features as the estimator is to be fitted to them."""
        if not cls.known:
            return X
        return check_array(X, accept_sparse=True, dtype=float, estimator=estimator, input_name="X")

    # One fit

    def fit(self, own_fit: Callable[[], object], like: Estimator = None) -> None:
        """Fit the estimator, given its own ``fit`` with the data filled in.

        `like` is a fit of the same objective, whose attributes may spare the estimator's set-up.
        """
        design = self.design
        estimator = design.estimator
        if self.solves_itself():
            if not self._adopt_attributes(like):
                _set_up(estimator, own_fit)
            set_coefficients(estimator, self.optimum())
        else:
            with settings(estimator, **self.tight_settings()):
                own_fit()
        if self.regularisation and design.constant.any():
            coef = fold_constants(get_coefficients(estimator), design.X, design.constant)
            set_coefficients(estimator, coef)

    def solves_itself(self) -> bool:
        """Tell whether `optimum` is used, rather than the estimator's own solver."""
        return False

    def optimum(self) -> Array:
        """Return intercept and slopes, of shape (n_outputs, 1 + n_features)."""
        raise NotImplementedError

    def tight_settings(self) -> dict[str, object]:
        """Return settings under which the estimator's own solver reaches the optimum."""
        return {}

    @cached_property
    def null_direction(self) -> Array:
        """A generic direction that the data leave open, of shape (1 + n_features,)."""
        design = self.design
        if is_penalised(design.estimator) or self._clearly_full_rank():
            return np.zeros(design.X.shape[1] + 1)
        if sparse.issparse(design.X) and design.X.shape[1] > MAX_COLUMNS:
            direction = design.iterative[1]
        elif self.known:
            direction = self.basis.null_direction
        else:
            direction = find_null_direction(design.X, design.weights, design.fit_intercept)
        in_units_of_y = self.link == "identity" and direction.any()
        return direction * (design.response.std() or 1.0) if in_units_of_y else direction

    @property
    def separation(self) -> Array | None:
        """The direction in which the coefficients run off to infinity, if they do."""
        return None

    # Standard errors

    def expect(self, units: Units) -> None:
        """Learn which units are to be drawn, before any of what follows is asked for."""

    def linear_fit(self) -> LinearFit | None:
        """Describe the fit for its sandwich standard errors, if it has any."""
        return None

    @property
    def ridge(self) -> float:
        """The L2 penalty on the summed loss."""
        penalty = self.regularisation
        return penalty.l2 * (self.design.weights.sum() if penalty.per_weight else 1.0)

    @property
    def lasso(self) -> float:
        """The L1 penalty on the summed loss."""
        penalty = self.regularisation
        return penalty.l1 * (self.design.weights.sum() if penalty.per_weight else 1.0)

    @cached_property
    def basis(self) -> Basis:
        """The basis under the ridge penalty."""
        design = self.design
        if not self.ridge:
            return design.basis
        return orthonormalize(
            design.X, design.weights, fit_intercept=design.fit_intercept, ridge=self.ridge
        )

    # A batch of fits

    def batched(self, resampling: Resampling) -> LinearSolver:
        """Return the solver for whole batches of `draws`, or raise why there is none."""
        name = type(self.design.estimator).__name__
        raise NotBatchableError(f"{name}, with these settings, has no batched form")

    def batched_with_imputer(self, resampling: Resampling) -> LinearSolver:
        """Return the same where imputed cells move, or raise why there is none."""
        raise NotBatchableError("SimpleImputer learns from each resample")

    def _clearly_full_rank(self) -> bool:
        """Tell whether a LinearRegression found full rank, which its cautious cutoff proves."""
        design = self.design
        rank = getattr(design.estimator, "rank_", None)
        return rank == design.X.shape[1] and not design.constant.any()

    def _adopt_attributes(self, like: Estimator) -> bool:
        """Give the estimator the fitted attributes of `like`, if they have the right shapes."""
        design = self.design
        estimator = design.estimator
        if type(like) is not type(estimator) or self.read(like) != self.regularisation:
            return False
        same_form = all(
            getattr(like, name, None) == getattr(estimator, name, None)
            for name in ("fit_intercept", "power", "link")
        )
        one_output = design.y.ndim == 1 and len(get_coefficients(like)) == 1
        same_classes = not hasattr(like, "classes_") or len(np.unique(design.y)) == 2
        same_width = like.n_features_in_ == design.X.shape[1]
        if not (same_form and one_output and same_classes and same_width):
            return False
        own = {"rank_", "singular_", "feature_names_in_"}
        for name in vars(like).keys() - vars(estimator) - own:
            setattr(estimator, name, getattr(like, name))
        return True


def _set_up(estimator: Estimator, fit: Callable[[], object]) -> None:
    """Let scikit-learn check the input and create its attributes, without iterating."""
    lazy = {} if isinstance(estimator, lm.LinearRegression) else {"tol": 1e30}
    # Ridge does solve, and may call its matrix singular in a plain UserWarning.
    solving = UserWarning if isinstance(estimator, lm.Ridge) else ConvergenceWarning
    with muted(solving, LinAlgWarning, RuntimeWarning), settings(estimator, **lazy):
        fit()
