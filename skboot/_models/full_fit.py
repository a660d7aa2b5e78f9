"""A model fitted to all the data, with the draws of its resamples."""

from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import NamedTuple

import numpy as np

from skboot._data.tables import in_double_precision
from skboot._data.training import TrainingData
from skboot._linalg.imputation import Imputation
from skboot._linalg.leverage import Leverage
from skboot._linalg.penalty import Penalty
from skboot._models.cross_fit import FOLDS, cross_fit
from skboot._models.fitter import Fitter
from skboot._models.fixed_design import RowCheck, check_fixed, find_imputation, standardised_columns
from skboot._models.pilot import LeastSquaresPilot, ModelPilot, make_pilot
from skboot._models.terms import Terms
from skboot._objectives import is_known
from skboot._objectives.base import Link, NotBatchableError, Resampling
from skboot._panels.regression import ABSORBED
from skboot._run.options import Options
from skboot._sklearn.cost import cost_of_a_fit
from skboot._sklearn.penalties import SQUARED_ERROR
from skboot._sklearn.structure import Steps, is_built_in
from skboot._sklearn.weights import check_reweightable
from skboot._solvers.linear import LinearSolver
from skboot._support.text import listing
from skboot._support.types import Array, Estimator, Table
from skboot.exceptions import SeparationError
from skboot.schemes._base import SchemeInput, row_scheme_for, units_for

#: Without coefficients, the jackknife mainly gives errors on unseen rows, for which these do.
_FOLDS_FOR_ERRORS = 20


class Batched(NamedTuple):
    """The batched solver of a model's coefficients."""

    solver: LinearSolver
    #: What each resample has to pass for its solution to count, if anything.
    check: RowCheck | None
    imputation: Imputation | None


