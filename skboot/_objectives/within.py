"""Squared error with fixed effects absorbed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from skboot._linalg.basis import Basis
from skboot._linalg.least_squares import LeastSquares
from skboot._linalg.within import WithinReweighting, with_few_effects_as_columns
from skboot._objectives.base import Objective, Resampling
from skboot._objectives.design import Design
from skboot._solvers.base import LinearFit
from skboot._solvers.least_squares import LeastSquaresSolver
from skboot._solvers.linear import LinearSolver
from skboot._support.types import Array, Estimator, Table
from skboot.schemes._draws import Draws
from skboot.schemes._units import Units


@dataclass(frozen=True, eq=False, kw_only=True)
class WithinDesign(Design):
    """The regressors less their fit by the effects."""

    fit: LeastSquares

    @property
    def X(self) -> Array:
        """The demeaned regressors."""
        return self.fit.X

    @property
    def basis(self) -> Basis:
        """Their basis, which knows the effects."""
        return self.fit.basis

    @property
    def least_squares(self) -> LeastSquares:
        """The fit."""
        return self.fit


class Within(Objective):
    """The loss of ``FixedEffectsRegression``."""

    known = True
    squared = True
    learns_more = True
    takes_counts = True
    absorbs = True
    design: WithinDesign

    @classmethod
    def table(cls, estimator: Estimator, X: Table) -> Table:
        """Leave X as it is, since it holds labels."""
        return X

    def fit(self, own_fit: Callable[[], object], like: Estimator = None) -> None:
        """Fit the estimator, and keep its demeaned design. The run names what is absorbed."""
        design = self.design
        weights = design.own_weights / design.fraction
        self._all_swept = design.estimator._solve(design.table, design.y, weights)
        given = design.estimator, design.given, design.table, design.y, design.sample_weight
        self.design = WithinDesign(*given, design.fraction, fit=self._all_swept)

    def expect(self, units: Units) -> None:
        """Choose the basis that suits these units."""
        ways = [units.codes] if units.other_way is None else [units.codes, units.other_way.codes]
        self.design = replace(self.design, fit=with_few_effects_as_columns(self._all_swept, ways))

    @property
    def basis(self) -> Basis:
        """The basis of the design."""
        return self.design.basis

    def linear_fit(self) -> LinearFit:
        """Describe the fit for its standard errors."""
        return LinearFit.of_least_squares(self.design.fit)._replace(absorbs=True)

    def batched(self, resampling: Resampling) -> LinearSolver:
        """Return the solver for whole batches."""
        return WithinSolver(self.design.fit, self._all_swept)


class WithinSolver(LeastSquaresSolver):
    """Solves the draws in whichever of two forms of one fit is the faster for them."""

    def __init__(self, fit: LeastSquares, all_swept: LeastSquares):
        super().__init__(all_swept)
        self.with_columns = fit

    def reweighting(self, draws: Draws) -> WithinReweighting:
        """Use the form in which no effect moves, if there is one, and otherwise the narrower."""
        codes = draws.units.codes
        effects = self.with_columns.basis.effects
        fit = self.fit if effects and effects.cross(codes) else self.with_columns
        return WithinReweighting(fit, codes, draws.fraction)
