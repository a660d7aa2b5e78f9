"""From a model and its data to the solver and sample that a run needs."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from skboot._estimators.inputs import Inputs
from skboot._models.cross_fit import cross_fit
from skboot._models.fitter import Recipe
from skboot._models.fixed_design import NotBatchableError
from skboot._models.pilot import make_pilot
from skboot._models.solver import RefitSolver, Refitter
from skboot._models.statistic import ModelStatistic
from skboot._models.template import Template
from skboot._models.terms import Terms
from skboot._run.options import Options
from skboot._sklearn.penalties import SQUARED_ERROR, objective_of
from skboot._sklearn.structure import Steps, is_built_in
from skboot._sklearn.weights import check_reweightable
from skboot._solvers.base import Solver
from skboot._solvers.choice import batched_solver
from skboot._solvers.with_fallback import WithFallback
from skboot._solvers.with_statistic import WithStatistic
from skboot._support.checks import check_option
from skboot._support.text import listing
from skboot._support.types import Array, Estimator, Table
from skboot.exceptions import SeparationError
from skboot.schemes import Bayesian, Subsample
from skboot.schemes._base import SchemeInput

_LINKS = {"squares": "identity", "tweedie": "log", "logistic": "logit"}


class Problem:
    """A model fitted to all the data, ready to be resampled."""

    def __init__(
        self,
        estimator: Estimator,
        inputs: Inputs,
        options: Options,
        statistic: Callable[[Estimator], Any] | None = None,
    ):
        self.inputs = inputs
        self.options = options
        template = Template.of(estimator)
        if isinstance(options.scheme, Bayesian):
            check_reweightable(template.model)
        recipe = Recipe(template, options.streams, inputs.groups, inputs.n_passed)
        self.full, recipe = recipe.fit_full(inputs.data)
        self.terms = Terms(self.full, inputs.outputs)
        self._refuse_separation()
        self.statistic = None if statistic is None else ModelStatistic(statistic, self.full.model)
        self.refitter = Refitter.of(recipe, inputs.data, self.full)
        self.pilot = None
        if options.scheme.model_based:
            self.pilot = make_pilot(self.full, options.scheme, inputs.units, cache(self._cross_fit))

    @property
    def sample(self) -> SchemeInput:
        """The data as the scheme sees them."""
        if self.pilot:
            return SchemeInput(self.inputs.units, self._series, self.pilot, self.pilot.recentre)
        # Most models smooth more on fewer rows, which is not their noise.
        smooths = self.full.design.objective is None and self.statistic is None
        recentre = smooths and isinstance(self.options.scheme, Subsample)
        return SchemeInput(self.inputs.units, self._series, recentre=recentre)

    @cached_property
    def batched(self) -> Solver | str:
        """The batched solver of the coefficients, or the reason why there is none."""
        data = self.inputs.data
        scheme = self.options.scheme
        try:
            return batched_solver(self.full, data, scheme, self.statistic is not None)
        except NotBatchableError as reason:
            return str(reason)

    def solver(self, wish: str) -> tuple[str, Solver]:
        """Return the name of the solver that `wish` leads to, and the solver."""
        check_option("solver", wish, ["auto", "batched", "refit"])
        refit = RefitSolver(self.refitter, self.full, self.terms, self.statistic)
        if wish == "refit" or isinstance(batched := self.batched, str):
            if wish == "batched":
                raise ValueError(f"solver='batched' cannot be used: {self.batched}. Use 'auto'.")
            return "refit", refit
        if self.statistic is not None:
            batched = WithStatistic(batched, self.full.model, self.statistic, self.terms.shape)
        return "batched", WithFallback(batched, refit)

    @cached_property
    def link(self) -> str | None:
        """The link, if the coefficients and the full fit's preprocessing give every prediction."""
        model = self.full.model
        objective = self.full.design.objective
        bare = self.full.parts.final is model
        if objective is not None and (bare or isinstance(self.batched, Solver)):
            return _LINKS[objective.loss]
        return "identity" if is_built_in(model) and isinstance(model, SQUARED_ERROR) else None

    def _refuse_separation(self) -> None:
        if self.terms.linear and (separation := self.full.design.separation) is not None:
            names = np.array(self.terms.names)[separation.ravel() != 0].tolist()
            raise SeparationError(
                f"The outcomes are perfectly separated, so the estimates of {listing(names)} are "
                "infinite. Add a penalty, or merge or drop the levels that separate them."
            )

    def _cross_fit(self) -> Array:
        refitter = self.refitter
        classes = getattr(self.full.model, "classes_", None)
        data = refitter.working_data(self.full)
        return cross_fit(refitter.working, data, self.inputs.units, classes, self.options.n_jobs)

    def _series(self) -> Array:
        """Return what a block length is chosen from: a linear model's scores, or else y."""
        design = self.full.design
        return design.unpenalised.scores() if self.terms.linear and design.narrow else design.Y


def is_light(model: Estimator, X: Table) -> bool:
    """Tell whether a fit is a linear one so small that BLAS threads would only slow it down."""
    cells = np.prod(getattr(X, "shape", 0))
    return bool(cells <= 2e6) and objective_of(Steps.of(model).final) is not None