class FullFit:
    """The fit to all the data, and all that resampling it needs.

    Attributes
    ----------
    fit : Fit
    fitter : Fitter
    terms : Terms
    pilot : Pilot or None
        The fit from which the scheme builds responses, if it asked for one.
    draws : Draws
    """

    def __init__(
        self, estimator: Estimator, data: TrainingData, options: Options, for_variance: bool = True
    ):
        scheme = options.scheme
        self.options = options
        assert data.sampling is not None
        self.units = units_for(scheme, data.sampling)
        if not for_variance:  # then strata only keep their sizes
            self.units = replace(self.units, stratified=False, whole=None)
        if is_known(Steps.of(estimator).final):
            # In single precision, each replicate's scaler would round the data in its own way.
            data = replace(data, X=in_double_precision(data.X))
        self.data = data
        began = perf_counter()
        self.fit, self.fitter = Fitter.fit_full(estimator, data, options.streams)
        #: The time of that fit, which only sizes the workers' jobs.
        self.seconds = perf_counter() - began
        self.fit.objective.expect(self.units)
        self.terms = Terms(self.fit, data.outputs)
        self._refuse_separation()
        if self.fit.objective.absorbs and not self.fit.design.X.any():
            raise ValueError(ABSORBED.format(listing(self.terms.features)))
        # A sandwich holds for rows and columns that y has had no part in choosing.
        self.linear = None if self.fit.parts.supervised else self.fit.objective.linear_fit()
        self.pilot: LeastSquaresPilot | ModelPilot | None = None
        #: How often the model has been fitted.
        self.n_fits = 1
        self.draws = options.draw(SchemeInput(self.units, self._series, self._make_pilot))
        if self.draws.reweights:
            check_reweightable(self.fitter.model, scheme.name, row_scheme_for(scheme))

    def resize(self, count: int) -> None:
        """Settle the number of replicates."""
        if count != self.options.n_resamples:
            self.options = replace(self.options, n_resamples=count)
            self.draws = self.options.draw(SchemeInput(self.units, self._series, self._make_pilot))

    def most_deletions(self, count: int) -> int:
        """Limit the jackknife, so that there are at most 1.25 `count` + 10 fits in all."""
        spare = count // 4 + 10 - self.n_fits
        return spare if self.terms.linear else min(spare, _FOLDS_FOR_ERRORS)

    def batched(self, is_read: bool, follows_imputers: bool = True) -> Batched:
        """Return the batched solver, or raise the reason why there is none.

        A model that `is_read` by a statistic has to be right in more than its coefficients.
        """
        objective = self.fit.objective
        design = objective.design
        if not objective.known:
            objective.batched(Resampling(self.draws))
        if is_read and objective.learns_more:
            name = type(design.estimator).__name__
            raise NotBatchableError(f"a statistic may read what else {name} has learned")
        follows = follows_imputers and not is_read
        imputation = find_imputation(self.fit, self.data) if follows else None
        check = check_fixed(self.fit, self.data, imputes=imputation is not None)
        if check and imputation:
            raise NotBatchableError("a FunctionTransformer comes with an imputer")
        weighted = self.draws.reweights or self.data.weights is not None
        standardised = standardised_columns(self.fit, weighted, is_read)
        if not np.all(design.weights > 0):
            raise NotBatchableError("a class has weight zero")
        penalty = None
        if objective.regularisation or imputation:
            per_weight = objective.regularisation.per_weight
            penalty = Penalty(
                design.X, design.own_weights, design.fit_intercept, per_weight, standardised
            )
        resampling = Resampling(self.draws, penalty, imputation, self.fitter.inner_splits)
        solve = objective.batched_with_imputer if imputation else objective.batched
        return Batched(solve(resampling), check, imputation)

    def link(self, fixed_design: bool) -> Link | None:
        """Return the link, if coefficients and the full fit's steps give every prediction."""
        model = self.fit.model
        if self.fit.objective.known and (fixed_design or self.fit.parts.final is model):
            return self.fit.objective.link
        return "identity" if is_built_in(model) and isinstance(model, SQUARED_ERROR) else None

    def recentres(self, has_statistic: bool) -> bool:
        """Tell whether replicates lie off the estimate for a reason that is not its noise."""
        if self.pilot is not None:
            return self.pilot.recentre
        # Most models smooth more on fewer rows.
        exact = self.fit.objective.known and not self.fit.objective.tunes
        return self.draws.fraction < 1 and not exact and not has_statistic

    @property
    def wild_leverage(self) -> Leverage | None:
        """The leverages of the least-squares fit behind wild draws, if there is one."""
        if self.draws.wild is None or not isinstance(self.pilot, LeastSquaresPilot):
            return None
        return self.pilot.leverage

    def _refuse_separation(self) -> None:
        if self.terms.linear and (separation := self.fit.objective.separation) is not None:
            names = np.array(self.terms.names)[separation.ravel() != 0].tolist()
            raise SeparationError(
                f"The outcomes are perfectly separated, so the estimates of {listing(names)} are "
                "infinite. Add a penalty, or merge or drop the levels that separate them."
            )

    def _make_pilot(self, additive: bool = True) -> LeastSquaresPilot | ModelPilot:
        scheme = self.options.scheme
        if self.pilot is None:
            self.pilot = make_pilot(self.fit, scheme, additive, self.units, cache(self._cross_fit))
        return self.pilot

    def _cross_fit(self) -> Array:
        # The responses are those that the final estimator saw.
        data = replace(self.data, y=self.fit.design.y.reshape(self.data.y.shape))
        classes = getattr(self.fit.model, "classes_", None)
        fitter = self.fitter.for_transformed_y
        self.n_fits += FOLDS
        return cross_fit(fitter, data, self.units, classes, self.options.n_jobs)

    def _series(self) -> Array:
        """Return what a block length is chosen from: a linear model's scores, or else y."""
        design = self.fit.design
        if self.fit.parts.samplers:  # the final estimator saw other rows
            return (
                np.unique(self.data.y, return_inverse=True)[1].reshape(len(self.data.y), -1) * 1.0
            )
        return design.least_squares.scores() if self.terms.linear and design.narrow else design.Y


def is_light(model: Estimator, X: Table) -> bool:
    """Tell whether a fit is so small that BLAS threads would only slow it down."""
    final = Steps.of(model).final
    if is_known(final):
        return bool(np.prod(getattr(X, "shape", 0)) <= 2e6)
    return is_built_in(final) and hasattr(X, "shape") and cost_of_a_fit(final, final, X) < 10
